// Tools of ten steps, on nodes that are killed at random points. `KILLS` says how often.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { seeded } from "../harness/random.js";
import { sleep } from "../harness/wait.js";
import { openFleet, readJournal } from "./player.js";
import { TARGETS } from "./targets.js";

const KILLS = Number(process.env.KILLS ?? 4);
const TASKS_FOR_EACH_KILL = 12;
const NAMES = Array.from({ length: 10 }, (_, index) => `s${index}`);
const LONGEST_STEP_MS = 40;

/** The tool notes each of its runs, and `done NAME` once it has been told that a step is stored. */
function script(random, once) {
  const step = (name) => [
    { step: name, once, do: [{ pause: random.below(LONGEST_STEP_MS) }] },
    { note: `done ${name}` },
  ];
  return [{ note: "run" }, ...NAMES.flatMap(step)];
}

/** Checks one task's journal against how it ended. Gives how many steps were begun more than once. */
function check({ folder, once }, task) {
  const journal = readJournal(folder);
  const story = `${JSON.stringify(task)}\n${journal.join("\n")}`;
  const nonces = new Map();
  let [finished, repeated] = [0, 0];
  for (const [name, detail] of journal.map((line) => line.split(" "))) {
    if (name === "done") finished = Math.max(finished, NAMES.indexOf(detail) + 1);
    if (!NAMES.includes(name)) continue;
    assert.ok(NAMES.indexOf(name) >= finished, `the finished step ${name} ran again: ${story}`);
    assert.ok(NAMES.indexOf(name) <= finished, `a step before ${name} was skipped: ${story}`);
    assert.ok(!once || !nonces.has(name), `${name} ran more than once: ${story}`);
    repeated += nonces.has(name);
    nonces.set(name, detail);
  }
  if (once && task.status === "failed") {
    // The node may have died after storing a step, and before noting it.
    assert.match(task.error.message, new RegExp(`\\b(${NAMES[finished]}|${NAMES[finished + 1]})\\b`), story);
  } else {
    assert.equal(task.status, "completed", story);
    // Had a stored step run again, the result would have the nonce of a run that was not its last.
    assert.deepEqual(
      JSON.parse(text(task.result)),
      NAMES.map((name) => nonces.get(name)),
      story,
    );
  }
  return repeated;
}

for (const [name, target] of Object.entries(TARGETS).filter(([, { has }]) => has.includes("embedded"))) {
  test(`${name}: no finished step runs again, and none is skipped`, async (t) => {
    const random = seeded(t);
    const root = tempDir(t);
    // A task may be unlucky many times in a row, which is not what this test is about.
    const fleet = await openFleet(t, target, { leaseMs: 1500, maxAttempts: 100 });
    const client = ({ url }) => new Client(url, { owner: "ada" });
    const calls = [];
    let node = fleet.node;
    for (let kill = 0; kill < KILLS; kill++) {
      const next = await fleet.start();
      const begin = async (_, index) => {
        const call = { folder: join(root, `${kill}-${index}`), once: index % 4 === 0 };
        mkdirSync(call.folder);
        call.id = await client(node).start("resumable", { folder: call.folder, script: script(random, call.once) });
        calls.push(call);
      };
      await Promise.all(Array.from({ length: TASKS_FOR_EACH_KILL }, begin));
      await sleep(random.below((NAMES.length * LONGEST_STEP_MS) / 2));
      await node.child.kill();
      node = next;
    }

    const totals = { kills: KILLS, tasks: calls.length, interruptions: 0, stepsRepeated: 0, failedByName: 0 };
    for (const call of calls) {
      const task = await client(node).reach(call.id, ({ status }) => status !== "working", { timeout: 120_000 });
      totals.stepsRepeated += check(call, task);
      totals.failedByName += task.status === "failed";
      const runs = readJournal(call.folder).filter((line) => line === "run").length;
      totals.interruptions += runs - (task.status === "completed");
    }
    t.diagnostic(JSON.stringify(totals));
    assert.ok(totals.interruptions > 0, "no kill met a running tool");
  });
}
