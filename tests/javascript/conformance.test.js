// The official suite's task checks, against the example server.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { root, run, succeed, tempDir } from "../harness/process.js";
import { startExample } from "./example.js";

const suite = join(root, "tests/node_modules/.bin/conformance");

test("the example passes the official suite's 44 task checks", async (t) => {
  const [{ url }, listing] = await Promise.all([startExample(t, testSchema(t)), succeed(suite, ["list", "--server"])]);
  const output = tempDir(t);
  const scenarios = [...new Set(listing.match(/\btasks-[\w-]+/g))];
  const lane = async () => {
    for (let scenario; (scenario = scenarios.pop()); ) await run(suite, ["server", "--url", url, "--scenario", scenario, "-o", output]);
  };
  await Promise.all([lane(), lane(), lane()]);

  const checks = globSync(`${output}/**/checks.json`).flatMap((path) => JSON.parse(readFileSync(path)));
  assert.deepEqual(checks.filter(({ status }) => ["FAILURE", "WARNING"].includes(status)).map(({ id, errorMessage }) => `${id}: ${errorMessage}`), []);
  assert.equal(checks.filter(({ status }) => status === "SUCCESS").length, 44);
});
