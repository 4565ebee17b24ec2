import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, serve, upstream } from "../cli/program.js";
import { cluster } from "../harness/cluster.js";
import { until } from "../harness/wait.js";

async function set(server, name, value) {
  await server.sql(`alter system set ${name} = '${value}'`);
  await server.sql("select pg_reload_conf()");
  await until(`${name} to apply`, async () => (await server.sql(`show ${name}`))[0][name] === value);
}

test("connections follow a promotion, and nothing acknowledged is lost", async (t) => {
  const primary = await cluster(t);
  const standby = await primary.standby();
  const durability = async () =>
    (await cli(["doctor", "--no-listen", "--database-url", primary.url])).stdout.match(/^\w+ +durability.*/m)[0];
  await until("the standby to connect", async () => (await primary.sql("table pg_stat_replication")).length);
  assert.match(await durability(), /^warn .*a failover can lose/);
  await set(primary, "synchronous_standby_names", "*");
  await until(
    "a synchronous standby",
    async () => (await primary.sql("select from pg_stat_replication where sync_state = 'sync'")).length,
  );

  assert.match(await durability(), /^ok /);

  const hosts = (...servers) => `postgres://postgres@${servers.map(({ port }) => `127.0.0.1:${port}`)}/postgres`;
  assert.match(
    (await cli(["doctor", "--database-url", hosts(standby)])).stdout,
    /does not allow writes\n.*name the primary/,
  );
  const gateway = await serve(t, ["--database-url", hosts(standby, primary), ...upstream]);
  const { id: running, finish } = await gateway.waiting(t);
  const acknowledged = await Promise.all(Array.from({ length: 20 }, () => gateway.start("reveal")));

  // The old primary keeps its sockets open, and answers writes with 25006.
  await set(primary, "default_transaction_read_only", "on");
  await standby.promote();
  finish();
  acknowledged.push(running, await until("a write to the new primary", () => gateway.start("reveal")));

  for (const id of acknowledged) await gateway.reach(id, "completed");
  const stored = await standby.sql("select id from mcp_durable_tasks where status = 'completed' and id = any($1)", [
    acknowledged,
  ]);
  assert.equal(stored.length, acknowledged.length);
  await until(
    "LISTEN to move",
    async () => (await standby.sql("select from pg_stat_activity where query like 'LISTEN%'")).length,
  );
});
