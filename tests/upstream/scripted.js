// An HTTP upstream inside the test, so that a test can script and see each request.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { defer } from "../harness/cleanup.js";
import { CURRENT } from "../harness/gateway.js";

/** Serves `handler` on loopback until `t` ends, and gives the URL. */
export async function serveHttp(t, handler) {
  const server = createServer(handler);
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  defer(t, () => (server.close(), server.closeAllConnections()));
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

export const envelope = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

/** One request, with the ways to answer it. `method` is the MCP method, or else the HTTP one. */
async function exchange(request, response) {
  const body = await text(request);
  const { id, method = request.method, params } = body ? JSON.parse(body) : {};
  const json = (message, status = 200, headers = {}) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(envelope({ id, ...message }));
  return {
    ...{ id, method, params, response, json },
    path: request.url,
    headers: request.headers,
    at: performance.now(),
    status: (status, headers) => response.writeHead(status, headers).end(),
    stream: () => (response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders(), response),
  };
}

/** What a well-behaved server of the `settings` answers, short of calls. */
export function introduction({ method }, { revision, tools, capabilities = { tools: {} } }) {
  const serverInfo = { name: "scripted", version: "1" };
  if (method === "tools/list") return { result: { tools, ttlMs: 0, cacheScope: "public" } };
  if (revision === CURRENT && method === "server/discover")
    return { result: { supportedVersions: [CURRENT], capabilities, serverInfo } };
  if (revision !== CURRENT && method === "initialize")
    return { result: { protocolVersion: revision, capabilities, serverInfo } };
  if (revision !== CURRENT && method === "ping") return { result: {} };
  return { error: { code: -32601, message: "Method not found" } };
}

/**
 * `script(exchange)` answers a request and returns something, or returns nothing to have it answered
 * in the ordinary way. The result has the `url`, the requests `seen`, and the settings, which may change.
 */
export async function scripted(t, script, settings = {}) {
  const upstream = { revision: "2025-11-25", tools: [{ name: "work", inputSchema: { type: "object" } }], ...settings };
  let sessions = 0;
  upstream.seen = [];
  upstream.requests = (name) => upstream.seen.filter(({ method }) => method === name);
  upstream.url = await serveHttp(t, async (request, response) => {
    const it = await exchange(request, response);
    upstream.seen.push(it);
    if (await script(it)) return;
    if (request.method !== "POST") return it.status(405);
    if (it.id === undefined || it.method === "POST") return it.status(202);
    const begins = it.method === "initialize" && upstream.revision !== CURRENT && !upstream.stateless;
    it.json(introduction(it, upstream), 200, begins ? { "mcp-session-id": `session-${++sessions}` } : {});
  });
  return upstream;
}
