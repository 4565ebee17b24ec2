// Runs the program as an operator would, and speaks just enough MCP to see what it did.
import { request } from "node:http";
import { join } from "node:path";
import { built, run, start } from "../harness/process.js";
import { until } from "../harness/wait.js";

/** The developer's own settings must not reach the program. */
const inherited = Object.keys(process.env).filter((name) => /^(PG|MCP_DURABLE_|DATABASE_URL$)/.test(name));
const clean = Object.fromEntries(inherited.map((name) => [name, undefined]));

export const upstream = ["--", process.execPath, join(import.meta.dirname, "upstream.js")];

/** The flags that name a `testSchema`. */
export const on = ({ url, schema, channel }) => ["--database-url", url, "--schema", schema, "--channel", channel];

export function cli(args, { env, program = built("mcp-durable"), ...options } = {}) {
  return run(program, args, { env: { ...clean, ...env }, ...options });
}

/** Starts `serve`, without waiting for it. */
export function launch(t, args, { env, program = built("mcp-durable"), ...options } = {}) {
  return start(t, program, ["serve", ...args], { env: { ...clean, ...env }, ...options });
}

/** Starts a gateway on a free port, with every call a task unless `args` say otherwise. */
export async function serve(t, args, options = {}) {
  const env = { MCP_DURABLE_LISTEN: "127.0.0.1:0", MCP_DURABLE_TASK_MODE: "always", ...options.env };
  const child = launch(t, args, { ...options, env });
  const [url] = await child.waitFor(/http:\/\/[^\s"]+\/mcp/, 90_000);
  return Object.assign(client(url), { child, as: (headers, how) => client(url, headers, how) });
}

/** Unlike `fetch`, this can set Host and the source address. */
export function send(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent: false, ...options }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      const last = text.match(/^(?:data: ?)?(\{.*)$/gm)?.at(-1).replace(/^data: ?/, "");
      resolve({ status: response.statusCode, headers: response.headers, ...(last && { body: JSON.parse(last) }) });
    });
    sent.on("error", reject).end(body);
  });
}

function client(url, extraHeaders, how) {
  const post = (method, params = {}) => {
    const name = params.name ?? params.taskId;
    const headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      ...(name && { "mcp-name": name }),
      ...extraHeaders,
    };
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": { extensions: { "io.modelcontextprotocol/tasks": {} } },
    };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
    return send(url, { method: "POST", headers, body, ...how });
  };
  const rpc = async (method, params) => {
    const { body } = await post(method, params);
    if (body.error) throw Object.assign(new Error(body.error.message), body.error);
    return body.result;
  };
  const get = (taskId) => rpc("tasks/get", { taskId });
  const create = async (name, args = {}) => (await rpc("tools/call", { name, arguments: args })).taskId;
  const reaches = (taskId, status) =>
    until(`the task to be ${status}`, async () => {
      const task = await get(taskId);
      return task.status === status && task;
    });
  const text = async (taskId) => (await reaches(taskId, "completed")).result.content[0].text;
  return { url, post, rpc, get, create, reaches, text, call: async (name, args) => text(await create(name, args)) };
}
