import assert from "node:assert/strict";
import { assertFailed, contract, refused } from "./suite/contract.js";

const ENDINGS = { complete: "completed", fail: "failed", cancel: "cancelled" };

contract("a result that reports a tool error is still a completion", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const result = '{"content":[{"type":"text","text":"no such city"}],"isError":true}';
  await node.complete(job, result);
  const task = await node.get(job);
  assert.deepEqual([task.status, task.outcome], ["completed", result]);
});

contract("a failure keeps its code, message and data", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const error = '{"code":-32602,"message":"bad city","data":{"field":"city"}}';
  await node.fail(job, error);
  const task = await node.get(job);
  assert.deepEqual([task.status, task.outcome], ["failed", error]);
});

contract("the first terminal state wins, and no later write changes anything", async (world) => {
  const node = await world.node();
  for (const [first, status] of Object.entries(ENDINGS)) {
    const job = await node.create();
    await node[first](job);
    const ended = await node.get(job);
    assert.equal(ended.status, status);
    if (first === "cancel") assert.equal(ended.outcome, null);

    await refused(node.complete(job, '"late"'), "finished");
    await refused(node.fail(job, '{"code":1,"message":"late"}'), "finished");
    await refused(node.setMessage(job, "late"), "finished");
    await refused(node.park(job, { late: "{}" }), "finished");
    await refused(node.extend(job, "unlimited"), "finished");
    await node.cancel(job);
    await node.answer(job, { late: "{}" });
    assert.deepEqual(await node.get(job), ended);
  }
});

contract("sending the same ending again succeeds and changes nothing", async (world) => {
  const node = await world.node();
  for (const ending of Object.keys(ENDINGS)) {
    const job = await node.create({ detached: true });
    await node[ending](job);
    const ended = await node.get(job);
    await node[ending](job);
    assert.deepEqual(await node.get(job), ended);
  }
});

contract("of endings that race on three nodes, only the stored one is acknowledged", async (world) => {
  const [a, b, c] = await world.nodes(3);
  const race = async (job) => {
    const [completed, failed] = await Promise.allSettled([a.complete(job), b.fail(job), c.cancel(job)]);
    const { status } = await a.get(job);
    assert.notEqual(status, "working");
    assert.equal(completed.reason?.kind, status === "completed" ? undefined : "finished");
    assert.equal(failed.reason?.kind, status === "failed" ? undefined : "finished");
  };
  await Promise.all((await a.createMany(40, { detached: true })).map(race));
});

contract("every write raises the version, and a read does not", async (world) => {
  const node = await world.node();
  const job = await node.create({ detached: true });
  let before = job.task;
  for (const write of [
    () => node.setMessage(job, "one"),
    () => node.setMessage(job, "two"),
    () => node.extend(job, 2 * 86_400_000),
    () => node.park(job, { a: "{}", b: "{}" }),
    () => node.answer(job, { a: "{}" }),
    () => node.cancel(job),
  ]) {
    await write();
    const after = await node.get(job);
    assert.ok(after.version > before.version, String(write));
    assert.ok(after.updatedAt >= before.updatedAt);
    assert.equal(after.createdAt, before.createdAt);
    assert.deepEqual(await node.get(job), after);
    before = after;
  }
});

contract("a claim for another attempt writes nothing", async (world) => {
  const node = await world.node();
  const job = await node.create({ detached: true });
  for (const attempt of [0, 2, 2 ** 32 - 1]) {
    const forged = { claim: { task: job.id, attempt } };
    for (const write of ["complete", "fail", "park"]) await refused(node[write](forged), "stale");
    await refused(node.setMessage(forged, "no"), "stale");
    await refused(node.extend(forged, "unlimited"), "stale");
  }
  assert.deepEqual(await node.get(job), job.task);
});

contract("a result that is not JSON fails its task, naming the cause", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await refused(node.complete(job, '{"cut off'), "invalid", /JSON/);
  assertFailed(await node.get(job), /JSON/);
});

contract("an error that is not a JSON-RPC error object is never served as one", async (world) => {
  const node = await world.node();
  for (const error of ['"boom"', '{"message":"no code"}', '{"code":"1","message":"m"}', '[1,"m"]']) {
    const job = await node.create();
    await refused(node.fail(job, error), "invalid");
    assertFailed(await node.get(job), /error/);
  }
});

contract("a finished task has no open questions", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.park(job, { name: "{}" });
  await node.cancel(job);
  assert.deepEqual((await node.get(job)).questions, []);
});

contract("a result can be read any number of times", async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  await a.complete(job, "7");
  for (const node of [a, b, a]) assert.equal((await node.get(job)).outcome, "7");
});

contract("with drop-after-serve, only its owner's first read of a finished task deletes it", async (world) => {
  const node = await world.node({ dropAfterServe: true });
  const job = await node.create();
  for (let read = 0; read < 2; read++) assert.equal((await node.get(job)).status, "working");
  await node.complete(job, "7");
  await refused(node.get({ ...job, owner: "mallory" }), "not-found");
  assert.equal((await node.show(job)).task.outcome, "7");
  assert.equal((await node.get(job)).outcome, "7");
  await refused(node.get(job), "not-found");
  assert.equal(await world.rows(), 0);
});
