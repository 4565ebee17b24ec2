// The limits that each owner has alone.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, OlderClient, listen } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { newGate, pressedNode } from "./node.js";

function assertRetryable(error, limit) {
  assert.match(error.message, new RegExp(limit));
  assert.equal(error.data?.retryable, true, error.message);
}

for (const mode of ["auto", "always", "never"]) {
  test(`--max-running-per-owner holds in the mode ${mode}`, async (t) => {
    const node = await pressedNode(t, { flags: ["--task-mode", mode, "--max-running-per-owner", "10"] });
    const [greedy, { gate, open }, refusals] = [node.owner("greedy"), newGate(t), []];
    const call = async () => {
      const { error } = await greedy.send("tools/call", { name: "hold", arguments: { gate } });
      if (error) refusals.push(error);
    };
    const calls = Array.from({ length: 200 }, call);
    await until("every call to run or be refused", async () => (await node.counts()).started + refusals.length === 200);
    assert.equal((await node.counts()).most, 10);
    for (const error of refusals) assertRetryable(error, "max-running-per-owner");
    assert.equal(await node.owner("stranger").call("echo", { text: "served" }), "served");

    open();
    await Promise.all(calls);
    assert.equal(await until("a place again", () => greedy.call("hold", { gate })), "held");
  });
}

test("an owner's stored tasks have quotas", async (t) => {
  const quotas = ["--max-unfinished-per-owner", "5", "--max-stored-bytes-per-owner", "1MiB"];
  const node = await pressedNode(t, { flags: ["--task-mode", "always", ...quotas] });
  const calls = {
    "max-unfinished-per-owner": { name: "ask" },
    "max-stored-bytes-per-owner": { name: "measure", arguments: { text: "x".repeat(400_000) } },
  };
  for (const [limit, call] of Object.entries(calls)) {
    const greedy = node.owner(limit);
    const refusal = async () => (await greedy.send("tools/call", call)).error;
    assertRetryable(await until("a refusal", refusal, { interval: 200 }), limit);
  }
  assert.equal(await node.owner("stranger").call("echo", { text: "served" }), "served");
});

test("an owner's subscriptions have a quota", async (t) => {
  const node = await pressedNode(t, { flags: ["--max-subscriptions-per-owner", "5"] });
  const client = new Client(node.url, { owner: "greedy" });
  const uris = (count) => ({ resourceSubscriptions: Array.from({ length: count }, (_, at) => `test://${at}`) });
  const refusal = async (notifications) => (await client.send("subscriptions/listen", { notifications })).error;

  await t.test("which counts every kind", async (t) => {
    await listen(t, client, uris(2));
    await listen(t, client, { taskIds: ["unknown"] });
    await listen(t, client, {});
    const older = await OlderClient.connect(node.url, { owner: "greedy" });
    const subscribe = (uri) => older.send("resources/subscribe", { uri });
    for (const uri of ["test://a", "test://a"]) assert.deepEqual((await subscribe(uri)).result, {});
    assertRetryable((await subscribe("test://b")).error, "max-subscriptions-per-owner");
    assertRetryable(await refusal({}), "max-subscriptions-per-owner");
    assert.equal((await refusal(uris(6))).code, -32602);
    await listen(t, new Client(node.url, { owner: "stranger" }), uris(5));
    await older.request("resources/unsubscribe", { uri: "test://a" });
  });

  await t.test("and is given back when they end", async (t) => {
    const isGranted = async () => {
      const response = await client.open("subscriptions/listen", { notifications: uris(5) }, { signal: t.signal });
      return response.headers.get("content-type") === "text/event-stream";
    };
    await until("the whole quota", isGranted);
  });
});

test("subscriptions to many tasks leave room in the store's queue", async (t) => {
  const node = await pressedNode(t, { flags: ["--task-mode", "always", "--max-queued-calls", "1000"] });
  const id = await new Client(node.url, { owner: "greedy" }).start("echo", {});
  const taskIds = [id, ...Array.from({ length: 3000 }, (_, at) => id.slice(0, -6) + String(at).padStart(6, "0"))];
  const [{ granted }, served] = await Promise.all([
    listen(t, new Client(node.url, { owner: "greedy" }), { taskIds }),
    node.owner("stranger").call("echo", { text: "served" }),
  ]);
  assert.deepEqual([granted.taskIds, served], [[id], "served"]);
});
