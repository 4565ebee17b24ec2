// The program, through HTTP, stdio and its command line.
import assert from "node:assert/strict";
import { join } from "node:path";
import { onJsonLines } from "../../harness/lines.js";
import { memory, message, node, post } from "../../harness/load.js";
import { built, freePort, root, start, succeed } from "../../harness/process.js";
import { sleep, until } from "../../harness/wait.js";
import { alternate, fastmcp, figure, firstAnswer, load, median, redis, rmcp, timed } from "../measure.js";

const DEMO = ["--demo", "--task-mode", "always"];

/** A real upstream process, whose tool `once` takes as long as it is told to. */
const SLOW = ["--task-mode", "always", "--", process.execPath, join(root, "tests/chaos/upstream.js"), "/dev/null"];
const once = (url, ms) => post(url, "tools/call", { name: "once", arguments: { mark: "", ms } });
const HOUR = 3_600_000;

export async function http(t, { url }) {
  const [ours, memoryOnly] = [await node(t, url, DEMO), await rmcp(t)];
  const python = await fastmcp(t, await redis(t));
  await load(ours.url, { seconds: 10 });
  const rate = (url, options) => async () => (await load(url, options)).rate;
  const [a, b, c] = await alternate([rate(ours.url), rate(memoryOnly), rate(python.url, { seconds: 3 })]);
  const [one, oneInMemory] = await alternate(
    [ours.url, memoryOnly].map((it) => rate(it, { connections: 1, seconds: 1 })),
    3,
  );
  return [
    figure("HTTP, 64 connections, beside FastMCP", "lifecycles/s", a, "FastMCP on Redis", c),
    figure("HTTP, 64 connections, beside rmcp", "lifecycles/s", a, "rmcp in memory", b),
    figure("HTTP, 1 connection", "lifecycles/s", one, "rmcp in memory", oneInMemory),
  ];
}

export async function relay(t, { url }) {
  const direct = await rmcp(t);
  const ours = await node(t, url, ["--upstream", direct]);
  const [copier] = await start(t, built("bench"), ["bare-proxy", new URL(direct).host]).waitFor(/http:\S+/);
  const results = [];
  for (const [bytes, size] of [
    [300, ""],
    [1_000_000, " of 1 MB"],
  ]) {
    const p50 = (url) => async () => (await load(url, { mode: "call", connections: 1, seconds: 1, bytes })).p50;
    const [relayed, bare, copied] = await alternate([ours.url, direct, copier].map(p50));
    const measure = `A plain call${size} relayed to rmcp, p50`;
    results.push(figure(measure, "ms", relayed, "calling it directly", bare));
    if (!size)
      results.push(figure(`${measure}, beside the limit`, "ms", relayed, "a proxy that only copies bytes", copied));
  }
  return results;
}

export async function payloads(t, { url }) {
  const results = [];
  for (const [bytes, size] of [
    [1000, "1 KB"],
    [1e6, "1 MB"],
    [1e7, "10 MB"],
  ]) {
    const { child, url: endpoint } = await node(t, url, DEMO);
    await load(endpoint, { connections: 1, seconds: 0.1 });
    const idle = memory(child.pid);
    const { p50 } = await load(endpoint, { connections: 1, seconds: 2, bytes });
    results.push(figure(`HTTP, a ${size} call with a ${size} result`, "ms", p50));
    const peer = bytes >= 1e6 ? ["call plus result", (2 * bytes) / 1e6] : [];
    results.push(
      figure(`HTTP, peak memory above idle, ${size} each way`, "MB", memory(child.pid, "VmHWM") - idle, ...peer),
    );
    await child.stop();
  }
  return results;
}

