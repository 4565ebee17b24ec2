// A client on the TypeScript SDK 1.x gets what only other revisions can say in a form that it accepts.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ElicitationCompleteNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { McpServer, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { z } from "zod";
import { defer } from "../harness/cleanup.js";
import { everything, gateway, text } from "../harness/gateway.js";
import { until } from "../harness/wait.js";

const Tree = z.object({
  get children() {
    return z.array(Tree);
  },
});
const OUTPUTS = {
  array: [z.array(Tree), [{ children: [{ children: [] }] }]],
  string: [z.string(), "text"],
  null: [z.number().nullable(), null],
  union: [z.union([z.object({ found: z.boolean() }), z.string()]), { found: true }],
};

/** A server that speaks only the current revision. */
async function currentServer(t) {
  function build() {
    const server = new McpServer({ name: "current", version: "1" });
    for (const [name, [outputSchema, structuredContent]] of Object.entries(OUTPUTS)) {
      server.registerTool(name, { outputSchema }, () => ({ content: [], structuredContent }));
    }
    const signIn = inputRequired.elicitUrl({ message: "Sign in", url: "https://example.com/" });
    server.registerTool("sign_in", {}, ({ mcpReq }) =>
      mcpReq.inputResponses ? { content: [] } : inputRequired({ inputRequests: { signIn } }),
    );
    return server;
  }
  const http = createServer(toNodeHandler(createMcpHandler(build, { legacy: "reject" })));
  await new Promise((listening) => http.listen(0, "127.0.0.1", listening));
  defer(t, () => http.close().closeAllConnections());
  return `http://127.0.0.1:${http.address().port}/mcp`;
}

async function connect(t, upstream) {
  const client = new Client({ name: "older", version: "1" }, { capabilities: { elicitation: { url: {} } } });
  await client.connect(new StreamableHTTPClientTransport(new URL((await gateway(t, { upstream })).url)));
  defer(t, () => client.close());
  return client;
}

test("from a current server", async (t) => {
  const client = await connect(t, await currentServer(t));

  await t.test("output that is not an object is wrapped, and fits its wrapped schema", async () => {
    // The SDK checks each output against the schema that it has seen listed.
    assert.equal((await client.listTools()).tools.filter((tool) => tool.outputSchema?.properties.result).length, 4);
    for (const [name, [, result]] of Object.entries(OUTPUTS)) {
      const { content: _, ...rest } = await client.callTool({ name });
      assert.deepEqual(rest, { structuredContent: { result } });
    }
  });

  await t.test("a URL elicitation gets an id, and is reported complete", async () => {
    const [asked, completed] = [[], []];
    client.setRequestHandler(
      ElicitRequestSchema,
      ({ params }) => (asked.push(params.elicitationId), { action: "accept" }),
    );
    client.setNotificationHandler(
      ElicitationCompleteNotificationSchema,
      ({ params }) => void completed.push(params.elicitationId),
    );
    await client.callTool({ name: "sign_in" });
    await until("the notification", () => completed.length > 0);
    assert.deepEqual(completed, asked);
  });
});

test("a tool that requires a task of 2025-11-25 is listed as callable, and runs", async (t) => {
  const client = await connect(t, everything());
  await client.listTools();
  assert.match(
    text(await client.callTool({ name: "simulate-research-query", arguments: { topic: "tides" } })),
    /Research Report: tides/,
  );
});
