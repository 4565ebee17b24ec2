// Limits on running calls, and nodes that run none.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { desktop, on } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, OlderClient, fixture, gateway, gateways, httpUpstream, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { sleep, until } from "../harness/wait.js";
import { gated } from "./gated.js";

const QUICK = ["--task-after", "50ms"];
const started = (tools) => tools.filter((tool) => tool.journal().length > 0);

/** Lets the running calls end one by one, and checks each time that `limit` run and no more. */
async function assertLimit(tools, limit) {
  const ended = new Set();
  while (ended.size < tools.length) {
    const expected = Math.min(ended.size + limit, tools.length);
    await until(`${expected} calls to have started`, () => started(tools).length >= expected);
    await sleep(100);
    assert.equal(started(tools).length, expected);
    const next = started(tools).find((tool) => !ended.has(tool));
    ended.add(next);
    next.open();
  }
  for (const tool of tools) assert.deepEqual(tool.journal(), ["start"]);
}

for (const [flags, nodeCount] of [
  [["--concurrency", "2"], 2],
  [["--tool", "wait=concurrency=2"], 2],
  [["--max-running", "2"], 1],
]) {
  test(`${flags.join(" ")} holds for clients with and without tasks`, async (t) => {
    const nodes = await gateways(t, nodeCount, { upstream: fixture(), flags: [...QUICK, ...flags] });
    const [one, two] = [nodes[0], nodes.at(-1)];
    const tools = Array.from({ length: 6 }, () => gated(t));
    const older = await OlderClient.connect(two.url);
    const replies = [one.client({ tasks: false }).call("wait", tools[0].args)];
    await tools[0].noted("start");
    const ids = [];
    for (const index of [1, 2, 3]) ids.push(await nodes[index % nodeCount].client().start("wait", tools[index].args));
    await one
      .client()
      .reach(ids.at(-1), ({ status, statusMessage }) => status === "working" && /wait/i.test(statusMessage));
    replies.push(older.call("wait", tools[4].args), two.client({ tasks: false }).call("wait", tools[5].args));
    if (flags[0] === "--tool") assert.equal(text(await one.client().call("echo", { text: "free" })), "free");

    await assertLimit(tools, 2);
    for (const reply of [...replies, ...ids.map((id) => two.client().result(id))])
      assert.equal(text(await reply), "waited");
  });
}

test("under a limit", async (t) => {
  const flags = ["--concurrency", "1", "--auth-header", OWNER_HEADER, "--tool", "wait=always", "--task-after", "1m"];
  const node = await gateway(t, { upstream: fixture(), flags });
  const [ada, bob] = [node.client({ owner: "ada" }), node.client({ owner: "bob" })];

  await t.test("a quick call still gets a direct reply, and leaves no task", async () => {
    assert.equal(text(await ada.call("echo", { text: "quick" })), "quick");
    await until("the table to empty", async () => (await node.db.sql(`select id from ${node.db.table}`)).length === 0);
  });

  await t.test("one owner's backlog delays another by one call", async (t) => {
    const [first, backlog, other] = [gated(t), gated(t), gated(t)];
    await ada.start("wait", first.args);
    const ids = await Promise.all(Array.from({ length: 20 }, () => ada.start("wait", { ...backlog.args, ms: 100 })));
    const id = await bob.start("wait", other.args);
    [backlog, first].forEach((tool) => tool.open());
    await other.noted("start");
    assert.ok(backlog.journal().length <= 1, `${backlog.journal().length} went first`);
    await Promise.all(ids.map((id) => ada.cancel(id)));
    other.open();
    await bob.result(id);
  });

  await t.test("a call whose client gave up waiting never runs", async (t) => {
    const [first, abandoned, stop] = [gated(t), gated(t), new AbortController()];
    const id = await ada.start("wait", first.args);
    const waiting = `select id from ${node.db.table} where owner = 'eve'`;
    const call = node.client({ owner: "eve", tasks: false }).call("wait", abandoned.args, {}, { signal: stop.signal });
    await until("the call to queue", async () => (await node.db.sql(waiting)).length === 1);
    stop.abort();
    await assert.rejects(call);
    await until("the call to go", async () => (await node.db.sql(waiting)).length === 0);
    first.open();
    await ada.result(id);
    assert.equal(text(await ada.call("echo", { text: "next" })), "next");
    assert.deepEqual(abandoned.journal(), []);
  });
});

test("a --no-run node leaves tasks to a worker, and can stop while they run", async (t) => {
  const options = { db: testSchema(t), upstream: fixture() };
  const front = await gateway(t, { ...options, flags: [...QUICK, "--no-run"] });
  const tool = gated(t);
  const id = await front.client().start("wait", tool.args);
  await sleep(300);
  assert.deepEqual(tool.journal(), []);
  const worker = await gateway(t, options);
  await tool.noted("start");
  assert.equal((await front.child.stop()).code, 0);
  tool.open();
  assert.equal(text(await worker.client().result(id)), "waited");
  assert.deepEqual(tool.journal(), ["start"]);
});

test("a call that had to queue still runs in its client's own upstream session", async (t) => {
  const { url } = await httpUpstream(t, [process.execPath, join(import.meta.dirname, "reference-upstream.js")]);
  const node = await gateway(t, { upstream: url, flags: ["--concurrency", "1", "--no-run"] });
  await gateway(t, { db: node.db, upstream: url, flags: ["--concurrency", "1"] });
  // The tool switches something on and off for its session, and says which it did.
  const toggle = async (client) => text(await client.call("toggle-subscriber-updates")).split(" ")[0];
  const [one, two] = [await OlderClient.connect(node.url), await OlderClient.connect(node.url)];
  assert.deepEqual([await toggle(one), await toggle(two), await toggle(one)], ["Started", "Started", "Stopped"]);
});

test("a desktop node whose client has gone works through its queue", async (t) => {
  const [db, tool] = [testSchema(t), gated(t)];
  const flags = ["--task-tools", "--task-after", "0s", "--concurrency", "1", "--", ...fixture()];
  const client = await desktop(t, [...on(db), ...flags], { MCP_DURABLE_DATA_DIR: tempDir(t) });
  try {
    for (let count = 0; count < 3; count++)
      await client.callTool({ name: "wait", arguments: { ...tool.args, ms: 200 } });
    await client.close();
  } finally {
    tool.open();
  }
  await until(
    "all three to end",
    async () => (await db.sql(`select from ${db.table} where status = 'completed'`)).length === 3,
  );
});