export async function stdio(t, { url }) {
  const child = start(t, built("mcp-durable"), ["serve", "--stdio", "--database-url", url, ...DEMO], {
    capture: false,
  });
  const waiting = new Map();
  onJsonLines(child.process.stdout, (reply) => waiting.get(reply.id)?.(reply.result));
  let ids = 0;
  const send = (method, params) =>
    new Promise((resolve) => {
      const id = ++ids;
      waiting.set(id, (result) => resolve(waiting.delete(id) && result));
      child.stdin.write(`${message(method, params, id)}\n`);
    });
  const lifecycle = async () => {
    const text = String(ids).padEnd(300, "x");
    let task = await send("tools/call", { name: "echo", arguments: { text } });
    do task = await send("tasks/get", { taskId: task.taskId });
    while (task.status === "working");
    assert.equal(task.result.content[0].text, text);
  };
  const rate = async (callers) => {
    let count = 0;
    const end = performance.now() + 1500;
    const caller = async () => {
      for (; performance.now() < end; count++) await lifecycle();
    };
    const elapsed = await timed(() => Promise.all(Array.from({ length: callers }, caller)));
    return (count / elapsed) * 1000;
  };
  const [one, many] = await alternate([() => rate(1), () => rate(64)], 3);
  return [figure("stdio, 1 caller", "lifecycles/s", one), figure("stdio, 64 callers", "lifecycles/s", many)];
}

export async function footprint(t, { url }) {
  await (await node(t, url, DEMO)).child.stop();
  const redisUrl = await redis(t);
  const ours = async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const child = start(t, built("mcp-durable"), ["serve", "--listen", address, "--database-url", url, ...DEMO]);
    await firstAnswer(`http://${address}/mcp`);
    return { child };
  };
  const startUp = (launch) => async () => {
    let launched;
    const time = await timed(async () => (launched = await launch()));
    await launched.child.kill();
    return time;
  };
  const [first, peerFirst] = await alternate([startUp(ours), startUp(() => fastmcp(t, redisUrl))]);

  const { child, url: endpoint } = await node(t, url, ["--max-running-per-owner", "10000", ...SLOW]);
  await sleep(3000);
  const idle = memory(child.pid);
  const makeTasks = async () => {
    for (let made = 0; made < 10_000 / 50; made++) {
      const { result } = await once(endpoint, HOUR);
      assert.equal(result.status, "working");
    }
  };
  await Promise.all(Array.from({ length: 50 }, makeTasks));
  await sleep(6000);
  const holding = memory(child.pid);
  await child.kill();

  const cli =
    (...args) =>
    () =>
      timed(() => succeed(built("mcp-durable"), [...args, "--database-url", url]));
  const [list] = await alternate([cli("tasks", "list")]);
  return [
    figure("First answer after start", "ms", first, "FastMCP", peerFirst),
    figure("Resident when idle", "MB", idle),
    figure("10,000 waiting tasks add", "MB", holding - idle),
    figure("`tasks list`, start to exit", "ms", list),
  ];
}

export async function recovery(t, postgres) {
  const [doomed, survivor] = [await node(t, postgres.url, SLOW), await node(t, postgres.url, SLOW)];
  const tasks = await Promise.all(Array.from({ length: 500 }, () => once(doomed.url, HOUR)));
  const ids = tasks.map(({ result }) => result.taskId);
  const unsettled = "SELECT FROM mcp_durable_tasks WHERE id = ANY ($1) AND attempt = 1 AND node IS NOT NULL";
  await doomed.child.kill();
  const settled = async () => (await postgres.sql(unsettled, [ids])).length === 0;
  const rescue = await timed(() => until("the rescue", settled, { timeout: 60_000, interval: 100 }));

  const returns = [];
  for (let outage = 0; outage < 3; outage++) {
    await postgres.crash();
    let serving = false;
    const caller = until("a call", async () => (serving = (await once(survivor.url, 0)).result));
    await sleep(3000);
    assert.ok(!serving);
    await postgres.start();
    returns.push(await timed(() => caller));
  }
  return [
    figure("A killed node's 500 tasks settled", "ms", rescue),
    figure("First call to succeed after Postgres is back", "ms", median(returns)),
  ];
}
