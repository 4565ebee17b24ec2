import assert from "node:assert/strict";
import { sleep } from "../harness/wait.js";
import { contract, LEASE_MS, openKeys, refused } from "./suite/contract.js";

/** Parks a task that is ready at once. When a node takes it, it has passed over the ones before. */
async function assertTakesNothingElse(node) {
  const marker = await node.create();
  await node.park(marker);
  assert.equal((await node.nextRun()).id, marker.id);
}

contract("a parked task has no node, and its claim is over", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.park(job, { name: "{}" }, '{"step":2}');
  const { task, node: holder, continuation, attempt, reruns } = await node.show(job);
  assert.deepEqual([task.status, openKeys(task)], ["input_required", ["name"]]);
  assert.deepEqual([holder, continuation, attempt, reruns], [null, '{"step":2}', 2, 0]);
  await refused(node.setMessage(job, "still here"), "stale");
  await refused(node.complete(job), "stale");
});

contract(
  "a parked task outlives every node, and resumes with its continuation and answers",
  ["runs"],
  async (world) => {
    const first = await world.node();
    const job = await first.create({ call: '{"name":"book"}' });
    await first.park(job, { seat: '"which?"' }, '{"step": 2}');
    await first.close();

    const second = await world.node();
    await second.answer(job, { seat: '"12A"' });
    await second.close();

    const third = await world.node();
    await third.accept();
    const run = await third.nextRun();
    assert.deepEqual(run.claim, { task: job.id, attempt: 2 });
    assert.deepEqual([run.detail.call, run.detail.continuation], ['{"name":"book"}', '{"step": 2}']);
    assert.deepEqual(run.detail.exchanges, [{ key: "seat", request: '"which?"', response: '"12A"' }]);
    await third.complete(run, '"booked"');
    assert.equal((await third.get(job)).outcome, '"booked"');
  },
);

contract("a parked task resumes only when every question has an answer", ["runs"], async (world) => {
  const [a, b] = await world.nodes(2);
  await a.accept();
  const job = await a.create();
  await a.park(job, { x: "{}", y: "{}" });
  await b.answer(job, { x: "1" });
  await assertTakesNothingElse(a);
  await b.answer(job, { y: "2" });
  assert.equal((await a.nextRun()).id, job.id);
});

contract("each parked task resumes once, however many nodes accept and answer", ["held", "runs"], async (world) => {
  const nodes = await world.nodes(3);
  const resumed = [];
  await Promise.all(nodes.map((node) => node.accept()));
  const workers = nodes.map(async (node) => {
    for (let run; (run = await node.nextRun()); await node.complete(run)) resumed.push(run.id);
  });
  const jobs = await nodes[0].createMany(30);
  await Promise.all(jobs.map((job) => nodes[0].park(job, { go: "{}" })));
  await Promise.all(jobs.flatMap((job) => nodes.map((node) => node.answer(job, { go: "true" }))));
  for (const job of jobs) await nodes[0].reaches(job, "completed");
  await Promise.all([...nodes.map((node) => node.stopAccepting()), ...workers]);
  assert.deepEqual(resumed.sort(), jobs.map(({ id }) => id).sort());
});

contract("with nothing to answer, a parked task resumes after its delay", ["runs"], async (world) => {
  const node = await world.node({ leaseMs: LEASE_MS });
  await node.accept();
  const job = await node.create();
  await node.park(job, {}, "{}", 600);
  const parked = await node.get(job);
  assert.equal(parked.status, "working");
  const run = await node.nextRun();
  await node.setMessage(run, "resumed");
  assert.ok((await node.get(job)).updatedAt >= job.task.createdAt + 600);
});

contract("a task can park more often than it may be rerun", ["runs"], async (world) => {
  const node = await world.node();
  await node.accept();
  let run = await node.create();
  for (let round = 1; round <= 5; round++) {
    await node.park(run, { [`k${round}`]: "{}" }, `${round}`);
    await node.answer(run, { [`k${round}`]: `${round}` });
    run = await node.nextRun();
    const { attempt, reruns, continuation, exchanges } = run.detail;
    assert.deepEqual([attempt, reruns, continuation, exchanges.length], [round + 1, 0, `${round}`, round]);
  }
  await node.complete(run);
});

contract("only a node of the task's service resumes it", ["runs"], async (world) => {
  const [own, other] = await Promise.all([
    world.node({ service: "own" }),
    world.node({ service: "other", realm: "own" }),
  ]);
  await other.accept();
  const job = await own.create();
  await own.park(job, { go: "{}" });
  await other.answer(job, { go: "true" });
  await assertTakesNothingElse(other);
  await own.accept();
  assert.equal((await own.nextRun()).id, job.id);
});

contract("a task that waits for a service with no live node says so", ["held"], async (world) => {
  const [own, other] = await Promise.all([
    world.node({ service: "reports" }),
    world.node({ realm: "reports", leaseMs: LEASE_MS }),
  ]);
  const job = await own.create();
  await own.park(job, { go: "{}" });
  await own.close();
  await other.answer(job, { go: "true" });
  const next = other.watch(job);
  while (!/reports/.test((await next()).message));

  const back = await world.node({ service: "reports" });
  await back.accept();
  await back.nextRun();
  assert.doesNotMatch((await other.get(job)).message ?? "", /reports/);
});

contract("a cancelled or expired parked task never resumes", ["runs"], async (world) => {
  const node = await world.node();
  const [cancelled, expired] = await Promise.all([node.create(), node.create({ ttl: 1000 })]);
  await Promise.all([node.park(cancelled), node.park(expired)]);
  await node.cancel(cancelled);
  await sleep(1050);
  await node.accept();
  await assertTakesNothingElse(node);
});

contract("a node that has stopped accepting takes nothing", ["held", "runs"], async (world) => {
  const [a, b] = await world.nodes(2);
  await a.accept();
  await a.stopAccepting();
  assert.equal(await a.nextRun(), null);
  const job = await a.create();
  await a.park(job);
  await b.accept();
  assert.deepEqual((await b.nextRun()).claim, { task: job.id, attempt: 2 });
});

contract("a resumed task is held, so a cancel stops it", ["held", "runs"], async (world) => {
  const [a, b] = await world.nodes(2);
  await b.accept();
  await a.park(await a.create({ detached: true }));
  const run = await b.nextRun();
  await a.cancel(run);
  assert.equal(await b.stopped(run), "cancelled");
});
