// Gateway processes, and small MCP clients that show exactly what is on the wire.
import assert from "node:assert/strict";
import { join } from "node:path";
import { testSchema } from "./database.js";
import { built, root, start } from "./process.js";
import { until } from "./wait.js";

export const CURRENT = "2026-07-28";
export const TASKS = "io.modelcontextprotocol/tasks";
export const OWNER_HEADER = "x-owner";

/** The command of the fixture upstream. Its flags are in fixtures/transports.js. */
export const fixture = (...flags) => [process.execPath, join(root, "tests/fixtures/upstream.js"), ...flags];
export const everything = (...args) => [
  process.execPath,
  join(root, "tests/node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
  ...args,
];

/** The arguments of `mcp-durable`. `upstream` is a command, a URL, or nothing for `--demo`. */
export function serveArgs({ db, upstream, flags = [] }) {
  const store = ["--database-url", db.url, "--schema", db.schema, "--channel", db.channel];
  const behind = !upstream ? ["--demo"] : Array.isArray(upstream) ? ["--", ...upstream] : ["--upstream", upstream];
  return ["serve", ...store, ...flags, ...behind];
}

/** Starts a gateway on a free port. Nodes that share a `db` (from `testSchema`) share their tasks. */
export async function gateway(t, { db = testSchema(t), upstream, flags = [], env, listen = "127.0.0.1:0" } = {}) {
  const args = serveArgs({ db, upstream, flags: ["--listen", listen, ...flags] });
  const child = start(t, built("mcp-durable"), args, { env });
  const [url] = await child.waitFor(/http:\/\/127\.0\.0\.1:\d+\/mcp/, 60_000);
  return { url, db, child, client: (options) => new Client(url, options) };
}

/** Starts several nodes of one gateway. */
export function gateways(t, count, { db = testSchema(t), ...options } = {}) {
  return Promise.all(Array.from({ length: count }, () => gateway(t, { db, ...options })));
}

/** Starts an upstream that prints its URL, and gives `{ url, child }`. */
export async function httpUpstream(t, [command, ...args]) {
  const child = start(t, command, args);
  const [url] = await child.waitFor(/http:\/\/\S+/);
  return { url, child };
}

/** The messages in a response, whether it is JSON or an event stream. */
export async function* messages(response) {
  if (!response.headers.get("content-type")?.startsWith("text/event-stream")) {
    const text = await response.text();
    if (text) yield JSON.parse(text);
    return;
  }
  let rest = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

export const text = (result) => result.content[0].text;
export const accept = (content) => ({ action: "accept", content });
let lastId = 0;

class Base {
  post(body, headers = {}, signal) {
    const all = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...this.headers,
      ...headers,
    };
    return fetch(this.url, {
      method: "POST",
      headers: Object.entries(all).filter(([, value]) => value !== undefined),
      body: typeof body === "string" ? body : JSON.stringify({ jsonrpc: "2.0", ...body }),
      signal,
    });
  }

  /** Gives `{ result | error, status, before }`. `onMessage` sees what comes before the response. */
  async send(method, params, { onMessage, ...options } = {}) {
    const response = await this.open(method, params, options);
    const before = [];
    for await (const message of messages(response)) {
      if (!message.method) return { ...message, status: response.status, before };
      before.push(message);
      await onMessage?.(message);
    }
    return { status: response.status, before };
  }

  async request(method, params, options) {
    const { result, error } = await this.send(method, params, options);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  call(name, args = {}, params = {}, options) {
    return this.request("tools/call", { name, arguments: args, ...params }, options);
  }
}

/** A client of the current revision. By default it supports tasks and forms. */
export class Client extends Base {
  constructor(url, { owner, tasks = true, capabilities = { elicitation: {} }, headers } = {}) {
    super();
    this.url = url;
    this.headers = { [OWNER_HEADER]: owner, ...headers };
    this.capabilities = { ...capabilities, ...(tasks && { extensions: { [TASKS]: {} } }) };
  }

  get meta() {
    return {
      "io.modelcontextprotocol/protocolVersion": CURRENT,
      "io.modelcontextprotocol/clientCapabilities": this.capabilities,
    };
  }

  /** Gives the HTTP response. `raw` replaces the string "RAW" in the body with JSON text. */
  open(method, params = {}, { headers, signal, raw, id = ++lastId } = {}) {
    const mirrored = {
      "mcp-protocol-version": CURRENT,
      "mcp-method": method,
      "mcp-name": params.name ?? params.uri ?? params.taskId,
    };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id,
      method,
      params: { ...params, _meta: { ...this.meta, ...params._meta } },
    });
    return this.post(raw === undefined ? body : body.replace('"RAW"', () => raw), { ...mirrored, ...headers }, signal);
  }

  /** Calls a tool that must become a task, and gives the task's id. */
  async start(name, args, params) {
    const created = await this.call(name, args, params);
    assert.equal(created.resultType, "task", JSON.stringify(created));
    return created.taskId;
  }

  get(taskId) {
    return this.request("tasks/get", { taskId });
  }

  update(taskId, inputResponses) {
    return this.request("tasks/update", { taskId, inputResponses });
  }

  cancel(taskId) {
    return this.request("tasks/cancel", { taskId });
  }

  /** Polls until the task has a status or passes a test. It fails at once if the task ends otherwise. */
  async reach(taskId, goal, options) {
    const reached = typeof goal === "string" ? (task) => task.status === goal : goal;
    const poll = async () => {
      const task = await this.get(taskId);
      return (reached(task) || !["working", "input_required"].includes(task.status)) && task;
    };
    const task = await until(`the task to reach ${goal}`, poll, options);
    assert.ok(reached(task), `the task ended as ${JSON.stringify(task)}`);
    return task;
  }

  async result(taskId, options) {
    return (await this.reach(taskId, "completed", options)).result;
  }

  /** Waits for the task's one question, answers it and gives its key and request. */
  async answer(taskId, response) {
    const { inputRequests } = await this.reach(taskId, "input_required");
    const [[key, request], ...others] = Object.entries(inputRequests);
    assert.deepEqual(others, []);
    await this.update(taskId, { [key]: response });
    return { key, request };
  }
}

