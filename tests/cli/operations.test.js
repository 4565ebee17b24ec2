import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { postgresBin } from "../harness/cluster.js";
import { testSchema } from "../harness/database.js";
import { succeed } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { cli, json, on, serve, upstream } from "./program.js";

test("tasks", async (suite) => {
  const database = testSchema(suite);
  const gateway = await serve(suite, [...on(database), "--auth-header", "x-owner", ...upstream]);
  const [ada, bob] = ["ada", "bob"].map((owner) => gateway.as({ "x-owner": owner }));
  const tasks = (...args) => cli(["tasks", ...args, ...on(database)]);
  const ids = async (...filter) => (await json(database, "tasks", "list", ...filter)).tasks.map(({ id }) => id);

  await suite.test("list filters and pages, newest first", async (t) => {
    const done = await ada.start("reveal");
    await ada.reach(done, "completed");
    const { id: working } = await bob.waiting(t);
    assert.deepEqual(await ids(), [working, done]);
    assert.deepEqual(await ids("--owner", "ada"), [done]);
    assert.deepEqual(await ids("--status", "working"), [working]);
    assert.deepEqual(await ids("--tool", "reveal", "--newer-than", "2h"), [done]);
    assert.deepEqual(await ids("--older-than", "2h"), []);

    const page = await tasks("list", "--limit", "1");
    assert.match(
      page.stdout,
      new RegExp(`^ID +STATUS +CREATED +TOOL +OWNER .*\n${working} +working .* wait +bob .*\n$`),
    );
    assert.deepEqual(await ids(...page.stderr.match(/--after \S+/)[0].split(" ")), [done]);
  });

  await suite.test("cancel stops the tool, and leaves a finished task as it is", async (t) => {
    const { id, stopped } = await ada.waiting(t);
    assert.equal((await tasks("cancel", id)).stdout, `Task ${id} is cancelled.\n`);
    await stopped();
    const [done] = await ids("--status", "completed");
    assert.deepEqual(await json(database, "tasks", "cancel", done), { id: done, status: "completed" });
  });

  await suite.test("delete stops the tool and removes the task", async (t) => {
    const { id, stopped } = await ada.waiting(t);
    assert.equal((await tasks("delete", id)).code, 0);
    await stopped();
    const gone = await tasks("show", id);
    assert.deepEqual([gone.code, gone.stderr], [1, `error: ${id}: task not found\n`]);
  });

  await suite.test("show keeps a user's text from acting on the terminal, and --json keeps its meaning", async () => {
    const note = "\u009b2J \u202e \u007f \u001b[0m";
    const id = await ada.start("reveal", { note });
    await ada.reach(id, "completed");
    const [table, raw] = [(await tasks("show", id)).stdout, (await tasks("show", id, "--json")).stdout];
    assert.match(table, /^owner +ada$/m);
    assert.match(table, /^outcome .*bytes; --json has all\)$/m);
    for (const output of [table, raw]) assert.doesNotMatch(output.replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
    assert.ok(JSON.stringify(JSON.parse(raw).call).includes(JSON.stringify(note)));
  });
});

test("only migrate makes the schema, and may be run again", async (t) => {
  const database = testSchema(t);
  for (const command of [["tasks", "list"], ["sweep"], ["keys", "rotate"]]) {
    assert.match((await cli([...command, ...on(database)])).stderr, /does not exist/);
  }
  assert.match((await cli(["doctor", ...on(database)])).stdout, /^ok +schema +not made yet/m);
  assert.deepEqual(await database.sql("select from pg_namespace where nspname = $1", [database.schema]), []);
  for (let i = 0; i < 2; i++) assert.equal((await cli(["migrate", ...on(database)])).code, 0);
  assert.equal((await cli(["tasks", "list", ...on(database)])).stdout, "No tasks.\n");
});

test("migrate builds missing indexes, and so does the SQL that --print-indexes gives", async (t) => {
  const database = testSchema(t);
  const indexes = () =>
    database.sql("select indexdef from pg_indexes where schemaname = $1 order by 1", [database.schema]);
  await cli(["migrate", ...on(database)]);
  const whole = await indexes();
  const { stdout } = await cli(["migrate", "--print-indexes", ...on(database)]);
  const [, name] = stdout.match(/CREATE INDEX CONCURRENTLY IF NOT EXISTS (\S+)/);
  const psql = join(postgresBin(), "psql");
  for (const build of [
    () => cli(["migrate", ...on(database)]),
    () => succeed(psql, ["-v", "ON_ERROR_STOP=1", database.url], { input: stdout }),
  ]) {
    await database.sql(`drop index ${database.schema}.${name}`);
    await build();
    assert.deepEqual(await indexes(), whole);
  }
});

test("sweep deletes what a node with --no-sweep has left", async (t) => {
  const database = testSchema(t);
  const gateway = await serve(t, [...on(database), "--demo", "--no-sweep", "--lease", "500ms", "--ttl", "300ms"]);
  await gateway.start("echo", { text: "brief" });
  await until("the task to be discarded", async () => (await json(database, "tasks", "list")).tasks.length === 0);
  assert.equal((await cli(["sweep", ...on(database)])).stdout, "Deleted 1 discarded task.\n");
  assert.deepEqual(await database.sql(`select from ${database.table}`), []);
});

test("keys rotate adds a signing key, unless keys are configured", async (t) => {
  const database = testSchema(t);
  await cli(["migrate", ...on(database)]);
  const [first] = (await json(database, "keys", "rotate")).keys;
  const [second] = (await json(database, "keys", "rotate")).keys;
  assert.deepEqual([first.current, second.current], [true, true]);
  assert.notEqual(second.id, first.id);
  assert.match((await cli(["keys", "list", ...on(database)])).stdout, new RegExp(`^${second.id} .* signs$`, "m"));
  const env = { MCP_DURABLE_KEYS: "k".repeat(32) };
  assert.match((await cli(["keys", "rotate", ...on(database)], { env })).stderr, /keys are configured/);
});

test("doctor names a newer schema and a broken upstream, and finds a good one", async (t) => {
  const database = testSchema(t);
  await cli(["migrate", ...on(database)]);
  const good = await cli(["doctor", ...on(database), ...upstream]);
  assert.equal(good.code, 0);
  assert.match(good.stdout, /^ok +upstream +revealing 1\.0, MCP 2025-06-18, 2 tools/m);

  await database.sql(`update ${database.schema}.mcp_durable_tasks_version set version = 99, oldest_release = '9.0.0'`);
  const bad = await cli(["doctor", ...on(database), "--", "false"]);
  assert.match(bad.stdout, /^FAIL +schema .*version 99[^]*^FAIL +upstream .*\n +-> /m);
  assert.deepEqual([bad.code, bad.stderr], [1, "error: 2 checks failed\n"]);
});

test("the completion script completes in bash", async () => {
  const { stdout } = await cli(["completions", "bash"]);
  const complete = `COMP_WORDS=(mcp-durable serve --task-m); COMP_CWORD=2; f=$(complete -p mcp-durable | grep -o '_mcp[^ ]*')
                    $f mcp-durable --task-m serve; echo "\${COMPREPLY[@]}"`;
  assert.equal(await succeed("bash", [], { input: `${stdout}\n${complete}` }), "--task-mode\n");
});
