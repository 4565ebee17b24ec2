// Nodes of different releases on one table, under load.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { schemaShape } from "../contract/suite/schema-shape.js";
import { testSchema } from "../harness/database.js";
import { until } from "../harness/wait.js";
import { command, freshShape, schemaVersion, worldOn } from "./database.js";
import { javascriptDriver, released } from "./released/release.js";
import { Traffic } from "./traffic.js";

async function bothReleases(t) {
  const db = testSchema(t);
  const old = await worldOn(t, javascriptDriver(t, await released()), db);
  return { db, old, current: await worldOn(t, new Driver(t, "wasmtime"), db) };
}

describe("a running node of 0.1.0", { concurrency: true }, () => {
  test("works on through the upgrade and damages no task, but takes none and cannot start again", async (t) => {
    const { db, old, current } = await bothReleases(t);
    const traffic = new Traffic(t);
    const oldNode = await traffic.add(await old.node());
    traffic.start();
    await traffic.progress(100);
    assert.ok(traffic.taken(oldNode) > 0);

    const newNode = await traffic.add(await current.node());
    assert.equal(await schemaVersion(db), 2);
    await traffic.progress(100);
    const taken = traffic.taken(oldNode);
    await traffic.progress(300);
    assert.equal(traffic.taken(oldNode), taken);
    assert.ok(traffic.taken(newNode) > 0);
    await refused(old.node(), "schema", /version 2.*upgrade mcp-durable/);

    await traffic.retire(oldNode);
    await traffic.progress(50);
    const count = await traffic.stop();
    const [{ ended, reruns }] = await db.sql(
      `select count(*) filter (where expires_at is null)::int as ended, sum(reruns)::int as reruns from ${db.table}`,
    );
    assert.deepEqual([ended, reruns ?? 0], [count, 0]);

    // Its functions go when the next node starts.
    await current.node();
    assert.deepEqual(await schemaShape(db), await freshShape(t));
  });

  test("shares idempotency keys with the new nodes, in both directions", async (t) => {
    const { old, current } = await bothReleases(t);
    const oldNode = await old.node();
    const node = await current.node();
    const elsewhere = await current.node({ realm: "another" });
    const ids = {};
    for (const [idempotencyKey, first, second] of [
      ["old first", oldNode, node],
      ["new first", node, oldNode],
    ]) {
      ids[idempotencyKey] = (await first.create({ idempotencyKey })).id;
      assert.equal((await second.create({ idempotencyKey })).id, ids[idempotencyKey], idempotencyKey);
    }
    const theirs = await elsewhere.create({ idempotencyKey: "new first" });
    assert.notEqual(theirs.id, ids["new first"]);

    await oldNode.close();
    assert.equal((await node.create({ idempotencyKey: "new first" })).id, ids["new first"]);
    assert.equal((await elsewhere.create({ idempotencyKey: "new first" })).id, theirs.id);
  });

  test("rescues no task, and hands over its own when it stops", async (t) => {
    const { db, old, current } = await bothReleases(t);
    const oldNode = await old.node({ leaseMs: 1500 });
    const own = await oldNode.create({ repeatable: true });
    const doomed = new Driver(t, "wasmtime");
    const orphan = await (await current.node({ driver: doomed, leaseMs: 1500 })).create({ repeatable: true });
    await doomed.child.kill();
    await doomed.child.closed;

    const outlived = `select from ${db.schema}.mcp_durable_tasks_nodes old, ${db.schema}.mcp_durable_tasks_nodes dead
      where old.release is null and old.seen_at > dead.seen_at + 3 * dead.lease`;
    const held = `select from ${db.table} where id = '${orphan.id}' and node is not null`;
    await until(
      "three leases to pass",
      async () => (await db.sql(outlived)).length > 0 || (await db.sql(held)).length === 0,
    );
    assert.equal((await db.sql(held)).length, 1);

    await oldNode.close();
    const node = await current.node({ leaseMs: 1500 });
    await node.accept();
    const runs = [await node.nextRun(), await node.nextRun()];
    assert.deepEqual(runs.map(({ id }) => id).sort(), [own.id, orphan.id].sort());
    for (const { detail } of runs) assert.equal(typeof detail.lostMs, "number", "it is known to be a rerun");
  });

  test("that was out of touch during the upgrade can write nothing more", async (t) => {
    const { db, old, current } = await bothReleases(t);
    const oldNode = Object.assign(await old.node({ leaseMs: 1500 }), { abandoned: true });
    const job = await oldNode.create({ repeatable: true });
    old.driver.child.signal("SIGSTOP");
    const live = `select from ${db.schema}.mcp_durable_tasks_nodes where seen_at + lease >= now()`;
    await until("its lease to end", async () => (await db.sql(live)).length === 0);
    const node = await current.node({ leaseMs: 1500 });
    await node.accept();
    const run = await node.nextRun();

    old.driver.child.signal("SIGCONT");
    await refused(oldNode.create(), "database", /does not exist/);
    oldNode.complete(job, '"late"');
    await refused(oldNode.get(job), "database", /does not exist/);
    await node.complete(run, '"rerun"');
    assert.equal((await node.get(job)).outcome, '"rerun"');
  });
});

// `just upgrade-long trial` does this with a second build of the component.
test("nodes work on, and start, when a later release makes a compatible step", async (t) => {
  const db = testSchema(t);
  const world = await worldOn(t, new Driver(t, "wasmtime"), db);
  const traffic = new Traffic(t);
  const first = await traffic.add(await world.node());
  traffic.start();
  await traffic.progress(100);

  const table = `${db.schema}.mcp_durable_tasks`;
  await db.sql(`
    lock ${table};
    alter table ${table} add priority bigint;
    create or replace function ${table}_sweep(most bigint) returns bigint language sql as 'select 3::bigint';
    update ${table}_version set version = 3`);
  const stepped = await schemaShape(db);
  await traffic.add(await world.node({ driver: new Driver(t, "javascript") }));
  await traffic.progress(200);
  await traffic.retire(first);
  await traffic.progress(50);
  await traffic.stop();

  // Neither they nor the printed SQL undo any of it.
  await db.sql(await command(db, "migrate", "--print"));
  assert.deepEqual([await schemaVersion(db), await schemaShape(db)], [3, stepped]);
});
