import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { accept, fixture, gateway, gateways } from "../harness/gateway.js";
import { root, succeed } from "../harness/process.js";
import { until } from "../harness/wait.js";

const SAMPLE = /^mcp_durable_(\w+(?:\{(?:\w+="(?:[^"\\\n]|\\["\\n])*",?)*\})?) ([\d.e+-]+)$/;

async function scrape(node) {
  const response = await fetch(new URL("/metrics", node.url));
  assert.match(response.headers.get("content-type"), /^application\/openmetrics-text/);
  const lines = (await response.text()).trim().split("\n");
  assert.equal(lines.at(-1), "# EOF");
  const samples = lines
    .filter((line) => !line.startsWith("#"))
    .map((line) => line.match(SAMPLE) ?? assert.fail(`not a sample: ${line}`));
  return Object.fromEntries(samples.map(([, name, value]) => [name, Number(value)]));
}

const reaches = (node, name, value) =>
  until(`${name} to be ${value}`, async () => (assert.equal((await scrape(node))[name], value), true), {
    interval: 100,
    timeout: 30_000,
  });

test("with tracing off, metrics count tools, tasks, batches, wake-ups and rescues", async (t) => {
  // An older upstream's question keeps its task held, so a worker waits for the answer.
  const [a, b] = await gateways(t, 2, {
    upstream: fixture("--revision", "2025-11-25"),
    flags: ["--task-mode", "always", "--lease", "2s"],
  });
  const client = a.client();
  await reaches(a, "listener_up", 1);
  const asked = await client.start("ask");
  await b.client().answer(asked, accept({ name: "Ada" }));
  await client.result(asked);
  await client.reach(await client.start("fail", { code: -32000, message: "no" }), "failed");
  await client.reach(await client.start('odd"} 1'), "failed");

  await reaches(a, 'tasks{status="failed"}', 2);
  const metrics = await scrape(a);
  const expected = {
    'tasks{status="completed"}': 1,
    'tasks{status="working"}': 0,
    'tool_duration_seconds_count{tool="ask"}': 1,
    'tool_errors_total{tool="fail",error_type="-32000"}': 1,
    'tool_errors_total{tool="(unknown)",error_type="-32602"}': 1,
    'batch_size_sum{statement="create"}': 3,
    'statement_duration_seconds_count{statement="create"}': 3,
    rescued_tasks_total: 0,
  };
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, metrics[name]])), expected);
  assert.ok(metrics.wake_delay_seconds_count >= 1);

  await client.start("wait", { ms: 600_000 });
  await a.child.kill();
  await reaches(b, "rescued_tasks_total", 1);
  await reaches(b, 'task_failures_total{cause="interrupted"}', 1);
});

const alerts = join(root, "examples/alerts");

test("metrics show the queue, stranded tasks and failures by cause, under the names that the alert rules use", async (t) => {
  const flags = ["--task-mode", "always", "--lease", "2s", "--service"];
  const gone = await gateway(t, { upstream: fixture(), flags: [...flags, "gone"] });
  await gone.client().reach(await gone.client().start("ask"), "input_required");
  await gone.child.stop();
  const brief = await gateway(t, { db: gone.db, upstream: fixture(), flags: [...flags, "brief", "--ttl", "500ms"] });
  const node = await gateway(t, { db: gone.db, upstream: fixture(), flags: [...flags, "busy", "--concurrency", "1"] });
  const client = node.client();
  assert.equal((await scrape(node))['task_failures_total{cause="tool-error"}'], 0);
  await client.result(await client.start("raw", { json: { content: [], isError: true } }));
  for (let i = 0; i < 3; i++) await client.start("wait", { ms: 600_000 });
  await brief.client().start("wait", { ms: 600_000 });

  const labels = '{service="busy",tool="wait"}';
  await until("a wait of a second", async () => (await scrape(node))[`oldest_waiting_seconds${labels}`] >= 1, {
    interval: 200,
  });
  await reaches(node, `tasks_waiting${labels}`, 2);
  await reaches(node, `tasks_running${labels}`, 1);
  await reaches(node, `tasks_stranded${labels}`, 0);
  await reaches(node, 'tasks_stranded{service="gone",tool="ask"}', 1);
  await reaches(node, 'task_failures_total{cause="tool-error"}', 1);
  const expired = async (it) => (await scrape(it))['task_failures_total{cause="expired"}'];
  await until("one node to count the expiry", async () => (await expired(node)) + (await expired(brief)) === 1, {
    interval: 200,
  });

  const served = Object.keys(await scrape(node));
  const rules = readFileSync(join(alerts, "alerts.yaml"), "utf8");
  const names = [...rules.matchAll(/mcp_durable_(\w+)/g)].map(([, name]) => name);
  const causes = rules
    .match(/cause=~"(.*?)"/)[1]
    .split("|")
    .map((cause) => `task_failures_total{cause="${cause}"}`);
  assert.deepEqual(
    [...names, ...causes].filter((name) => !served.some((it) => it === name || it.startsWith(`${name}{`))),
    [],
  );
});

test("the example alert rules fire when they should, and only then", async () => {
  assert.match(await succeed("promtool", ["test", "rules", "alerts.test.yaml"], { cwd: alerts }), /SUCCESS/);
});
