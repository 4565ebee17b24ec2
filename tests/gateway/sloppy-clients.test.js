// What clients get wrong and an official SDK puts up with, and the batches of revision 2025-03-26.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, OlderClient, accept, fixture, gateway, messages, text } from "../harness/gateway.js";
import { sleep, until } from "../harness/wait.js";
import { gated } from "./gated.js";
import { stdio } from "./stdio.js";

const rpc = (message) => ({ jsonrpc: "2.0", ...message });
const call = (id, name, args) => rpc({ id, method: "tools/call", params: { name, arguments: args } });
const byId = (responses) =>
  Object.fromEntries(responses.map(({ id, result, error }) => [id, error?.code ?? text(result)]));
const MIXED = [
  call(1, "echo", { text: "one" }),
  rpc({ method: "notifications/initialized" }),
  { id: 2, method: "ping" },
  call(3, "echo", { text: "three" }),
];

test("over HTTP", async (t) => {
  const node = await gateway(t, { upstream: fixture() });
  const client = await OlderClient.connect(node.url, { revision: "2025-03-26" });
  const plain = client.at(node.url, { accept: "application/json" });
  const batch = (members, sender = client) => sender.post(JSON.stringify(members));

  await t.test("a client that has set no log level gets every line", async () => {
    assert.deepEqual(
      (await client.send("tools/call", { name: "logs" })).before.map(({ params }) => params.level),
      ["debug", "info", "error"],
    );
  });

  await t.test("each request of a batch gets its response, and a bad one harms no other", async () => {
    const expected = { 1: "one", 2: -32600, 3: "three" };
    assert.deepEqual(byId(await Array.fromAsync(messages(await batch(MIXED)))), expected);
    assert.deepEqual(byId(await (await batch(MIXED, plain)).json()), expected);
    assert.equal((await batch([MIXED[1]])).status, 202);
    for (const length of [0, 101])
      assert.match((await (await batch(Array(length).fill(MIXED[0]))).json()).error.message, /1 to 100/);
  });

  await t.test("a batch's calls run side by side, and may be answered in a batch", async (t) => {
    const [slow, order] = [gated(t), []];
    for await (const { id, method } of messages(await batch([call("slow", "wait", slow.args), call("asks", "ask")]))) {
      if (method === "elicitation/create") await batch([rpc({ id, result: accept({}) })]);
      if (!method) order.push(id);
      if (id === "asks") slow.open();
    }
    assert.deepEqual(order, ["asks", "slow"]);
  });

  await t.test("a request without its session is told which header is missing", async () => {
    const forgetful = client.at(node.url, { "mcp-session-id": undefined, "mcp-protocol-version": "2025-06-18" });
    for (const response of [await forgetful.open("tools/list"), await batch(MIXED, forgetful)]) {
      assert.equal(response.status, 400);
      assert.match((await response.json()).error.message, /^the Mcp-Session-Id header is missing/);
    }
  });

  await t.test("odd headers and bytes are put up with", async () => {
    for (const headers of [
      { "content-type": "application/json, application/json" },
      { "mcp-protocol-version": "2026-07-28" },
    ]) {
      assert.equal(text(await client.at(node.url, headers).call("echo", { text: "hi" })), "hi");
    }
    const latin1 = Buffer.from(JSON.stringify(call(1, "echo", { text: "café" })), "latin1");
    const headers = { "content-type": "application/json", "mcp-session-id": client.headers["mcp-session-id"] };
    const response = await fetch(node.url, {
      method: "POST",
      headers,
      body: Buffer.concat([Buffer.from("\ufeff"), latin1]),
    });
    assert.equal(text((await response.json()).result), "caf\ufffd");
    await node.child.waitFor(/not UTF-8/);
  });

  await t.test("a stray notification or response is accepted and logged", async () => {
    assert.equal((await client.post({ id: null, method: "notifications/stray", params: null })).status, 202);
    assert.equal((await client.post({ id: 7, result: {} })).status, 202);
    await node.child.waitFor(/notifications\/stray[^]*answers no request/);
  });

  await t.test("a call does not wait for an answer that cannot come", async () => {
    await assert.rejects(plain.call("ask"), /Accept: text\/event-stream/);
    await assert.rejects(
      client.call("ask", {}, {}, { onMessage: ({ id }) => client.post({ id, result: null }) }),
      /null/,
    );
    assert.deepEqual(await plain.request("resources/subscribe", { uri: "test://one" }), {});
  });

  await t.test("an older client's call outlasts its connection, and a quoted id cancels it", async (t) => {
    const [tool, connection] = [gated(t), new AbortController()];
    const calling = client.send(
      "tools/call",
      { name: "wait", arguments: tool.args },
      { id: 41, signal: connection.signal },
    );
    await tool.noted("start");
    connection.abort();
    await assert.rejects(calling);
    await sleep(500);
    assert.deepEqual(tool.journal(), ["start"]);
    await client.post({ method: "notifications/cancelled", params: { requestId: "41" } });
    await tool.noted("cancelled");
  });

  await t.test("a call that asks ends with its connection", async (t) => {
    const stored = async () => (await node.db.sql(`select from ${node.db.table}`)).length;
    const [before, connection] = [gated(t), new AbortController()];
    const args = { before: before.args.gate, journal: before.args.journal };
    await assert.rejects(
      client.call("ask", {}, {}, { signal: connection.signal, onMessage: () => connection.abort() }),
    );
    const early = new AbortController();
    const calling = client.call("ask", args, {}, { signal: early.signal });
    await until("the tool to start", () => before.journal().length > 0);
    early.abort();
    await assert.rejects(calling);
    before.open();
    await sleep(500);
    await until("the calls' tasks to go", async () => (await stored()) === 0);
  });
});

test("on standard input", async (t) => {
  const { child, find, request } = stdio(t);

  await t.test("a client that skips initialize is served, and one that repeats it starts afresh", async () => {
    assert.equal(text((await request("tools/call", { name: "echo", arguments: { text: "hi" } })).result), "hi");
    for (const [wanted, agreed] of [
      [1, "2025-11-25"],
      ["2025-03-26", "2025-03-26"],
    ]) {
      assert.equal((await request("initialize", { protocolVersion: wanted })).result.protocolVersion, agreed);
    }
    assert.equal((await request("server/discover", { _meta: new Client().meta })).result.resultType, "complete");
  });

  await t.test("a batch gets one array of responses", async () => {
    child.stdin.write(`\ufeff${JSON.stringify(MIXED)}\r\n`);
    assert.deepEqual(byId(await find(Array.isArray)), { 1: "one", 2: -32600, 3: "three" });
  });
});
