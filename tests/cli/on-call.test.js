// What whoever is on call needs: causes, retries, erasure, the fleet and stranded tasks.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { accept, fixture } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { cli, json, on, serve } from "./program.js";

test("with a gateway for two owners", async (suite) => {
  const database = testSchema(suite);
  const flags = ["--auth-header", "x-owner", "--service", "reports", "--lease", "3s"];
  const gateway = await serve(suite, [...on(database), ...flags, "--", ...fixture()]);
  const [ada, bob] = ["ada", "bob"].map((owner) => gateway.as({ "x-owner": owner }));
  const tasks = (...args) => cli(["tasks", ...args, ...on(database)]);
  const ids = async (...filter) => (await json(database, "tasks", "list", ...filter)).tasks.map(({ id }) => id);
  const ended = async (status, ...call) => (await ada.reach(await ada.start(...call), status)).taskId;
  const good = await ended("completed", "echo", { text: "fine" });
  const toolError = await ended("completed", "raw", { json: { content: [], isError: true } });
  const failed = await ended("failed", "fail", { code: -32000, message: "no\nspace \u001b[2J" });

  await suite.test("list shows the service, cause and message, and finds tool errors", async () => {
    assert.deepEqual(await ids("--cause", "tool-error"), [toolError]);
    assert.deepEqual(await ids("--cause", "error"), [failed]);
    const { stdout } = await tasks("list", "--status", "failed");
    assert.match(stdout, /\n\w+ +failed .* fail +ada +reports +error +no\\nspace \\u001b\[2J\n$/);
  });

  await suite.test("retry makes one new task for the same owner, and links the two", async () => {
    const { id } = await json(database, "tasks", "retry", failed);
    assert.equal((await ada.reach(id, "failed")).error.code, -32000);
    assert.equal((await tasks("retry", failed)).stdout, `Task ${failed} is retried as ${id}.\n`);
    assert.equal((await json(database, "tasks", "show", id)).retryOf, failed);
    assert.match((await tasks("show", failed)).stdout, new RegExp(`^retried as +${id}$`, "m"));
    const refused = await tasks("retry", good);
    assert.deepEqual([refused.code, refused.stdout], [1, ""]);
  });

  await suite.test("nodes says where each node is, and what it has done", async () => {
    const counted = async () => (await json(database, "nodes")).nodes.find((node) => node.failed >= 2);
    const { service, state, about } = await until("a heartbeat with the counts", counted, { interval: 200 });
    const listen = new URL(gateway.url).host;
    assert.deepEqual([service, state], ["reports", "serving"]);
    assert.deepEqual(about, { host: hostname(), pid: gateway.child.pid, listen, log: null });
    assert.match(
      (await cli(["nodes", ...on(database)])).stdout,
      new RegExp(`reports .* ${about.pid} +${listen} +-\n$`),
    );
  });

  await suite.test("delete --owner only counts without --yes, and leaves other owners alone", async () => {
    const kept = await ids("--owner", "ada");
    await bob.result(await bob.start("echo", { text: "x".repeat(5000) }));
    await bob.start("wait", { ms: 600_000 });
    const asked = await tasks("delete", "--owner", "bob");
    assert.deepEqual(
      [asked.code, asked.stderr.match(/bob has .*--yes/)?.[0]],
      [1, "bob has 2 tasks, 1 unfinished; add --yes"],
    );
    assert.equal((await ids("--owner", "bob")).length, 2);
    const erased = await json(database, "tasks", "delete", "--owner", "bob", "--yes");
    assert.equal(erased.tasks, 2);
    assert.ok(erased.bytes > 10_000 && erased.bytes < 12_000, `${erased.bytes} bytes`);
    assert.deepEqual(await ids(), kept);
    for (const args of [[], [good, "--owner", "ada", "--yes"]]) assert.equal((await tasks("delete", ...args)).code, 2);
  });
});

test("a task stranded by a new version of the command is named by the log and doctor, and can be moved", async (t) => {
  const database = testSchema(t);
  const env = { FIXTURE_STATE_KEY: "shared" };
  const version = (number) => [...on(database), "--", process.execPath, `--title=v${number}`, ...fixture().slice(1)];
  const old = await serve(t, version(1), { env });
  const id = await old.start("ask");
  await old.reach(id, "input_required");
  assert.match((await cli(["doctor", ...version(2)])).stdout, /^ok +tasks +none is stranded/m);
  await old.child.stop();

  const current = await serve(t, version(2), { env });
  const [, cure] = await current.child.waitFor(/WARN no live node runs 1 task .*`mcp-durable (tasks move .*)`/);
  const { stdout } = await cli(["doctor", ...version(2)]);
  assert.match(stdout, /^warn +tasks +no live node runs 1 task/m);
  assert.ok(stdout.includes(cure), stdout);

  await current.answer(id, accept({ name: "Ada" }));
  assert.match((await cli([...cure.split(" "), ...on(database)])).stdout, /^Moved 1 task from/);
  assert.match(await current.text(id), /Ada/);
});

test("a move is advised only within one server, and the tasks of 0.1.0 that a node runs are not stranded", async (t) => {
  const database = testSchema(t);
  const args = [...on(database), "--", ...fixture()];
  const former = `fixture-${createHash("sha256").update(fixture().join("\0")).digest("hex").slice(0, 12)}`;
  const [other, earlier, named] = ["another-0123456789ab", "fixture-0123456789ab", "reports"];
  const old = await serve(t, args);
  const services = new Map();
  for (const service of [former, other, earlier, named]) {
    services.set((await old.reach(await old.start("ask"), "input_required")).taskId, service);
  }
  await old.child.stop();
  for (const [id, service] of services) {
    const realm = service === former ? "null" : "realm";
    await database.sql(`update ${database.table} set service = '${service}', realm = ${realm} where id = '${id}'`);
  }

  // The warnings come in the order of the services' names.
  const { child } = await serve(t, args);
  const [log] = await child.waitFor(/^[^]*of the service reports.*/);
  const { stdout } = await cli(["doctor", ...args]);
  const all = (text, pattern) => [...text.matchAll(pattern)].map(([, service]) => service);
  assert.deepEqual(all(log, /of the service ([\w-]+)/g), [earlier, named]);
  assert.deepEqual(all(stdout, /of the service ([\w-]+)/g), [other, earlier, named]);
  for (const text of [log, stdout]) assert.deepEqual(all(text, /tasks move --from (\S+)/g), [earlier]);

  const move = (...flags) => cli(["tasks", "move", "--from", other, "--to", earlier, ...flags, ...on(database)]);
  const refused = await move();
  assert.match(refused.stderr, /different servers, another and fixture.*--yes/);
  assert.equal(refused.code, 1);
  assert.match((await move("--yes")).stdout, /^Moved 1 task/);
});

test("serve and doctor name the cause and cure of a damaged schema", async (t) => {
  const functions = ({ schema }) =>
    `select oid::regprocedure from pg_proc where pronamespace = '${schema}'::regnamespace`;
  const damages = {
    // This is what a restored `pg_dump --schema-only` leaves.
    "no version": (it) => it.sql(`delete from ${it.schema}.mcp_durable_tasks_version`),
    "no functions": async (it) => it.sql(`drop function ${(await it.sql(functions(it))).map(({ oid }) => oid)}`),
  };
  for (const [name, damage] of Object.entries(damages)) {
    const database = testSchema(t);
    await cli(["migrate", ...on(database)]);
    await damage(database);
    const cause = new RegExp(`${name.slice(3, -1)}[^]*migrate`);
    const checked = await cli(["doctor", ...on(database), "--no-migrate"]);
    assert.match(checked.stdout.match(/^FAIL +schema [^]*/m)?.[0] ?? checked.stdout, cause);
    assert.equal(checked.code, 1);
    const refused = await cli(["serve", ...on(database), "--no-migrate", "--listen", "0", "--demo"]);
    assert.match(refused.stderr, cause);
    assert.doesNotMatch(refused.stderr, /different table name/);

    assert.equal((await cli(["migrate", ...on(database)])).code, 0, name);
    const gateway = await serve(t, [...on(database), "--no-migrate", "--demo"]);
    assert.equal(await gateway.run("echo", { text: name }), name);
  }
});
