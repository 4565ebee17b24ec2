// notifications/tasks, from whichever node a subscriber reached.
import assert from "node:assert/strict";
import { test } from "node:test";
import { OWNER_HEADER, accept, fixture, gateways, listen, messages, text } from "../harness/gateway.js";
import { gated } from "./gated.js";

test("a subscriber", async (t) => {
  const flags = ["--task-mode", "always", "--auth-header", OWNER_HEADER];
  const [one, two] = await gateways(t, 2, { upstream: fixture(), flags, env: { FIXTURE_STATE_KEY: "shared" } });
  const [here, there] = [one, two].map((node) => node.client({ owner: "ada" }));
  const state = (stream, status) => stream.find(status, ({ params }) => params.status === status);

  await t.test("gets its own tasks' states, from the current one to the last", async (t) => {
    const [id, strangers] = [await here.start("ask"), await one.client({ owner: "bob" }).start("ask")];
    const current = await here.reach(id, "input_required");
    const stream = await listen(t, there, { taskIds: [id, strangers, "no-such-task"] });
    assert.deepEqual(stream.granted, { taskIds: [id] });
    const { _meta, ...first } = (await state(stream, "input_required")).params;
    assert.deepEqual({ ...first, resultType: "complete" }, current);
    assert.deepEqual(_meta, { "io.modelcontextprotocol/subscriptionId": "sub" });
    await here.answer(id, accept({}));
    assert.deepEqual(JSON.parse(text((await state(stream, "completed")).params.result)), [accept({})]);
    assert.ok(!JSON.stringify(stream.seen).includes(strangers));
  });

  await t.test("needs the extension", async () => {
    const plain = two.client({ owner: "ada", tasks: false });
    await assert.rejects(plain.request("subscriptions/listen", { notifications: { taskIds: [] } }), { code: -32021 });
  });

  await t.test("that does not read holds up nobody, and later skips to the latest state", async (t) => {
    // The large results come first, and fill every buffer on the way to the subscriber.
    const large = await Promise.all(Array.from({ length: 16 }, () => here.start("large", { bytes: 2_000_000 })));
    for (const id of large) await here.result(id);
    const flooding = gated(t);
    const id = await here.start("flood", { ...flooding.args, count: 100_000 });
    const stalled = await there.open("subscriptions/listen", { notifications: { taskIds: [...large, id] } });
    const reading = await listen(t, there, { taskIds: [id] });
    await reading.find("the last step", ({ params }) => params.statusMessage === "step 100000");
    flooding.open();
    await state(reading, "completed");

    const states = [];
    for await (const { params } of messages(stalled)) {
      if (params.taskId === id && states.push(params.status) && params.status === "completed") break;
    }
    assert.equal(states.at(-1), "completed");
    assert.ok(states.length <= 3, `${states}`);
  });

  await t.test("is told when its node shuts down", async (t) => {
    const stream = await listen(t, there, { toolsListChanged: true });
    await two.child.stop();
    await stream.ended;
    assert.equal(stream.seen.at(-1).result.resultType, "complete");
  });
});
