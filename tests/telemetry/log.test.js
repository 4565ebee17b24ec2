import assert from "node:assert/strict";
import { test } from "node:test";
import { on, serve, upstream } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { until, within } from "../harness/wait.js";

/** An upstream that writes 12 MB to its standard error for each message, with blocking writes. */
const script = `while read -r line; do
  case $line in *'"noisy"'*) yes "$(printf %0999d 0)" | head -n 12000 >&2;; esac; printf '%s\\n' "$line"
done | "$@"`;
const noisy = ["--", "sh", "-c", script, "sh", ...upstream.slice(1)];

test("when nobody reads standard error, tasks still finish, and dropped lines are counted", async (t) => {
  const gateway = await serve(t, [...on(testSchema(t)), ...noisy]);
  const { stderr } = gateway.child.process;
  stderr.pause();
  for (let i = 0; i < 2; i++) await within("a task", gateway.run("reveal", { text: "noisy" }));
  const metrics = await (await fetch(new URL("/metrics", gateway.url))).text();
  assert.ok(Number(metrics.match(/^mcp_durable_log_lines_dropped_total (\d+)/m)[1]) > 5000);

  stderr.resume();
  await until("the warning", () => /WARN \d+ log lines were dropped/.test(gateway.child.stderr), { interval: 200 });
  stderr.pause();
  await gateway.run("reveal", { text: "noisy" });
  assert.equal((await gateway.child.stop()).code, 0);
  stderr.resume();
});
