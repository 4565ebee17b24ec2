// How cases are declared, and the assertions they share.
import assert from "node:assert/strict";
import { test } from "node:test";
import { wholeProcess } from "../../harness/cleanup.js";
import { Driver, HostError, hostName } from "./driver.js";
import { World } from "./world.js";

/** Short enough to wait out, long enough for a busy machine to keep. */
export const LEASE_MS = 1500;

/** One driver serves every case. */
let driver;

/** Declares a case: `contract(name, [needs], async (world, t) => ...)`. Needs are optional. */
export function contract(name, ...rest) {
  const [body, needs = []] = rest.reverse();
  test(name, { timeout: 60_000 }, async (t) => {
    driver ??= new Driver(wholeProcess);
    driver.child.unref();
    // The driver does not keep the process alive, so this does until the case has cleaned up.
    const alive = setInterval(() => {}, 1000);
    try {
      const { lacks } = await driver.request("hello");
      const missing = needs.filter((feature) => lacks.includes(feature));
      if (missing.length > 0) return t.skip(`${hostName} lacks ${missing.join(", ")}`);
      await body(await World.open(t, driver), t);
    } finally {
      t.after(() => clearInterval(alive));
    }
  });
}

/** Asserts that the host refuses with this kind, and a message that matches. Returns the error. */
export async function refused(request, kind, pattern = /\S/) {
  const error = await request.then(
    (value) => assert.fail(`expected ${kind}, got ${JSON.stringify(value)?.slice(0, 300)}`),
    (error) => error,
  );
  if (!(error instanceof HostError)) throw error;
  assert.equal(error.kind, kind, `expected ${kind}, got ${error.kind}: ${error.message}`);
  assert.match(error.message, pattern);
  return error;
}

/** Asserts that a task failed with a JSON-RPC error whose message matches. */
export function assertFailed(task, pattern) {
  assert.equal(task.status, "failed");
  const { code, message } = JSON.parse(task.outcome);
  assert.ok(Number.isInteger(code));
  assert.match(message, pattern);
}

/** The keys of a task's open questions. */
export function openKeys(task) {
  return task.questions.map(({ key }) => key);
}

/** A JSON string of exactly this many bytes. */
export function jsonOfSize(bytes) {
  return `"${"x".repeat(bytes - 2)}"`;
}

/** A node that `die()` cuts off from the database for good. */
export async function mortal(world, options) {
  const node = await world.proxiedNode({ leaseMs: LEASE_MS, ...options });
  node.abandoned = true;
  return Object.assign(node, { die: () => node.network.refuse() });
}
