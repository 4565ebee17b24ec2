// Tasks across the death of an upstream or a node, and across a shutdown.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { accept, fixture, gateway, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

const ALWAYS = ["--task-mode", "always"];

/** Starts a repeatable and an unrepeatable task, and waits until both tools run. */
async function startBoth(t, client) {
  const [safe, unsafe] = [gated(t), gated(t)];
  [safe.id, unsafe.id] = [await client.start("safe_wait", safe.args), await client.start("wait", unsafe.args)];
  await Promise.all([safe.noted("start"), unsafe.noted("start")]);
  return { safe, unsafe };
}

async function assertSettled(client, { safe, unsafe }, cause) {
  assert.match((await client.reach(unsafe.id, "failed")).error.message, cause);
  await safe.noted("start", 2);
  safe.open();
  assert.equal(text(await client.result(safe.id)), "waited");
  assert.equal(unsafe.journal().filter((entry) => entry === "start").length, 1);
}

test("an upstream that fails", async (t) => {
  const needs = join(tempDir(t), "present");
  writeFileSync(needs, "");
  const node = await gateway(t, { upstream: fixture("--needs", needs), flags: [...ALWAYS, "--start-timeout", "4s"] });
  const [client, plain] = [node.client(), node.client({ tasks: false })];

  await t.test("by a crash has its repeatable tasks run again, and the rest failed", async (t) => {
    const tasks = await startBoth(t, client);
    await assert.rejects(plain.call("crash"), /exit status: 3/);
    await assertSettled(client, tasks, /exit status: 3/);
  });

  await t.test("to start again is retried with back-off, and calls are told the cause", async () => {
    rmSync(needs);
    await assert.rejects(plain.call("crash"));
    await assert.rejects(plain.call("echo"), { message: /start-timeout/, data: { retryable: true } });
    assert.equal((await fetch(new URL("/readyz", node.url))).status, 503);
    const waiting = await client.start("echo", { text: "later" });
    writeFileSync(needs, "");
    assert.equal(text(await client.result(waiting)), "later");
    const delays = [...node.child.stderr.matchAll(/trying again in ([\d.]+) s/g)].map(([, delay]) => Number(delay));
    assert.ok(delays.at(-1) > delays.at(-2), `${delays}`);
  });
});

test("a killed node's tasks are settled by a node of its service alone", async (t) => {
  const options = {
    db: testSchema(t),
    upstream: fixture(),
    flags: [...ALWAYS, "--lease", "2s", "--repeatable", "ask"],
  };
  const [victim, other] = await Promise.all([
    gateway(t, options),
    gateway(t, { ...options, upstream: fixture("--banner", "other") }),
  ]);
  const tasks = await startBoth(t, victim.client());
  await victim.child.stop("SIGKILL");
  await other.client().reach(tasks.safe.id, (task) => /no (live )?node/i.test(task.statusMessage));
  assert.deepEqual(tasks.safe.journal(), ["start"]);
  await assertSettled((await gateway(t, options)).client(), tasks, /node/);
});

test("a read-only rerun is given the answers that an older upstream already had", async (t) => {
  const node = await gateway(t, { upstream: fixture("--revision", "2025-11-25"), flags: ALWAYS });
  const [client, tool] = [node.client(), gated(t)];
  const id = await client.start("read_ask", { ...tool.args, questions: ["One?", "Two?"] });
  await client.answer(id, accept({ name: "one" }));
  await client.reach(id, "input_required");
  await assert.rejects(node.client({ tasks: false }).call("crash"));
  await tool.noted("start", 2);
  tool.open();
  assert.equal((await client.answer(id, accept({ name: "two" }))).request.params.message, "Two?");
  assert.deepEqual(JSON.parse(text(await client.result(id))), [accept({ name: "one" }), accept({ name: "two" })]);
});

test("parked tasks outlive every node, and a rejected continuation starts over only if that is safe", async (t) => {
  const options = { db: testSchema(t), upstream: fixture(), flags: ALWAYS };
  const first = await gateway(t, options);
  const [safe, unsafe] = [gated(t), gated(t)];
  const answers = [accept({ name: "one" }), accept({ name: "two" })];
  for (const [name, tool] of [
    ["read_ask", safe],
    ["ask", unsafe],
  ]) {
    tool.open();
    tool.id = await first.client().start(name, { ...tool.args, questions: ["Same?", "Same?"] });
    await first.client().answer(tool.id, answers[0]);
    await first.client().reach(tool.id, "input_required");
  }
  await first.child.stop("SIGKILL");

  const client = (await gateway(t, options)).client();
  for (const { id } of [safe, unsafe]) await client.answer(id, answers[1]);
  assert.deepEqual(JSON.parse(text(await client.result(safe.id))), answers);
  const { error } = await client.reach(unsafe.id, "failed");
  assert.match(error.message, /Invalid or expired requestState.*not safe to repeat.*shared requestState key/);
  assert.deepEqual([safe.journal(), unsafe.journal()], [["start", "start"], ["start"]]);
});

test("a call that starts over asks again, since an old approval may now cover something else", async (t) => {
  const options = { db: testSchema(t), upstream: fixture(), flags: ALWAYS };
  const first = await gateway(t, options);
  const id = await first.client().start("safe_ask", { questions: ["Empty the trash?"] });
  await first.client().reach(id, "input_required");
  await first.child.stop("SIGKILL");

  const client = (await gateway(t, options)).client();
  const before = await client.answer(id, accept({ name: "old" }));
  const after = await client.answer(id, accept({ name: "new" }));
  assert.notEqual(after.key, before.key);
  assert.deepEqual(JSON.parse(text(await client.result(id))), [accept({ name: "new" })]);
});

test("a tool whose hints are distrusted is not run again", async (t) => {
  const node = await gateway(t, { upstream: fixture(), flags: [...ALWAYS, "--not-repeatable", "read_wait"] });
  const tool = gated(t);
  const id = await node.client().start("read_wait", tool.args);
  await tool.noted("start");
  await assert.rejects(node.client({ tasks: false }).call("crash"));
  assert.match((await node.client().reach(id, "failed")).error.message, /safe to repeat/);
  assert.deepEqual(tool.journal(), ["start"]);
});

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie where nothing reaps it, as in many containers.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

for (const signal of ["SIGTERM", "SIGKILL"]) {
  test(`no child or grandchild is left after ${signal}`, async (t) => {
    const node = await gateway(t, { upstream: fixture() });
    const pids = JSON.parse(text(await node.client({ tasks: false }).call("descend")));
    t.after(() => pids.filter(isRunning).forEach((pid) => process.kill(pid, "SIGKILL")));
    assert.ok(pids.every(isRunning));
    await node.child.stop(signal);
    await until("the processes to end", () => !pids.some(isRunning));
  });
}
