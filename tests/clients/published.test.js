// Clients written by others finish a task, answer a question and cancel, as far as each is able.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { CURRENT, TASKS, accept, everything, gateway, text } from "../harness/gateway.js";
import { built, root, succeed, tempDir } from "../harness/process.js";

const ALL_THREE = { finished: "Lift-off!", greeted: "Hello, Ada!", cancelled: "cancelled" };
const clientInfo = { name: "test", version: "1" };

async function fastmcp(url, scenario) {
  assert.ok(process.env.TEST_PYTHON, "set TEST_PYTHON to a Python that has tests/requirements.txt installed");
  return JSON.parse(
    await succeed(process.env.TEST_PYTHON, [join(import.meta.dirname, "fastmcp_client.py"), url, scenario]),
  );
}

test("FastMCP runs a published server's long tool as a task, whose result outlasts a restart", async (t) => {
  const options = { upstream: everything() };
  const first = await gateway(t, options);
  const seen = await fastmcp(first.url, "long-running");
  assert.match(seen.text, /Long running operation completed/);
  await first.child.kill();

  const second = await gateway(t, { ...options, db: first.db });
  assert.equal(text((await second.client().get(seen.taskId)).result), seen.text);
});

describe("in front of the demo", { concurrency: 2 }, () => {
  const scope = { after };
  let node;
  const started = gateway(scope, { flags: ["--task-mode", "always", "--poll-interval", "50ms"] });
  before(async () => (node = await started));

  test("FastMCP", async () => assert.deepEqual(await fastmcp(node.url, "demo"), ALL_THREE));

  test("rmcp", async () => assert.deepEqual(JSON.parse(await succeed(built("rmcp-client"), [node.url])), ALL_THREE));

  test("ext-tasks, on the current SDK", async (t) => {
    const capabilities = { elicitation: {}, extensions: { [TASKS]: {} } };
    const client = new Client(clientInfo, { capabilities, versionNegotiation: { mode: "auto" } });
    await client.connect(new StreamableHTTPClientTransport(new URL(node.url)));
    const session = createTaskSessionFromClient(client, {
      endpointId: "demo",
      v2RequestFraming: { protocolVersion: CURRENT, clientInfo, clientCapabilities: capabilities },
      // The package frames task requests, and leaves sending them to its caller.
      async rawDispatch({ method, params }) {
        const { result, error } = await node.client().send(method, params);
        return error ? { kind: "error", error } : { kind: "result", result };
      },
      onInputRequest: async () => accept({ name: "Ada" }),
    });
    t.after(() => session.close().then(() => client.close()));
    async function start(name, args) {
      const execution = await session.callTool(name, args);
      assert.equal(execution.kind, "task");
      return execution;
    }
    const finish = async (execution) => text(resultFromTaskOutcome((await execution.settle()).outcome));

    const doomed = await start("countdown", { seconds: 600 });
    await doomed.cancel();
    const seen = {
      finished: await finish(await start("countdown", { seconds: 1 })),
      greeted: await finish(await start("greet", {})),
      cancelled: (await node.client().get(doomed.handle.taskId)).status,
    };
    assert.deepEqual(seen, ALL_THREE);
  });

  test("the older SDK, which gets ordinary replies with progress", async (t) => {
    const client = new OlderClient(clientInfo, { capabilities: { elicitation: {} } });
    client.setRequestHandler(ElicitRequestSchema, () => accept({ name: "Ada" }));
    await client.connect(new OlderTransport(new URL(node.url)));
    t.after(() => client.close());

    const stop = new AbortController();
    const call = { name: "countdown", arguments: { seconds: 777 } };
    const { promise: progressed, resolve: onprogress } = Promise.withResolvers();
    const calling = client.callTool(call, undefined, { signal: stop.signal, onprogress });
    assert.match((await progressed).message, /s left/);
    stop.abort("enough");
    await assert.rejects(calling, /enough/);

    assert.equal(text(await client.callTool({ name: "countdown", arguments: { seconds: 1 } })), ALL_THREE.finished);
    assert.equal(text(await client.callTool({ name: "greet" })), ALL_THREE.greeted);
  });

  // Its command line can neither answer nor cancel.
  for (const era of ["legacy", "modern"]) {
    test(`the Inspector's command line, in its ${era} era`, async (t) => {
      const call = ["--method", "tools/call", "--tool-name", "countdown", "--tool-arg", "seconds=1"];
      const args = ["--cli", node.url, "--protocol-era", era, ...call];
      const output = await succeed(join(root, "tests/node_modules/.bin/mcp-inspector"), args, {
        env: { HOME: tempDir(t) },
      });
      assert.equal(text(JSON.parse(output)), ALL_THREE.finished);
    });
  }
});
