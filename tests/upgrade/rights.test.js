// Default privileges, such as hosted databases give to anonymous web requests, must not reach the tables.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { cli, on } from "../cli/program.js";
import { Driver } from "../contract/suite/driver.js";
import { connect, sql, testSchema } from "../harness/database.js";
import { assertResultsKept, command, releasedSchema, role, worldOn } from "./database.js";
import { javascriptDriver, released } from "./released/release.js";

const DENIED = { code: "42501" };

/** Gives `grantee` all that is made in the schema from now on, and all that is there as if it always had. */
function grantByDefault({ schema, sql }, grantee) {
  return sql(`
    create schema if not exists ${schema};
    grant usage on schema ${schema} to ${grantee};
    grant all on all tables in schema ${schema} to ${grantee};
    alter default privileges in schema ${schema} grant all on tables to ${grantee};
    alter default privileges in schema ${schema} grant all on functions to ${grantee}`);
}

async function assertShutOut(db, { name, url }) {
  const rights = await db.sql(`
    select relname from pg_class where relnamespace = '${db.schema}'::regnamespace and relname like 'mcp%' and relkind = 'r'
      and has_table_privilege('${name}', oid, 'select, insert, update, delete, truncate, references, trigger')`);
  assert.deepEqual(rights, []);
  await assert.rejects(sql(url, `select secret from ${db.schema}.mcp_durable_tasks_keys`), DENIED);
  await assert.rejects(sql(url, `select ${db.schema}.mcp_durable_tasks_sweep(1)`), DENIED);
}

const ways = {
  migrate: (db) => command(db, "migrate"),
  "the printed SQL": async (db) => db.sql(await command(db, "migrate", "--print")),
};

describe("default privileges", { concurrency: 3 }, () => {
  for (const [kind, schemaOf] of Object.entries({ fresh: testSchema, upgraded: releasedSchema })) {
    for (const [way, migrate] of Object.entries(ways)) {
      test(`give nothing in a database that is ${kind}, by ${way}`, async (t) => {
        const db = await schemaOf(t);
        const anon = await role(t, db);
        await grantByDefault(db, anon.name);
        await grantByDefault(db, "public");
        await db.sql(`create table ${db.schema}.menu (dish text)`);
        await migrate(db);
        await assertShutOut(db, anon);
        assert.deepEqual(await sql(anon.url, `table ${db.schema}.menu`), [], "other tables are left alone");
      });
    }
  }

  test("that are not for one schema give nothing either", async (t) => {
    const db = testSchema(t);
    const [maker, anon] = [await role(t, db), await role(t, db)];
    await db.sql(`create schema ${db.schema} authorization ${maker.name};
      grant usage on schema ${db.schema} to ${anon.name};
      alter default privileges for role ${maker.name} grant all on tables to ${anon.name}`);
    await command(maker, "migrate");
    await assertShutOut(db, anon);
  });

  test("do not take away a right that is granted afterwards", async (t) => {
    const db = await releasedSchema(t);
    const app = await role(t, db);
    await grantByDefault(db, app.name);
    await command(db, "migrate");
    const { stdout } = await cli(["doctor", ...on(app)]);
    await db.sql(stdout.match(/-> (GRANT .*)/)[1]);
    await ways["the printed SQL"](db);
    await assertResultsKept(await (await worldOn(t, new Driver(t, "wasmtime"), app)).node({ service: "library" }));
  });

  test("are kept by the role of a running node of 0.1.0, and by no other", async (t) => {
    const db = await releasedSchema(t);
    const [app, anon] = [await role(t, db), await role(t, db)];
    // As with PostgREST, which connects as one role and then switches to the anonymous one.
    const web = await role(t, db, `noinherit in role ${anon.name}`);
    for (const { name } of [app, anon]) await grantByDefault(db, name);
    const driver = javascriptDriver(t, await released());
    const oldNode = await (await worldOn(t, driver, app)).node({ service: "library" });
    await connect(t, web.url);

    await command(db, "migrate");
    await assertShutOut(db, anon);
    await oldNode.complete(await oldNode.create());
    assert.match(await command(db, "doctor"), new RegExp(`roles .*${app.name}`));
    await command(app, "doctor");
  });
});

test("what an administrator's upgrade adds belongs to the role that owns the tables", async (t) => {
  const db = testSchema(t);
  const owner = await role(t, db);
  await db.sql(`create schema ${db.schema} authorization ${owner.name}`);
  await (await (await worldOn(t, javascriptDriver(t, await released()), owner)).node()).close();
  await command(db, "migrate");
  const owners = await db.sql(`
    select relowner::regrole::text as name from pg_class where relnamespace = '${db.schema}'::regnamespace
    union select proowner::regrole::text from pg_proc where pronamespace = '${db.schema}'::regnamespace`);
  assert.deepEqual(owners, [{ name: owner.name }]);
});
