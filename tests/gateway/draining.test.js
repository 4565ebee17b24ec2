// A node that is told to stop. `just rolling` runs the last test with tools that take two minutes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { fixture, gateway, gateways, text } from "../harness/gateway.js";
import { sleep, until, within } from "../harness/wait.js";
import { gated } from "./gated.js";

const TOOL_MS = Number(process.env.ROLLING_TOOL_MS ?? 1500);
// With so long a lease, only a hand-over can move a task in time.
const FLAGS = ["--task-mode", "always", "--lease", "10m"];
const status = async (node, path) => (await fetch(new URL(path, node.url))).status;

async function running(t, node, name) {
  const tool = gated(t);
  tool.id = await node.client().start(name, tool.args);
  await tool.noted("start");
  return tool;
}

test("a node that is leaving turns unready, keeps answering, and lets unrepeatable tools end", async (t) => {
  const [leaving, staying] = await gateways(t, 2, { upstream: fixture(), flags: FLAGS });
  const [unsafe, idempotent] = [await running(t, leaving, "wait"), await running(t, leaving, "safe_wait")];
  const ordinary = gated(t);
  const call = leaving.client({ tasks: false }).call("wait", ordinary.args);
  await ordinary.noted("start");

  leaving.child.signal("SIGTERM");
  await until("the node to turn unready", async () => (await status(leaving, "/readyz")) === 503);
  assert.equal(await status(leaving, "/healthz"), 200);
  assert.equal((await leaving.client().get(unsafe.id)).status, "working");
  const late = await running(t, leaving, "wait");

  for (const tool of [unsafe, idempotent, ordinary]) tool.open();
  assert.equal(text(await call), "waited");
  // The task that came late runs on the other node, so this one does not wait for it.
  assert.equal((await within("the node to exit", leaving.child.exited)).code, 0);
  late.open();
  for (const tool of [unsafe, idempotent, late]) {
    assert.equal(text(await staying.client().result(tool.id)), "waited");
    assert.deepEqual(tool.journal(), ["start"]);
  }
});

test("--grace cuts the wait short, says so, and hands over what can be repeated", async (t) => {
  const flags = [...FLAGS, "--grace", "300ms", "--max-attempts", "1"];
  const [leaving, staying] = await gateways(t, 2, { upstream: fixture(), flags });
  const [unsafe, safe] = [await running(t, leaving, "wait"), await running(t, leaving, "read_wait")];
  assert.equal((await leaving.child.stop()).code, 0);
  assert.match(leaving.child.stderr, /cut short/);
  assert.match((await staying.client().reach(unsafe.id, "failed")).error.message, /node/);
  await safe.noted("start", 2);
  safe.open();
  assert.equal(text(await staying.client().result(safe.id)), "waited");
});

test("a rolling restart of three nodes under load fails no unrepeatable task", async (t) => {
  const options = { db: testSchema(t), upstream: fixture(), flags: FLAGS };
  const nodes = await gateways(t, 3, options);
  const [runs, ids] = [gated(t), []];
  let [rolling, unacknowledged] = [true, 0];
  // The load ignores readiness, as a balancer does until its next check.
  const load = async (index) => {
    for (; rolling; index++) {
      const params = { name: "wait", arguments: { ms: TOOL_MS, journal: runs.args.journal } };
      const created = await nodes[index % 3]
        .client()
        .send("tools/call", params)
        .catch(() => void unacknowledged++);
      assert.equal(created?.error, undefined);
      if (created) ids.push(created.result.taskId);
      await sleep(Math.max(50, TOOL_MS / 200));
    }
  };
  const loads = Promise.all([0, 1, 2].map(load));
  try {
    await runs.noted("start", 6);
    for (const index of nodes.keys()) {
      assert.equal((await nodes[index].child.stop("SIGTERM", TOOL_MS + 30_000)).code, 0);
      nodes[index] = await gateway(t, options);
    }
  } finally {
    rolling = false;
    await loads;
  }
  for (const id of ids) assert.equal(text(await nodes[0].client().result(id, { timeout: TOOL_MS + 30_000 })), "waited");
  t.diagnostic(`${ids.length} tasks of ${TOOL_MS} ms; ${unacknowledged} calls met a closed port`);
  assert.ok(ids.length > 20);
  assert.deepEqual(runs.journal(), Array(ids.length).fill("start"));
});
