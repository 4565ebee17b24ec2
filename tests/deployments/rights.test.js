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
