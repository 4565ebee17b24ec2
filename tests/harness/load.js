// A node and a client light enough to put load on it, for chaos runs and benchmarks.
import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { built, start } from "./process.js";

const agent = new Agent({ keepAlive: true });

const META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "load", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": {
    elicitation: {},
    extensions: { "io.modelcontextprotocol/tasks": {} },
  },
};

export const message = (method, params, id = 1) =>
  JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta: META } });

export const requestHeaders = (method, name, others) => ({
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
  "mcp-protocol-version": "2026-07-28",
  "mcp-method": method,
  ...(name && { "mcp-name": name }),
  ...others,
});

/** Sends one request, and gives its `{ result }` or `{ error }`. It rejects if no JSON comes back. */
export function post(url, method, params = {}, { timeout = 30_000, headers = {} } = {}) {
  const all = requestHeaders(method, params.name ?? params.taskId, headers);
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: "POST", agent, headers: all, timeout }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
      response.on("end", () => resolve(Buffer.concat(chunks)));
    });
    sent.on("timeout", () => sent.destroy(new Error("no reply in time"))).on("error", reject);
    sent.end(message(method, params));
  }).then(JSON.parse);
}

/** Starts `mcp-durable serve` on a free port, and waits until it serves. */
export async function node(t, databaseUrl, args) {
  const options = ["serve", "--listen", "127.0.0.1:0", "--database-url", databaseUrl, ...args];
  const child = start(t, built("mcp-durable"), options);
  const [url] = await child.waitFor(/http:\/\/127\.0\.0\.1:\d+\/mcp/, 60_000);
  return { child, url };
}

/** A line of a process's `/proc` status, in megabytes. */
export function memory(pid, field = "VmRSS") {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return (Number(status.match(new RegExp(`${field}:\\s+(\\d+)`))[1]) * 1024) / 1e6;
}
