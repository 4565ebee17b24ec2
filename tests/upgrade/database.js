// The databases that upgrade tests start from, and what they must end as.
import assert from "node:assert/strict";
import { cli, on } from "../cli/program.js";
import { schemaShape } from "../contract/suite/schema-shape.js";
import { World } from "../contract/suite/world.js";
import { defer } from "../harness/cleanup.js";
import { connect, testSchema, uniqueName } from "../harness/database.js";
import { recordedFacts, restore } from "./released/dump.js";

/** A schema that release 0.1.0 wrote. `since` is how long ago its nodes were killed. */
export async function releasedSchema(t, { url, since } = {}) {
  const db = testSchema(t, url);
  await restore(db, since);
  return db;
}

/** The contract suite's way to open nodes, on `db`. */
export async function worldOn(t, driver, { url, schema, table }) {
  return Object.assign(await World.open(t, driver, url), { schema, table });
}

/** Runs a command of the program, which must succeed, and gives its output. */
export async function command(db, ...args) {
  const { code, stdout, stderr } = await cli([...args, ...on(db)], { timeout: 200_000 });
  assert.equal(code, 0, stderr + stdout);
  return stdout;
}

export async function schemaVersion(db) {
  return (await db.sql(`select max(version)::int as version from ${db.schema}.mcp_durable_tasks_version`))[0].version;
}

export async function freshShape(t, url) {
  const fresh = testSchema(t, url);
  await command(fresh, "migrate");
  return schemaShape(fresh);
}

/** Asserts that `node` reads each recorded result as release 0.1.0 did. */
export async function assertResultsKept(node) {
  for (const job of recordedFacts().store.finished) {
    assert.deepEqual(timeless(await node.get(job)), timeless(job.task));
  }
}

/** A task without the times that `restore` moves. */
export function timeless({ createdAt, updatedAt, lastUpdatedAt, _meta, ...task }) {
  return task;
}

/** Makes a role that is dropped when `t` ends, and gives its name and `db` as it reaches it. */
export async function role(t, db, attributes = "") {
  const name = uniqueName("role");
  await db.sql(`create role ${name} login password '${name}' ${attributes}`);
  defer(t, () => db.sql(`drop owned by ${name} cascade; drop role ${name}`));
  return { ...db, name, url: Object.assign(new URL(db.url), { username: name, password: name }).href };
}

/** Opens a transaction that has run `text`, and gives a function that ends it. */
export async function holding(t, db, text) {
  const client = await connect(t, db.url);
  await client.query(`begin; ${text}`);
  return () => client.query("rollback");
}

/** Adds copies of a finished task, for `owners` owners, each with a result of `bytes`. */
export function addFinishedTasks(db, count, { bytes = 100, owners = 1000 } = {}) {
  const same = `version, attempt, created_at, updated_at, discard_after, poll_interval_ms, ttl_ms, repeatable,
    status, service, tool, call`;
  return db.sql(`
    insert into ${db.table} (id, owner, outcome, ${same})
    select left(md5(n::text), length(id)), 'owner-' || n % ${owners}, convert_to(repeat('7', ${bytes}), 'UTF8'), ${same}
    from ${db.table}, generate_series(1, ${count}) n where id = '${recordedFacts().store.finished[0].id}'`);
}
