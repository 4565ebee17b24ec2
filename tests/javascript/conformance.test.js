// The official suite's task checks, against the example server.
import { test } from "node:test";
import { assertPassed, runSuite, suite } from "../conformance/checks.js";
import { testSchema } from "../harness/database.js";
import { succeed } from "../harness/process.js";
import { startExample } from "./example.js";

test("the example passes the official suite's 44 task checks", async (t) => {
  const [{ url }, listing] = await Promise.all([startExample(t, testSchema(t)), succeed(suite, ["list", "--server"])]);
  const scenarios = [...new Set(listing.match(/\btasks-[\w-]+/g))];
  const checks = [];
  const lane = async () => {
    while (scenarios.length > 0) checks.push(...(await runSuite(t, url, ["--scenario", scenarios.pop()])));
  };
  await Promise.all([lane(), lane(), lane()]);
  assertPassed(checks, 44);
});
