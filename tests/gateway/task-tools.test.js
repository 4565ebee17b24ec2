// `--task-tools`: tasks for clients that have none, and who answers their questions.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Client as SdkClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { desktop, on } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, OlderClient, accept, fixture, gateway, serveArgs, text } from "../harness/gateway.js";
import { built, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

const FLAGS = ["--task-tools", "--auth-header", OWNER_HEADER, "--task-after", "100ms"];
const names = async (client) => (await client.request("tools/list")).tools.map(({ name }) => name);

/** Starts `ask`, which puts its question only once it has become a task. */
async function askLater(t, call, args) {
  const before = gated(t);
  const { taskId } = (await call("ask", { ...args, before: before.args.gate })).structuredContent;
  before.open();
  return taskId;
}

for (const revision of ["2025-11-25", "2026-07-28"]) {
  test(`--task-tools, over an upstream of ${revision}`, async (t) => {
    const node = await gateway(t, { upstream: fixture("--revision", revision), flags: FLAGS });
    const person = await OlderClient.connect(node.url, { owner: "ada" });
    const formless = await OlderClient.connect(node.url, { owner: "ada", capabilities: {} });

    await t.test("gives a long call's id, which only its owner can wait for", async (t) => {
      const tool = gated(t);
      const started = await formless.call("wait", tool.args);
      const { taskId } = started.structuredContent;
      assert.ok(text(started).includes(taskId));
      assert.equal((await formless.call("task_wait", { taskId, seconds: 0 })).structuredContent.status, "working");
      assert.equal((await node.client({ owner: "bob", tasks: false }).call("task_cancel", { taskId })).isError, true);
      tool.open();
      assert.equal(text(await formless.call("task_wait", { taskId })), "waited");
    });

    await t.test("shows a late question to the user of a desktop client, during task_wait", async (t) => {
      const client = new SdkClient({ name: "desktop", version: "1" }, { capabilities: { elicitation: {} } });
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => accept({ name: params.message }));
      const flags = ["--stdio", "--no-detach", "--task-tools", "--task-after", "100ms"];
      const args = serveArgs({ db: node.db, upstream: fixture("--revision", revision), flags });
      await client.connect(new StdioClientTransport({ command: built("mcp-durable"), args, stderr: "ignore" }));
      t.after(() => client.close());
      const call = (name, args) => client.callTool({ name, arguments: args });
      const taskId = await askLater(t, call, { questions: ["One?", "Two?"] });
      assert.equal(
        text(await call("task_wait", { taskId })),
        JSON.stringify([accept({ name: "One?" }), accept({ name: "Two?" })]),
      );
    });

    await t.test("shows it to the user of a current client, in the reply to task_wait", async (t) => {
      const client = node.client({ owner: "ada", tasks: false });
      const taskId = await askLater(t, (name, args) => client.call(name, args));
      const [[key, question]] = Object.entries((await client.call("task_wait", { taskId })).inputRequests);
      assert.equal(question.params.message, "Name?");
      const done = await client.call("task_wait", { taskId }, { inputResponses: { [key]: accept({ name: "Ada" }) } });
      assert.deepEqual(JSON.parse(text(done)), [accept({ name: "Ada" })]);
    });

    await t.test("gives the id of a call that goes on for long after its approval", async (t) => {
      const [tool, approved] = [gated(t), Promise.withResolvers()];
      const onMessage = ({ id }) => id && person.post({ id, result: accept({}) }).then(approved.resolve);
      const first = await person.call("ask", tool.args, {}, { onMessage });
      const { taskId } = first.structuredContent;
      const done = person.call("task_wait", { taskId }, {}, { onMessage });
      await approved.promise;
      tool.open();
      assert.deepEqual(JSON.parse(text(await done)), [accept({})]);
    });

    await t.test("never shows the model a question, or takes its answer", async (t) => {
      const taskId = await askLater(t, (name, args) => person.call(name, args));
      const waited = await formless.call("task_wait", { taskId });
      assert.equal(waited.structuredContent.status, "input_required");
      assert.doesNotMatch(text(waited), /Name\?|task_answer/);
      for (const model of [person, formless]) {
        assert.ok(!(await names(model)).includes("task_answer"));
        assert.match(text(await model.call("task_answer", { taskId, answers: { q1: accept({}) } })), /only the user/);
      }
      assert.equal((await node.client({ owner: "ada" }).get(taskId)).status, "input_required");

      // A form that is showing closes with its task.
      const onMessage = ({ id }) => id && formless.call("task_cancel", { taskId });
      const { before } = await person.send("tools/call", { name: "task_wait", arguments: { taskId } }, { onMessage });
      assert.deepEqual(before.at(-1), {
        jsonrpc: "2.0",
        method: "notifications/cancelled",
        params: { requestId: before[0].id },
      });
    });

    await t.test("lets the model cancel", async (t) => {
      const tool = gated(t);
      const { taskId } = (await formless.call("wait", tool.args)).structuredContent;
      assert.match(text(await formless.call("task_cancel", { taskId })), /was cancelled/);
      await tool.noted("cancelled");
    });
  });
}

