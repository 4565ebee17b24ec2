// Upstreams of every revision and transport look the same to a client.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { test } from "node:test";
import {
  CURRENT,
  OlderClient,
  TASKS,
  accept,
  everything,
  fixture,
  gateway,
  httpUpstream,
  listen,
  text,
} from "../harness/gateway.js";
import { freePort } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

const KINDS = [
  [CURRENT, "stdio"],
  ["2024-11-05", "stdio"],
  [CURRENT, "HTTP"],
  ["2025-11-25", "HTTP"],
  ["2025-03-26", "HTTP"],
  ["2024-11-05", "HTTP"],
];

for (const [revision, transport] of KINDS) {
  test(`an upstream of ${revision} on ${transport}`, async (t) => {
    const command = fixture("--revision", revision);
    const upstream = transport === "stdio" ? command : (await httpUpstream(t, [...command, "--http", "0"])).url;
    const flags = ["--tool", "safe_ask=always", "--tool", "safe_wait=always"];
    const node = await gateway(t, { upstream, flags });
    const [client, plain] = [node.client(), node.client({ tasks: false })];
    const answer = accept({ name: "Ada" });

    await t.test("is introduced with the extension", async () => {
      const { capabilities, instructions, supportedVersions, _meta } = await client.request("server/discover");
      assert.deepEqual(capabilities.extensions, { [TASKS]: {} });
      assert.deepEqual([instructions, supportedVersions[0]], ["Be brief.", CURRENT]);
      assert.equal(_meta["io.modelcontextprotocol/serverInfo"].name, "fixture");
    });

    await t.test("passes on unknown methods and fields, and errors", async () => {
      assert.deepEqual(await client.request("vendor/method", { value: { b: 1, a: 2 } }), {
        value: { b: 1, a: 2 },
        resultType: "complete",
      });
      const { line } = JSON.parse(text(await plain.call("mirror", {}, { extra: 1, _meta: { "com.example/key": 2 } })));
      const { params } = JSON.parse(line);
      assert.deepEqual([params.extra, params._meta["com.example/key"]], [1, 2]);
      assert.equal(line.includes("protocolVersion"), revision === CURRENT);
      await assert.rejects(client.request("resources/read", { uri: "test://missing" }), { code: -32602 });
    });

    await t.test("logs only at the level that a request asks for", async () => {
      const levels = async (_meta) =>
        (await plain.send("tools/call", { name: "logs", _meta })).before.map(({ params }) => params.level);
      assert.deepEqual(await levels({ "io.modelcontextprotocol/logLevel": "info" }), ["info", "error"]);
      assert.deepEqual(await levels({}), []);
    });

    await t.test("asks through a task", async () => {
      const id = await client.start("safe_ask");
      await client.answer(id, answer);
      assert.deepEqual(JSON.parse(text(await client.result(id))), [answer]);
    });

    await t.test("asks a client without tasks by input_required", async () => {
      for (const method of ["tools/call", "prompts/get"]) {
        const { inputRequests, requestState } = await plain.request(method, { name: "ask" });
        const inputResponses = { [Object.keys(inputRequests)[0]]: answer };
        assert.deepEqual(JSON.parse(text(await plain.request(method, { name: "ask", inputResponses, requestState }))), [
          answer,
        ]);
      }
    });

    await t.test("asks an older client by a request", async () => {
      const older = await OlderClient.connect(node.url);
      const onMessage = ({ id, method }) => method === "elicitation/create" && older.post({ id, result: answer });
      const result = await older.call("ask", { questions: ["One?", "Two?"] }, {}, { onMessage });
      assert.deepEqual(result, { content: [{ type: "text", text: JSON.stringify([answer, answer]) }] });
    });

    await t.test("has its changes relayed to those who asked", async (t) => {
      const tools = await listen(t, client, { toolsListChanged: true, promptsListChanged: true });
      const resource = await listen(t, client, { resourceSubscriptions: ["test://one"] });
      // An older upstream may announce a change to a list without having declared that it would.
      const undeclared = revision === CURRENT ? {} : { promptsListChanged: true };
      assert.deepEqual(tools.granted, { toolsListChanged: true, ...undeclared });
      await plain.call("change", { uri: "test://one" });
      await plain.call("change");
      const { params } = await resource.method("notifications/resources/updated");
      assert.deepEqual(params, { uri: "test://one", _meta: { "io.modelcontextprotocol/subscriptionId": "sub" } });
      await tools.method("notifications/tools/list_changed");
      assert.ok(!tools.seen.some(({ params }) => params.uri));
    });

    await t.test("is told of a cancel", async (t) => {
      const tool = gated(t);
      const id = await client.start("safe_wait", tool.args);
      await client.reach(id, (task) => task.statusMessage === "half way");
      await client.cancel(id);
      await tool.noted("cancelled");
    });
  });
}

