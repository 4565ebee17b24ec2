// Gateways that share a table: who may read a task, and where it may run.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { issuer } from "../auth/issuer.js";
import { desktop, on } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { OlderClient, accept, fixture, gateway, text } from "../harness/gateway.js";
import { sleep } from "../harness/wait.js";
import { gated } from "./gated.js";

const ALWAYS = ["--task-mode", "always"];

test("a staging task never runs on a production node", async (t) => {
  const db = testSchema(t);
  const node = (target) =>
    gateway(t, { db, upstream: fixture(), flags: [...ALWAYS, "--grace", "0s", "--upstream-env", `TARGET=${target}`] });
  const [staging, production, tool] = [await node("staging"), await node("production"), gated(t)];
  const id = await staging.client().start("read_wait", tool.args);
  await tool.noted("start");
  await staging.child.stop();
  tool.open();
  await sleep(1500);
  assert.equal((await production.client().get(id)).status, "working");
  assert.equal(text(await (await node("staging")).client().result(id)), "waited");
});

test("a desktop entry's tasks wait for its own environment, whatever changes with each launch", async (t) => {
  const db = testSchema(t);
  const args = [...on(db), "--task-tools", ...ALWAYS, "--task-after", "0s"];
  const entry = (TARGET, launch, flags = []) =>
    desktop(t, [...args, ...flags, "--", ...fixture()], {
      TARGET,
      SSH_AUTH_SOCK: `/tmp/agent.${launch}`,
      VSCODE_PID: `${launch}`,
      MCP_DURABLE_NO_DETACH: "true",
    });
  const call = (client, name, args) => client.callTool({ name, arguments: args });
  const { taskId } = (await call(await entry("staging", 1, ["--no-run"]), "mirror", {})).structuredContent;

  const waited = await call(await entry("production", 2), "task_wait", { taskId, seconds: 1.5 });
  assert.equal(waited.structuredContent.status, "working");
  const { env } = JSON.parse(text(await call(await entry("staging", 3), "task_wait", { taskId })));
  assert.deepEqual([env.TARGET, env.VSCODE_PID], ["staging", "3"]);
});

test("a task is not found through a gateway of another server or audience", async (t) => {
  const [db, tokens] = [testSchema(t), await issuer(t)];
  const client = async (aud, upstream) => {
    const flags = [...ALWAYS, "--auth-issuer", tokens.url, "--auth-audience", `https://${aud}.example/mcp`];
    const node = await gateway(t, { db, upstream, flags });
    return node.client({ headers: await tokens.bearer({ aud: `https://${aud}.example/mcp` }) });
  };
  const [home, upgraded, ...others] = await Promise.all([
    client("payments", fixture()),
    client("payments", fixture("--banner", "version 2")),
    client("payments", undefined),
    client("wiki", fixture()),
  ]);
  const id = await home.start("ask");
  const [key] = Object.keys((await home.reach(id, "input_required")).inputRequests);
  for (const other of others) {
    for (const refused of [
      () => other.get(id),
      () => other.update(id, { [key]: accept({}) }),
      () => other.cancel(id),
    ]) {
      await assert.rejects(refused, { code: -32602, message: /not found|no such/i });
    }
  }
  await upgraded.update(id, { [key]: accept({ name: "Ada" }) });
  assert.deepEqual(JSON.parse(text(await upgraded.result(id))), [accept({ name: "Ada" })]);
});

test("handles outlast a change of command, and those of 0.1.0 still read", async (t) => {
  const options = { db: testSchema(t), upstream: fixture(), env: { FIXTURE_STATE_KEY: "shared" } };
  // Under an explicit service the purposes are those of 0.1.0, and this was its default.
  const former = `fixture-${createHash("sha256").update(fixture().join("\0")).digest("hex").slice(0, 12)}`;
  const [released, node, changed, other] = await Promise.all([
    gateway(t, { ...options, flags: ["--service", former] }),
    gateway(t, options),
    gateway(t, { ...options, upstream: fixture("--banner", "version 2") }),
    gateway(t, { ...options, flags: ["--service", "other"] }),
  ]);
  for (const [from, to] of [
    [released, node],
    [node, changed],
  ]) {
    const [before, after] = [from.client({ tasks: false }), to.client({ tasks: false })];
    const session = await OlderClient.connect(from.url);
    assert.deepEqual(await session.at(to.url).request("ping"), {});
    assert.equal((await session.at(other.url).send("ping")).status, 404);
    const { nextCursor: cursor } = await before.request("prompts/list");
    assert.deepEqual((await after.request("prompts/list", { cursor })).prompts, [{ name: "two" }]);
    const { requestState } = await before.call("ask");
    const done = await after.call("ask", {}, { requestState, inputResponses: { same: accept({}) } });
    assert.deepEqual(JSON.parse(text(done)), [accept({})]);
  }
});
