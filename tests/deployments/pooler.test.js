import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, on, serve, upstream } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { pgbouncer } from "../harness/pgbouncer.js";

async function cancelCrossesNodes(t, args) {
  const [one, two] = await Promise.all([1, 2].map(() => serve(t, [...args, ...upstream])));
  const { id, stopped } = await one.waiting(t);
  await two.cancel(id);
  await stopped();
  assert.equal((await one.get(id)).status, "cancelled");
}

test("two nodes work through PgBouncer in transaction mode, with no setting", async (t) => {
  const database = testSchema(t);
  const args = on({ ...database, url: (await pgbouncer(t, database.url)).url });
  await cancelCrossesNodes(t, args);
  const { code, stdout } = await cli(["doctor", ...args]);
  assert.equal(code, 0);
  assert.match(stdout, /^warn +listen .*\n.*--listen-database-url/m);
});

test("a separate URL for LISTEN brings notifications back", async (t) => {
  const database = testSchema(t);
  const pooled = on({ ...database, url: (await pgbouncer(t, database.url)).url });
  const args = [...pooled, "--listen-database-url", database.url];
  await cancelCrossesNodes(t, args);
  const listeners = await database.sql("select from pg_stat_activity where query = $1", [
    `LISTEN "${database.channel}"`,
  ]);
  assert.equal(listeners.length, 2);
  assert.match((await cli(["doctor", ...args])).stdout, /^ok +listen/m);
});
