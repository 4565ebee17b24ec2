// What the upstream learns of a call's owner and task, and how an owner finds a task again.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, OlderClient, fixture, gateway, gateways, httpUpstream, text } from "../harness/gateway.js";
import { root, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

const AUTH = ["--auth-header", OWNER_HEADER];
const FORGED = { "mcp-durable/owner": "root", "mcp-durable/taskId": "forged", "mcp-durable/attempt": 9 };

/** What the fixture's `mirror` was sent under the gateway's names. */
function told(result) {
  const { line, "mcp-durable-owner": header } = JSON.parse(text(result));
  const meta = Object.entries(JSON.parse(line).params._meta ?? {}).filter(([name]) => name.startsWith("mcp-durable/"));
  return { ...Object.fromEntries(meta.map(([name, value]) => [name.split("/")[1], value])), ...(header && { header }) };
}

for (const revision of ["2025-11-25", "2026-07-28"]) {
  test(`--pass-owner names the owner to an upstream of ${revision}, also on another node`, async (t) => {
    const { url } = await httpUpstream(t, fixture("--http", "0", "--revision", revision));
    const options = { db: testSchema(t), upstream: url, flags: [...AUTH, "--pass-owner", "--task-mode", "always"] };
    const front = await gateway(t, { ...options, flags: [...options.flags, "--no-run"] });
    const as = { owner: "ada", headers: { "mcp-durable-owner": "root" } };
    const direct = await front.client({ ...as, tasks: false }).call("mirror", {}, { _meta: FORGED });
    assert.deepEqual(told(direct), { owner: "ada", header: "ada" });

    const taskId = await front.client(as).start("mirror", {}, { _meta: FORGED });
    await front.child.stop();
    const result = await (await gateway(t, options)).client(as).result(taskId);
    assert.deepEqual(told(result), { owner: "ada", header: "ada", taskId, attempt: 1 });
  });
}

test("without --pass-owner the upstream learns no owner, not even a client's own claim", async (t) => {
  const node = await gateway(t, { upstream: fixture(), flags: AUTH });
  const older = await OlderClient.connect(node.url, { owner: "ada" });
  for (const client of [node.client({ owner: "ada", tasks: false }), older]) {
    assert.deepEqual(told(await client.call("mirror", {}, { _meta: FORGED })), {});
  }
});

test("the manual's server, on the published SDK, keeps each user's notes apart", async (t) => {
  const [, source] = readFileSync(join(root, "docs/server.md"), "utf8").match(/```js\n(.*?)```/s);
  const script = join(tempDir(t), "notes.mjs");
  writeFileSync(
    script,
    source.replaceAll(/(?<=from ")[^"]+/g, (name) => import.meta.resolve(name)),
  );
  const node = await gateway(t, {
    upstream: [process.execPath, script],
    flags: [...AUTH, "--pass-owner", "--task-mode", "always"],
  });
  const note = async (owner, words, _meta) => {
    const client = node.client({ owner });
    return text(await client.result(await client.start("add_note", { text: words }, { _meta })));
  };
  assert.equal(await note("ada", "one"), "one");
  assert.equal(await note("bob", "two", { "mcp-durable/owner": "ada" }), "two");
  assert.equal(await note("ada", "three"), "one\nthree");
});

test("an idempotency key", async (t) => {
  const [one, two] = await gateways(t, 2, { upstream: fixture(), flags: [...AUTH, "--task-after", "50ms"] });
  const keyed = (key) => ({ _meta: { "mcp-durable/idempotencyKey": key } });

  await t.test("gives its owner the same task on any node, from _meta or the header", async (t) => {
    const tool = gated(t);
    const byHeader = two.client({ owner: "ada", headers: { "idempotency-key": "order-1" } });
    const ids = await Promise.all([
      one.client({ owner: "ada" }).start("wait", tool.args, keyed("order-1")),
      byHeader.start("wait", tool.args),
    ]);
    assert.equal(ids[0], ids[1]);
    await assert.rejects(byHeader.call("wait", { ms: 1 }), { code: -32602, message: /idempotency key/ });
    assert.notEqual(
      await one.client({ owner: "bob" }).start("wait", { gate: tool.args.gate }, keyed("order-1")),
      ids[0],
    );
    tool.open();
    await byHeader.result(ids[0]);
    assert.deepEqual(tool.journal(), ["start"]);
  });

  await t.test("overlooks the order of the arguments, the progress token and the trace context", async (t) => {
    const [tool, client] = [gated(t), one.client({ owner: "ada" })];
    const { gate, journal } = tool.args;
    const meta = (digit) => ({
      _meta: {
        ...keyed("order-3")._meta,
        progressToken: digit,
        traceparent: `00-${digit.repeat(32)}-${digit.repeat(16)}-01`,
      },
    });
    const id = await client.start("wait", { journal, gate }, meta("1"));
    assert.equal(await client.start("wait", { gate, journal }, meta("2")), id);
    await assert.rejects(client.call("wait", { gate: journal, journal: gate }, meta("1")), { code: -32602 });
    tool.open();
    await client.result(id);
  });

  await t.test("lets a client with no tasks lose its connection, and call again for the result", async (t) => {
    const [tool, stop] = [gated(t), new AbortController()];
    const call = (node, options) =>
      node.client({ owner: "ada", tasks: false }).call("wait", tool.args, keyed("order-2"), options);
    const lost = call(one, { signal: stop.signal });
    await tool.noted("start");
    stop.abort();
    await assert.rejects(lost);
    const again = call(two);
    tool.open();
    assert.deepEqual([text(await again), text(await call(one))], ["waited", "waited"]);
    assert.deepEqual(tool.journal(), ["start"]);
  });

  await t.test("must be a string", async () => {
    await assert.rejects(one.client({ owner: "ada" }).call("echo", {}, keyed(7)), {
      code: -32602,
      message: /must be a string/,
    });
  });
});

test("task_list shows an owner their own tasks, newest first and in pages", async (t) => {
  const node = await gateway(t, { upstream: fixture(), flags: [...AUTH, "--task-tools", "--task-mode", "always"] });
  const [ada, model] = [node.client({ owner: "ada" }), await OlderClient.connect(node.url, { owner: "ada" })];
  for (const client of [ada, model])
    assert.ok((await client.request("tools/list")).tools.some(({ name }) => name === "task_list"));
  const finished = await ada.start("echo", { text: `report for March ${"é".repeat(2000)}` });
  await ada.result(finished);
  await node.client({ owner: "bob" }).start("echo", { text: "private" });
  const running = await ada.start("wait", gated(t).args);
  await ada.reach(running, (task) => task.statusMessage === "half way");

  const first = await model.call("task_list", { limit: 1 });
  assert.partialDeepStrictEqual(first.structuredContent.tasks, [
    { taskId: running, tool: "wait", status: "working", statusMessage: "half way" },
  ]);
  assert.deepEqual(JSON.parse(text(first)), first.structuredContent);
  const { tasks } = (await ada.call("task_list", { cursor: first.structuredContent.nextCursor })).structuredContent;
  assert.deepEqual(
    tasks.map(({ taskId, status }) => [taskId, status]),
    [[finished, "completed"]],
  );
  assert.match(tasks[0].arguments, /^{"text":"report for March é+…$/);
  assert.match(text(await ada.call("task_wait", { taskId: finished })), /^report for March/);
  assert.equal((await model.call("task_list", { limit: "many" })).isError, true);
});

test("a tool has its own deadline, and its own time to be kept", async (t) => {
  const file = join(tempDir(t), "gateway.toml");
  writeFileSync(
    file,
    'keep = "1h"\n[tool]\nlogs = "always"\n[tool.echo]\nmode = "always"\nttl = "3d 1h"\nkeep = "1s"\n',
  );
  const client = (await gateway(t, { upstream: fixture(), flags: ["--config", file] })).client();
  const [kept, brief] = [await client.start("logs"), await client.call("echo", { text: "brief" })];
  assert.equal(brief.ttlMs, 73 * 3600_000);
  await until(
    "the result to go",
    async () => (await client.send("tasks/get", { taskId: brief.taskId })).error?.code === -32602,
  );
  assert.equal(text(await client.result(kept)), "logged");
});
