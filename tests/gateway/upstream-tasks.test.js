// An HTTP upstream with tasks of its own, whose work outlives every node of the gateway.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { accept, fixture, gateway, httpUpstream, text } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

/** Starts nodes of one gateway, and tells when a task has stored the id of the upstream's. */
function fleet(t, upstream) {
  const db = testSchema(t);
  const isFollowing = async (id) =>
    (await db.sql(`select from ${db.table} where id = $1 and continuation is not null`, [id])).length;
  return {
    node: (more = []) => gateway(t, { db, upstream, flags: ["--lease", "1s", "--task-after", "50ms", ...more] }),
    following: (id) => until("the upstream's task to be stored", () => isFollowing(id)),
  };
}

test("a task of an upstream with the tasks extension", async (t) => {
  // Another gateway is such an upstream, and this one refuses clients that have no tasks.
  const upstream = await gateway(t, {
    upstream: fixture(),
    flags: ["--task-mode", "required", "--poll-interval", "100ms"],
  });
  const { node, following } = fleet(t, upstream.url);

  await t.test(
    "is followed, answered and cancelled by another node after kill -9, and never started twice",
    async (t) => {
      const [first, waits, asks, cancelled] = [await node(), gated(t), gated(t), gated(t)];
      waits.id = await first.client().start("wait", waits.args);
      cancelled.id = await first.client().start("wait", cancelled.args);
      asks.id = await first.client().start("ask", { journal: asks.args.journal, questions: ["Same?", "Same?"] });
      const { inputRequests } = await first.client().reach(asks.id, "input_required");
      for (const { id } of [waits, asks, cancelled]) await following(id);
      await first.child.stop("SIGKILL");

      // While no node runs them, a front can still take an answer and a cancel.
      const front = (await node(["--no-run"])).client();
      await front.update(asks.id, { [Object.keys(inputRequests)[0]]: accept({ name: "one" }) });
      await front.cancel(cancelled.id);
      await cancelled.noted("cancelled");

      const client = (await node()).client();
      await client.answer(asks.id, accept({ name: "two" }));
      assert.deepEqual(JSON.parse(text(await client.result(asks.id))), [
        accept({ name: "one" }),
        accept({ name: "two" }),
      ]);
      waits.open();
      assert.equal(text(await client.result(waits.id)), "waited");
      assert.deepEqual([waits.journal(), asks.journal()], [["start"], ["start"]]);
    },
  );

  await t.test("goes on through a deploy, and is cancelled with the gateway's", async (t) => {
    const [first, tool] = [await node(["--grace", "0s"]), gated(t)];
    const id = await first.client().start("wait", tool.args);
    await following(id);
    await first.child.stop();
    const second = await node();
    await second.client().reach(id, (task) => task.statusMessage === "half way");
    assert.deepEqual(tool.journal(), ["start"]);
    await second.client().cancel(id);
    await tool.noted("cancelled");
  });

  await t.test("gives an ordinary reply to a client with no tasks", async () => {
    assert.equal(text(await (await node()).client({ tasks: false }).call("echo", { text: "plain" })), "plain");
  });
});

test("a task of 2025-11-25 in the reference server is followed by another node after kill -9", async (t) => {
  const { url } = await httpUpstream(t, [process.execPath, join(import.meta.dirname, "reference-upstream.js")]);
  const { node, following } = fleet(t, url);
  const first = await node();
  const id = await first.client().start("simulate-research-query", { topic: "tides" });
  await following(id);
  await first.child.stop("SIGKILL");
  assert.match(text(await (await node()).client().result(id)), /tides/);
});

test("a node that is leaving stays for the answer to a question of such a task", async (t) => {
  const { url } = await httpUpstream(t, [process.execPath, join(import.meta.dirname, "reference-upstream.js")]);
  const { node } = fleet(t, url);
  const [leaving, staying] = [await node(), (await node()).client()];
  const id = await leaving.client().start("simulate-research-query", { topic: "python", ambiguous: true });
  await staying.reach(id, "input_required");
  leaving.child.signal("SIGTERM");
  await leaving.child.waitFor(/waiting for calls that cannot be repeated/);
  await staying.answer(id, accept({ interpretation: "snake" }));
  assert.match(text(await staying.result(id)), /snake/);
});
