import assert from "node:assert/strict";
import { until } from "../harness/wait.js";
import { contract, refused } from "./suite/contract.js";

contract("a watch gives the current state, each change, and then ends", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const follow = async (watching) => {
    const job = await a.create();
    const next = watching.watch(job);
    assert.deepEqual(await next(), job.task);
    const [changed] = await Promise.all([next(), a.setMessage(job, "half way")]);
    assert.equal(changed.message, "half way");
    const [ended] = await Promise.all([next(), a.complete(job, "1")]);
    assert.deepEqual(ended, await a.get(job));
    assert.equal(await next(), null);
  };
  await Promise.all([a, b].map(follow));
});

contract("a watch of a finished task gives it once", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.cancel(job);
  const next = node.watch(job);
  assert.equal((await next()).status, "cancelled");
  assert.equal(await next(), null);
});

contract("a slow watcher skips to the latest state", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  const next = b.watch(job);
  await next();
  for (let step = 1; step <= 5; step++) await a.setMessage(job, `step ${step}`);
  assert.equal((await next()).message, "step 5");
});

contract("every watcher sees versions rise to the end", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  const watchers = [a, a, b, b, b].map(async (node) => {
    const next = node.watch(job);
    let last = { version: 0 };
    for (let task; (task = await next()); last = task) assert.ok(task.version > last.version);
    return last.outcome;
  });
  for (let step = 0; step < 15; step++) await a.setMessage(job, `${step}`);
  await a.complete(job, "9");
  assert.deepEqual(await Promise.all(watchers), ["9", "9", "9", "9", "9"]);
});

contract("a change that races with the start of a watch is not missed", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const race = async (job) => {
    const next = b.watch(job);
    await next();
    const [task] = await Promise.all([next(), a.complete(job)]);
    assert.equal(task.status, "completed");
  };
  await Promise.all((await a.createMany(60)).map(race));
});

contract("a watcher is told when its task is deleted", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  const next = b.watch(job);
  await next();
  await Promise.all([refused(next(), "not-found"), a.delete(job)]);
});

contract("one watcher leaving does not disturb another", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const [leaving, staying] = [node.watch(job), node.watch(job)];
  await Promise.all([leaving(), staying()]);
  const [left, stayed] = [leaving(), staying()];
  await node.get(job);
  await left.abort();
  await refused(left, "aborted");
  await node.complete(job);
  assert.equal((await stayed).status, "completed");
});

contract("a node with no LISTEN still hears of answers, cancels and changes", ["waiting"], async (world) => {
  const [deaf, other] = await Promise.all([world.node({ listen: false }), world.node()]);
  const [asking, cancelled] = await deaf.createMany(2);
  const watched = await other.create();
  const next = deaf.watch(watched);
  await next();
  const woken = Promise.all([deaf.ask(asking, { a: "{}" }), deaf.stopped(cancelled), next()]);
  await other.reaches(asking, "input_required");
  await Promise.all([other.answer(asking, { a: "1" }), other.cancel(cancelled), other.complete(watched)]);
  const [[answer], reason, task] = await woken;
  assert.deepEqual([answer.response, reason, task.status], ["1", "cancelled", "completed"]);
  assert.equal(await deaf.hearing(), false);
});

contract("a notification is only a hint, whatever it says", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const payloads = ["", " ", "é😀", ",,,", job.id, `${job.id} ${job.id}`, "x".repeat(7900)];
  await world.sql(payloads.map((text) => `notify ${world.schema}, '${text}'`).join(";"));
  assert.deepEqual(await node.get(job), job.task);
  await node.delete(job);
  assert.equal(await node.stopped(job), "deleted");
});

contract("a node that listens says that it hears", ["waiting"], async (world, t) => {
  if (!world.listens || process.env.CONTRACT_POOLER) return t.skip("notifications cannot arrive");
  const node = await world.node();
  await until("the node to hear", node.hearing);
});