/** A client of a revision with sessions. */
export class OlderClient extends Base {
  static async connect(url, { owner, revision = "2025-11-25", capabilities = { elicitation: {} }, headers } = {}) {
    const client = Object.assign(new OlderClient(), { url, headers: { [OWNER_HEADER]: owner, ...headers } });
    const clientInfo = { name: "older", version: "1" };
    const response = await client.open("initialize", { protocolVersion: revision, capabilities, clientInfo });
    client.greeting = (await response.json()).result;
    client.headers["mcp-session-id"] = response.headers.get("mcp-session-id");
    await client.post({ method: "notifications/initialized" });
    return client;
  }

  /** The same session, on another node or with other headers. */
  at(url, headers) {
    return Object.assign(new OlderClient(), this, { url, headers: { ...this.headers, ...headers } });
  }

  open(method, params, { signal, id = ++lastId } = {}) {
    return this.post({ id, method, params }, {}, signal);
  }
}

/** Collects a stream's messages in the background until `t` ends. */
export async function collect(t, open) {
  const stop = new AbortController();
  t.after(() => stop.abort());
  const response = await open(stop.signal);
  const seen = [];
  const ended = (async () => {
    for await (const message of messages(response)) seen.push(message);
  })().catch(() => {});
  const find = (what, test) => until(what, () => seen.find(test));
  return { seen, ended, find, method: (name) => find(name, ({ method }) => method === name) };
}

/** Opens `subscriptions/listen`, and waits for the acknowledgement. */
export async function listen(t, client, notifications) {
  const stream = await collect(t, (signal) =>
    client.open("subscriptions/listen", { notifications }, { signal, id: "sub" }),
  );
  const { params } = await stream.method("notifications/subscriptions/acknowledged");
  return { ...stream, granted: params.notifications };
}
