// An MCP server whose tools show what it was given, or wait until a file exists.
import { existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const reply = (id, message) => console.log(JSON.stringify({ jsonrpc: "2.0", id, ...message }));
const say = (id, text) => reply(id, { result: { content: [{ type: "text", text }] } });
const received = [];
const waiting = new Map();

const tools = {
  reveal: (id) => say(id, JSON.stringify({ env: process.env, argv: process.argv, pid: process.pid, received })),
  wait(id, { file }) {
    const timer = setInterval(() => existsSync(file) && (clearInterval(timer), say(id, "done")), 10);
    waiting.set(id, () => (clearInterval(timer), writeFileSync(`${file}.stopped`, "")));
    writeFileSync(`${file}.started`, "");
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  received.push(line);
  if (method === "initialize") {
    const serverInfo = { name: "revealing", version: "1.0" };
    reply(id, { result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    reply(id, { result: { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) } });
  } else if (method === "tools/call") {
    tools[params.name](id, params.arguments);
  } else if (method === "notifications/cancelled") {
    waiting.get(params.requestId)?.();
  } else if (id !== undefined) {
    reply(id, { error: { code: -32601, message: "no such method" } });
  }
}
process.exit();
