import assert from "node:assert/strict";
import { test } from "node:test";
import { built, run } from "../harness/process.js";

const simulate = (...args) => run(built("simulate"), args, { timeout: 240_000 });

test("seeded histories keep the promises under every kind of fault", async () => {
  const { code, stdout, stderr } = await simulate("1", "16");
  assert.equal(code, 0, stderr);
  const seen = Object.keys(JSON.parse(stdout));
  for (const kind of ["outages", "traps", "kills", "closes", "pauses", "reruns", "resumes", "refused writes"]) {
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
