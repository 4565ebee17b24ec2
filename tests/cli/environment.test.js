// Whose variables are whose, and database URLs that were written for other programs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { defer } from "../harness/cleanup.js";
import { postgresBin } from "../harness/cluster.js";
import { databaseUrl, sql, testSchema, uniqueName } from "../harness/database.js";
import { text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { cli, desktop, on, serve, upstream } from "./program.js";

const seenBy = async (client) => JSON.parse(text(await client.callTool({ name: "reveal" }))).env;

async function applicationDatabase(t) {
  const name = uniqueName();
  await sql(databaseUrl(), `create database ${name}`);
  defer(t, () => sql(databaseUrl(), `drop database ${name} with (force)`));
  return Object.assign(new URL(databaseUrl()), { pathname: name }).href;
}

test("with --stdio, DATABASE_URL is the upstream's and gets no tables", async (t) => {
  const DATABASE_URL = await applicationDatabase(t);
  const home = { HOME: tempDir(t), XDG_DATA_HOME: undefined, MCP_DURABLE_NO_DETACH: "true" };
  const client = await desktop(t, ["--postgres-bin", postgresBin(), ...upstream], { ...home, DATABASE_URL });
  assert.equal((await seenBy(client)).DATABASE_URL, DATABASE_URL);
  assert.deepEqual(await sql(DATABASE_URL, "select tablename from pg_tables where schemaname = 'public'"), []);
});

test("with --stdio, PG* is the upstream's, and only what names the gateway's database is withheld", async (t) => {
  const database = testSchema(t);
  const [ours, theirs] = [database.url, await applicationDatabase(t)].map((url) => new URL(url));
  theirs.password = ours.password ||= "shared";
  const args = [...on({ ...database, url: ours.href }), ...upstream];
  // The gateway could not start if it followed either of the last two.
  const env = {
    DATABASE_URL: theirs.href,
    PGPASSWORD: ours.password,
    PGSERVICE: "app",
    PGOPTIONS: "-c default_transaction_read_only=on",
  };
  const seen = await seenBy(await desktop(t, args, { ...env, TASKS_URL: ours.href }));
  assert.deepEqual(
    Object.keys(env).map((name) => seen[name]),
    Object.values(env),
  );
  assert.equal(seen.TASKS_URL, undefined);
  assert.equal((await seenBy(await desktop(t, args, { DATABASE_URL: ours.href }))).DATABASE_URL, undefined);
});

test("a URL written for Prisma, SQLAlchemy or JDBC reaches the schema that it names", async (t) => {
  const { url, schema } = testSchema(t);
  const { username, password, host, pathname, search } = new URL(url);
  const withQuery = (start, query) => `${start}${host}${pathname}${search ? `${search}&` : "?"}${query}`;
  const gateway = await serve(t, ["--demo"], {
    env: { DATABASE_URL: withQuery(`postgresql://${username}:${password}@`, `schema=${schema}&connection_limit=5`) },
  });
  const id = await gateway.start("echo", { text: "found" });
  for (const args of [
    [withQuery(`postgresql+psycopg://${username}:${password}@`, "connect_timeout=9"), "--schema", schema],
    [withQuery("jdbc:postgresql://", `user=${username}&password=${password}&currentSchema=${schema}`)],
  ]) {
    const { stdout, stderr } = await cli(["tasks", "list", "--database-url", ...args]);
    assert.match(stdout + stderr, new RegExp(id));
  }
});

test("a flag of the gateway that is typed after -- gets a warning, before a database is made", async (t) => {
  const args = ["serve", "--stdio", "--data-dir", tempDir(t), "--postgres-bin", "/nowhere", ...upstream];
  const { stderr } = await cli([...args, "--database-url=postgres://u:hunter2@db/d", "--stdio", "--theirs"]);
  assert.deepEqual(stderr.match(/\S+(?= comes after `--`)/g), ["--database-url"]);
  assert.doesNotMatch(stderr, /hunter2/);
});

test("a misspelt variable is refused, and those that Kubernetes sets are not", async () => {
  const print = async (env) => (await cli(["migrate", "--print"], { env })).stderr;
  assert.match(await print({ MCP_DURABLE_AUTH_ISUER: "x" }), /AUTH_ISUER; did you mean MCP_DURABLE_AUTH_ISSUER/);
  assert.equal(
    await print({ MCP_DURABLE_PORT: "x", MCP_DURABLE_SERVICE_HOST: "x", MCP_DURABLE_SERVICE_PORT: "x" }),
    "",
  );
});
