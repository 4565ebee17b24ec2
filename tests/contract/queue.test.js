import assert from "node:assert/strict";
import { until } from "../harness/wait.js";
import { assertFailed, contract, LEASE_MS, mortal, refused } from "./suite/contract.js";

const WHEN_FREE = { start: "when-free" };
const ELSEWHERE = { start: "elsewhere", detached: false };

async function held(world) {
  return (await world.sql(`select count(*)::int as held from ${world.table} where node is not null`))[0].held;
}

/** Completes the next `count` tasks that a node takes, one at a time, and returns them. */
async function workOff(node, count) {
  const runs = [];
  while (runs.length < count) {
    runs.push(await node.nextRun());
    await node.complete(runs.at(-1));
  }
  return runs;
}

contract("a task started elsewhere has no claim, and another node gets all of it", ["runs"], async (world) => {
  const [front, worker] = await Promise.all([world.node({ passive: true }), world.node()]);
  const large = JSON.stringify("x".repeat(100_000));
  const jobs = [];
  for (const call of ['{"a":1}', large])
    jobs.push(await front.create({ ...ELSEWHERE, call, trace: "{}", ttl: 60_000 }));
  assert.deepEqual([jobs[0].claim, jobs[0].queued, jobs[0].task.status], [null, true, "working"]);
  assert.match(jobs[0].task.message, /waiting/i);

  await worker.accept();
  for (let left = jobs.length; left > 0; left--) {
    const run = await worker.nextRun();
    assert.deepEqual(run.detail, await worker.show(run));
    assert.deepEqual([run.claim.attempt, run.detail.task.message, run.detail.lostMs], [1, null, null]);
  }
});

contract("a task over the limit waits, says so, and starts when a slot is free", ["held"], async (world) => {
  const [a, b] = await world.nodes(2, { concurrency: 2 });
  await b.accept();
  const [first, second] = [await a.create(WHEN_FREE), await b.create(WHEN_FREE)];
  const third = await a.create(WHEN_FREE);
  assert.deepEqual(
    [first, second, third].map(({ queued }) => queued),
    [false, false, true],
  );
  assert.match((await a.get(third)).message, /waiting for its turn/i);
  assert.equal(await held(world), 2);
  if (world.listens && !process.env.CONTRACT_POOLER) await until("LISTEN", b.hearing);
  await a.complete(first);
  assert.equal((await b.nextRun()).id, third.id);
});

contract("three nodes never hold more than the limit between them", ["held"], async (world) => {
  const nodes = await world.nodes(3, { concurrency: 4 });
  let [running, most, done] = [0, 0, 0];
  const work = async (node, job) => {
    most = Math.max(most, ++running, await held(world));
    running--;
    await node.complete(job);
    done++;
  };
  const takers = nodes.map(async (node) => {
    await node.accept();
    for (let run; (run = await node.nextRun());) void work(node, run);
  });
  const start = async (node) => {
    const job = await node.create(WHEN_FREE);
    if (job.claim) await work(node, job);
  };
  await Promise.all(Array.from({ length: 90 }, (_, place) => start(nodes[place % 3])));
  await until("every task to end", () => done === 90, { timeout: 50_000 });
  await Promise.all([...nodes.map((node) => node.stopAccepting()), ...takers]);
  assert.equal(most, 4);
});

contract("a dead node's slots stay taken until its tasks are settled", ["held", "server"], async (world) => {
  const options = { concurrency: 1, leaseMs: LEASE_MS };
  const [dying, heir] = await Promise.all([mortal(world, options), world.node(options)]);
  await heir.accept();
  const lost = await dying.create(WHEN_FREE);
  dying.die();
  const waiting = await heir.create(WHEN_FREE);
  assert.equal((await heir.nextRun()).id, waiting.id);
  assertFailed(await heir.get(lost), /interrupted/);
});

