import assert from "node:assert/strict";
import { assertFailed, contract, jsonOfSize, refused } from "./suite/contract.js";

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
const questions = (from, to) =>
  Array.from({ length: to - from }, (_, index) => ({ key: `k${from + index}`, request: "{}" }));

contract("a result at the limit is stored, and one byte more fails the task by name", async (world) => {
  const node = await world.node({ maxResultBytes: 5000 });
  const [fits, over, wide] = await node.createMany(3);
  await node.complete(fits, jsonOfSize(5000));
  assert.equal((await node.get(fits)).outcome, jsonOfSize(5000));
  for (const [job, result] of [
    [over, jsonOfSize(5001)],
    [wide, `"${"é".repeat(2500)}"`],
  ]) {
    await refused(node.complete(job, result), "limit", /5,?000/);
    assertFailed(await node.get(job), /5,?000/);
  }
});

contract("a request over the limit is refused, and the task is as it was", async (world) => {
  const node = await world.node({ maxRequestBytes: 5000 });
  const job = await node.create({ call: jsonOfSize(4900) });
  const over = jsonOfSize(5001);
  const half = jsonOfSize(2600);
  for (const request of [
    node.create({ call: over }),
    node.create({ trace: over }),
    node.setMessage(job, over),
    node.park(job, {}, over),
    node.park(job, { a: half, b: half }),
    node.answer(job, { a: half, b: half }),
  ].map((request) => refused(request, "limit", /5,?000/))) {
    await request;
  }
  assert.deepEqual(await node.get(job), job.task);
  assert.equal(await world.rows(), 1);
});

contract("a task's questions and answers cannot add up past the result limit", async (world) => {
  const node = await world.node({ maxResultBytes: 5000 });
  const job = await node.create();
  await node.park(job, { a: "{}", b: "{}" });
  await node.answer(job, { a: jsonOfSize(3000) });
  await refused(node.answer(job, { b: jsonOfSize(3000) }), "limit", /5,?000/);
  await node.answer(job, { b: "1" });
  assert.equal((await node.get(job)).status, "working");
});

contract("JSON may nest 100 deep and no deeper", async (world) => {
  const node = await world.node();
  const job = await node.create({ call: nested(100) });
  await node.create({ call: JSON.stringify(`\\"${nested(500)}`) });
  for (const depth of [101, 200_000]) await refused(node.create({ call: nested(depth) }), "limit", /100/);
  await refused(node.park(job, { a: nested(101) }), "limit", /100/);
  await refused(node.answer(job, { a: nested(101) }), "limit", /100/);
  await refused(node.complete(job, '{"a":'.repeat(101) + "1" + "}".repeat(101)), "limit", /100/);
  assertFailed(await node.get(job), /100/);
});

contract("the nesting limit can be raised", async (world) => {
  const node = await world.node({ maxJsonDepth: 5000 });
  assert.equal((await node.show(await node.create({ call: nested(5000) }))).call, nested(5000));
});

contract("a task may ask 256 questions in its life", ["runs"], async (world) => {
  const node = await world.node();
  await node.accept();
  const job = await node.create();
  await refused(node.park(job, questions(0, 257)), "limit", /256/);
  await node.park(job, questions(0, 255));
  await node.answer(
    job,
    questions(0, 255).map(({ key }) => ({ key, response: "1" })),
  );
  const run = await node.nextRun();
  await refused(node.park(run, questions(255, 257)), "limit", /256/);
  await node.park(run, questions(255, 256));
  assert.equal((await node.show(job)).exchanges.length, 256);
});

contract("one owner may run 1,000 tasks on a node", ["held"], async (world) => {
  const node = await world.node();
  const outcomes = await Promise.allSettled(Array.from({ length: 1003 }, () => node.create()));
  assert.deepEqual(
    outcomes.slice(1000).map(({ reason }) => reason?.kind),
    ["overloaded", "overloaded", "overloaded"],
  );
  assert.match(outcomes[1000].reason.message, /1,?000/);
  assert.equal(await world.rows(), 1000);
});

contract("the running limit counts only that owner's held tasks, until they end", ["held"], async (world) => {
  const node = await world.node({ maxRunningPerOwner: 1 });
  await node.create({ owner: "grace" });
  await node.create({ detached: true });
  await refused(node.create({ call: "{" }), "invalid");
  for (const ending of ["complete", "fail", "cancel", "delete", "release"]) {
    const job = await node.create();
    await refused(node.create(), "overloaded");
    await node[ending](job);
    await node.stopped(job);
  }
  const keyed = await node.create({ idempotencyKey: "k" });
  await node.park(keyed, { a: "{}" });
  await node.create({ idempotencyKey: "k" });
  await node.create();
});

contract("a full queue refuses calls, stores nothing for them, and recovers", ["batching"], async (world) => {
  const overflow = async (table, config) => {
    const node = await world.node({ table, ...config });
    const create = () => node.create({ detached: true, call: jsonOfSize(1000) });
    const outcomes = await Promise.allSettled(Array.from({ length: 100 }, create));
    const refusals = outcomes.flatMap(({ reason }) => reason ?? []);
    assert.ok(refusals.length > 0 && refusals.length < 100);
    assert.deepEqual(new Set(refusals.map(({ kind }) => kind)), new Set(["overloaded"]));
    assert.equal(await world.rows(`${world.schema}.${table}`), 100 - refusals.length);
    await create();
  };
  await Promise.all([overflow("calls", { maxQueuedCalls: 10 }), overflow("bytes", { maxQueuedBytes: 10_000 })]);
});

contract("a full queue never refuses a held task's result", ["held"], async (world) => {
  const node = await world.node({ maxQueuedCalls: 5 });
  const jobs = [];
  for (let round = 0; round < 5; round++) jobs.push(...(await node.createMany(4)));
  await Promise.all(jobs.map((job) => node.complete(job)));
  assert.equal((await node.count()).completed, 20);
});

contract("waiting watchers do not fill the queue", ["waiting"], async (world) => {
  const node = await world.node({ maxQueuedCalls: 5 });
  const job = await node.create();
  const waiting = [];
  for (let watcher = 0; watcher < 10; watcher++) {
    const next = node.watch(job);
    await next();
    waiting.push(next());
  }
  await node.cancel(job);
  for (const task of await Promise.all(waiting)) assert.equal(task.status, "cancelled");
});
