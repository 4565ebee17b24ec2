// How a fault test is declared, and how it holds the database still at a chosen point.
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Driver } from "../contract/suite/driver.js";
import { World } from "../contract/suite/world.js";
import { cluster } from "../harness/cluster.js";
import { connect, sql } from "../harness/database.js";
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

/** Locks a task's row in an open transaction, so that every write to it waits until `release`. */
export async function lockRow(world, job) {
  const client = await connect(world.t, world.url);
  const lock = ({ id }) => client.query(`select from ${world.table} where id = $1 for update`, [id]);
  await client.query("begin");
  await lock(job);
  const waiting = `
    with recursive behind (pid) as (
      select $1::int union select a.pid from pg_stat_activity a, behind b where b.pid = any (pg_blocking_pids(a.pid))
    ) select from behind`;
  return {
    client,
    lock,
    release: () => client.query("rollback"),
    blocks: (count) =>
      until(
        `${count} statements to wait`,
        async () => (await sql(world.url, waiting, [client.processID])).length > count,
      ),
  };
}

/** The most memory that a driver has had, in MiB. */
export function peakMebibytes({ child }) {
  return readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024;
}
