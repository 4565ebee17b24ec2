// The program under the operating system's limits on descriptors and addresses.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { httpUpstream } from "../harness/gateway.js";
import { until, within } from "../harness/wait.js";
import { UPSTREAM, newGate, pressedNode } from "./node.js";
import { lastMessage } from "./owner.js";

const SCALE = Number(process.env.PRESSURE_SCALE ?? 1);
const FEW_FILES = ["--nofile=1024:1024"];
const ALWAYS = ["--task-mode", "always"];

/** Checks health and a whole task, each on a new connection. */
async function assertServes(node) {
  for (const path of ["healthz", "readyz"]) {
    const options = { headers: { connection: "close" } };
    assert.equal((await within(path, fetch(node.url.replace("mcp", path), options))).status, 200);
  }
  const stranger = node.owner("stranger");
  const response = await within("a call", stranger.unread("tools/call", { name: "echo", arguments: {} }));
  const { taskId } = (await lastMessage(response)).result;
  await until("its result", async () => (await stranger.send("tasks/get", { taskId })).result.status === "completed");
}

test("the soft limit on open files is raised", async (t) => {
  const { child } = await pressedNode(t, { limits: ["--nofile=256:2048"] });
  assert.match(readFileSync(`/proc/${child.pid}/limits`, "utf8"), /open files +2048 +2048/);
});

test("with few descriptors", async (t) => {
  const node = await pressedNode(t, { limits: FEW_FILES, flags: ALWAYS });

  await t.test("idle and half-spoken connections make way, and a busy one stays", async (t) => {
    const [greedy, { gate, open }] = [node.owner("greedy"), newGate(t)];
    t.after(() => greedy.hangUp());
    const patient = node.owner("patient");
    const { taskId } = (await patient.send("tools/call", { name: "hold", arguments: { gate } })).result;
    const stream = await patient.unread("subscriptions/listen", { notifications: { taskIds: [taskId] } });
    const starts = ["", "POST /mcp HTTP/1.1\r\nHo", "GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"];
    for (let count = 0; count < 1100 * SCALE; count++) await within("a connection", greedy.idle(starts[count % 3]));
    await assertServes(node);
    let seen = "";
    stream.on("data", (data) => (seen += data));
    open();
    await until("the busy connection's result", () => seen.includes("held"));
    assert.equal(node.child.stderr.match(/ulimit -n/g).length, 1);
  });

  await t.test("one owner's streams cannot take every connection", async () => {
    const greedy = node.owner("greedy");
    const statuses = new Set();
    for (let count = 0; count < 1100; count++) {
      statuses.add((await within("a stream", greedy.unread("subscriptions/listen", { notifications: {} }))).statusCode);
    }
    assert.deepEqual([...statuses], [200, 429]);
    await assertServes(node);
  });
});

test("with few descriptors, tasks of an HTTP upstream wait their turn", async (t) => {
  const upstream = await httpUpstream(t, [...UPSTREAM, "--http", "0"]);
  const node = await pressedNode(t, { limits: FEW_FILES, flags: ALWAYS, upstream: upstream.url });
  const [greedy, { gate, open }] = [node.owner("greedy"), newGate(t)];
  const call = () => greedy.send("tools/call", { name: "hold", arguments: { gate } });
  for (let count = 0; count < 22; count++) {
    for (const { error } of await Promise.all(Array.from({ length: 50 }, call))) assert.equal(error, undefined);
  }
  await assertServes(node);
  open();
  const statuses = () =>
    node.db.sql(`SELECT status, count(*)::int FROM ${node.db.table} WHERE owner LIKE '%greedy' GROUP BY 1`);
  const ended = async () => (await statuses()).every(({ status }) => status !== "working");
  await until("every task to end", ended, { timeout: 120_000, interval: 200 });
  assert.deepEqual(await statuses(), [{ status: "completed", count: 1100 }]);
});

test("4 GB of addresses are enough, also for a result that makes the component's memory move", async (t) => {
  const node = await pressedNode(t, { limits: ["--as=4096000000"], flags: ALWAYS });
  assert.equal((await node.owner("one").call("large", { bytes: 20 << 20 })).length, 20 << 20);
});
