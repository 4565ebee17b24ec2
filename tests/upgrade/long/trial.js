// A rolling upgrade to a second build of the component, which has one more schema step, and back again.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Driver } from "../../contract/suite/driver.js";
import { schemaShape } from "../../contract/suite/schema-shape.js";
import { testSchema } from "../../harness/database.js";
import { succeed } from "../../harness/process.js";
import { schemaVersion, worldOn } from "../database.js";
import { javascriptDriver } from "../released/release.js";
import { Traffic } from "../traffic.js";

test("nodes of two schema versions share their tasks under load", async (t) => {
  const trial = (await succeed(join(import.meta.dirname, "build-trial"), [], { timeout: 3_600_000 })).trim();
  const db = testSchema(t);
  const current = await worldOn(t, new Driver(t, "wasmtime"), db);
  const next = await worldOn(t, javascriptDriver(t, trial), db);
  const traffic = new Traffic(t);
  const before = await traffic.add(await current.node());
  traffic.start();
  await traffic.progress(1000);

  const upgraded = await traffic.add(await next.node());
  assert.equal(await schemaVersion(db), 3);
  const stepped = await schemaShape(db);
  const taken = traffic.taken(before);
  await traffic.progress(2000);
  assert.ok(traffic.taken(before) > taken && traffic.taken(upgraded) > 0, "both take tasks");
  await traffic.retire(before);
  await traffic.progress(1000);

  const rolledBack = await traffic.add(await current.node());
  await traffic.retire(upgraded);
  await traffic.progress(1000);
  assert.ok(traffic.taken(rolledBack) > 0);
  const count = await traffic.stop();
  const [{ made }] = await db.sql(`select count(made_by)::int as made from ${db.table}`);
  assert.ok(made > 0 && made < count);
  t.diagnostic(`${count} tasks; the longest call took ${Math.round(traffic.longestCall)} ms`);

  // The earlier release has undone nothing. A fresh schema differs only in lacking its functions.
  assert.deepEqual(await schemaShape(db), stepped);
  const fresh = testSchema(t);
  await (await worldOn(t, next.driver, fresh)).node();
  assert.deepEqual(
    stepped.filter((line) => !line.includes("FUNCTION SCHEMA.mcp_durable_tasks_v2_")),
    await schemaShape(fresh),
  );
});
