// The ways to upgrade, and what may get in their way. Each must end in the schema of a fresh database.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { cli, on } from "../cli/program.js";
import { refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { schemaShape } from "../contract/suite/schema-shape.js";
import { cluster, postgresBin } from "../harness/cluster.js";
import { databaseUrl, testSchema } from "../harness/database.js";
import { pgbouncer } from "../harness/pgbouncer.js";
import { built, start, succeed } from "../harness/process.js";
import { until } from "../harness/wait.js";
import {
  addFinishedTasks,
  assertResultsKept,
  command,
  freshShape,
  holding,
  releasedSchema,
  role,
  schemaVersion,
  worldOn,
} from "./database.js";

const file = { after };
const driver = new Driver(file, "wasmtime");
let fresh;
before(async () => (fresh = await freshShape(file)));

const open = async (t, db, options) => (await worldOn(t, driver, db)).node({ service: "library", ...options });

async function assertUpgraded(t, db, shape = fresh) {
  assert.deepEqual(await schemaShape(db), shape);
  const node = await open(t, db, { migrate: false });
  await assertResultsKept(node);
  await node.complete(await node.create());
}

function psql(db, input, ...flags) {
  return succeed(join(postgresBin(), "psql"), ["-X", "-v", "ON_ERROR_STOP=1", ...flags, db.url], { input });
}

/** Waits for a backend whose statement names this schema, and gives its process id. */
async function backend(db, condition) {
  const find = `select pid from pg_stat_activity where pid <> pg_backend_pid() and (${condition})
    and pid in (select pid from pg_locks where relation = '${db.table}'::regclass)`;
  return until(`a backend with ${condition}`, async () => (await db.sql(find))[0]?.pid, { timeout: 60_000 });
}

describe("an upgrade", { concurrency: 3 }, () => {
  test("happens when a node starts", async (t) => {
    const db = await releasedSchema(t);
    await open(t, db);
    await assertUpgraded(t, db);
  });

  test("happens by migrate, which can be run again", async (t) => {
    const db = await releasedSchema(t);
    const { stdout, stderr } = await cli(["migrate", ...on(db)]);
    assert.doesNotMatch(stdout + stderr, /skipping/);
    assert.equal(await schemaVersion(db), 2);
    await command(db, "migrate");
    await assertUpgraded(t, db);
  });

  test("happens once when ten nodes start together", async (t) => {
    const db = await releasedSchema(t);
    await Promise.all(Array.from({ length: 10 }, () => open(t, db, { listen: false })));
    await assertUpgraded(t, db);
  });

  test("does not happen with migration off, nor by a command that only reads", async (t) => {
    const db = await releasedSchema(t);
    await refused(open(t, db, { migrate: false }), "schema", /version 1.*mcp-durable migrate/);
    for (const args of [["doctor"], ["tasks", "list"]]) {
      const { code, stdout, stderr } = await cli([...args, ...on(db)]);
      assert.match(stdout + stderr, /version 1[^]*mcp-durable migrate/, `${args} exited with ${code}`);
    }
    assert.equal(await schemaVersion(db), 1);
  });

  test("happens from the printed SQL, and a role with no DDL rights keeps working", async (t) => {
    const db = await releasedSchema(t);
    const app = await role(t, db);
    const grant = ({ schema }) => `grant usage on schema ${schema} to ${app.name};
      grant select, insert, update, delete on all tables in schema ${schema} to ${app.name}`;
    await db.sql(grant(db));
    await refused(open(t, app), "schema", /version 1.*migrate --print/);

    const printed = await command(db, "migrate", "--print");
    await psql(db, printed, "--single-transaction");
    await psql(db, printed, "--single-transaction");

    const other = testSchema(t);
    await command(other, "migrate");
    await other.sql(`${grant(other)}; grant execute on all functions in schema ${other.schema} to ${app.name}`);
    await assertUpgraded(t, app, await schemaShape(other));
    await command(app, "doctor");
  });

  test("gives way to a lock, so that calls go on, and happens once the lock is gone", async (t) => {
    const db = await releasedSchema(t);
    const release = await holding(t, db, `select from ${db.table}`);
    const opening = open(t, db);
    await backend(db, "wait_event_type = 'Lock'");
    // This write joins the queue behind the upgrade, so it ends only if the upgrade leaves the queue.
    await db.sql(`set lock_timeout = '20s'; update ${db.table} set watcher = null`);
    assert.equal(await schemaVersion(db), 1);
    await release();
    await opening;
    await assertUpgraded(t, db);
  });

  test("that is interrupted half way leaves no trace, and can be run again", async (t) => {
    // An event trigger holds the upgrade at its first index, which needs a database of its own.
    const { url } = await cluster(t);
    const db = await releasedSchema(t, { url });
    const old = await schemaShape(db);
    await db.sql(`create function hold() returns event_trigger language plpgsql as 'begin perform pg_sleep(600); end';
      create event trigger hold on ddl_command_end when tag in ('CREATE INDEX') execute function hold()`);
    const migrating = start(t, built("mcp-durable"), ["migrate", ...on(db)]);
    const pid = await backend(db, "wait_event = 'PgSleep'");
    await migrating.kill();
    await db.sql(`select pg_terminate_backend(${pid}, 20000); drop event trigger hold`);
    assert.deepEqual(await schemaShape(db), old);
    await command(db, "migrate");
    await assertUpgraded(t, db, await freshShape(t, url));
  });

  test("passes through PgBouncer", async (t) => {
    const db = await releasedSchema(t);
    await addFinishedTasks(db, 25_000, { bytes: 1500 });
    const pooled = { ...db, url: (await pgbouncer(t, databaseUrl())).url };
    await Promise.all([open(t, pooled), open(t, pooled), command(pooled, "migrate")]);
    await assertUpgraded(t, pooled);
  });

  for (const major of [14, 18]) {
    const bin = process.env[`TEST_POSTGRES_${major}_BIN`];
    test(`works on Postgres ${major}`, { skip: !bin && `TEST_POSTGRES_${major}_BIN is not set` }, async (t) => {
      const { url } = await cluster(t, { bin });
      const [small, large] = [await releasedSchema(t, { url }), await releasedSchema(t, { url })];
      await addFinishedTasks(large, 25_000, { bytes: 1500 });
      const shape = await freshShape(t, url);
      for (const db of [small, large]) {
        await command(db, "migrate");
        await assertUpgraded(t, db, shape);
      }
    });
  }

  for (const [era, prepare] of [
    ["0.1.0", async () => {}],
    ["this release", (db) => command(db, "migrate")],
  ]) {
    test(`mends a restored dump of the schema alone, from ${era}`, async (t) => {
      const db = await releasedSchema(t);
      await prepare(db);
      const dump = await succeed(join(postgresBin(), "pg_dump"), ["--schema-only", "--schema", db.schema, db.url]);
      await psql(db, `drop schema ${db.schema} cascade;\n${dump}`);
      const { code, stdout } = await cli(["doctor", ...on(db)]);
      assert.match(stdout, /no schema version, as after restoring a dump[^]*mcp-durable migrate/);
      assert.equal(code, 1);
      await command(db, "migrate");
      assert.deepEqual(await schemaShape(db), fresh);
    });
  }

  test("leaves doctor failing while a function is missing", async (t) => {
    const db = await releasedSchema(t);
    await command(db, "migrate");
    await db.sql(`drop function ${db.schema}.mcp_durable_tasks_v2_take`);
    const { code, stdout } = await cli(["doctor", ...on(db)]);
    assert.match(stdout, /lacks the function mcp_durable_tasks_v2_take[^]*mcp-durable migrate/);
    assert.equal(code, 1);
  });
});

// A concurrent build waits for every older transaction of its database, so these have a server of their own.
describe("the indexes of a large table", () => {
  let url;
  before(async () => ({ url } = await cluster(file)));
  const indexes = async (db) => (await schemaShape(db)).filter((line) => line.startsWith("index"));

  async function upgradedWithoutIndexes(t) {
    const db = await releasedSchema(t, { url });
    await addFinishedTasks(db, 25_000, { bytes: 1500 });
    const before = await indexes(db);
    await psql(db, await command(db, "migrate", "--print"), "--single-transaction");
    assert.deepEqual(
      (await indexes(db)).filter((line) => !/_(steps|turns) /.test(line)),
      before,
    );
    return { db, shape: await freshShape(t, url) };
  }

  test("are not needed to work, and come from the printed SQL", async (t) => {
    const { db, shape } = await upgradedWithoutIndexes(t);
    const node = await open(t, db, { migrate: false });
    const job = await node.create();
    await node.park(job, {}, '"parked"');
    await node.accept();
    while ((await node.nextRun()).id !== job.id);
    await psql(db, await command(db, "migrate", "--print-indexes"));
    await assertUpgraded(t, db, shape);
  });

  test("are built by nodes that serve meanwhile, even if a build is interrupted", async (t) => {
    const { db, shape } = await upgradedWithoutIndexes(t);
    const release = await holding(t, db, `lock ${db.table} in row exclusive mode`);
    const nodes = await Promise.all([open(t, db), open(t, db), open(t, db)]);
    const builder = await backend(db, "query like '%CREATE INDEX CONCURRENTLY%' and wait_event_type = 'Lock'");
    for (const node of nodes) await node.complete(await node.create());
    await db.sql(`select pg_terminate_backend(${builder}, 20000)`);
    assert.ok(
      (await indexes(db)).some((line) => line.endsWith(" f")),
      "an unfinished index is left",
    );
    await release();
    await until("the indexes", async () => String(await schemaShape(db)) === String(shape), {
      timeout: 90_000,
      interval: 250,
    });
    await assertUpgraded(t, db, shape);
  });
});
