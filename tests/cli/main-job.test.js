// Also run against installed programs, by scripts/install-check.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { everything } from "../harness/gateway.js";
import { succeed } from "../harness/process.js";
import { on, serve } from "./program.js";

test("a published server's result is a task that outlives the gateway", async (t) => {
  const args = [...on(testSchema(t)), "--", ...everything()];
  const first = await serve(t, args);
  const id = await first.start("echo", { message: "kept" });
  await first.reach(id, "completed");
  assert.equal((await first.child.stop()).code, 0);
  assert.equal(await (await serve(t, args)).text(id), "Echo: kept");
});

test("the line that the server offers to try makes a task", async (t) => {
  const gateway = await serve(t, [...on(testSchema(t)), "--demo", "--task-mode", "auto"]);
  const [line] = await gateway.child.waitFor(/curl .*'\n/);
  assert.match(await succeed("sh", ["-c", line], { env: { no_proxy: "*" } }), /"resultType":"task"/);
});
