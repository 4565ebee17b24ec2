// The recipes of docs/approvals.md, and what happens without them. In each test the gateway and its
// server are killed while a question waits, and the answer goes to new ones.
import assert from "node:assert/strict";
import { copyFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { accept, gateway, text } from "../harness/gateway.js";
import { built, root, tempDir } from "../harness/process.js";

const DAY = 24 * 3600;
const example = (name) => join(root, "examples/approval", name);
const ordinary = (name) => join(root, "tests/differential/servers", name);

/** Runs a Python file with its clock `DAYS_LATER` days ahead. */
const LATER_PYTHON = `
import os, runpy, sys, time
now = time.time
time.time = lambda: now() + ${DAY} * int(os.environ["DAYS_LATER"])
runpy.run_path(sys.argv[1])`;

/** The example imports packages, so it runs from a folder that has them. */
function typescript(t) {
  const folder = tempDir(t);
  symlinkSync(join(root, "tests/node_modules"), join(folder, "node_modules"));
  copyFileSync(example("typescript.js"), join(folder, "server.mjs"));
  const later = `const { now } = Date; Date.now = () => now() + ${DAY}000 * process.env.DAYS_LATER`;
  return [process.execPath, "--import", `data:text/javascript,${later}`, join(folder, "server.mjs")];
}

const python = (name) => () => [process.env.TEST_PYTHON, "-c", LATER_PYTHON, example(name)];

/** Gives a client of the second gateway, and the task as it stood on the first. */
async function askAndRestart(t, upstream, [tool, args], daysLater = 0) {
  const flags = [
    "--task-mode",
    "always",
    "--ttl",
    "7d",
    "--lease",
    "2s",
    "--upstream-env",
    `STATE_KEY=${"k".repeat(32)}`,
  ];
  const first = await gateway(t, { upstream, flags, env: { DAYS_LATER: "0" } });
  const task = await first.client().reach(await first.client().start(tool, args), "input_required");
  await first.child.kill();
  const second = await gateway(t, { upstream, flags, db: first.db, env: { DAYS_LATER: `${daysLater}` } });
  return { client: second.client(), task };
}

const DEPLOY = ["deploy", { version: "v2" }];

describe("an approval outlasts its server by days", { concurrency: 2 }, () => {
  const recipes = {
    "TypeScript 2": typescript,
    "Python 2": python("python_sdk.py"),
    FastMCP: python("python_fastmcp.py"),
    // Its clock cannot be set from outside, and its state holds no time.
    rmcp: () => [built("examples/approval-rmcp")],
  };
  for (const [sdk, command] of Object.entries(recipes)) {
    test(`on ${sdk}`, async (t) => {
      const { client, task } = await askAndRestart(t, command(t), DEPLOY, 6);
      assert.equal(task.ttlMs, 7 * DAY * 1000);
      const { request } = await client.answer(task.taskId, accept({ approved: true }));
      assert.equal(request.params.message, "Deploy v2?");
      assert.equal(text(await client.result(task.taskId)), "Deployed v2");
    });
  }
});

describe("an approval fails with the cause", { concurrency: 2 }, () => {
  const FORM = ["form", { message: "Name?" }];
  const own = (t, program, name) => [program, ordinary(name), join(tempDir(t), "journal"), "stdio"];

  for (const [when, command, call, daysLater] of [
    ["once the Python SDK's state has expired", python("python_sdk.py"), DEPLOY, 8],
    ["on Python 2 with no shared key", (t) => own(t, process.env.TEST_PYTHON, "python2.py"), FORM],
    ["on FastMCP with no shared key", (t) => own(t, process.env.TEST_PYTHON, "fastmcp4.py"), FORM],
  ]) {
    test(when, async (t) => {
      const { client, task } = await askAndRestart(t, command(t), call, daysLater);
      await client.answer(task.taskId, accept({ name: "Ada", approved: true }));
      assert.match((await client.reach(task.taskId, "failed")).error.message, /requestState/);
    });
  }

  for (const [sdk, program, name] of [
    ["TypeScript 1.x", process.execPath, "typescript1.js"],
    ["Python 1.x", process.env.TEST_PYTHON_MCP1, "python1.py"],
  ]) {
    test(`on ${sdk}, whose question dies with its call`, async (t) => {
      const { client, task } = await askAndRestart(t, own(t, program, name), FORM);
      assert.match((await client.reach(task.taskId, "failed", { timeout: 60_000 })).error.message, /interrupted/);
    });
  }
});