for (const when of ["before", "after"]) {
  test(`a question asked beside another call, ${when} a desktop client closes, reaches the next client`, async (t) => {
    const [asking, slow] = [gated(t), gated(t)];
    const args = [
      ...on(testSchema(t)),
      "--task-tools",
      "--task-after",
      "50ms",
      "--",
      ...fixture("--revision", "2025-11-25"),
    ];
    const env = { MCP_DURABLE_DATA_DIR: tempDir(t) };
    async function connect(answer) {
      const client = await desktop(t, args, env, { elicitation: {} });
      client.setRequestHandler(ElicitRequestSchema, answer);
      return Object.assign(client, { call: (name, args) => client.callTool({ name, arguments: args }) });
    }
    const shown = Promise.withResolvers();
    const first = await connect(() => (shown.resolve(), new Promise(() => {})));
    const start = async (name, tool) => (await first.call(name, tool.args)).structuredContent.taskId;
    const [taskId, slowId] = [await start("ask_later", asking), await start("wait", slow)];
    try {
      if (when === "before") {
        asking.open();
        await shown.promise;
      }
      await first.close();
      asking.open();
      const next = await connect(() => accept({ name: "Ada" }));
      assert.deepEqual(JSON.parse(text(await next.call("task_wait", { taskId }))), accept({ name: "Ada" }));
      slow.open();
      assert.equal(text(await next.call("task_wait", { taskId: slowId })), "waited");
    } finally {
      slow.open();
    }
  });
}

test("--model-answers", async (t) => {
  const node = await gateway(t, {
    upstream: fixture("--revision", "2025-11-25"),
    flags: [...FLAGS, "--model-answers"],
  });
  const person = await OlderClient.connect(node.url, { owner: "ada" });
  const model = await OlderClient.connect(node.url, { owner: "ada", capabilities: {} });

  await t.test("lets the model fill in a form, and correct a malformed answer", async () => {
    assert.ok((await names(model)).includes("task_answer"));
    const { taskId } = (await model.call("ask")).structuredContent;
    const [key] = Object.keys(JSON.parse(text(await model.call("task_wait", { taskId })).match(/{.*}/)));
    const answer = (response) => model.call("task_answer", { taskId, answers: { [key]: response } });
    for (const malformed of [{ name: "Ada" }, accept({ name: 7 })]) {
      assert.match(text(await answer(malformed)), /call task_answer again/);
    }
    assert.deepEqual(JSON.parse(text(await answer(accept({ name: "Ada" })))), [accept({ name: "Ada" })]);
  });

  await t.test("leaves the answer to the user where the client shows forms", async (t) => {
    const taskId = await askLater(t, (name, args) => person.call(name, args));
    await node.client({ owner: "ada" }).reach(taskId, "input_required");
    assert.ok(!(await names(person)).includes("task_answer"));
    assert.match(text(await person.call("task_answer", { taskId, answers: { q1: accept({}) } })), /only the user/);
    await person.call("task_cancel", { taskId });
  });

  await t.test("never lets the model stand in for sampling", async (t) => {
    const sampler = await OlderClient.connect(node.url, { owner: "bob", capabilities: { sampling: {} } });
    const other = await OlderClient.connect(node.url, { owner: "bob", capabilities: {} });
    const question = { method: "sampling/createMessage", params: { messages: [], maxTokens: 1 } };
    const taskId = await until("a call that may ask", async () => {
      const id = await askLater(t, (name, args) => sampler.call(name, args), { questions: [question] });
      return (await other.call("task_wait", { taskId: id })).structuredContent?.status === "input_required" && id;
    });
    assert.doesNotMatch(text(await other.call("task_wait", { taskId })), /sampling/);
    assert.match(text(await other.call("task_answer", { taskId, answers: { q1: {} } })), /no open form/);
  });
});
