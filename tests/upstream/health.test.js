// An upstream that hangs is replaced, one that is merely busy is not, and a crashing tool runs apart.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gated } from "../gateway/gated.js";
import { CURRENT, fixture, gateway, httpUpstream, text } from "../harness/gateway.js";
import { until } from "../harness/wait.js";

// With this start timeout, a quiet upstream is probed each second and has hung after six.
const flags = ["--start-timeout", "12s", "--task-mode", "always"];
const pid = async (node) => JSON.parse(text(await node.client({ tasks: false }).call("mirror"))).pid;
const readiness = async (node) => (await fetch(new URL("/readyz", node.url))).status;

describe("an upstream", { concurrency: true }, () => {
  for (const revision of [CURRENT, "2025-11-25"]) {
    test(`of ${revision} that hangs is replaced`, async (t) => {
      const node = await gateway(t, { upstream: fixture("--revision", revision), flags });
      const first = await pid(node);
      process.kill(first, "SIGSTOP");
      await node.child.waitFor(/answered nothing for 6s; trying again/);
      assert.notEqual(await pid(node), first);
    });
  }

  test("that hangs behind HTTP makes the node unready until it is back", async (t) => {
    const { url, child } = await httpUpstream(t, fixture("--http", "0"));
    const node = await gateway(t, { upstream: url, flags });
    await pid(node);
    child.signal("SIGSTOP");
    await until("the node to be unready", async () => (await readiness(node)) === 503, { timeout: 30_000 });
    child.signal("SIGCONT");
    await until("the node to be ready", async () => (await readiness(node)) === 200);
  });

  test("that a tool blocks is left alone", async (t) => {
    const node = await gateway(t, { upstream: fixture(), flags });
    const [client, tool, first] = [node.client(), gated(t), await pid(node)];
    const id = await client.start("block", tool.args);
    await node.child.waitFor(/a tool may be blocking it/);
    const behind = await client.start("echo", { text: "in turn" });
    assert.equal(await readiness(node), 200);
    tool.open();
    assert.deepEqual([text(await client.result(id)), text(await client.result(behind))], ["blocked", "in turn"]);
    assert.equal(await pid(node), first);
  });

  test("that one tool keeps crashing runs that tool apart", async (t) => {
    const node = await gateway(t, { upstream: fixture(), flags });
    const crash = () => assert.rejects(node.client({ tasks: false }).call("crash"), /exit status: 3/);
    await crash();
    await crash();
    const [client, tool, first] = [node.client(), gated(t), await pid(node)];
    const id = await client.start("wait", tool.args);
    await tool.noted("start");
    await Promise.all([crash(), crash(), crash()]);
    tool.open();
    assert.deepEqual([text(await client.result(id)), await pid(node), await readiness(node)], ["waited", first, 200]);
  });
});
