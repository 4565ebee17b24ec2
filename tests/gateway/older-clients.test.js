// Clients from before 2026-07-28, whose messages each go to a different node.
import assert from "node:assert/strict";
import { test } from "node:test";
import { OWNER_HEADER, OlderClient, accept, collect, fixture, gateways, text } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { gated } from "./gated.js";

test("an older client on two nodes", async (t) => {
  const flags = ["--auth-header", OWNER_HEADER];
  const [one, two] = await gateways(t, 2, { upstream: fixture(), flags, env: { FIXTURE_STATE_KEY: "shared" } });
  const here = await OlderClient.connect(one.url, { owner: "ada", revision: "2025-06-18" });
  const there = here.at(two.url);
  const stranger = here.at(two.url, { [OWNER_HEADER]: "bob" });
  const noTasksLeft = () =>
    until("the table to empty", async () => (await one.db.sql(`select id from ${one.db.table}`)).length === 0);

  await t.test("is greeted in its own revision, and sees no newer field", async () => {
    assert.partialDeepStrictEqual(here.greeting, {
      protocolVersion: "2025-06-18",
      serverInfo: { name: "fixture" },
      instructions: "Be brief.",
    });
    assert.equal(here.greeting.capabilities.extensions, undefined);
    assert.deepEqual(await there.request("ping"), {});
    const read = await there.request("resources/read", {
      uri: "test://one",
      hints: { ttlMs: 5, cacheScope: "public" },
    });
    assert.deepEqual(Object.keys(read), ["contents"]);
  });

  await t.test("sets its log level", async () => {
    await here.request("logging/setLevel", { level: "error" });
    assert.deepEqual(
      (await here.send("tools/call", { name: "logs" })).before.map(({ params }) => params.level),
      ["error"],
    );
  });

  await t.test("has a session that is no use edited, or to anyone else", async () => {
    assert.equal((await stranger.send("ping")).status, 404);
    assert.equal(
      (await here.at(two.url, { "mcp-session-id": `${here.headers["mcp-session-id"]}A` }).send("ping")).status,
      404,
    );
  });

  await t.test("answers on one node what it was asked on the other", async () => {
    const onMessage = async ({ id }) => {
      assert.equal((await stranger.post({ id, result: accept({ name: "bob" }) })).status, 202);
      assert.equal((await there.post({ id, result: accept({ name: "Ada" }) })).status, 202);
    };
    assert.deepEqual(JSON.parse(text(await here.call("ask", {}, {}, { onMessage }))), [accept({ name: "Ada" })]);
    const refuse = ({ id }) => there.post({ id, error: { code: -1, message: "User rejected" } });
    await assert.rejects(here.call("ask", {}, {}, { onMessage: refuse }), { code: -1 });
    await noTasksLeft();
  });

  for (const [where, canceller] of [
    ["the same node", here],
    ["the other node", there],
  ]) {
    await t.test(`cancels a call through ${where}`, async (t) => {
      const tool = gated(t);
      const call = here.send("tools/call", { name: "wait", arguments: tool.args }, { id: where });
      await tool.noted("start");
      await canceller.post({ method: "notifications/cancelled", params: { requestId: where } });
      await tool.noted("cancelled");
      assert.equal((await call).result, undefined);
      await noTasksLeft();
    });
  }

  await t.test("hears of changes, whichever node it subscribes on", async (t) => {
    const stream = await collect(t, (signal) => fetch(one.url, { headers: here.headers, signal }));
    await here.request("resources/subscribe", { uri: "test://one" });
    const elsewhere = await collect(t, (signal) =>
      there.open("resources/subscribe", { uri: "test://two" }, { signal }),
    );
    await elsewhere.find("the response", ({ result }) => result);
    await Promise.all([
      here.call("change"),
      here.call("change", { uri: "test://one" }),
      there.call("change", { uri: "test://two" }),
    ]);
    await stream.method("notifications/tools/list_changed");
    assert.equal((await stream.method("notifications/resources/updated")).params.uri, "test://one");
    assert.equal((await elsewhere.method("notifications/resources/updated")).params.uri, "test://two");
  });
});
