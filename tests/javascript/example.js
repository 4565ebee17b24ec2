// Starts the example server, and speaks MCP to it.
import { join } from "node:path";
import { root, start } from "../harness/process.js";

export const TASKS = "io.modelcontextprotocol/tasks";

export async function startExample(t, { url, schema }) {
  const env = { DATABASE_URL: url, SCHEMA: schema, PORT: "0" };
  const child = start(t, process.execPath, [join(root, "host/js/examples/server.js")], { env });
  return { child, url: (await child.waitFor(/http:\S+/))[0] };
}

/** One request of revision 2026-07-28. Gives its result, or throws its error. */
export async function request(
  { url, fetch = globalThis.fetch, user },
  method,
  params,
  capabilities = { elicitation: {}, extensions: { [TASKS]: {} } },
) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": capabilities,
    ...params._meta,
  };
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": method,
    "mcp-name": params.taskId ?? params.name,
    "x-user": user,
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
  const { result, error } = await (await fetch(new Request(url, { method: "POST", headers, body }))).json();
  if (error) throw Object.assign(new Error(error.message), error);
  return result;
}
