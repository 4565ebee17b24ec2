// With --stdio, an older upstream and its one client deal with each other as they would directly.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gated } from "../gateway/gated.js";
import { stdio } from "../gateway/stdio.js";
import { accept, fixture, text } from "../harness/gateway.js";

test("the one client of an older upstream", async (t) => {
  const { send, find, request } = stdio(t, ["--task-mode", "never"], fixture("--revision", "2025-11-25"));
  const capabilities = { elicitation: {}, sampling: { tools: {} }, extensions: { "io.modelcontextprotocol/ui": {} } };
  const clientInfo = { name: "desktop", version: "1" };
  await request("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo });
  const call = async (name, args) => text((await request("tools/call", { name, arguments: args })).result);

  await t.test("has its own capabilities and name passed on", async () => {
    assert.deepEqual(JSON.parse(await call("greeting")), { protocolVersion: "2025-11-25", capabilities, clientInfo });
  });

  await t.test("gets a log line and a question that come after the reply", async (t) => {
    const tool = gated(t);
    await call("linger", tool.args);
    tool.open();
    await find(({ params }) => params?.data === "a private line");
    send({ id: (await find(({ params }) => params?.message === "A private question?")).id, result: accept({}) });
    await tool.noted("over");
    assert.deepEqual(tool.journal(), ["over"]);
  });

  await t.test("is asked by two calls at once, and each gets its own answer", async () => {
    const names = ["One?", "Two?"];
    const calls = names.map((name) => call("ask", { questions: [name] }));
    const asked = await Promise.all(names.map((name) => find(({ params }) => params?.message === name)));
    for (const { id, params } of asked.toReversed()) send({ id, result: accept({ name: params.message }) });
    assert.deepEqual(
      await Promise.all(calls),
      names.map((name) => JSON.stringify([accept({ name })])),
    );
  });
});
