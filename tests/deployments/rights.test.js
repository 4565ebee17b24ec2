import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, on, serve } from "../cli/program.js";
import { defer } from "../harness/cleanup.js";
import { testSchema, uniqueName } from "../harness/database.js";

test("a role with no DDL rights runs on the printed schema, with the grants that doctor asks for", async (t) => {
  const database = testSchema(t);
  const role = uniqueName("role");
  await database.sql(`create role ${role} login password '${role}'`);
  defer(t, () => database.sql(`drop owned by ${role}; drop role ${role}`));
  const args = on({ ...database, url: Object.assign(new URL(database.url), { username: role, password: role }).href });

  assert.match((await cli(["serve", "--demo", "--stdio", ...args])).stderr, /migrate --print/);
  assert.match((await cli(["doctor", ...args])).stdout, /^FAIL +rights .*\n.*migrate --print/m);

  const printed = await cli(["migrate", "--print", "--schema", database.schema]);
  await database.sql(`create schema if not exists ${database.schema}; ${printed.stdout}`);
  const lacking = await cli(["doctor", ...args]);
  assert.equal(lacking.code, 1);
  await database.sql(lacking.stdout.match(/-> (GRANT .*)/)[1]);
  assert.equal((await cli(["doctor", ...args])).code, 0);

  const gateway = await serve(t, ["--demo", "--no-migrate", ...args]);
  assert.equal(await gateway.run("echo", { text: "allowed" }), "allowed");
  for (const command of [["keys", "rotate"], ["sweep"]]) assert.equal((await cli([...command, ...args])).code, 0);
});

test("doctor names every role that has rights, and how to take them away", async (t) => {
  const database = testSchema(t);
  const [group, member, column] = ["group", "member", "column"].map((kind) => uniqueName(kind));
  await database.sql(`create role ${group}; create role ${member} in role ${group}; create role ${column}`);
  defer(t, () => database.sql(`drop owned by ${group}, ${column}; drop role ${member}, ${group}, ${column}`));
  await cli(["migrate", ...on(database)]);
  const roles = async () => (await cli(["doctor", ...on(database)])).stdout.match(/^\w+ +roles .*(\n +-> .*)?/m)[0];
  assert.match(await roles(), /^ok .*\(owner\)/);

  await database.sql(`grant select on all tables in schema ${database.schema} to ${group};
                      grant select (id) on ${database.table} to ${column}; grant insert on ${database.table} to public`);
  const found = await roles();
  for (const named of [
    "warn ",
    `${group} (select)`,
    `${member} (member of ${group})`,
    `${column} (select)`,
    "PUBLIC (insert)",
  ]) {
    assert.ok(found.includes(named), `${named} in ${found}`);
  }
  await database.sql(found.match(/REVOKE .*/)[0]);
  assert.match(await roles(), /^ok /);
});
