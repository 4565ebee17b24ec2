import assert from "node:assert/strict";
import { sleep, until } from "../harness/wait.js";
import { assertFailed, contract, LEASE_MS, refused } from "./suite/contract.js";

/** A task is overdue but readable for as long again, which leaves a busy machine time to look. */
const TTL = 1500;
const EXPIRED = /time to live|expired/;

contract("an operation that meets an overdue task stores its failure first", async (world) => {
  const node = await world.node({ sweep: false });
  const meetings = [
    (job) => node.get(job),
    (job) => node.cancel(job),
    (job) => node.answer(job, { a: "1" }),
    (job) => refused(node.complete(job), "finished"),
    (job) => refused(node.setMessage(job, "late"), "finished"),
    (job) => refused(node.extend(job, "unlimited"), "finished"),
    (job) => refused(node.park(job), "finished"),
  ];
  const jobs = await node.createMany(meetings.length, { detached: true, ttl: TTL });
  await sleep(TTL + 10);
  const meet = async (job, index) => {
    await meetings[index](job);
    const task = await node.get(job);
    assertFailed(task, EXPIRED);
    assert.ok(task.version > job.task.version);
    assert.equal(task.ttlMs, TTL);
    assert.deepEqual(await node.get(job), task);
  };
  await Promise.all(jobs.map(meet));
});

contract("at its time to live a task's worker stops and its watchers wake", ["held"], async (world) => {
  const node = await world.node({ leaseMs: 1000 });
  const [held, detached] = await Promise.all([node.create({ ttl: TTL }), node.create({ ttl: TTL, detached: true })]);
  const next = node.watch(detached);
  await next();
  const [reason, task] = await Promise.all([node.stopped(held), next()]);
  assert.equal(reason, "finished");
  assertFailed(task, EXPIRED);
  assert.ok(task.updatedAt >= task.createdAt + TTL);
});

contract("a result outlasts the time to live, until twice that", async (world) => {
  const node = await world.node({ sweep: false });
  const job = await node.create({ ttl: TTL });
  const created = sleep(TTL + 10);
  await node.complete(job, "1");
  await created;
  assert.equal(await node.sweep(), 0);
  assert.equal((await node.get(job)).outcome, "1");
  await sleep(TTL);
  await refused(node.get(job), "not-found");
  await refused(node.show(job), "not-found");
});

contract("extend counts from creation, and never shortens", async (world) => {
  const node = await world.node();
  const job = await node.create({ ttl: 60_000 });
  for (const [ttl, expected] of [
    [90_000, 90_000],
    [90_000, 90_000],
    [1, 90_000],
    ["unlimited", null],
    [120_000, null],
  ]) {
    await node.extend(job, ttl);
    assert.equal((await node.get(job)).ttlMs, expected);
  }
});

contract("an extended task outlives its first time to live and discard time", async (world) => {
  const node = await world.node({ leaseMs: 2 * LEASE_MS });
  const jobs = await node.createMany(2, { ttl: 1000 });
  await Promise.all([node.extend(jobs[0], 60_000), node.extend(jobs[1], "unlimited"), sleep(2050)]);
  assert.equal(await node.sweep(), 0);
  for (const job of jobs) await node.complete(job);
});

contract("an enormous time to live is refused by name, and harms no other call", async (world) => {
  const node = await world.node();
  const [, plain] = await Promise.all([
    refused(node.create({ ttl: Number.MAX_SAFE_INTEGER }), "invalid", /ttl/),
    node.create(),
  ]);
  assert.equal((await node.get(plain)).status, "working");
});

contract("the time to keep a task counts from its end, whatever its deadline", async (world) => {
  const node = await world.node({ keepMs: 1500 });
  const [brief, cancelled, waiting] = await node.createMany(3, { ttl: "unlimited" });
  const kept = await node.create({ ttl: 1500, keepMs: 3_600_000 });
  await Promise.all([node.complete(brief), node.cancel(cancelled)]);
  const { ttlMs, createdAt, updatedAt } = await node.get(brief);
  assert.ok(Math.abs(createdAt + ttlMs - (updatedAt + 1500)) <= 2, "clients are told how long it stays");
  await sleep(3100);
  for (const job of [brief, cancelled]) await refused(node.get(job), "not-found");
  assert.equal((await node.get(waiting)).status, "working");
  assertFailed(await node.get(kept), /time to live/);
});

contract("overdue tasks are listed and counted as failed", async (world) => {
  const node = await world.node({ sweep: false });
  await Promise.all([node.create({ detached: true, ttl: TTL }), node.create({ detached: true, ttl: 50 })]);
  await sleep(TTL + 10);
  const [counts, page, working] = await Promise.all([node.count(), node.list(), node.list({ status: "working" })]);
  assert.deepEqual([counts.working, counts.failed], [0, 1]);
  assert.deepEqual([page.tasks.map(({ status }) => status), working.tasks], [["failed"], []]);
});

contract("a sweep deletes every discarded task and no other", async (world) => {
  const node = await world.node({ sweep: false });
  await node.createMany(1200, { detached: true, ttl: 20 });
  const kept = await Promise.all([node.create(), node.create({ ttl: "unlimited" })]);
  await sleep(50);
  assert.equal(await world.rows(), 1202);
  assert.equal(await node.sweep(), 1200);
  assert.equal(await world.rows(), 2);
  for (const job of kept) assert.deepEqual(await node.get(job), job.task);
});

contract("discarded tasks are swept automatically, unless that is turned off", ["background"], async (world) => {
  const [on, off] = await Promise.all([
    world.node({ leaseMs: 500 }),
    world.node({ leaseMs: 500, sweep: false, table: "unswept" }),
  ]);
  await off.create({ detached: true, ttl: 20 });
  await on.create({ detached: true, ttl: 300 });
  await until("the sweep", async () => (await world.rows()) === 0, { interval: 100 });
  assert.equal(await world.rows(`${world.schema}.unswept`), 1);
});
