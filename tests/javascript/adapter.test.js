import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import pg from "pg";
import { z } from "zod";
import { Store } from "../../host/js/dist/index.js";
import { durableTasks, tool } from "../../host/js/dist/server/index.js";
import { defer } from "../harness/cleanup.js";
import { testSchema } from "../harness/database.js";
import { root } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { request, startExample, TASKS } from "./example.js";

// The adapter's own copy of the SDK, as an application would have only one.
const { createMcpHandler, inputRequired, McpServer, ProtocolError } = await import(
  join(root, "host/js/node_modules/@modelcontextprotocol/server/dist/index.mjs")
);

const say = (text) => ({ content: [{ type: "text", text }] });
const question = (message) => inputRequired.elicit({ message, requestedSchema: { type: "object", properties: {} } });
const accept = (value) => ({ action: "accept", content: { value } });
const NO_TASKS = { elicitation: {} };

async function serve(t, { url, schema, service = "test" }, tools, customise = () => {}) {
  const database = new pg.Pool({ connectionString: url });
  const store = await Store.open({ database, schema, channel: schema, service, maxResultBytes: 10_000 });
  const tasks = await durableTasks(store, { owner: ({ http }) => http.req.headers.get("x-user"), tools });
  defer(t, () => tasks.close({ graceMs: 0 }).then(() => database.end()));
  const { fetch } = createMcpHandler(() => {
    const server = new McpServer({ name: "test", version: "1" }, { extensions: [tasks] });
    customise(server);
    return server;
  });
  return { url: "http://localhost/mcp", fetch, user: "ada", store, tasks };
}

const call = (server, name, params, capabilities) => request(server, "tools/call", { name, ...params }, capabilities);

function reaches(server, { taskId }, status) {
  return until(`the task to be ${status}`, async () => {
    const task = await request(server, "tasks/get", { taskId });
    assert.equal(task.status, status, JSON.stringify(task));
    return task;
  });
}

async function answer(server, task, value) {
  const [key] = Object.keys((await reaches(server, task, "input_required")).inputRequests);
  await request(server, "tasks/update", { taskId: task.taskId, inputResponses: { [key]: accept(value) } });
  return key;
}

const twoRounds = tool(
  "rounds",
  { inputSchema: z.object({ n: z.number().default(0) }) },
  (_, { inputResponses, requestState = "" }) => {
    const state = requestState + (inputResponses?.next.content.value ?? "secret ");
    return state.length < 9
      ? inputRequired({ inputRequests: { next: question("next?") }, requestState: state })
      : say(state);
  },
);

