import assert from "node:assert/strict";
import { assertFailed, contract, jsonOfSize, refused } from "./suite/contract.js";

const results = ({ steps }) => steps.map(({ name, result }) => [name, result]);

contract("a rerun gets its finished steps back in order, byte for byte", ["runs"], async (world) => {
  const node = await world.node();
  await node.accept();
  const job = await node.create({ repeatable: true });
  const steps = [
    ["z", '{ "n": 1.0 }'],
    ["a\0'é", "null"],
    ["large", jsonOfSize(2_000_000)],
  ];
  for (const [name, json] of steps) await node.saveStep(job, name, json);
  await node.saveStep(job, "z", '"the first result stands"');
  await node.release(job);
  const run = await node.nextRun();
  assert.deepEqual(results(run.detail), steps);
  await refused(node.saveStep(job, "late", "1"), "stale");
  assert.deepEqual(results(await node.show(run)), steps);
});

contract("a loss inside a step that is unsafe to repeat fails the task by its name", ["runs"], async (world) => {
  const node = await world.node();
  const [inside, after] = [await node.create({ repeatable: true }), await node.create({ repeatable: true })];
  for (const job of [inside, after]) await node.saveStep(job, "charge the card");
  await node.saveStep(after, "charge the card", '"receipt"');
  for (const job of [inside, after]) await node.release(job);
  await node.accept();
  assert.equal((await node.nextRun()).id, after.id);
  const next = node.nextRun();
  assertFailed(await node.reaches(inside, "failed"), /"charge the card"/);
  await node.stopAccepting();
  assert.equal(await next, null);
});

contract("progress renews the attempts", ["runs"], async (world) => {
  const node = await world.node({ maxAttempts: 2 });
  await node.accept();
  let job = await node.create({ repeatable: true });
  const lose = async () => {
    await node.release(job);
    job = await node.nextRun();
  };
  for (const name of ["one", "two"]) {
    await lose();
    await node.saveStep(job, name, "1");
  }
  await lose();
  await node.park(job);
  job = await node.nextRun();
  assert.equal(job.detail.lostMs, null);
  await lose();
  assert.equal(job.detail.reruns, 4);
  await node.release(job);
  assertFailed(await node.get(job), /all of its 2 attempts/);
});

contract("after a checkpoint any task goes on from there", ["held"], async (world) => {
  const node = await world.node();
  await node.accept();
  const job = await node.create();
  await node.checkpoint(job, '{"upstreamTask":"t1"}');
  await node.setMessage(job, "still held");
  await node.release(job);
  assert.equal((await node.nextRun()).detail.continuation, '{"upstreamTask":"t1"}');
  await refused(node.checkpoint(job, "{}"), "stale");
});

contract("steps are bounded in count and size", async (world) => {
  const node = await world.node({ maxSteps: 2, maxResultBytes: 1000 });
  const job = await node.create();
  await refused(node.saveStep(job, "bad", "not JSON"), "invalid", /step/);
  await node.saveStep(job, "one", jsonOfSize(600));
  await refused(node.saveStep(job, "two", jsonOfSize(401)), "limit", /max-result-bytes/);
  await node.saveStep(job, "two");
  await node.saveStep(job, "two", jsonOfSize(400));
  await refused(node.saveStep(job, "three"), "limit", /max-steps/);
});

contract("steps go when their task does", async (world) => {
  const node = await world.node({ sweep: false });
  const [deleted, swept, kept] = await node.createMany(3, { detached: true });
  for (const job of [deleted, swept, kept]) await node.saveStep(job, "one", "1");
  await refused(node.delete({ ...kept, owner: "mallory" }), "not-found");
  await node.delete(deleted);
  await node.complete(swept);
  await world.sql(`update ${world.table} set discard_after = now() where id = '${swept.id}'`);
  assert.equal(await node.sweep(), 1);
  assert.deepEqual(await world.sql(`select task from ${world.table}_steps`), [{ task: kept.id }]);
});
