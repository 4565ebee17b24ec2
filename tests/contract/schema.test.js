import assert from "node:assert/strict";
import { defer } from "../harness/cleanup.js";
import { contract, refused } from "./suite/contract.js";

/** Every relation in the case's schema, with its columns. */
function shape(world) {
  return world.sql(`
    select relname::text,
      (select string_agg(attname || ' ' || format_type(atttypid, null), ', ' order by attnum)
       from pg_attribute where attrelid = c.oid and attnum > 0) as columns
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where nspname = '${world.schema}' order by 1`);
}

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
  const opened = [];
  for (const length of [40, 56, 63]) {
    for (const last of "ab") {
      const table = last.padStart(length, "t");
      const node = await world.node({ table, listen: false }).catch((error) => error);
      if (node instanceof Error) await refused(Promise.reject(node), "invalid", /table/);
      else opened.push(await node.create());
    }
  }
  assert.ok(opened.length >= 2, "40 characters leave room for any suffix");
  const relations = (await shape(world)).length;
  await world.node({ table: "short" });
  assert.equal(relations, opened.length * ((await shape(world)).length - relations));
});

contract("a table of another shape is refused by name and left untouched", async (world) => {
  await world.sql(`create schema ${world.schema};
    create table ${world.table} (id text primary key, note text);
    insert into ${world.table} values ('1', 'not a task')`);
  const before = await shape(world);
  await refused(world.node(), "schema", /mcp_durable_tasks/);
  assert.deepEqual(await shape(world), before);
  assert.deepEqual(await world.sql(`select note from ${world.table}`), [{ note: "not a task" }]);
});

contract("a schema of a newer version is refused by name and left untouched", async (world) => {
  await (await world.node()).close();
  await world.sql(`update ${world.table}_version set version = 999`);
  const before = await shape(world);
  await refused(world.node(), "schema", /999/);
  assert.deepEqual(await shape(world), before);
});

contract("with migration off, a missing schema is refused and not made", async (world) => {
  await refused(world.node({ migrate: false }), "schema", /mcp_durable_tasks/);
  assert.deepEqual(await shape(world), []);
});

contract("the printed SQL makes the same schema as a node does", async (world) => {
  await (await world.node()).close();
  const made = await shape(world);
  await world.sql(`drop schema ${world.schema} cascade`);
  await world.sql(await world.driver.request("schemaSql", { config: world.config() }));
  assert.deepEqual(await shape(world), made);
  const node = await world.node({ migrate: false });
  await node.complete(await node.create());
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
