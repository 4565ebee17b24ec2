// A node or its database is short of something: disk, processor, addresses or the right to write.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { jsonOfSize, LEASE_MS, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { connect } from "../harness/database.js";
import { sleep, until, within } from "../harness/wait.js";
import { BOTH_HOSTS, fault, holdWrites, logged } from "./fault.js";

const MIB = 2 ** 20;

/** Set `TEST_STARVED_MIB=60` for the largest result. */
const STARVED_BYTES = Number(process.env.TEST_STARVED_MIB ?? 12) * MIB;

const becomesReady = (node) => until("the node to be ready", () => node.call("ready").then(() => true));

/** Lets a process run for a tenth of the time until `work` settles, as a container's limit would. */
async function starved(child, work) {
  let settled = false;
  const watched = work.finally(() => (settled = true));
  watched.catch(() => {});
  while (!settled) {
    child.signal("SIGSTOP");
    await sleep(90);
    child.signal("SIGCONT");
    await sleep(10);
  }
  return watched;
}

describe("pressure", { concurrency: 3 }, () => {
  fault(
    "a node whose disk is full is not ready, says so once, and loses nothing",
    { hosts: BOTH_HOSTS },
    async (world) => {
      const { schema, table } = world;
      const node = await world.node();
      const job = await node.create();
      await world.sql(`
      create sequence ${schema}.tries;
      create function ${schema}.no_room() returns trigger language plpgsql as $$ begin
        perform nextval('${schema}.tries');
        raise 'could not extend file: No space left on device' using errcode = 'disk_full';
      end $$;
      create trigger no_room before insert or update on ${table} for each row execute function ${schema}.no_room()`);
      const completed = node.complete(job, "1");
      await until(
        "many tries",
        async () => (await world.sql(`select last_value from ${schema}.tries`))[0].last_value > 9,
      );
      await refused(node.call("ready"), "unavailable", /No space left/);
      assert.equal(logged(node, /cannot write.*No space left/), 1);

      await world.sql(`drop trigger no_room on ${table}`);
      await completed;
      await node.call("ready");
    },
  );

  fault(
    "a read-only primary serves reads, and its node is not ready",
    { hosts: BOTH_HOSTS, server: {} },
    async (world) => {
      const node = await world.node({ leaseMs: LEASE_MS });
      const [finished, running] = await node.createMany(2);
      await node.complete(finished, "1");
      const readOnly = async (setting) => {
        await world.server.sql(`alter system set default_transaction_read_only = ${setting}`);
        await world.server.sql("select pg_reload_conf()");
      };
      await readOnly("on");
      await until("a warning", () => logged(node, /cannot write/));
      const completed = node.complete(running);
      await refused(node.call("ready"), "unavailable", /read-only/);
      assert.equal((await node.get(finished)).outcome, "1");
      assert.equal((await (await world.node({ passive: true })).get(finished)).outcome, "1");
      assert.equal(logged(node, /cannot write/), 1);

      await readOnly("off");
      await completed;
      await becomesReady(node);
    },
  );

  fault("a standby, whose reads may be stale, is not taken for a read-only primary", { server: {} }, async (world) => {
    await (await world.node()).close();
    const { url } = await world.server.standby();
    await refused(world.node({ url, passive: true, patienceMs: 0 }), "unavailable", /does not allow writes/);
  });

  fault(
    "LISTEN outlasts idle_session_timeout",
    { hosts: BOTH_HOSTS, server: { idle_session_timeout: "500ms" } },
    async (world) => {
      const node = await world.node();
      await until("the node to hear", node.hearing);
      const listeners = () => world.server.sql("select pid from pg_stat_activity where query like 'LISTEN%'");
      const before = await listeners();
      await sleep(2500);
      assert.deepEqual([before.length, await listeners()], [1, before]);
      await node.complete(await node.create());
      assert.equal(logged(node, /LISTEN/), 0);
    },
  );

  fault(
    "a node runs with less address space than one instance reserves by default",
    { wrapper: ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh"] },
    async (world) => {
      const node = await world.node();
      const [job, result] = [await node.create(), jsonOfSize(8 * MIB)];
      await node.complete(job, result);
      assert.ok((await node.get(job)).outcome === result);
      const handle = await node.call("mint", { purpose: "cart", lifetimeMs: 60_000, payload: "7" });
      assert.equal(await node.call("read", { handle, purpose: "cart" }), "7");
    },
  );

  fault("a quota costs a count for each sixteenth of it, and not one for each task", {}, async (world) => {
    const node = await world.proxiedNode({ maxUnfinishedPerOwner: 1600 });
    let counts = 0;
    node.network.rewrite = (chunk) => {
      // Each run of the statement binds the realm and then the owner, and nothing else does.
      if (chunk.includes("default\0\0\0\x03ada")) counts++;
      return chunk;
    };
    for (let round = 0; round < 25; round++) await Promise.all((await node.createMany(10)).map(node.cancel));
    await until("a count", () => counts);
    assert.ok(counts <= 2, `${counts} counts`);
  });

  fault("a result of some hundred KiB is read while large ones fill their connections", {}, async (world) => {
    const node = await world.node({ statementTimeoutMs: 60_000 });
    const [medium, ...large] = await node.createMany(3);
    const result = jsonOfSize(300 * 1024);
    await node.complete(medium, result);
    const held = await holdWrites(world, 2);
    const stored = large.map((job) => node.complete(job, jsonOfSize(2 * MIB)));
    await held.blocks(2);
    assert.ok((await within("the read", node.get(medium))).outcome === result);
    await held.release();
    await Promise.all(stored);
  });
});

fault("on a tenth of a core a large result is only slow, and the lease holds", {}, async (world, t) => {
  const node = await world.node({ leaseMs: 2000, stepLimitMs: 1000 });
  const rival = await world.node({ leaseMs: 2000, driver: new Driver(t, "wasmtime") });
  const [large, bystander] = await node.createMany(2);
  // Many small values take longest to check.
  const result = `[${"[0],".repeat(STARVED_BYTES / 4 - 1)}0]`;
  const began = performance.now();
  await starved(node.driver.child, node.complete(large, result));
  t.diagnostic(`measured ${Math.round(performance.now() - began)} ms`);
  assert.equal(logged(node, /starting a new instance/), 0);
  await node.complete(bystander);
  assert.ok((await rival.get(large)).outcome === result);
});

fault("under a held snapshot, few takes visit the tasks that have left the queue", { server: {} }, async (world) => {
  const [PAST, ROUNDS] = [100_000, 60];
  const { server, table } = world;
  const node = await world.node();
  const dump = await connect(world.t, world.url);
  await dump.query("begin isolation level repeatable read; select 1");
  await server.sql(`
    insert into ${table} (id, owner, service, tool, call, repeatable, poll_interval_ms, discard_after, expires_at, ready_at)
    select md5(n::text) || '00000', 'ada', 'default', 'echo', '{}', false, 1, 'infinity', 'infinity', now() - interval '1 hour'
    from generate_series(1, ${PAST}) n`);
  await server.sql(`delete from ${table}`);

  const unwanted = await node.create({ tool: "other", start: "elsewhere" });
  await node.accept(["echo"]);
  for (let round = 0; round < ROUNDS; round++) {
    const job = await node.create({ start: "elsewhere" });
    const run = await within("a task", node.nextRun());
    assert.equal(run.id, job.id);
    await node.complete(run);
  }
  // This is how a task looks whose write took long to commit.
  await server.sql(`update ${table} set tool = 'echo', ready_at = now() - interval '1 day' where id = $1`, [
    unwanted.id,
  ]);
  await node.accept(["echo"]);
  assert.equal((await within("the late task", node.nextRun())).id, unwanted.id);
  await node.close();

  // A backend reports its counts when it ends.
  const nodes = "select from pg_stat_activity where query like '/* mcp-durable%'";
  await until("the node's connections to end", async () => (await server.sql(nodes)).length === 0);
  const [{ visits }] = await server.sql("select sum(idx_tup_read)::float8 as visits from pg_stat_user_indexes");
  assert.ok(visits < PAST * ROUNDS, `${visits} index entries were read`);
});
