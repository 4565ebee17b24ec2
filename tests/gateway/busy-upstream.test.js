// An upstream that is busy, down or crashing costs no task that is not to blame.
import assert from "node:assert/strict";
import { createServer, request as forward } from "node:http";
import { text as read } from "node:stream/consumers";
import { test } from "node:test";
import { defer } from "../harness/cleanup.js";
import { accept, fixture, gateway, gateways, httpUpstream, text } from "../harness/gateway.js";
import { sleep, until } from "../harness/wait.js";
import { gated } from "./gated.js";

const ALWAYS = ["--task-mode", "always"];

/** The fixture behind a front that answers a tool call with whatever `refuse` gives, if anything. */
async function behindFront(t, refuse) {
  const { url } = await httpUpstream(t, fixture("--http", "0"));
  const front = { running: 0, arrivals: [] };
  const server = createServer(async (request, response) => {
    const body = await read(request);
    if (request.headers["mcp-method"] === "tools/call") {
      front.arrivals.push(performance.now());
      const refusal = refuse(front);
      if (refusal) return response.writeHead(...refusal).end();
      front.running++;
      response.on("close", () => front.running--);
    }
    const { method, headers } = request;
    forward(url, { method, headers }, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)))
      .on("error", () => response.destroy())
      .end(body);
  });
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  defer(t, () => server.close().closeAllConnections());
  return Object.assign(front, { url: `http://127.0.0.1:${server.address().port}/mcp` });
}

for (const [status, flags] of [
  [429, []],
  [503, ALWAYS],
]) {
  test(`after ${status} a task waits as long as Retry-After says, and an ordinary call is told to retry`, async (t) => {
    const front = await behindFront(t, ({ arrivals }) => arrivals.length <= 3 && [status, { "retry-after": "1" }]);
    const node = await gateway(t, { upstream: front.url, flags: [...flags, "--max-attempts", "1"] });
    await assert.rejects(node.client({ tasks: false }).call("echo"), { data: { retryable: true } });
    const id = await node.client().start("echo", { text: "at last" });
    assert.equal(text(await node.client().result(id)), "at last");
    const [, first, second, third] = front.arrivals;
    assert.ok(second - first >= 990 && third - second >= 990, `${front.arrivals}`);
  });
}

test("twelve calls to an upstream that takes four at once all succeed", async (t) => {
  const front = await behindFront(t, ({ running }) => running >= 4 && [429]);
  const client = (await gateway(t, { upstream: front.url, flags: ALWAYS })).client();
  const runs = gated(t);
  const ids = await Promise.all(
    Array.from({ length: 12 }, () => client.start("wait", { ms: 200, journal: runs.args.journal })),
  );
  for (const id of ids) assert.equal(text(await client.result(id)), "waited");
  assert.ok(front.arrivals.length > 12);
  assert.equal(runs.journal().length, 12);
});

test("a retry that meets a busy upstream can be sent again with the same requestState", async (t) => {
  const front = await behindFront(t, ({ arrivals }) => arrivals.length === 2 && [429]);
  const client = (await gateway(t, { upstream: front.url })).client({ tasks: false });
  const { requestState } = await client.call("ask");
  const retry = () => client.call("ask", {}, { requestState, inputResponses: { same: accept({}) } });
  await assert.rejects(retry(), { data: { retryable: true } });
  assert.deepEqual(JSON.parse(text(await retry())), [accept({})]);
  await assert.rejects(retry(), /already been used/);
});

test("a task that waits for a process has not started, and outlives its node", async (t) => {
  const options = { upstream: fixture(), flags: [...ALWAYS, "--isolate", "--max-processes", "1", "--lease", "1s"] };
  const [node, tool] = [await gateway(t, options), gated(t)];
  await node.client().start("wait", tool.args);
  await tool.noted("start");
  const id = await node.client().start("echo", { text: "unsent" });
  await node.child.stop("SIGKILL");
  assert.equal(text(await (await gateway(t, { ...options, db: node.db })).client().result(id)), "unsent");
});

test("a task waits for an upstream that stays down past --start-timeout", async (t) => {
  const upstream = await httpUpstream(t, fixture("--http", "0"));
  const client = (await gateway(t, { upstream: upstream.url, flags: [...ALWAYS, "--start-timeout", "1s"] })).client();
  await upstream.child.kill();
  const id = await client.start("echo", { text: "unsent" });
  await sleep(2000);
  await httpUpstream(t, fixture("--http", new URL(upstream.url).port));
  assert.equal(text(await client.result(id)), "unsent");
});

test("a call that crashes its upstream is found, on whichever node it runs next, and fails alone", async (t) => {
  const flags = [...ALWAYS, "--repeatable", "crash", "--max-attempts", "2"];
  const [one, two] = await gateways(t, 2, { upstream: fixture(), flags });
  const bystanders = Array.from({ length: 3 }, () => gated(t));
  for (const tool of bystanders) tool.id = await one.client().start("read_wait", tool.args);
  const stranger = gated(t);
  stranger.id = await two.client().start("wait", stranger.args);
  await until("every tool to run", () => [...bystanders, stranger].every((tool) => tool.journal().length === 1));

  const culprit = await one.client().start("crash");
  assert.match((await one.client().reach(culprit, "failed")).error.message, /exit status: 3/);
  for (const tool of [...bystanders, stranger]) {
    tool.open();
    assert.equal(text(await two.client().result(tool.id)), "waited");
    assert.equal(tool.journal().length, tool === stranger ? 1 : 2);
  }
});
