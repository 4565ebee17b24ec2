import assert from "node:assert/strict";
import { defer } from "../harness/cleanup.js";
import { contract, refused } from "./suite/contract.js";
import { schemaShape as shape } from "./suite/schema-shape.js";

contract("ten nodes that start together on an empty database all start", async (world) => {
  const nodes = await world.nodes(10, { listen: false });
  await Promise.all(nodes.map((node) => node.create({ detached: true })));
  assert.equal(await world.rows(), 10);
});

contract("nodes that start together with different tables in one new schema all start", async (world) => {
  const nodes = await Promise.all(["a", "b", "c", "d"].map((table) => world.node({ table, listen: false })));
  const job = await nodes[0].create();
  for (const other of nodes.slice(1)) await refused(other.get(job), "not-found");
});

contract("names are quoted, so keywords and capitals work", async (world) => {
  const schema = `Mixed_${world.schema}`;
  defer(world.t, () => world.sql(`drop schema if exists "${schema}" cascade`));
  const [a, b] = await world.nodes(2, { schema, table: "Select", channel: schema });
  const job = await a.create();
  await b.cancel(job);
  if (world.has("held")) assert.equal(await a.stopped(job), "cancelled");
  assert.equal(await world.rows(`"${schema}"."Select"`), 1);
});

contract("a bad name is refused, naming the option", async (world) => {
  for (const option of ["schema", "table", "channel"]) {
    const names = ["", "9lives", "a-b", "a b", "a.b", 'a"b', "a;b", "é", "a\0", "a\n", "x".repeat(64)];
    await Promise.all(names.map((name) => refused(world.node({ [option]: name }), "invalid", new RegExp(option))));
  }
  assert.deepEqual(await shape(world), []);
});

contract("long table names never share a derived name", async (world) => {
  const tables = [40, 56, 63].flatMap((length) => ["a", "b"].map((last) => last.padStart(length, "t")));
  for (const table of tables) {
    await (await world.node({ table, listen: false })).create();
    assert.equal(await world.rows(`${world.schema}.${table}`), 1);
  }
  const objects = (await shape(world)).length;
  await world.node({ table: "short" });
  assert.equal(objects, tables.length * ((await shape(world)).length - objects));
});

contract("a table of another shape is refused by name and left untouched", async (world) => {
  await world.sql(`create schema ${world.schema};
    create table ${world.table} (id text primary key, note text);
    insert into ${world.table} values ('1', 'not a task')`);
  const before = await shape(world);
  await refused(world.node(), "schema", /mcp_durable_tasks was not made by mcp-durable/);
  assert.deepEqual(await shape(world), before);
  assert.deepEqual(await world.sql(`select note from ${world.table}`), [{ note: "not a task" }]);
});

contract("a schema that needs a later release is refused by name and left untouched", async (world) => {
  await (await world.node()).close();
  await world.sql(`update ${world.table}_version set version = 999, oldest_release = '10.0.0'`);
  const before = await shape(world);
  await refused(world.node(), "schema", /version 999.*10\.0\.0 or later/);
  assert.deepEqual(await shape(world), before);
});

contract("with migration off, a missing schema is refused and not made", async (world) => {
  await refused(world.node({ migrate: false }), "schema", /mcp_durable_tasks/);
  assert.deepEqual(await shape(world), []);
});

contract("the printed SQL makes the same schema as a node does", async (world) => {
  await (await world.node()).close();
  const made = await shape(world);
  const kinds = new Set(made.map((line) => line.split(" ")[0]));
  assert.deepEqual([...kinds], ["column", "constraint", "function", "index", "table"]);
  await world.sql(`drop schema ${world.schema} cascade`);
  await world.sql(await world.driver.request("schemaSql", { config: world.config() }));
  assert.deepEqual(await shape(world), made);
  const node = await world.node({ migrate: false });
  await node.complete(await node.create());
});

const DAMAGE = {
  "a missing function": [(table) => `drop function ${table}_v2_read`, /function mcp_durable_tasks_v2_read/],
  "a changed function": [
    (table) => `create or replace function ${table}_v2_leave(_node_id text) returns table (out_had_lease boolean)
      language sql as 'select true'`,
    /function mcp_durable_tasks_v2_leave/,
  ],
  "a function with another result": [
    (table) => `drop function ${table}_v2_leave;
      create function ${table}_v2_leave(text) returns integer language sql as 'select 1'`,
    /function mcp_durable_tasks_v2_leave/,
  ],
  "a function that runs with its owner's rights": [
    (table) => `alter function ${table}_v2_read security definer`,
    /function mcp_durable_tasks_v2_read/,
  ],
  "a missing sweep function": [(table) => `drop function ${table}_sweep`, /function mcp_durable_tasks_sweep/],
  "a missing version": [(table) => `delete from ${table}_version`, /no schema version/],
};

for (const [damage, [sql, cause]] of Object.entries(DAMAGE)) {
  contract(`${damage} is named with its cure when migration is off, and mended when it is on`, async (world) => {
    const first = await world.node();
    const job = await first.create({ detached: true });
    await first.close();
    const whole = await shape(world);
    await world.sql(sql(world.table));
    assert.match((await refused(world.node({ migrate: false }), "schema", cause)).message, /mcp-durable migrate/);
    assert.deepEqual(await (await world.node()).get(job), job.task);
    assert.deepEqual(await shape(world), whole);
  });
}

contract("a dropped column is refused by name, since its values are gone", async (world) => {
  await (await world.node()).close();
  await world.sql(`alter table ${world.table} drop column keep_ms`);
  await refused(world.node(), "schema", /lacks the column tasks\.keep_ms/);
});

contract("extra columns are accepted, and left alone", async (world) => {
  await (await world.node()).close();
  for (const suffix of ["", "_nodes", "_keys", "_used", "_version", "_steps", "_turns"]) {
    await world.sql(`alter table ${world.table}${suffix} add tenant text not null default 'ours'`);
  }
  const node = await world.node();
  const job = await node.create({ idempotencyKey: "once" });
  await node.complete(job, "7");
  assert.equal((await node.get(job)).outcome, "7");
  assert.deepEqual(await world.sql(`select tenant from ${world.table}`), [{ tenant: "ours" }]);
});

contract("an option out of range is refused by name", async (world) => {
  for (const [config, name] of [
    [{ connections: 3 }, /connections/],
    [{ leaseMs: 0 }, /lease/],
    [{ ttl: 0 }, /time to live|ttl/],
    [{ maxAttempts: 0 }, /attempts/],
    [{ service: "" }, /service/],
  ]) {
    await refused(world.node(config), "invalid", name);
  }
});
