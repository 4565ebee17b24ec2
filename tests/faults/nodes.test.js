import assert from "node:assert/strict";
import { describe } from "node:test";
import { assertFailed, LEASE_MS, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { sleep, within } from "../harness/wait.js";
import { BOTH_HOSTS, fault, holdWrites, lockRow } from "./fault.js";

const leased = { leaseMs: LEASE_MS };

/** A node in a process of its own, which the test may kill or pause. */
function separateNode(world, options) {
  return world.node({ driver: new Driver(world.t, world.host), ...leased, ...options });
}

describe("nodes", { concurrency: 3 }, () => {
  fault("a killed node's tasks are each settled once, by rescuers that race", {}, async (world) => {
    const [victim, ...heirs] = await Promise.all([separateNode(world), world.node(leased), world.node(leased)]);
    const [once, again] = await Promise.all([victim.createMany(30), victim.createMany(30, { repeatable: true })]);
    await victim.driver.child.kill();
    const reruns = [];
    const workers = heirs.map(async (node) => {
      await node.accept();
      for (let run; (run = await node.nextRun()); await node.complete(run)) reruns.push([run.id, run.claim.attempt]);
    });
    for (const job of once) assertFailed(await heirs[0].reaches(job, "failed"), /node/);
    for (const job of again) await heirs[0].reaches(job, "completed");
    await Promise.all([...heirs.map((node) => node.stopAccepting()), ...workers]);
    assert.deepEqual(reruns.sort(), again.map(({ id }) => [id, 2]).sort());
  });

  for (const repeatable of [false, true]) {
    fault(
      `a task that completes between a rescuer's read and write stays completed, repeatable: ${repeatable}`,
      {},
      async (world) => {
        const [victim, finisher] = await Promise.all([
          separateNode(world),
          world.node({ passive: true, statementTimeoutMs: 60_000 }),
        ]);
        const job = await victim.create({ repeatable });
        const row = await holdWrites(world, 2);
        const completed = finisher.complete(job, '"just in time"');
        await row.blocks(1);
        await victim.driver.child.kill();

        const rescuer = await world.node(leased);
        await row.blocks(2);
        await row.release();
        await completed;
        await rescuer.close();
        const { task, attempt } = await finisher.show(job);
        assert.deepEqual([task.status, task.outcome, attempt], ["completed", '"just in time"', 1]);
      },
    );
  }

  fault(
    "a node paused past its lease is fenced off, stops its worker and rejoins",
    { hosts: BOTH_HOSTS },
    async (world) => {
      const [sleeper, heir] = await Promise.all([separateNode(world), world.node(leased)]);
      await heir.accept();
      const job = await sleeper.create({ repeatable: true });
      sleeper.driver.child.signal("SIGSTOP");
      const late = sleeper.complete(job, '"from the sleeper"');
      const run = await heir.nextRun().finally(() => sleeper.driver.child.signal("SIGCONT"));

      await refused(late, "stale");
      assert.equal(await sleeper.stopped(job), "superseded");
      const fresh = await sleeper.create();
      await sleep(2 * LEASE_MS);
      await Promise.all([sleeper.complete(fresh), heir.complete(run, '"from the heir"')]);
      assert.equal((await sleeper.get(job)).outcome, '"from the heir"');
    },
  );

  fault("a node whose clock is five minutes fast steals no lease and expires no task", {}, async (world, t) => {
    const hook = "const{now}=Date;Date.now=()=>now()+300000";
    const driver = new Driver(t, "javascript", { env: { NODE_OPTIONS: `--import=data:text/javascript,${hook}` } });
    const [fast, honest] = await Promise.all(
      [driver, world.driver].map((driver) => world.node({ driver, leaseMs: 2 * LEASE_MS })),
    );
    await fast.accept();
    const theirs = await fast.create({ ttl: 60_000 });
    const ours = await honest.create({ ttl: 60_000, repeatable: true });
    assert.ok(theirs.id > ours.id, "ids begin with the node's time, so the hook took effect");
    assert.ok(theirs.task.createdAt <= ours.task.createdAt);

    await sleep(3 * LEASE_MS);
    assert.equal(await fast.sweep(), 0);
    for (const job of [ours, theirs]) assert.deepEqual(await fast.get(job), job.task);
    assert.equal((await fast.count({ olderThanMs: 60_000 })).working, 0);
  });

  fault("a deadlock reaches no caller", {}, async (world) => {
    const node = await world.node({ statementTimeoutMs: 60_000 });
    const [first, second] = (await node.createMany(2)).sort((a, b) => (a.id < b.id ? -1 : 1));
    const rival = await lockRow(world, second);
    await rival.client.query("set local deadlock_timeout = '1min'");
    const writes = Promise.all([second, first].map((job) => node.setMessage(job, "through")));
    await rival.blocks(1);
    await rival.lock(first);
    await rival.release();
    await writes;
    for (const job of [first, second]) assert.equal((await node.get(job)).message, "through");
  });
});

fault("a ready task that was locked when a node looked is taken once it is free", {}, async (world) => {
  const node = await world.node();
  const [locked, free] = await node.createMany(2);
  await node.park(locked);
  await node.park(free);
  const lock = await lockRow(world, locked);
  await node.accept();
  assert.equal((await node.nextRun()).id, free.id);
  await lock.release();
  assert.equal((await within("the task", node.nextRun())).id, locked.id);
});
