// The scripted tools on the JavaScript adapter. Its argument is the settings that `targets.js` describes.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import pg from "pg";
import { z } from "zod";
import { runScript, TOOLS } from "./script.js";

// The adapter's own copy of the SDK, as an application would have only one.
const host = new URL("../../../host/js/", import.meta.url);
const { Store } = await import(new URL("dist/index.js", host));
const { durableTasks, tool } = await import(new URL("dist/server/index.js", host));
const { createMcpHandler, McpServer, ProtocolError } = await import(
  new URL("node_modules/@modelcontextprotocol/server/dist/index.mjs", host)
);

const { url, schema, without, ...config } = JSON.parse(process.argv[2]);
const database = new pg.Pool({ connectionString: url, connectionTimeoutMillis: 5000 }).on("error", () => {});
const store = await Store.open({ ...config, database, schema, channel: schema, toolConcurrency: { limited: 1 } });

const inputSchema = z.object({ folder: z.string(), script: z.array(z.any()) });
const error = ({ code, message, data }) => new ProtocolError(code, message, data);
const tools = Object.entries(TOOLS)
  .filter(([name]) => name !== without)
  .map(([name, config]) => tool(name, { ...config, inputSchema }, (args, it) => runScript(args, { ...it, error })));
const tasks = await durableTasks(store, { owner: ({ http }) => http.req.headers.get("x-owner"), tools });

const handler = createMcpHandler(() => new McpServer({ name: "scripted", version: "1" }, { extensions: [tasks] }));
const http = createServer(toNodeHandler(handler));
http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
process.once("SIGTERM", () => {
  tasks.close().then(() => process.exit());
  console.log("closing");
});
