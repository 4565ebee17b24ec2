// Tool calls as tasks: the modes, the outcomes, and two nodes on one database.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, TASKS, accept, fixture, gateway, gateways, text } from "../harness/gateway.js";
import { root, succeed } from "../harness/process.js";
import { proxy } from "../harness/proxy.js";
import { gated } from "./gated.js";

const ALWAYS = ["--task-mode", "always"];

test("modes", async (t) => {
  const flags = [
    "--tool",
    "safe_wait=never",
    "--tool",
    "echo=always",
    "--tool",
    "logs=required",
    "--task-after",
    "300ms",
  ];
  const node = await gateway(t, { upstream: fixture(), flags });
  const [client, plain] = [node.client(), node.client({ tasks: false })];

  await t.test("auto answers a quick tool or a quick question directly", async () => {
    assert.equal(text(await client.call("large", { bytes: 2 })), "xx");
    assert.equal((await client.call("ask")).resultType, "input_required");
    assert.deepEqual(await node.db.sql(`select id from ${node.db.table}`), []);
  });

  await t.test("auto turns a running call into a task without starting it again", async (t) => {
    const tool = gated(t);
    const id = await client.start("wait", tool.args);
    await client.reach(id, (task) => task.statusMessage === "half way");
    tool.open();
    assert.equal(text(await client.result(id)), "waited");
    assert.deepEqual(tool.journal(), ["start"]);
  });

  await t.test("always makes a task of a quick tool, and never of none", async () => {
    assert.equal(text(await client.result(await client.start("echo", { text: "hi" }))), "hi");
    assert.equal(text(await client.call("safe_wait", { ms: 500 })), "waited");
  });

  await t.test("a client without the extension gets an ordinary reply, with progress", async () => {
    assert.equal(text(await plain.call("echo", { text: "hi" })), "hi");
    const { result, before } = await plain.send("tools/call", {
      name: "wait",
      arguments: { ms: 500 },
      _meta: { progressToken: "p" },
    });
    assert.equal(text(result), "waited");
    assert.deepEqual(
      before.map(({ params }) => params),
      [{ progressToken: "p", progress: 1, total: 2, message: "half way" }],
    );
  });

  await t.test("required, and the task methods, refuse such a client", async () => {
    const refusal = { code: -32021, data: { requiredCapabilities: { extensions: { [TASKS]: {} } } } };
    await assert.rejects(plain.call("logs"), refusal);
    await assert.rejects(plain.get("any"), refusal);
  });

  await t.test("the upstream is never offered tasks", async () => {
    const { line } = JSON.parse(text(await client.call("mirror", {}, { task: { ttl: 1 } })));
    assert.doesNotMatch(line, /task/);
    assert.match(line, /elicitation/);
  });

  await t.test("closing an ordinary request cancels its tool", async (t) => {
    const [tool, stop] = [gated(t), new AbortController()];
    const call = assert.rejects(plain.call("wait", tool.args, {}, { signal: stop.signal }), { name: "AbortError" });
    await tool.noted("start");
    stop.abort();
    await Promise.all([call, tool.noted("cancelled")]);
  });
});

test("a call that cannot be stored goes on as an ordinary one, or is refused before it starts", async (t) => {
  const db = testSchema(t);
  const database = await proxy(t, db.url);
  const flags = ["--task-after", "50ms", "--tool", "safe_wait=always"];
  const node = await gateway(t, { db: { ...db, url: database.url }, upstream: fixture(), flags });
  const [auto, always] = [gated(t), gated(t)];
  database.refuse();
  database.cut();
  const call = node.client().call("wait", auto.args);
  await assert.rejects(node.client().call("safe_wait", always.args), { code: -32603, data: { retryable: true } });
  await node.child.waitFor(/goes on without a task/);
  auto.open();
  assert.equal(text(await call), "waited");
  assert.deepEqual(always.journal(), []);
  assert.equal((await fetch(new URL("/readyz", node.url))).status, 503);
  assert.equal((await fetch(new URL("/healthz", node.url))).status, 200);
});