for (const limit of [{ concurrency: 1 }, { toolConcurrency: { echo: 1 } }, { maxRunning: 1 }]) {
  contract(`owners take turns under ${JSON.stringify(limit)}`, ["held"], async (world) => {
    const node = await world.node(limit);
    await node.createMany(300, { ...ELSEWHERE, owner: "greedy" });
    await node.accept();
    await workOff(node, 2);
    const running = await node.nextRun();
    const quiet = [];
    for (const owner of ["ada", "grace", "ada", "grace"]) quiet.push(await node.create({ ...WHEN_FREE, owner }));
    await node.complete(running);

    const runs = await workOff(node, 6);
    for (const round of [runs.slice(0, 3), runs.slice(3)]) {
      assert.deepEqual(round.map(({ owner }) => owner).sort(), ["ada", "grace", "greedy"]);
    }
    const ofAda = (jobs) => jobs.filter(({ owner }) => owner === "ada").map(({ id }) => id);
    assert.deepEqual(ofAda(runs), ofAda(quiet));
  });
}

contract("a tool at its limit holds up no other", ["held"], async (world) => {
  const node = await world.node({ toolConcurrency: { slow: 1 } });
  await node.createMany(50, { ...ELSEWHERE, tool: "slow" });
  await node.accept();
  assert.equal((await node.nextRun()).detail.tool, "slow");
  assert.equal((await node.create({ ...WHEN_FREE, tool: "quick" })).queued, false);
  const queued = await node.create({ ...ELSEWHERE, tool: "quick" });
  assert.equal((await node.nextRun()).id, queued.id);
  assert.equal(await held(world), 3);
});

contract("an owner's waiting tasks start no faster than their limit on a node allows", ["held"], async (world) => {
  const node = await world.node({ maxRunningPerOwner: 3 });
  for (const tool of ["one", "two"]) await node.createMany(10, { ...ELSEWHERE, tool });
  await node.accept();
  const runs = [await node.nextRun(), await node.nextRun(), await node.nextRun()];
  const other = await node.create({ ...ELSEWHERE, owner: "grace" });
  assert.equal((await node.nextRun()).id, other.id);
  assert.equal(await held(world), 4);
  await node.complete(runs[0]);
  assert.equal((await node.nextRun()).owner, "ada");
});

contract("a node takes only the tools that it has, and a task with no such node says so", ["held"], async (world) => {
  const [old, next] = await world.nodes(2);
  await old.accept(["report"]);
  const added = await old.create({ ...ELSEWHERE, tool: "forecast" });
  const known = await old.create({ ...ELSEWHERE, tool: "report" });
  assert.equal((await old.nextRun()).id, known.id);
  await until("the task to name its tool", async () =>
    /no live node has the tool "forecast"/.test((await old.get(added)).message),
  );
  await next.accept(["report", "forecast"]);
  assert.equal((await next.nextRun()).id, added.id);
});

contract("a task that never started goes back whatever its tool, and loses no attempt", ["held"], async (world) => {
  const node = await world.node({ maxAttempts: 1 });
  let job = await node.create();
  await node.defer(job, "The upstream is busy.", 300);
  assert.equal(await node.stopped(job), "superseded");
  const deferred = await node.get(job);
  assert.equal(deferred.message, "The upstream is busy.");
  await node.accept();
  job = await node.nextRun();
  assert.ok(job.detail.task.updatedAt >= deferred.updatedAt + 300);
  for (let round = 0; round < 3; round++) {
    await node.defer(job, "The upstream is busy.", 0);
    job = await node.nextRun();
  }
  assert.deepEqual([job.detail.reruns, job.detail.lostMs, job.detail.task.message], [0, null, null]);
});

contract("a bystander is run again at no cost, but only if that is safe", ["held"], async (world) => {
  const node = await world.node({ maxAttempts: 1 });
  await node.accept();
  const [once, again] = await Promise.all([node.create(), node.create({ repeatable: true })]);
  await Promise.all([once, again].map((job) => node.handOver(job)));
  assertFailed(await node.get(once), /neighbour crashed/);
  const run = await node.nextRun();
  assert.deepEqual([run.id, run.detail.reruns, typeof run.detail.lostMs], [again.id, 0, "number"]);
  await node.giveUp(run, "It was lost too long ago.");
  assertFailed(await node.get(run), /too long ago/);
  assert.equal((await node.show(run)).cause, "interrupted");
});

contract("a queued task that is cancelled never runs", ["runs"], async (world) => {
  const node = await world.node();
  const [cancelled, wanted] = [await node.create(ELSEWHERE), await node.create(ELSEWHERE)];
  await node.cancel(cancelled);
  await node.accept();
  assert.equal((await node.nextRun()).id, wanted.id);
  await refused(node.create({ start: "when-free", detached: true }), "invalid", /detached/);
});
