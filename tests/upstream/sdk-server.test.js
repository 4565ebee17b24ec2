// A server written in the ordinary way on the TypeScript SDK 1.x, over HTTP.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { form, say } from "../fixtures/server.js";
import { OWNER_HEADER, OlderClient, accept, collect, gateway, text } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { serveHttp } from "./scripted.js";

async function sdkServer(t) {
  const sessions = new Map();
  const state = { signedIn: false, withdrawal: new AbortController(), finish: Promise.withResolvers() };
  const define = () => {
    const mcp = new McpServer({ name: "sdk", version: "1" });
    const { server } = mcp;
    // With no related request, the SDK sends these questions on the GET stream.
    mcp.registerTool("ask", {}, async () => say((await server.elicitInput(form("Name?").params)).content.name));
    mcp.registerTool("withdraw", {}, async () => {
      await server.elicitInput(form("Name?").params, { signal: state.withdrawal.signal }).catch(() => {});
      return say(await state.finish.promise);
    });
    mcp.registerTool("account", {}, () => {
      if (state.signedIn) return say("signed in");
      const elicitationId = randomUUID();
      state.complete = server.createElicitationCompletionNotifier(elicitationId);
      throw new UrlElicitationRequiredError([
        { mode: "url", elicitationId, url: "https://example.com/in", message: "Sign in" },
      ]);
    });
    return mcp;
  };
  state.url = await serveHttp(t, async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      const onsessioninitialized = (id) => sessions.set(id, transport);
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await define().connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  return state;
}

test("a server on the TypeScript SDK 1.x", async (t) => {
  const upstream = await sdkServer(t);
  const node = await gateway(t, {
    upstream: upstream.url,
    flags: ["--auth-header", OWNER_HEADER, "--task-mode", "always"],
  });
  const capabilities = { elicitation: { form: {}, url: {} } };

  await t.test("asks each owner on its GET stream, side by side", async () => {
    const clients = ["ada", "bob"].map((owner) => node.client({ owner }));
    const ids = await Promise.all(clients.map((client) => client.start("ask")));
    await Promise.all(clients.map((client, index) => client.reach(ids[index], "input_required")));
    for (const [index, client] of clients.entries()) {
      await client.answer(ids[index], accept({ name: `${index}` }));
      assert.equal(text(await client.result(ids[index])), `${index}`);
    }
  });

  await t.test("tells an older client, and no other, that its URL elicitation is complete", async (t) => {
    const connect = async (owner) => {
      const client = await OlderClient.connect(node.url, { owner, capabilities });
      const headers = { ...client.headers, accept: "text/event-stream" };
      return Object.assign(client, { stream: await collect(t, (signal) => fetch(node.url, { headers, signal })) });
    };
    const [ada, bob] = [await connect("ada"), await connect("bob")];
    const { error } = await ada.send("tools/call", { name: "account" });
    assert.equal(error.code, -32042);
    await upstream.complete();
    const { params } = await ada.stream.method("notifications/elicitation/complete");
    assert.deepEqual([params.elicitationId, bob.stream.seen], [error.data.elicitations[0].elicitationId, []]);
  });

  await t.test("has its demand for a visit put to a current client as a question", async () => {
    const client = node.client({ owner: "ada", tasks: false, capabilities });
    const { inputRequests } = await client.call("account");
    const [[key, question]] = Object.entries(inputRequests);
    const params = { mode: "url", url: "https://example.com/in", message: "Sign in" };
    assert.deepEqual(question, { method: "elicitation/create", params });
    await assert.rejects(client.call("account", {}, { inputResponses: { [key]: { action: "decline" } } }), /declined/);

    const withTasks = node.client({ owner: "ada", capabilities });
    const id = await withTasks.start("account");
    await withTasks.reach(id, "input_required");
    upstream.signedIn = true;
    await withTasks.answer(id, { action: "accept" });
    assert.equal(text(await withTasks.result(id)), "signed in");
    assert.equal(
      text(await client.call("account", {}, { inputResponses: { [key]: { action: "accept" } } })),
      "signed in",
    );
  });

  await t.test("closes a question by withdrawing it", async () => {
    const client = node.client({ owner: "ada" });
    const id = await client.start("withdraw");
    await client.reach(id, "input_required");
    upstream.withdrawal.abort();
    await until("the question to close", async () => (await client.get(id)).status === "working", { timeout: 10_000 });
    upstream.finish.resolve("went on");
    assert.equal(text(await client.result(id)), "went on");
  });
});
