// An approval that can wait for days, on the TypeScript SDK 2. See docs/approvals.md.
import { McpServer, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });

serveStdio(() => {
  const server = new McpServer({ name: "deploys", version: "1" });
  server.registerTool("deploy", { inputSchema: z.object({ version: z.string() }) }, ({ version }, { mcpReq }) => {
    if (!mcpReq.inputResponses) {
      const requestedSchema = z.object({ approved: z.boolean() });
      const approval = inputRequired.elicit({ message: `Deploy ${version}?`, requestedSchema });
      // The state comes back with the answer. It records what exactly was put up for approval.
      return inputRequired({ inputRequests: { approval }, requestState: version });
    }
    const approved = acceptedContent(mcpReq.inputResponses, "approval")?.approved;
    return say(approved ? `Deployed ${mcpReq.requestState()}` : "Not approved");
  });
  return server;
});
