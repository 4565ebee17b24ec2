// Another transaction locks the task table. A call that has reached the upstream must not be sent again.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { connect } from "../harness/database.js";
import { OlderClient, fixture, gateway, text } from "../harness/gateway.js";
import { sleep } from "../harness/wait.js";
import { gated } from "./gated.js";

async function lockedGateway(t, upstream, { flags, mode = "access exclusive" } = {}) {
  const node = await gateway(t, { upstream, flags });
  await node.client().call("echo", { text: "ready" });
  const locker = await connect(t);
  await locker.query(`begin; lock table ${node.db.table} in ${mode} mode`);
  return node;
}

describe("while the task table is locked", { concurrency: true }, () => {
  test("a call gets its result, though it was offered a question that cannot be stored", async (t) => {
    const node = await lockedGateway(t, fixture("--revision", "2025-11-25"));
    const client = node.client({ tasks: false });
    const [asking, paying] = [gated(t), gated(t)];
    const asked = client.send("tools/call", { name: "ask_later", arguments: asking.args });
    await asking.noted("start");
    const paid = client.send("tools/call", { name: "wait", arguments: paying.args });
    await paying.noted("start");
    asking.open();
    const { error } = await asked;
    paying.open();

    const { result, error: failure } = await paid;
    assert.equal(failure, undefined);
    assert.deepEqual([text(result), paying.journal()], ["waited", ["start"]]);
    assert.match(error.message, /refused the question.*store is unavailable/);
    assert.equal(error.data?.retryable, undefined);
  });

  test("a call whose input_required result cannot be stored is not retryable", async (t) => {
    const node = await lockedGateway(t, fixture());
    const client = await OlderClient.connect(node.url);
    const { error } = await client.send("tools/call", { name: "poll", arguments: { rounds: 1 } });
    assert.equal(error.data?.retryable, undefined);
    assert.match(error.message, /has begun.*store is unavailable/);
  });

  test("new tasks give up side by side, though the lock lets reads through", async (t) => {
    const node = await lockedGateway(t, fixture(), { flags: ["--task-mode", "always"], mode: "share" });
    const waitOf = async (_, place) => {
      await sleep(place * 700);
      const began = Date.now();
      await assert.rejects(node.client().call("echo"), { data: { retryable: true } });
      return Date.now() - began;
    };
    const waits = await Promise.all(Array.from({ length: 8 }, waitOf));
    t.diagnostic(`waits in ms: ${waits}`);
    // One after another, the last would wait over half a minute.
    assert.ok(Math.max(...waits) < 20_000, `${waits}`);
  });

  test("/readyz gives its reason long before the store gives up", async (t) => {
    const node = await lockedGateway(t, fixture());
    const response = await fetch(new URL("/readyz", node.url), { signal: AbortSignal.timeout(4000) });
    assert.deepEqual([response.status, await response.text()], [503, "the database is not taking writes\n"]);
  });
});
