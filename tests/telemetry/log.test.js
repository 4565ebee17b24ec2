import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, on, serve, upstream } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { fixture } from "../harness/gateway.js";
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

test("each task that ends leaves one line, with its cause and none of its arguments", async (t) => {
  const database = testSchema(t);
  const flags = ["--auth-header", "x-owner", "--service", "reports", "--log-format", "json"];
  const gateway = await serve(t, [...on(database), ...flags, "--", ...fixture()]);
  const ada = gateway.as({ "x-owner": 'ada" status="x' });
  const [done, failed, cancelled, stopped] = [
    await ada.start("echo", { text: "private" }),
    await ada.start("fail", { code: -32000, message: "private" }),
    await ada.start("wait", { ms: 600_000 }),
    await ada.start("wait", { ms: 600_000 }),
  ];
  await Promise.all([ada.result(done), ada.reach(failed, "failed"), ada.cancel(cancelled)]);
  const { stderr } = await cli(["tasks", "cancel", stopped, "--log-format", "json", ...on(database)]);
  await gateway.child.stop();
  await gateway.child.closed;

  const log = gateway.child.stderr + stderr;
  const lines = log
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ message }) => message === "task ended");
  const expected = [
    [done, "echo", "completed", undefined],
    [failed, "fail", "failed", "error"],
    [cancelled, "wait", "cancelled", "cancelled-by-owner"],
    [stopped, "wait", "cancelled", "cancelled-by-operator"],
  ];
  assert.deepEqual(lines.map(({ id, tool, status, cause }) => [id, tool, status, cause]).sort(), expected.sort());
  for (const line of lines) {
    assert.deepEqual([line.owner, line.service, line.attempts], ['ada" status="x', "reports", 1]);
    assert.equal(Date.parse(line.ended_at) - Date.parse(line.created_at), line.duration_ms);
  }
  assert.doesNotMatch(log, /private/);
});