for (const flags of [
  ["--first", "exit"],
  ["--first", "ignore"],
  ["--banner", "Listening on stdio"],
]) {
  test(`an older upstream with ${flags.join(" ")} still starts`, async (t) => {
    const upstream = fixture("--revision", "2025-06-18", ...flags);
    const node = await gateway(t, { upstream, flags: flags[1] === "ignore" ? ["--start-timeout", "9s"] : [] });
    assert.equal(text(await node.client({ tasks: false }).call("echo", { text: "up" })), "up");
  });
}

test("an HTTP upstream gets the operator's headers and mirrored arguments, and none of the client's", async (t) => {
  const { url } = await httpUpstream(t, fixture("--http", "0"));
  const node = await gateway(t, { upstream: url, flags: ["--upstream-header", "X-Key: operator"] });
  const region = "=?base64?5LiW55WM?=";
  const headers = { authorization: "Bearer client-token", cookie: "client-cookie", "mcp-param-region": region };
  const seen = text(await node.client({ tasks: false, headers }).call("mirror", { region: "世界" }));
  assert.partialDeepStrictEqual(JSON.parse(seen), {
    "x-key": "operator",
    "mcp-name": "mirror",
    "mcp-param-region": region,
  });
  assert.doesNotMatch(seen, /client-token|client-cookie/);
});

test("a redirect to another origin is not followed", async (t) => {
  const { url } = await httpUpstream(t, fixture("--http", "0"));
  const redirect = createServer((request, response) => response.writeHead(307, { location: url }).end());
  await new Promise((done) => redirect.listen(0, "127.0.0.1", done));
  t.after(() => redirect.close());
  await assert.rejects(gateway(t, { upstream: `http://127.0.0.1:${redirect.address().port}/` }), /HTTP 307/);
});

for (const revision of [CURRENT, "2025-11-25", "2024-11-05"]) {
  test(`a task outlives the restart of an HTTP upstream of ${revision}`, async (t) => {
    const command = fixture("--revision", revision, "--http", `${await freePort()}`);
    const { url, child } = await httpUpstream(t, command);
    const node = await gateway(t, { upstream: url, flags: ["--task-mode", "always"] });
    const [client, tool] = [node.client(), gated(t)];
    const id = await client.start("safe_wait", tool.args);
    await tool.noted("start");
    await child.kill();
    await until("the node to be unready", async () => (await fetch(new URL("/readyz", node.url))).status === 503);
    tool.open();
    await httpUpstream(t, command);
    assert.equal(text(await client.result(id)), "waited");
  });
}

test("a tool that only runs as a task of 2025-11-25 becomes an ordinary task, question and all", async (t) => {
  const client = (await gateway(t, { upstream: everything() })).client();
  const id = await client.start("simulate-research-query", { topic: "python", ambiguous: true });
  await client.answer(id, accept({ interpretation: "snake" }));
  const result = await client.result(id);
  assert.match(text(result), /snake/);
  assert.equal(result._meta, undefined);
});