describe("the SDK adapter", { concurrency: 3 }, () => {
  test("a parked tool outlives its server, and a key it reuses is new to the client", async (t) => {
    const database = testSchema(t);
    const first = await serve(t, database, [twoRounds]);
    const task = await call(first, "rounds");
    await reaches(first, task, "input_required");
    await assert.rejects(request(first, "tasks/update", { taskId: task.taskId, inputResponses: { next: 7 } }), {
      code: -32602,
    });
    await first.tasks.close();

    const second = await serve(t, database, [twoRounds]);
    assert.notEqual(await answer(second, task, "a"), await answer(second, task, "b"));
    assert.deepEqual((await reaches(second, task, "completed")).result, {
      ...say("secret ab"),
      resultType: "complete",
    });
  });

  test("without the extension the same tool asks in the request, with its state sealed", async (t) => {
    const server = await serve(t, testSchema(t), [twoRounds]);
    const { requestState } = await call(server, "rounds", {}, NO_TASKS);
    assert.ok(!Buffer.from(requestState, "base64url").includes("secret"));
    const retry = { requestState, inputResponses: { next: accept("ab") } };
    await assert.rejects(call({ ...server, user: "mallory" }, "rounds", retry, NO_TASKS), { code: -32602 });
    await assert.rejects(call(server, "rounds", { ...retry, arguments: { n: 1 } }, NO_TASKS), { code: -32602 });
    await assert.rejects(call(server, "rounds", { ...retry, requestState: "forged" }, NO_TASKS), { code: -32602 });
    assert.deepEqual((await call(server, "rounds", retry, NO_TASKS)).content, say("secret ab").content);
    assert.equal((await server.store.operator.list()).tasks.length, 0);
  });

  test("a requestState is for its own service, and one from release 0.1.0 still reads", async (t) => {
    const database = testSchema(t);
    const [server, other] = [
      await serve(t, database, [twoRounds]),
      await serve(t, { ...database, service: "other" }, [twoRounds]),
    ];
    const inputResponses = { next: accept("ab") };
    const { requestState } = await call(server, "rounds", {}, NO_TASKS);
    await assert.rejects(call(other, "rounds", { requestState, inputResponses }, NO_TASKS), { code: -32602 });

    const purpose = `request-state ${createHash("sha256").update('["rounds",{}]').digest("base64url")}`;
    const released = await server.store.handles.mint("earlier ", {
      purpose,
      owner: "ada",
      lifetimeMs: 600_000,
      sealed: true,
    });
    const { content } = await call(server, "rounds", { requestState: released, inputResponses }, NO_TASKS);
    assert.deepEqual(content, say("earlier ab").content);
  });

  test("only the owner reaches a task, and a cancel on another node aborts its tool", async (t) => {
    const { promise: aborted, resolve } = Promise.withResolvers();
    const tools = [
      tool("wait", {}, (_, { signal }) => once(signal, "abort").then(() => resolve(signal.reason.reason))),
    ];
    const database = testSchema(t);
    const [a, b] = await Promise.all([serve(t, database, tools), serve(t, database, tools)]);
    const { taskId } = await call(a, "wait");
    for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
      await assert.rejects(request({ ...b, user: "mallory" }, method, { taskId, inputResponses: {} }), {
        code: -32602,
      });
    }
    await assert.rejects(call({ ...a, user: "" }, "wait"), /owner/);
    await reaches(b, { taskId }, "working");
    await request(b, "tasks/cancel", { taskId });
    assert.equal(await aborted, "cancelled");
  });

  test("closing reruns a read-only tool elsewhere with its answers, and fails any other", async (t) => {
    const body =
      (finishes) =>
      async ({ when }, { ask, signal, setMessage }) => {
        const { name } = await ask({ name: question("name?") });
        if (!finishes) await Promise.all([setMessage("answered"), once(signal, "abort")]);
        return say(`${name.content.value} in ${when.getUTCFullYear()}`);
      };
    const inputSchema = z.object({ when: z.string().transform((text) => new Date(text)) });
    const tools = (finishes) => [
      tool("again", { inputSchema, annotations: { readOnlyHint: true } }, body(finishes)),
      tool("once", { inputSchema }, body(finishes)),
    ];
    const database = testSchema(t);
    const [a, b] = await Promise.all([serve(t, database, tools(false)), serve(t, database, tools(true))]);
    const [again, other] = await Promise.all(
      ["again", "once"].map((name) => call(a, name, { arguments: { when: "1843-07-01" } })),
    );
    await answer(b, again, "Ada");
    await a.tasks.close({ graceMs: 0 });
    assert.equal((await reaches(b, again, "completed")).result.content[0].text, "Ada in 1843");
    assert.match((await reaches(b, other, "failed")).error.message, /node/);
  });

  test("closing waits for a running tool", async (t) => {
    const { promise: allowed, resolve: allow } = Promise.withResolvers();
    const database = testSchema(t);
    const [a, b] = await Promise.all([serve(t, database, [tool("wait", {}, () => allowed)]), serve(t, database, [])]);
    const task = await call(a, "wait");
    const closed = a.tasks.close();
    await reaches(b, task, "working");
    allow(say("done"));
    await closed;
    assert.equal((await request(b, "tasks/get", task)).status, "completed");
  });

  test("whatever a tool does wrong ends its task, naming the cause", async (t) => {
    const outcomes = {
      throws: [() => Promise.reject(new Error("no disk")), "completed", /no disk.*"isError":true/],
      protocol: [
        () => Promise.reject(new ProtocolError(-32050, "no", { why: 1 })),
        "failed",
        /"code":-32050,"message":"no","data":{"why":1}/,
      ],
      nothing: [() => {}, "failed", /no result/],
      bigint: [() => ({ structuredContent: { n: 1n }, content: [] }), "failed", /BigInt/],
      large: [() => say("x".repeat(10_000)), "failed", /10,?000/],
      misfit: [
        () => ({ structuredContent: { n: "1" } }),
        "completed",
        /schema.*"isError":true/,
        { outputSchema: z.object({ n: z.number() }) },
      ],
      undeclared: [(_, { ask }) => ask({ roots: { method: "roots/list" } }), "failed", /-32021/],
    };
    const server = await serve(
      t,
      testSchema(t),
      Object.entries(outcomes).map(([name, [run, , , config = {}]]) => tool(name, config, run)),
    );
    for (const [name, [, status, pattern]] of Object.entries(outcomes)) {
      assert.match(JSON.stringify(await reaches(server, await call(server, name), status)), pattern);
    }
  });

  test("bad arguments and the application's middleware stop a call before any task exists", async (t) => {
    const refuse = (server) =>
      server.server.use("tools/call", (message, context, next) =>
        message.params.arguments.n === 13
          ? Promise.reject(new ProtocolError(-32050, "unlucky"))
          : next(message, context),
      );
    const server = await serve(t, testSchema(t), [twoRounds], refuse);
    assert.equal((await call(server, "rounds", { arguments: { n: "one" } })).isError, true);
    await assert.rejects(call(server, "rounds", { arguments: { n: 13 } }), /unlucky/);
    assert.equal((await server.store.operator.list()).tasks.length, 0);
  });

  test("a task has its tool's options, output and the request's trace context", async (t) => {
    const config = { ttl: 5000, pollIntervalMs: 50, outputSchema: z.object({ traceId: z.string() }) };
    const server = await serve(t, testSchema(t), [
      tool("traced", config, (_, { trace }) => ({ structuredContent: { traceId: trace.parent.traceId } })),
    ]);
    const traceId = "ab".repeat(16);
    const task = await call(
      server,
      "traced",
      { _meta: { traceparent: `00-${traceId}-${"cd".repeat(8)}-01` } },
      { extensions: { [TASKS]: {} } },
    );
    assert.deepEqual([task.resultType, task.ttlMs, task.pollIntervalMs, task.content], ["task", 5000, 50, undefined]);
    assert.deepEqual((await reaches(server, task, "completed")).result.structuredContent, { traceId });
  });

  test("a store with no service name is refused", async (t) => {
    const { url, schema } = testSchema(t);
    const database = new pg.Pool({ connectionString: url });
    const store = await Store.open({ database, schema });
    defer(t, () => store.close().then(() => database.end()));
    await assert.rejects(durableTasks(store, { owner: () => "ada", tools: [] }), /service/);
  });

  test("the official client gets an ordinary reply from the example, which stops on SIGTERM", async (t) => {
    const { url, child } = await startExample(t, testSchema(t));
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    const { content } = await client.callTool({ name: "slow_compute", arguments: { seconds: 0 } });
    assert.deepEqual(content, say("work is done").content);
    await client.close();
    assert.equal((await child.stop()).code, 0);
  });
});
