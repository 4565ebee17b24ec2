import assert from "node:assert/strict";
import { sleep } from "../harness/wait.js";
import { assertFailed, contract, LEASE_MS, mortal, refused } from "./suite/contract.js";

contract(
  "a dead node's tasks are run again or failed, and its other tasks are left alone",
  ["held", "server"],
  async (world) => {
    const [dying, heir] = await Promise.all([mortal(world), world.node({ leaseMs: LEASE_MS })]);
    await heir.accept();
    const [once, again, detached, parked, done] = await Promise.all(
      [{}, { repeatable: true }, { detached: true }, {}, { repeatable: true }].map((options) => dying.create(options)),
    );
    await Promise.all([dying.park(parked, { a: "{}" }), dying.complete(done)]);
    const untouched = () => Promise.all([detached, parked, done].map(heir.get));
    const before = await untouched();
    dying.die();

    const run = await heir.nextRun();
    assert.deepEqual([run.claim, run.detail.reruns], [{ task: again.id, attempt: 2 }, 1]);
    assert.ok(run.detail.lostMs >= LEASE_MS, "the loss counts from the last heartbeat");
    assert.match((await heir.get(again)).message, /again|rerun/i);
    assertFailed(await heir.reaches(once, "failed"), /node/);
    assert.deepEqual(await untouched(), before);
  },
);

contract(
  "a node of another service settles a dead node's tasks but never runs them",
  ["held", "server"],
  async (world) => {
    const [dying, other] = await Promise.all([
      mortal(world, { service: "own" }),
      world.node({ realm: "own", leaseMs: LEASE_MS }),
    ]);
    await other.accept();
    const [once, again] = await Promise.all([dying.create(), dying.create({ repeatable: true })]);
    dying.die();
    await other.reaches(once, "failed");
    const own = await world.node({ service: "own" });
    await own.accept();
    assert.deepEqual((await own.nextRun()).claim, { task: again.id, attempt: 2 });
  },
);

contract("a live node keeps its tasks, even among nodes with a shorter lease", ["held"], async (world) => {
  const [quick, judge, slow] = await Promise.all([
    world.node({ leaseMs: 2 * LEASE_MS }),
    world.node({ leaseMs: 500 }),
    world.node(),
  ]);
  const jobs = await Promise.all([quick.create(), slow.create()]);
  await sleep(2.5 * LEASE_MS);
  for (const job of jobs) assert.deepEqual(await judge.get(job), job.task);
});

contract("a released task that is not safe to repeat fails with the cause", ["held"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.release(job, 'its "upstream" crashed');
  assertFailed(await node.get(job), /its "upstream" crashed/);
});

contract("a repeatable task is started three times at most, or as configured", ["held"], async (world) => {
  const starts = async (maxAttempts) => {
    const node = await world.node({ maxAttempts, service: `limit ${maxAttempts}` });
    await node.accept();
    let run = await node.create({ repeatable: true });
    for (let count = 1; ; count++) {
      await node.release(run, "its upstream crashed");
      const task = await node.get(run);
      if (task.status === "failed") return assertFailed(task, /upstream crashed/) ?? count;
      run = await node.nextRun();
      assert.equal(run.detail.reruns, count);
    }
  };
  assert.deepEqual(await Promise.all([undefined, 1, 5].map(starts)), [3, 1, 5]);
});

contract("an earlier attempt's writes are refused", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  await b.accept();
  const old = await a.create({ repeatable: true });
  await a.release(old);
  assert.equal(await a.stopped(old), "superseded");
  const run = await b.nextRun();
  // How long ago it was lost is the one thing that changes by itself.
  const stored = async () => ({ ...(await b.show(run)), lostMs: null });
  const before = await stored();
  for (const write of ["complete", "fail"]) await refused(a[write](old), "stale");
  await refused(a.complete(old, "not JSON"), "stale");
  await refused(a.setMessage(old, "mine"), "stale");
  await refused(a.ask(old, { a: "{}" }), "stale");
  await refused(a.extend(old, "unlimited"), "stale");
  await refused(a.park(old, { a: "{}" }), "stale");
  await refused(a.release(old), "stale");
  assert.deepEqual(await stored(), before);
  await b.complete(run, "2");
  assert.equal((await a.get(old)).outcome, "2");
});

contract("a rerun keeps the answers already given", ["held"], async (world) => {
  const node = await world.node();
  await node.accept();
  const job = await node.create({ repeatable: true });
  const asked = node.ask(job, { name: "{}" });
  await node.reaches(job, "input_required");
  await node.answer(job, { name: '"Ada"' });
  await asked;
  await node.release(job);
  assert.deepEqual(await node.ask(await node.nextRun(), { name: "{}" }), [{ key: "name", response: '"Ada"' }]);
});

contract("a task lost while it waits for an answer is rerun, and gets the answer", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  await b.accept();
  const job = await a.create({ repeatable: true });
  const asked = a.ask(job, { name: "{}" });
  await a.reaches(job, "input_required");
  await a.release(job);
  await refused(asked, "stale");
  await a.answer(job, { name: '"Ada"' });
  assert.deepEqual(await b.ask(await b.nextRun(), { name: "{}" }), [{ key: "name", response: '"Ada"' }]);
});