test("outcomes", async (t) => {
  const client = (await gateway(t, { upstream: fixture(), flags: ALWAYS })).client();

  await t.test("a tool's error completes the task, and a JSON-RPC error fails it", async () => {
    const result = { resultType: "complete", content: [], isError: true };
    assert.deepEqual(await client.result(await client.start("raw", { json: JSON.stringify(result) })), result);
    const error = { code: -32002, message: "no \u0000 🙂", data: { detail: [1] } };
    assert.deepEqual((await client.reach(await client.start("fail", error), "failed")).error, error);
  });

  await t.test("awkward JSON comes back as it was written", async () => {
    const awkward = String.raw`{"zip":{},"a":{},"n":[1970670598291982290,18446744073709551617,1.10],"\ud800":"\u0000\ud800🙂"}`;
    const id = await client.start("raw", { json: `{"content":[],"structuredContent":${awkward}}` });
    await client.result(id);
    assert.ok((await (await client.open("tasks/get", { taskId: id })).text()).includes(awkward));

    const sent = await client.call("mirror", "RAW", {}, { raw: awkward });
    assert.ok(JSON.parse(text(await client.result(sent.taskId))).line.includes(awkward));
  });

  await t.test("a round with no question is tried again", async () => {
    assert.equal(text(await client.result(await client.start("poll", { rounds: 3 }))), "3 rounds");
  });
});

for (const revision of ["2026-07-28", "2025-11-25"]) {
  test(`two nodes over an upstream of ${revision}`, async (t) => {
    const flags = [...ALWAYS, "--auth-header", OWNER_HEADER];
    const nodes = await gateways(t, 2, {
      upstream: fixture("--revision", revision),
      flags,
      env: { FIXTURE_STATE_KEY: "shared" },
    });
    const [here, there] = nodes.map((node) => node.client({ owner: "ada" }));
    const stranger = nodes[1].client({ owner: "bob" });

    await t.test("answers reach the tool under keys that are never reused, and a stranger's do not", async () => {
      const taskId = await here.start("ask", { questions: ["First?", "First?"] });
      const [key] = Object.keys((await there.reach(taskId, "input_required")).inputRequests);
      const missing = await stranger.send("tasks/get", { taskId: "no-such-task" });
      for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
        const { error } = await stranger.send(method, { taskId, inputResponses: { [key]: accept({ name: "bob" }) } });
        assert.deepEqual(error, { ...missing.error, code: -32602 });
      }
      const answers = [accept({ name: "Ada 🙂" }), { action: "decline" }];
      const [first, second] = [await there.answer(taskId, answers[0]), await there.answer(taskId, answers[1])];
      assert.equal(first.request.params.message, "First?");
      assert.notEqual(first.key, second.key);
      assert.deepEqual(JSON.parse(text(await there.result(taskId))), answers);
    });

    await t.test("a cancel stops the tool on the other node", async (t) => {
      const tool = gated(t);
      const id = await here.start("wait", tool.args);
      await tool.noted("start");
      await there.cancel(id);
      await tool.noted("cancelled");
      assert.equal((await here.get(id)).status, "cancelled");
    });
  });
}

test("in auto mode, an older upstream's early request for roots goes in the reply", async (t) => {
  const node = await gateway(t, { upstream: fixture("--revision", "2025-11-25"), flags: ["--task-after", "1m"] });
  const [client, args] = [node.client({ capabilities: { roots: {} } }), { questions: [{ method: "roots/list" }] }];
  const { inputRequests, requestState } = await client.call("ask", args);
  const inputResponses = { [Object.keys(inputRequests)[0]]: { roots: [] } };
  assert.equal(text(await client.call("ask", args, { requestState, inputResponses })), '[{"roots":[]}]');
});

test("the demo's tools serve clients with and without tasks", async (t) => {
  const node = await gateway(t, { flags: ["--tool", "greet=always"] });
  const [client, plain] = [node.client(), node.client({ tasks: false })];
  assert.deepEqual(
    (await client.request("tools/list")).tools.map(({ name }) => name),
    ["echo", "countdown", "greet"],
  );
  assert.equal(text(await client.call("echo", { text: "a\nb" })), "a\nb");

  const counting = await client.start("countdown", { seconds: 600 });
  await client.reach(counting, (task) => /^\d+ s left$/.test(task.statusMessage));
  await client.cancel(counting);
  assert.equal(text(await plain.call("countdown", { seconds: 0.1 })), "Lift-off!");

  const greeting = await client.start("greet");
  await client.answer(greeting, accept({ name: "Ada" }));
  assert.equal(text(await client.result(greeting)), "Hello, Ada!");
  const { requestState } = await plain.call("greet");
  assert.equal(
    text(await plain.call("greet", {}, { requestState, inputResponses: { name: accept({ name: "Bo" }) } })),
    "Hello, Bo!",
  );
});

test("the manual's example starts a task", async (t) => {
  const { url } = await gateway(t);
  const [, example] = readFileSync(join(root, "docs/server.md"), "utf8").match(/```sh\n(.*?)```/s);
  const { result } = JSON.parse(await succeed("sh", ["-c", example.replace("http://127.0.0.1:5320/mcp", url)]));
  assert.deepEqual([result.resultType, result.status], ["task", "working"]);
});
