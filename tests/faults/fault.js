// How a fault test is declared, and how it holds the database still at a chosen point.
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Driver } from "../contract/suite/driver.js";
import { World } from "../contract/suite/world.js";
import { cluster } from "../harness/cluster.js";
import { connect } from "../harness/database.js";
import { until } from "../harness/wait.js";

/** For faults that the host's own connection and recovery code must meet. */
export const BOTH_HOSTS = ["wasmtime", "javascript"];

/**
 * Declares a test with a driver process of its own, once for each of `hosts`. With `server`, a set
 * of settings, it also gets its own Postgres as `world.server`.
 */
export function fault(name, { hosts = ["wasmtime"], server, wrapper }, body) {
  for (const host of hosts) {
    test(`${name} (${host})`, { timeout: Number(process.env.TEST_OUTAGE_MS ?? 0) + 90_000 }, async (t) => {
      const own = server && (await cluster(t, { settings: server }));
      const world = await World.open(t, new Driver(t, host, { wrapper }), own?.url);
      await body(Object.assign(world, { host, server: own }), t);
    });
  }
}

/** Locks a task's row in an open transaction, until `release`. */
export async function lockRow(world, job) {
  const client = await connect(world.t, world.url);
  const lock = ({ id }) => client.query(`select from ${world.table} where id = $1 for update`, [id]);
  await client.query("begin");
  await lock(job);
  return { client, lock, release: () => client.query("rollback"), ...waitersOf(client) };
}

/**
 * Holds the next `count` writes of workers inside Postgres, before they lock any row, until `release`
 * lets them go in order. A plain lock would not do, since a node soon stops waiting for one.
 */
export async function holdWrites(world, count = 1) {
  const { schema, table } = world;
  const client = await connect(world.t, world.url);
  await client.query(`
    create sequence ${schema}.writes;
    create function ${schema}.hold() returns trigger language plpgsql set lock_timeout = 0 as $$ begin
      if current_query() ~ '(finish|requeue|set_message) \\*/' then
        if nextval('${schema}.writes') <= ${count} then perform pg_advisory_xact_lock(hashtext('${schema}')); end if;
      end if;
      return null;
    end $$;
    create trigger hold before update on ${table} execute function ${schema}.hold()`);
  await client.query(`begin; select pg_advisory_xact_lock(hashtext('${schema}'))`);
  return { release: () => client.query("rollback"), ...waitersOf(client) };
}

function waitersOf(client) {
  const sql = "select from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))";
  const waiters = async () => (await client.query(sql)).rowCount;
  return { waiters, blocks: (count) => until(`${count} statements to wait`, async () => (await waiters()) >= count) };
}

/** How many lines of a node's log match. */
export function logged({ driver }, pattern) {
  return driver.child.stderr.split("\n").filter((line) => pattern.test(line)).length;
}

/** The most memory that a driver has had, in MiB. */
export function peakMebibytes({ child }) {
  return readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024;
}
