// Someone else's transaction holds a lock, or a commit cannot end.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { assertFailed, LEASE_MS, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { connect } from "../harness/database.js";
import { pgbouncer } from "../harness/pgbouncer.js";
import { sleep, until, within } from "../harness/wait.js";
import { BOTH_HOSTS, fault, holdWrites, lockRow, logged } from "./fault.js";

/** The default `connections`, and the four more that the manual allows. */
const MOST_BACKENDS = 8 + 4;

/** A node with these gives up on many statements in a few seconds. */
const hasty = { statementTimeoutMs: 400, patienceMs: 300 };

/** Keeps every kind of call coming for a while, and gives the most backends that were busy at once. */
async function mostBackendsUnderLoad(world, node, jobs) {
  const observer = await connect(world.t, world.url);
  const busy = `select from pg_stat_activity
    where backend_type = 'client backend' and state = 'active' and pid <> pg_backend_pid()`;
  let most = 0;
  for (const job of jobs) {
    for (const call of [node.create({ detached: true }), node.cancel(job), node.count()]) call.catch(() => {});
    await sleep(100);
    most = Math.max(most, (await observer.query(busy)).rowCount);
  }
  return most;
}

const becomesReady = (node) => until("the node to be ready", () => node.call("ready").then(() => true));

for (const pooled of [false, true]) {
  const way = pooled ? "behind PgBouncer" : "directly";
  const open = async (world, options) => {
    const { url } = pooled ? await pgbouncer(world.t, world.url, { default_pool_size: 90 }) : world;
    const node = await world.node({ url, listen: !pooled, ...options });
    return [node, await node.create(), await node.createMany(40, { detached: true })];
  };

  describe(`a database that is reached ${way}`, { concurrency: 3 }, () => {
    fault("gains no backends while its table is locked", { hosts: BOTH_HOSTS, server: {} }, async (world) => {
      await (await world.node()).close();
      const [node, job, others] = await open(world, { ...hasty, statementTimeoutMs: 1000 });
      const locker = await connect(world.t, world.url);
      await locker.query(`begin; lock table ${world.table}`);
      const completed = node.complete(job);
      const most = await mostBackendsUnderLoad(world, node, others);
      assert.ok(most <= MOST_BACKENDS, `${most} backends`);
      await refused(node.call("ready"), "unavailable");
      assert.match(world.server.log, /canceling statement due to lock timeout/);
      assert.equal(logged(node, /cannot write/), 1);

      await locker.query("rollback");
      await within("the result to be stored", completed);
      await becomesReady(node);
    });

    fault(
      "gains no backends while its synchronous standby is absent, and no write is acknowledged",
      { hosts: BOTH_HOSTS, server: {} },
      async (world) => {
        const standbys = async (names) => {
          await world.server.sql(`alter system set synchronous_standby_names = '${names}'`);
          await world.server.sql("select pg_reload_conf()");
          await sleep(500);
        };
        const reader = await world.node({ passive: true });
        const [node, job, others] = await open(world, hasty);
        await standbys("absent");
        let acknowledged = false;
        const completed = node.complete(job).then(() => (acknowledged = true));
        const most = await mostBackendsUnderLoad(world, node, others);
        assert.ok(most <= MOST_BACKENDS, `${most} backends`);
        await refused(node.call("ready"), "unavailable", /synchronous standby/);
        assert.deepEqual([acknowledged, (await reader.get(job)).status], [false, "working"]);
        assert.doesNotMatch(world.server.log, /canceling (the )?wait for synchronous/);
        assert.equal(logged(node, /cannot write/), 1);

        await standbys("");
        await within("the result to be stored", completed);
        await becomesReady(node);
      },
    );

    fault("cancels a statement that its node has given up", { hosts: BOTH_HOSTS }, async (world) => {
      const [node, job] = await open(world, { statementTimeoutMs: 2000 });
      const held = await holdWrites(world);
      const completed = node.complete(job);
      await held.blocks(1);
      await until("the statement to be cancelled", async () => (await held.waiters()) === 0);
      await completed;
    });
  });
}

