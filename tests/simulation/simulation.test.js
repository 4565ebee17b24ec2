import assert from "node:assert/strict";
import { test } from "node:test";
import { built, run } from "../harness/process.js";

const simulate = (...args) => run(built("simulate"), args, { timeout: 240_000 });

test("seeded histories keep the promises under every kind of fault", async () => {
  const { code, stdout, stderr } = await simulate("1", "16");
  assert.equal(code, 0, stderr);
  const seen = Object.keys(JSON.parse(stdout));
  for (const kind of [
    "outages",
    "traps",
    "kills",
    "closes",
    "pauses",
    "reruns",
    "resumes",
    "refused writes",
    "drains",
    "queued tasks",
    "states at the limit",
    "runs that go on from a step",
  ]) {
    assert.ok(seen.includes(kind), `no ${kind} in ${stdout}`);
  }
});

test("the model catches a removed fence, and names the seed", async () => {
  const { stderr } = await simulate("1", "50", "fence");
  assert.match(stderr, /seed \d+ broke a promise/);
  assert.match(stderr, /stale attempt's write was accepted|but the table has|repeats attempt \d+ of an unrepeatable/);
});

test("the model catches a removed reconcile", async () => {
  const { stderr } = await simulate("1", "50", "reconcile");
  assert.match(stderr, /seed \d+ broke a promise[^]*stuck/);
});

test("the model catches nodes that ignore the limit", async () => {
  const { stderr } = await simulate("1", "50", "limit");
  assert.match(stderr, /seed \d+ broke a promise[^]*over the limit/);
});
