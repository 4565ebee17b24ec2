// What becomes of work that finds no room in memory, and of clients that hold room and do nothing.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { test } from "node:test";
import { Client, OlderClient, accept, httpUpstream, text } from "../harness/gateway.js";
import { until, within } from "../harness/wait.js";
import { UPSTREAM, newGate, pressedNode } from "./node.js";
import { bulkyCall, lastMessage } from "./owner.js";

const MIB = 1 << 20;
/** More than the sockets' own buffers take, and half of the budget. */
const RESULT = 12 * MIB;
const BUDGET = ["--max-queued-bytes", "24MiB"];

test("a client that holds memory and does nothing is cut off", async (t) => {
  const node = await pressedNode(t, { flags: [...BUDGET, "--client-timeout", "2s", "--task-mode", "always"] });

  await t.test("when it stops reading", async () => {
    const owner = node.owner("reader");
    const [taskId] = await owner.store(node.db, 1, RESULT);
    const unread = await owner.unread("tasks/get", { taskId });
    const again = async () => (await owner.send("tasks/get", { taskId })).result;
    assert.equal(text((await until("room for a second reply", again, { timeout: 60_000 })).result).length, RESULT);
    await assert.rejects(unread.toArray(), /aborted/);
  });

  await t.test("when it stops sending", async () => {
    const stalled = node.owner("sender").stall(bulkyCall("measure", MIB));
    const [response] = await within("the refusal", once(stalled, "response"));
    assert.match((await lastMessage(response)).error.message, /broke off/);
  });

  await t.test("but not while it goes on, and then its owner's next large call is refused for now", async () => {
    const owner = node.owner("slow");
    const body = bulkyCall("measure", RESULT);
    const slow = owner.open("tools/call", "measure", { "content-length": body.length });
    let sent = body.length - 10_000;
    await new Promise((done) => slow.write(body.subarray(0, sent), done));
    const trickle = setInterval(() => slow.write(body.subarray(sent, ++sent)), 100);
    const refused = await owner.unread("tools/call", { name: "measure" }, bulkyCall("measure", MIB));
    clearInterval(trickle);
    assert.deepEqual([refused.statusCode, refused.headers["retry-after"]], [429, "1"]);
    const { error } = await lastMessage(refused);
    assert.match(error.message, /max-queued-bytes/);
    assert.deepEqual(error.data, { retryable: true });
    const [response] = await once(slow.end(body.subarray(sent)), "response");
    assert.equal((await lastMessage(response)).result.resultType, "task");
  });
});

test("no result is lost for want of room", async (t) => {
  const node = await pressedNode(t, { flags: ["--max-queued-bytes", "4MiB", "--task-mode", "never"] });

  await t.test("results that are not being read wait in the database", async () => {
    const owner = node.owner("late");
    const call = () => owner.unread("tools/call", { name: "large", arguments: { bytes: 6 * MIB } });
    const responses = [call(), call(), call(), call()];
    const stored = async () => (await node.db.sql(`SELECT 1 FROM ${node.db.table} WHERE status = 'completed'`)).length;
    await until("a result to be stored", stored, { timeout: 60_000 });
    const lengths = responses.map(async (response) => text((await lastMessage(await response)).result).length);
    assert.deepEqual(await Promise.all(lengths), Array(4).fill(6 * MIB));
  });

  await t.test("a batch's results may add up to more than the budget", async () => {
    const client = await OlderClient.connect(node.url, { owner: "batch", revision: "2025-03-26" });
    const params = { name: "large", arguments: { bytes: MIB } };
    const batch = [1, 2, 3, 4, 5, 6].map((id) => ({ jsonrpc: "2.0", id, method: "tools/call", params }));
    const replies = await (await client.post(JSON.stringify(batch), { accept: "application/json" })).json();
    assert.deepEqual(
      replies.map(({ result }) => text(result).length),
      Array(6).fill(MIB),
    );
  });
});

async function dropsArguments(t, upstream) {
  const flags = ["--max-queued-bytes", "1MiB", "--tool", "twice=always", "--tool", "ask=always"];
  const node = await pressedNode(t, { flags, upstream });
  const bulk = "é".repeat(300_000);

  await t.test("also when a call becomes a task later, or its client waits for it", async (t) => {
    const { gate, open } = newGate(t);
    const modern = new Client(node.url, { owner: "one" });
    const waiting = new Client(node.url, { owner: "one", tasks: false });
    const args = { text: bulk, gate };
    const keyed = (key) => waiting.call("hold", args, { _meta: { "mcp-durable/idempotencyKey": key } });
    const calls = [keyed("a"), keyed("b"), modern.call("hold", args), modern.call("hold", args)];
    await until("all four to run", async () => (await node.counts()).running === 4);
    open();
    assert.deepEqual((await Promise.all(calls)).slice(0, 2).map(text), ["held", "held"]);
  });

  await t.test("and come back whole for each later round", async () => {
    const client = new Client(node.url, { owner: "two" });
    const start = (tool) => Promise.all([1, 2, 3].map(() => client.start(tool, { text: bulk })));
    const [polled, asked] = [await start("twice"), await start("ask")];
    await Promise.all(asked.map((id) => client.answer(id, accept({ name: "A" }))));
    for (const id of [...polled, ...asked]) assert.equal(text(await client.result(id)), "300000");
  });

  await t.test("and still name their request when its question is in a reply", async () => {
    const client = new Client(node.url, { owner: "three", tasks: false });
    const _meta = { "mcp-durable/idempotencyKey": "asked" };
    const { requestState, inputRequests } = await client.call("ask", { text: bulk }, { _meta });
    const retry = { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: accept({ name: "A" }) } };
    await assert.rejects(client.call("ask", { text: `${bulk}!` }, retry), /requestState/);
    assert.equal(text(await client.call("ask", { text: bulk }, retry)), "300000");
  });
}

test("large arguments leave memory while their task runs in a process", (t) => dropsArguments(t, UPSTREAM));

test("and in an HTTP upstream, whose redirects keep changing", async (t) => {
  const { url } = await httpUpstream(t, [...UPSTREAM, "--http", "0"]);
  let large = 0;
  const front = createServer((request, response) => {
    // The place moves under the first large request, which must then be read back and sent again.
    if (request.headers["content-length"] > 100_000) large++;
    const location = large > 0 ? "/moved" : "/mcp/";
    if (request.url !== location) return request.resume().on("end", () => response.writeHead(307, { location }).end());
    const relay = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    request.pipe(forward(url, { method: request.method, headers: request.headers }, relay).on("error", () => {}));
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  t.after(() => front.close().closeAllConnections());
  await dropsArguments(t, `http://127.0.0.1:${front.address().port}/mcp`);
});
