// Runs the official conformance suite, and reads what it found.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { root, run, tempDir } from "../harness/process.js";

export const suite = join(root, "tests/node_modules/.bin/conformance");

/** The suite reports INFO for this one when a server answers with plain JSON, as it may. */
const OPTIONAL_STREAMS = "server-sse-streams-functional";

/** Every check of one run, with its `scenario`. The exit code ignores some failures, so it is not used. */
export async function runSuite(t, url, args) {
  const output = tempDir(t);
  const { stdout, stderr } = await run(suite, ["server", "--url", url, "--output-dir", output, ...args], {
    timeout: 180_000,
  });
  const files = globSync(`${output}/**/checks.json`);
  assert.ok(files.length > 0, stderr + stdout);
  return files.flatMap((file) => {
    const scenario = basename(dirname(file)).replace(/^server-|-\d{4}-\d\d-\d\dT.*/g, "");
    return JSON.parse(readFileSync(file)).map((check) => ({ ...check, scenario }));
  });
}

/** Asserts that no check failed or warned, and that `count` passed, so that none was skipped unseen. */
export function assertPassed(checks, count) {
  const wrong = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  assert.deepEqual(
    wrong.map(({ scenario, id, errorMessage }) => `${scenario}, ${id}: ${errorMessage}`),
    [],
  );
  assert.equal(checks.filter(({ id, status }) => status === "SUCCESS" || id === OPTIONAL_STREAMS).length, count);
}
