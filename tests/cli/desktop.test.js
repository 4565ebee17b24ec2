// With --stdio, work outlives the client, and nothing outlives the work.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { defer } from "../harness/cleanup.js";
import { postgresBin } from "../harness/cluster.js";
import { testSchema } from "../harness/database.js";
import { text } from "../harness/gateway.js";
import { built, succeed, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { cli, desktop, launch, on, upstream } from "./program.js";

async function processes() {
  const lines = (await succeed("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="])).trim().split("\n");
  const all = lines.map((line) => line.match(/(\d+) +(\d+) +(\S+) +(.*)/));
  return all
    .filter(([, , , state]) => !state.startsWith("Z"))
    .map(([, pid, parent, , args]) => ({ pid: +pid, parent: +parent, args }));
}

/** A desktop entry. Its folder is in the command line of each process that it starts, but for Postgres's. */
function entry(t, { database = on(testSchema(t)), flags = [] } = {}) {
  const folder = tempDir(t);
  const pidFile = join(folder, "postgres/server/data/postmaster.pid");
  const running = async () => (await processes()).filter(({ args }) => args.includes(folder));
  const over = () =>
    until("every process to end", async () => (await running()).length === 0 && !existsSync(pidFile), {
      timeout: 60_000,
    });
  const gate = join(folder, "go");
  const finish = () => writeFileSync(gate, "");
  defer(t, () => (finish(), over()));
  const store = database ?? ["--data-dir", folder];
  // A variable, since the flag excludes --database-url. Here it only says where the logs go.
  const env = { MCP_DURABLE_DATA_DIR: folder, MCP_DURABLE_POSTGRES_BIN: postgresBin(), MCP_DURABLE_SERVICE: "desktop" };
  const args = ["--task-tools", "--task-after", "50ms", ...store, ...flags, ...upstream, folder];
  const started = () => until("the tool to start", () => existsSync(`${gate}.started`));
  return {
    ...{ folder, pidFile, running, over, gate, finish, store, env, args, started },
    connect: () => desktop(t, args, env),
    logs: () => readdirSync(join(folder, "logs")).map((name) => join(folder, "logs", name)),
    async startTask(client) {
      const [id] = text(await client.callTool({ name: "wait", arguments: { file: gate } })).match(/[0-9a-v]{37}/);
      await started();
      return id;
    },
  };
}

const waitFor = (client, taskId) => client.callTool({ name: "task_wait", arguments: { taskId } });

/** Closes a client, and checks that the SDK did not have to signal the server. */
async function closeGently(client) {
  const child = client.transport._process;
  await client.close();
  assert.deepEqual([child.killed, child.exitCode], [false, 0]);
}

describe("on the desktop", { concurrency: 2 }, () => {
  test("a task outlives its client, the next client gets the result, and then no process is left", async (t) => {
    const it = entry(t, { database: null, flags: ["--repeatable", "wait"] });
    const first = await it.connect();
    const id = await it.startTask(first);
    waitFor(first, id).catch(() => {});
    await first.ping();
    await closeGently(first);
    assert.match(first.stderr, /^Serving revealing/m);

    const [{ about }] = JSON.parse((await cli(["nodes", "--json", ...it.store])).stdout).nodes;
    assert.ok((await it.running()).some(({ pid }) => pid === about.pid));

    it.finish();
    await it.over();
    assert.match(readFileSync(about.log, "utf8"), new RegExp(`task ended id="${id}"`));
    const second = await it.connect();
    assert.equal(text(await waitFor(second, id)), "done");
    assert.equal(JSON.parse((await cli(["tasks", "show", id, "--json", ...it.store])).stdout).reruns, 0);
    await closeGently(second);
    await it.over();
  });

  test("a task outlives a kill of the client's whole process group and tree", async (t) => {
    const it = entry(t);
    const child = launch(t, ["--stdio", ...it.args], { env: it.env });
    const send = (id, method, params) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    send(1, "initialize", {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "raw", version: "1" },
    });
    send(2, "tools/call", { name: "wait", arguments: { file: it.gate } });
    const [id] = await child.waitFor(/[0-9a-v]{37}/, 60_000);
    assert.deepEqual(
      (await processes()).filter(({ parent }) => parent === child.pid),
      [],
    );
    await child.kill();
    await child.closed;

    const next = await it.connect();
    const result = waitFor(next, id);
    it.finish();
    assert.equal(text(await result), "done");
    await closeGently(next);
    await it.over();
  });

  test("a Python client that opens a session for each call gets its result", async (t) => {
    const it = entry(t);
    const call = (name, args) =>
      succeed(process.env.TEST_PYTHON, [join(import.meta.dirname, "one_call.py")], {
        input: JSON.stringify({
          server: { command: built("mcp-durable"), args: ["serve", "--stdio", ...it.args], env: it.env },
          name,
          args,
        }),
      });
    const [taskId] = (await call("wait", { file: it.gate })).match(/[0-9a-v]{37}/);
    it.finish();
    assert.equal(await call("task_wait", { taskId }), "done\n");
  });

  test("kill -9 of the node ends the launcher, the upstream and the private Postgres", async (t) => {
    const it = entry(t, { database: null });
    const client = await it.connect();
    await it.startTask(client);
    const node = (await it.running()).find(({ pid, args }) => args.includes(" serve ") && pid !== client.transport.pid);
    assert.ok(existsSync(it.pidFile));
    process.kill(node.pid, "SIGKILL");
    await it.over();
    assert.ok(client.stderr.includes(`the node was killed; its log is ${it.logs()[0]}`), client.stderr);
  });

  test("a log that holds nothing new is deleted, as are old ones", async (t) => {
    const it = entry(t);
    mkdirSync(join(it.folder, "logs"));
    const [old, recent] = ["node-old.log", "node-recent.log"].map((name) => join(it.folder, "logs", name));
    for (const path of [old, recent]) writeFileSync(path, "");
    utimesSync(old, 0, 0);
    const client = await it.connect();
    assert.match(
      readFileSync(
        it.logs().find((path) => path !== recent),
        "utf8",
      ),
      /^Serving /m,
    );
    await closeGently(client);
    await it.over();
    assert.deepEqual(it.logs(), [recent]);
  });

  test("a failed start reaches the client, with the upstream's own words", async (t) => {
    const { env, store } = entry(t);
    const child = launch(t, ["--stdio", ...store, "--", "sh", "-c", "echo no licence key >&2; exit 3"], { env });
    await child.closed;
    assert.equal(child.exit.code, 1);
    assert.match(child.stderr, /no licence key[^]*error: /);
  });
});
