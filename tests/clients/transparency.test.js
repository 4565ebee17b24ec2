// A published server gives the same replies through the gateway as it does by itself.
import assert from "node:assert/strict";
import { test } from "node:test";
import { OlderClient, everything, gateway } from "../harness/gateway.js";
import { start } from "../harness/process.js";
import { until } from "../harness/wait.js";

const call = (name, args) => ["tools/call", { name, arguments: args }];
const CACHEABLE = /\/list$|^resources\/read$/;

// Left out: whatever quotes the time, the environment or the client's capabilities.
const REQUESTS = [
  ["tools/list", {}],
  ["prompts/list", {}],
  ["resources/list", {}],
  ["resources/templates/list", {}],
  ["resources/read", { uri: "demo://resource/static/document/architecture.md" }],
  ["resources/read", { uri: "demo://missing" }],
  ["prompts/get", { name: "simple-prompt" }],
  ["prompts/get", { name: "args-prompt", arguments: { city: "Tromsø" } }],
  ["prompts/get", { name: "missing" }],
  [
    "completion/complete",
    { ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } },
  ],
  call("echo", { message: '\u0000 😀 \u2028 "' }),
  call("get-sum", { a: 1.1, b: 1e21 }),
  call("get-sum", { a: "one" }),
  call("get-tiny-image", {}),
  call("get-annotated-message", { messageType: "error", includeImage: true }),
  call("get-structured-content", { location: "Chicago" }),
  call("get-resource-links", { count: 3 }),
  call("missing", {}),
  ["vendor/unknown", {}],
];

/** The server over stdio, with the capabilities that a gateway declares: it lists more tools for them. */
async function connectDirectly(t) {
  const [command, ...args] = everything();
  const child = start(t, command, args);
  const write = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const received = () =>
    child.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  let lastId = 0;
  function send(method, params) {
    const id = ++lastId;
    write({ id, method, params });
    return until(`a reply to ${method}`, () => received().find((message) => message.id === id && !message.method), {
      timeout: 30_000,
    });
  }
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
  const { result } = await send("initialize", {
    protocolVersion: "2025-11-25",
    capabilities,
    clientInfo: { name: "test", version: "1" },
  });
  write({ method: "notifications/initialized" });
  await until("the tools for those capabilities", async () =>
    (await send("tools/list", {})).result.tools.some(({ name }) => name === "get-roots-list"),
  );
  return { send, greeting: result };
}

async function reply(client, [method, params]) {
  const { result, error } = await client.send(method, params);
  assert.ok(result ?? error, `${method} got no reply`);
  return { result, error };
}

test("a published server's replies pass through unchanged", async (t) => {
  const [direct, node] = await Promise.all([
    connectDirectly(t),
    gateway(t, { upstream: everything(), flags: ["--task-after", "1m"] }),
  ]);
  const [older, current] = [await OlderClient.connect(node.url), node.client()];
  assert.deepEqual(
    [older.greeting.serverInfo, older.greeting.instructions],
    [direct.greeting.serverInfo, direct.greeting.instructions],
  );

  for (const request of REQUESTS) {
    await t.test(`${request[0]} ${request[1].name ?? request[1].uri ?? ""}`, async () => {
      // The gateway runs a tool's required task itself, and so lists the tool as an ordinary one.
      const directly = JSON.stringify(await reply(direct, request));
      const expected = directly.replace('"taskSupport":"required"', '"taskSupport":"forbidden"');
      // As text, so that the order of members counts too.
      assert.equal(JSON.stringify(await reply(older, request)), expected);

      const { result, error } = await reply(current, request);
      const { resultType, ttlMs, cacheScope, _meta, ...rest } = result ?? {};
      assert.equal(JSON.stringify({ result: result && rest, error }), expected);
      if (!result) return;
      assert.deepEqual(
        [resultType, ttlMs, cacheScope],
        ["complete", ...(CACHEABLE.test(request[0]) ? [0, "private"] : [undefined, undefined])],
      );
      assert.deepEqual(
        Object.keys(_meta ?? {}).filter((key) => key !== "io.modelcontextprotocol/serverInfo"),
        [],
      );
    });
  }
});
