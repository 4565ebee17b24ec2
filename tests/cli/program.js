// Runs the program as an operator would, with every flag and variable in the test's hands.
import { existsSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Client as SdkClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { defer } from "../harness/cleanup.js";
import { Client, text } from "../harness/gateway.js";
import { built, run, start, tempDir } from "../harness/process.js";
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
  return Object.assign(new Caller(url), { child });
}

/** Connects the official SDK's client to `serve --stdio`, as a desktop application does. */
export async function desktop(t, args, env = {}, capabilities = {}) {
  const transport = new StdioClientTransport({
    command: built("mcp-durable"),
    args: ["serve", "--stdio", ...args],
    env,
    stderr: "pipe",
  });
  const client = Object.assign(new SdkClient({ name: "desktop", version: "1" }, { capabilities }), { stderr: "" });
  transport.stderr.on("data", (text) => (client.stderr += text));
  defer(t, () => client.close());
  await client.connect(transport).catch((cause) => Promise.reject(new Error(client.stderr, { cause })));
  return client;
}

/** Like `fetch`, but it can set Host and the source address, and repeat a header. */
export function send(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { agent: false, ...options }, async (response) => {
      const content = Buffer.concat(await response.toArray());
      resolve(
        new Response(content.length > 0 ? content : null, { status: response.statusCode, headers: response.headers }),
      );
    });
    sent.on("error", reject).end(body);
  });
}

class Caller extends Client {
  /** The same gateway, with other headers or socket options. */
  as(headers, socket) {
    return Object.assign(new Caller(this.url, { headers }), { socket });
  }

  post(body, mirrored) {
    const all = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...this.headers,
      ...mirrored,
    };
    const headers = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
    return send(this.url, { method: "POST", headers, body, ...this.socket });
  }

  async text(id) {
    return text(await this.result(id));
  }

  /** Runs a tool as a task, and gives its text. */
  async run(name, args) {
    return this.text(await this.start(name, args));
  }

  /** Starts `wait` of upstream.js, and returns once the tool is running. */
  async waiting(t) {
    const file = join(tempDir(t), "go");
    const id = await this.start("wait", { file });
    const reaches = (state) => until(`the tool to be ${state}`, () => existsSync(`${file}.${state}`));
    await reaches("started");
    return { id, finish: () => writeFileSync(file, ""), stopped: () => reaches("stopped") };
  }
}

/** Runs an operator's command on a `testSchema`, and parses what it prints. */
export const json = async (database, ...args) => JSON.parse((await cli([...args, "--json", ...on(database)])).stdout);
