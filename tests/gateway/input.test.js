// Bad input and limits: a quick error that names the cause, and a gateway that goes on.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fixture, gateway, httpUpstream, text } from "../harness/gateway.js";
import { freePort } from "../harness/process.js";
import { seeded } from "../harness/random.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

test("requests", async (t) => {
  const flags = ["--max-request-bytes", "100000", "--max-running-per-owner", "1", "--tool", "wait=always"];
  const node = await gateway(t, { upstream: fixture(), flags });
  const client = node.client({ tasks: false });
  const refused = async (pending, status, code, cause) => {
    const response = await pending;
    const { error } = await response.json();
    assert.deepEqual([response.status, error.code], [status, code]);
    assert.match(error.message, cause);
  };

  await t.test("that are not JSON-RPC", async () => {
    await refused(client.post('{"jsonrpc":'), 400, -32700, /not JSON/);
    await refused(client.post(""), 400, -32700, /not JSON/);
    await refused(client.post("7"), 400, -32600, /JSON object/);
    await refused(client.post('{"id":1,"method":"x"}'), 400, -32600, /"2.0"/);
    await refused(client.post({ id: null, method: "x" }), 400, -32600, /"id"/);
    await refused(client.post({ id: 1, method: "x", params: [] }), 400, -32600, /"params"/);
    await refused(client.post({ id: 1, method: "tools/list" }), 400, -32602, /initialize.*protocolVersion/);
    await refused(client.post("{}", { "content-type": "text/plain" }), 415, -32600, /Content-Type/);
  });

  await t.test("whose headers and body could be read differently", async () => {
    await refused(
      client.open("tools/call", { name: "echo" }, { headers: { "mcp-name": "crash" } }),
      400,
      -32020,
      /mcp-name/,
    );
    await refused(
      client.open("tools/call", { name: "mirror", arguments: { region: "a" } }),
      400,
      -32020,
      /mcp-param-region/,
    );
    const raw = '{},"n\\u0061me":"echo"';
    await refused(client.open("tools/call", { name: "echo", arguments: "RAW" }, { raw }), 400, -32602, /twice/);
  });

  await t.test("over a limit", async (t) => {
    await refused(client.open("vendor/method", { value: "x".repeat(3_000_000) }), 413, -32600, /100000 bytes/);
    const nested = (depth) =>
      client.open("vendor/method", { value: "RAW" }, { raw: "[".repeat(depth) + "]".repeat(depth) });
    assert.ok((await (await nested(98)).json()).result);
    for (const depth of [99, 40_000]) await refused(nested(depth), 400, -32600, /100 levels/);
    const running = await node.client().start("wait", gated(t).args);
    await assert.rejects(node.client().call("wait"), /running/);
    await node.client().cancel(running);
    await until("the owner's one place to be free", () => client.call("echo", { text: "" }));
  });

  await t.test("spread over lines reach a stdio upstream whole", async () => {
    assert.equal(text(await client.call("echo", "RAW", {}, { raw: '{\r\n  "text":\n"a\\nb"\n}' })), "a\nb");
  });

  await t.test("damaged at random get an answer each, and never harm the upstream", async (t) => {
    const random = seeded(t);
    const pid = async () => JSON.parse(text(await client.call("mirror"))).pid;
    const before = await pid();
    const params = { name: "echo", arguments: { text: "é" }, _meta: client.meta };
    const whole = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    const headers = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "echo" };
    for (let round = 0; round < 300; round++) {
      const at = random.below(whole.length);
      const body =
        whole.slice(0, at) +
        random.pick([...'{}[]",:\\\n\0 0', "\\ud800", "null", ""]) +
        whole.slice(at + random.below(3));
      const response = await client.post(body, headers);
      const reply = await response.text();
      assert.ok(response.status === 202 || (response.status < 500 && JSON.parse(reply).jsonrpc), body);
    }
    assert.equal(await pid(), before);
  });
});

for (const transport of ["stdio", "HTTP"]) {
  test(`a result over the limit on ${transport} fails its own call alone`, async (t) => {
    const upstream = transport === "stdio" ? fixture() : (await httpUpstream(t, fixture("--http", "0"))).url;
    const client = (
      await gateway(t, { upstream, flags: ["--task-mode", "always", "--max-result-bytes", "2000000"] })
    ).client();
    const bystander = gated(t);
    const waiting = await client.start("wait", bystander.args);
    for (const bytes of [2_000_001, 6_000_000]) {
      assert.match(
        (await client.reach(await client.start("large", { bytes }), "failed")).error.message,
        /2000000 bytes/,
      );
    }
    assert.equal(text(await client.result(await client.start("large", { bytes: 1_900_000 }))).length, 1_900_000);
    bystander.open();
    assert.equal(text(await client.result(waiting)), "waited");
  });
}

test("an upstream that cannot start stops the gateway with the cause", async (t) => {
  const node = (script) => [process.execPath, "-e", script];
  await assert.rejects(gateway(t, { upstream: ["no-such-program"] }), /cannot start the upstream "no-such-program"/);
  await assert.rejects(gateway(t, { upstream: node("process.exit(7)") }), /exit status: 7/);
  const hangs = node("process.stdin.resume()");
  await assert.rejects(gateway(t, { upstream: hangs, flags: ["--start-timeout", "500ms"] }), /within 500ms/);
  const nobody = `http://127.0.0.1:${await freePort()}/?key=secret`;
  await assert.rejects(
    gateway(t, { upstream: nobody }),
    ({ message }) => /refused/.test(message) && !message.includes("secret"),
  );
});
