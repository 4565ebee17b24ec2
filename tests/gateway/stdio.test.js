// The gateway on standard input and output.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { Client, accept, fixture, serveArgs, text } from "../harness/gateway.js";
import { built, start } from "../harness/process.js";
import { until, within } from "../harness/wait.js";
import { gated } from "./gated.js";

function stdio(t, flags = []) {
  const child = start(t, built("mcp-durable"), serveArgs({ db: testSchema(t), upstream: fixture(), flags: ["--stdio", ...flags] }));
  const seen = () => child.stdout.split("\n").slice(0, -1).map((line) => JSON.parse(line));
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const find = (matches) => until(`${matches}`, () => seen().find(matches), { timeout: 60_000 });
  let last = 0;
  const request = (method, params, id = ++last) => (send({ id, method, params }), find((it) => it.id === id));
  return { child, seen, send, find, request };
}

test("a current client runs a task, cancels a call, and gets its last reply after closing the input", async (t) => {
  const { child, seen, send, find, request } = stdio(t, ["--tool", "echo=always", "--tool", "wait=never", "--max-request-bytes", "5000"]);
  const _meta = new Client().meta;
  const { taskId } = (await request("tools/call", { name: "echo", arguments: { text: "hi" }, _meta })).result;
  send({ id: "sub", method: "subscriptions/listen", params: { notifications: { taskIds: [taskId] }, _meta } });
  assert.equal(text((await find(({ params }) => params?.status === "completed")).params.result), "hi");

  child.stdin.write("nonsense\n");
  await find(({ error }) => error?.code === -32700);
  assert.match((await request("vendor/method", { value: "x".repeat(9000), _meta })).error.message, /5000 bytes/);

  const tool = gated(t);
  send({ id: "slow", method: "tools/call", params: { name: "wait", arguments: tool.args, _meta } });
  await tool.noted("start");
  send({ method: "notifications/cancelled", params: { requestId: "slow" } });
  await tool.noted("cancelled");

  const last = request("tools/call", { name: "wait", arguments: { ms: 200 }, _meta });
  child.stdin.end();
  assert.equal(text((await last).result), "waited");
  assert.equal((await within("the gateway to exit", child.exited)).code, 0);
  assert.ok(!seen().some(({ id }) => id === "slow"));
});

test("an older client is asked questions and told of changes", async (t) => {
  const { send, find, request } = stdio(t);
  const { result } = await request("initialize", { protocolVersion: "2024-11-05", capabilities: { elicitation: {} } });
  assert.equal(result.protocolVersion, "2024-11-05");
  const call = request("tools/call", { name: "ask" });
  send({ id: (await find(({ method }) => method === "elicitation/create")).id, result: accept({}) });
  assert.deepEqual(JSON.parse(text((await call).result)), [accept({})]);
  await request("tools/call", { name: "change" });
  await find(({ method }) => method === "notifications/tools/list_changed");
});
