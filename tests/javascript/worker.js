// An MCP server for workerd, which keeps nothing between requests. It stores tasks for other nodes to run.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { Store } from "mcp-durable";
import { durableTasks, tool } from "mcp-durable/server";
import pg from "pg";
import { z } from "zod";

const inputSchema = z.object({ folder: z.string(), script: z.array(z.any()) });
const plain = tool("plain", { inputSchema, mode: "required" }, () => {
  throw new Error("only a long-lived node runs this tool");
});

export default {
  async fetch(request, { DATABASE_URL, SCHEMA }) {
    const database = new pg.Pool({ connectionString: DATABASE_URL, max: 1 });
    const store = await Store.open({ database, schema: SCHEMA, channel: SCHEMA, service: "scripted", passive: true });
    const tasks = await durableTasks(store, { owner: () => "ada", tools: [plain] });
    try {
      const mcp = createMcpHandler(() => new McpServer({ name: "edge", version: "1" }, { extensions: [tasks] }));
      const response = await mcp.fetch(request);
      return new Response(await response.arrayBuffer(), response);
    } finally {
      await tasks.close();
      await database.end();
    }
  },
};