describe("a locked row", { concurrency: 3 }, () => {
  fault("holds up only its own task, and is logged once", { hosts: BOTH_HOSTS }, async (world) => {
    const node = await world.node({ statementTimeoutMs: 2000 });
    const [locked, lockedToo, ...others] = await node.createMany(42);
    const row = await lockRow(world, locked);
    const completed = node.complete(locked, '"late"');
    await within("the same batch", Promise.all(others.slice(0, 20).map((job) => node.complete(job))));
    await within("later batches", Promise.all(others.slice(20).map(node.cancel)));
    await within("a refusal", refused(node.cancel(locked), "unavailable", /locked/));
    assert.equal((await node.get(locked)).status, "working");
    await node.call("ready");
    assert.deepEqual([logged(node, /locked the row/), logged(node, /cannot write/)], [1, 0]);
    assert.equal(logged(node, new RegExp(locked.id.slice(0, 16))), 1);

    await row.lock(lockedToo);
    await within("a refusal", refused(node.delete(lockedToo), "unavailable", /locked/));
    await row.release();
    await within("the locked task", completed);
    assert.equal((await node.get(locked)).outcome, '"late"');
    await node.delete(lockedToo);
  });

  fault("does not keep the only slot from other owners", {}, async (world) => {
    const node = await world.node({ concurrency: 1 });
    const owners = ["ada", "grace", "alan", "edsger"];
    const queued = (owner) => node.create({ owner, start: "elsewhere" });
    const [first, second] = [await queued("ada"), await queued("grace")];
    const row = await lockRow(world, first);
    await row.lock(second);
    const free = await Promise.all([...owners.slice(2), ...owners.slice(2)].map(queued));
    await node.accept();
    for (let left = free.length; left > 0; left--) await node.complete(await within("a task", node.nextRun()));
    await row.release();
    assert.ok([first.id, second.id].includes((await within("a freed task", node.nextRun())).id));
  });

  fault("does not stop the sweep or the expiry of other tasks", {}, async (world) => {
    const node = await world.node({ sweep: false });
    const overdue = await node.createMany(3, { detached: true, ttl: 50, keepMs: 600_000 });
    const discarded = await node.createMany(3, { detached: true, ttl: 50 });
    const row = await lockRow(world, overdue[0]);
    await row.lock(discarded[0]);
    await sleep(150);
    assert.equal(await within("the sweep", node.sweep()), 2);
    assert.equal(await world.rows(`${world.table} where status = 'failed'`), 2);
    await row.release();
    assert.equal(await node.sweep(), 1);
  });

  fault("does not stop the rescue of a dead node's other tasks", {}, async (world, t) => {
    const options = { leaseMs: LEASE_MS };
    const victim = await world.node({ ...options, driver: new Driver(t, "wasmtime") });
    const [locked, ...others] = await victim.createMany(5);
    const row = await lockRow(world, locked);
    await victim.driver.child.kill();
    const heir = await world.node(options);
    for (const job of others) assertFailed(await heir.reaches(job, "failed"), /node/);
    await row.release();
    assertFailed(await heir.reaches(locked, "failed"), /node/);
  });
});

fault("a change to the schema waits for a lock longer than other statements do", {}, async (world) => {
  await (await world.node()).close();
  const locker = await connect(world.t, world.url);
  await locker.query(`drop function ${world.schema}.mcp_durable_tasks_v2_leave`);
  await locker.query(`begin; select pg_advisory_xact_lock(hashtextextended('mcp-durable ${world.schema}', 0))`);
  const opened = world.node();
  const longWait = `select from pg_locks
    where pg_backend_pid() = any (pg_blocking_pids(pid)) and waitstart < clock_timestamp() - interval '1.5 s'`;
  await until("a long wait", async () => (await locker.query(longWait)).rowCount > 0);
  await locker.query("rollback");
  await opened;
});
