// The gateway on standard input and output.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, accept, text } from "../harness/gateway.js";
import { within } from "../harness/wait.js";
import { gated } from "./gated.js";
import { stdio } from "./stdio.js";

test("a current client runs a task, cancels a call, and gets its last reply after closing the input", async (t) => {
  const { child, seen, send, find, request } = stdio(t, [
    "--tool",
    "echo=always",
    "--tool",
    "wait=never",
    "--max-request-bytes",
    "5000",
  ]);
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
