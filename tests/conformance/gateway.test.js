// The official suite through the gateway, over an upstream with no task support.
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { built, start } from "../harness/process.js";
import { assertPassed, runSuite } from "./checks.js";

/** The suite needs these to be tasks however quickly they end. Other tools keep the default mode. */
const MODES = [
  "slow_compute=always",
  "protocol_error_job=always",
  "confirm_delete=always",
  "multi_input=always",
  "failing_job=required",
];

const PENDING = ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"];

function groupOf({ scenario }) {
  if (scenario.startsWith("tasks-")) return "task";
  return PENDING.includes(scenario) ? "pending" : "core";
}

test("the gateway meets the requirements of revision 2026-07-28", async (t) => {
  const { url, schema } = testSchema(t);
  const options = ["--listen", "127.0.0.1:0", "--database-url", url, "--schema", schema, "--channel", schema];
  const upstream = [process.execPath, join(import.meta.dirname, "upstream/main.js")];
  const gateway = start(t, built("mcp-durable"), [
    "serve",
    ...options,
    ...MODES.flatMap((mode) => ["--tool", mode]),
    "--",
    ...upstream,
  ]);
  const [endpoint] = await gateway.waitFor(/http:\S+\/mcp/);

  const groups = Object.groupBy(await runSuite(t, endpoint, ["--requirements", "2026-07-28"]), groupOf);
  for (const [group, count] of Object.entries({ core: 121, pending: 32, task: 44 })) {
    await t.test(`all ${count} ${group} checks pass`, () => assertPassed(groups[group], count));
  }
});
