import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { freePort } from "../harness/process.js";
import { cli, launch, on, serve, upstream } from "./program.js";

test("a mistake is refused by name", async (t) => {
  const database = on(testSchema(t));
  const anywhere = ["--listen", "127.0.0.1:0"];
  const closed = `postgres://u:hunter2@127.0.0.1:${await freePort()}/d`;
  for (const [args, cause] of [
    [database, /-- COMMAND.*--upstream.*--demo/],
    [[...database, "--demo", ...upstream], /a command or --demo, not both/],
    [[...database, "--demo", "--stdio", ...anywhere], /--listen or --stdio, not both/],
    [[...database, ...anywhere, "--", "no-such-program"], /no-such-program/],
    [[...database, ...anywhere, "--demo", "--table", "a;b"], /table/],
    [[...database, "--demo", "--ttl", "90"], /--ttl.*a number and a unit/],
    [[...database, "--demo", "--keys", "k".repeat(32), ...anywhere], /MCP_DURABLE_KEYS/],
    [["--demo", "--database-url", "postgres://u:hunter2@127.0.0.1/d?sslmode=yes"], /sslmode must be one of/],
    [["--demo", "--database-url", closed, "--patience", "1ms", ...anywhere], /127\.0\.0\.1:\d+.*refused/],
  ]) {
    const { code, stderr } = await cli(["serve", ...args]);
    assert.notEqual(code, 0);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});

test("a port in use is named, with the flag that changes it", async (t) => {
  const args = [...on(testSchema(t)), "--demo"];
  const { host } = new URL((await serve(t, args)).url);
  assert.match((await cli(["serve", ...args, "--listen", host])).stderr, new RegExp(`${host}.*--listen.*in use`));
});

test("the database URL and the keys reach neither the upstream nor the log", async (t) => {
  const database = testSchema(t);
  const url = new URL(database.url);
  url.password ||= "a-long-database-password";
  const key = "a-signing-key-".repeat(3);
  const env = { TASKS_URL: url.href, DATABASE_URL: url.href, MCP_DURABLE_KEYS: key, COPY: key, OTHER: "kept" };
  const args = [...on({ ...database, url: url.href }), ...upstream];
  const gateway = await serve(t, args, { env: { ...env, RUST_LOG: "debug" } });
  const seen = await gateway.run("reveal");
  assert.equal(JSON.parse(seen).env.OTHER, "kept");
  for (const secret of [`:${url.password}@`, key]) assert.ok(!(seen + gateway.child.stderr).includes(secret), secret);
});

test("with JSON logs every line is JSON", async (t) => {
  const { child } = await serve(t, [...on(testSchema(t)), "--demo", "--log-format", "json"]);
  await child.stop();
  const lines = child.stderr.trim().split("\n");
  assert.match(lines.map((line) => JSON.parse(line).message).join("\n"), /^Serving /m);
});

async function busy(t, database) {
  const gateway = await serve(t, [...on(database), "--grace", "1h", ...upstream]);
  const { pid } = JSON.parse(await gateway.run("reveal"));
  const { id, finish } = await gateway.waiting(t);
  const status = async () => JSON.parse((await cli(["tasks", "show", id, "--json", ...on(database)])).stdout).status;
  return { child: gateway.child, finish, pid, status };
}

for (const signal of ["SIGTERM", "SIGINT"]) {
  test(`${signal} lets a running tool finish, and leaves no process`, async (t) => {
    const { child, finish, pid, status } = await busy(t, testSchema(t));
    // A terminal signals the whole group.
    process.kill(-child.pid, signal);
    await child.waitFor(/stopping/);
    finish();
    assert.equal((await child.exited).code, 0);
    assert.equal(await status(), "completed");
    assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
  });
}

test("a second signal ends the wait, and the task is settled", async (t) => {
  const { child, status } = await busy(t, testSchema(t));
  child.signal("SIGINT");
  await child.waitFor(/stopping/);
  assert.equal((await child.stop("SIGINT")).code, 0);
  assert.equal(await status(), "failed");
});

test("a signal stops a gateway whose upstream hangs at start, and the upstream", async (t) => {
  const hang = ["--", "sh", "-c", "echo upstream $$ >&2; exec sleep 60"];
  const child = launch(t, [...on(testSchema(t)), "--stdio", ...hang]);
  const [, pid] = await child.waitFor(/upstream (\d+)/);
  assert.equal((await child.stop()).code, 0);
  const { stdout } = await cli(["-o", "stat=", "-p", pid], { program: "ps" });
  assert.match(stdout, /^(Z.*\n)?$/);
});

test("--stdio ends with its input, and prints nothing but MCP", async (t) => {
  const { code, stdout } = await cli(["serve", ...on(testSchema(t)), "--stdio", "--demo"], { input: "" });
  assert.deepEqual({ code, stdout }, { code: 0, stdout: "" });
});
