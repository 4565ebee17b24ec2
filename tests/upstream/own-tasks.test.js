// An upstream with tasks of its own, of either generation.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gated } from "../gateway/gated.js";
import { testSchema } from "../harness/database.js";
import { accept, fixture, gateway, serveArgs, text } from "../harness/gateway.js";
import { built } from "../harness/process.js";

// Another gateway is a real server whose tools require the tasks extension.
const inner = { upstream: fixture(), flags: ["--task-mode", "required", "--poll-interval", "100ms"] };

for (const transport of ["stdio", "HTTP"]) {
  test(`a current upstream on ${transport} that requires tasks`, async (t) => {
    const onStdio = { db: testSchema(t), ...inner, flags: ["--stdio", ...inner.flags] };
    const command = ["env", "MCP_DURABLE_NO_DETACH=true", built("mcp-durable"), ...serveArgs(onStdio)];
    const upstream = transport === "stdio" ? command : (await gateway(t, inner)).url;
    const node = await gateway(t, { upstream, flags: ["--task-mode", "always"] });
    const client = node.client();

    await t.test("serves a client that has none", async () => {
      const plain = node.client({ tasks: false });
      assert.deepEqual((await plain.call("echo", { text: "hi" })).content, [{ type: "text", text: "hi" }]);
      await assert.rejects(plain.call("fail", { code: 7, message: "no" }), { code: 7, message: "no" });
    });

    await t.test("has its questions answered", async () => {
      const id = await client.start("ask", { questions: ["One?", "Two?"] });
      const answers = [accept({ name: "one" }), accept({ name: "two" })];
      await client.answer(id, answers[0]);
      assert.equal((await client.answer(id, answers[1])).request.params.message, "Two?");
      assert.deepEqual(JSON.parse(text(await client.result(id))), answers);
    });

    await t.test("has its status shown, and its task cancelled", async (t) => {
      const tool = gated(t);
      const id = await client.start("wait", tool.args);
      await client.reach(id, ({ statusMessage }) => statusMessage === "half way");
      await client.cancel(id);
      await tool.noted("cancelled");
    });
  });
}
