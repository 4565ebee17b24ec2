// An MCP server whose tools run as durable tasks. They are the ones that the official conformance
// suite calls. Run any number of copies: DATABASE_URL=postgres://... PORT=5320 node server.js
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import {
  acceptedContent,
  createMcpHandler,
  inputRequired,
  McpServer,
  ProtocolError,
} from "@modelcontextprotocol/server";
import { Store } from "mcp-durable";
import { durableTasks, tool } from "mcp-durable/server";
import pg from "pg";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });
const form = (message, field, type) =>
  inputRequired.elicit({ message, requestedSchema: { type: "object", properties: { [field]: { type } } } });

const tools = [
  // Declared safe to repeat, so another node runs it again if this one dies.
  tool(
    "slow_compute",
    {
      inputSchema: z.object({ seconds: z.number(), label: z.string().default("work") }),
      annotations: { readOnlyHint: true },
    },
    async ({ seconds, label }, { signal, setMessage }) => {
      setMessage(`computing ${label}`);
      await sleep(seconds * 1000, undefined, { signal });
      return say(`${label} is done`);
    },
  ),

  // Returning inputRequired parks the task: nothing is held while the user thinks.
  tool("confirm_delete", { inputSchema: z.object({ filename: z.string() }) }, ({ filename }, { inputResponses }) => {
    if (!inputResponses)
      return inputRequired({ inputRequests: { sure: form(`Delete ${filename}?`, "confirm", "boolean") } });
    return say(acceptedContent(inputResponses, "sure")?.confirm ? `deleted ${filename}` : `kept ${filename}`);
  }),

  // ask keeps the function running on this node until the answers come.
  tool("multi_input", {}, async (_, { ask }) => {
    const answers = await ask({
      who: form("Your name?", "name", "string"),
      sure: form("Go on?", "confirm", "boolean"),
    });
    return say(`${acceptedContent(answers, "who")?.name}: ${acceptedContent(answers, "sure")?.confirm}`);
  }),

  // before gathers input in the request itself, ahead of the task.
  tool(
    "test_tool_with_task",
    {
      mode: "required",
      before: (_, { mcpReq }) =>
        mcpReq.inputResponses
          ? undefined
          : inputRequired({ inputRequests: { user_name: form("Your name?", "name", "string") } }),
    },
    (_, { inputResponses }) => say(`Hello, ${acceptedContent(inputResponses, "user_name")?.name}!`),
  ),

  tool("failing_job", { mode: "required" }, () => {
    throw new Error("the job went wrong");
  }),

  tool("protocol_error_job", {}, () => {
    throw new ProtocolError(-32603, "the job could not be run");
  }),
];

const { DATABASE_URL, SCHEMA, PORT = 5320 } = process.env;
const database = DATABASE_URL && new pg.Pool({ connectionString: DATABASE_URL, connectionTimeoutMillis: 5000 });
const store = await Store.open({ database: database || undefined, schema: SCHEMA, service: "example" });

// One user on this machine. Behind authentication, return the user's id from request.http.authInfo.
const tasks = await durableTasks(store, { owner: () => "local", tools });

const handle = toNodeHandler(
  createMcpHandler(() => {
    const server = new McpServer({ name: "example", version: "1.0.0" }, { extensions: [tasks] });
    server.registerTool("greet", { inputSchema: z.object({ name: z.string() }) }, ({ name }) => say(`Hello, ${name}!`));
    return server;
  }),
);
const guards = [localhostHostValidation(), localhostOriginValidation()];
const http = createServer(
  (request, response) => guards.every((allows) => allows(request, response)) && handle(request, response),
);
http.listen(PORT, "127.0.0.1", () => console.log(`serving http://127.0.0.1:${http.address().port}/mcp`));

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    await tasks.close();
    process.exit();
  });
}
