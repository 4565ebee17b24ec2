import assert from "node:assert/strict";
import { until } from "../harness/wait.js";
import { contract, openKeys, refused } from "./suite/contract.js";

const responses = (answers) => answers.map(({ key, response }) => [key, response]);

contract("an answer sent to any node reaches the worker whole", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const converse = async (answering) => {
    const job = await a.create();
    const asked = a.ask(job, { name: '{"method":"elicitation/create"}' });
    const task = await answering.reaches(job, "input_required");
    assert.deepEqual(task.questions, [{ key: "name", request: '{"method":"elicitation/create"}' }]);
    const response = JSON.stringify({ action: "accept", content: { essay: "é".repeat(20_000) } });
    await answering.answer(job, { name: response });
    assert.deepEqual(await asked, [{ key: "name", response }]);
    const after = await answering.get(job);
    assert.deepEqual([after.status, after.questions], ["working", []]);
  };
  await Promise.all([a, b].map(converse));
});

contract("the worker waits for every answer, and gets them in the order asked", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  const asked = a.ask(job, { zip: "1", age: "2", city: "3" });
  assert.deepEqual(openKeys(await b.reaches(job, "input_required")), ["zip", "age", "city"]);
  await b.answer(job, { age: '"a"' });
  const partly = await b.get(job);
  assert.deepEqual([partly.status, openKeys(partly)], ["input_required", ["zip", "city"]]);
  await b.answer(job, { city: '"c"', zip: '"z"' });
  assert.deepEqual(responses(await asked), [
    ["zip", '"z"'],
    ["age", '"a"'],
    ["city", '"c"'],
  ]);
});

contract("the first answer to a key wins, and unknown keys are ignored", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.park(job, { a: "1", b: "2" });
  await node.answer(job, [
    { key: "a", response: '"first"' },
    { key: "a", response: '"second"' },
    { key: "x", response: "0" },
  ]);
  const before = await node.show(job);
  await node.answer(job, { a: '"third"', y: "0" });
  await node.answer(job, {});
  assert.deepEqual(await node.show(job), before);
  assert.deepEqual(before.exchanges, [
    { key: "a", request: "1", response: '"first"' },
    { key: "b", request: "2", response: null },
  ]);
});

contract("an answer sent before its question is not kept for it", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await node.answer(job, { confirm: "true" });
  await node.park(job, { confirm: "{}" });
  assert.deepEqual(openKeys(await node.get(job)), ["confirm"]);
});

contract("answers to different keys that race on different nodes are all kept", ["waiting"], async (world) => {
  const nodes = await world.nodes(3);
  const race = async (job) => {
    const asked = nodes[0].ask(job, { k0: "{}", k1: "{}", k2: "{}" });
    await nodes[0].reaches(job, "input_required");
    await Promise.all(nodes.map((node, index) => node.answer(job, { [`k${index}`]: `${index}` })));
    assert.equal((await nodes[1].get(job)).status, "working");
    assert.deepEqual(responses(await asked), [
      ["k0", "0"],
      ["k1", "1"],
      ["k2", "2"],
    ]);
  };
  await Promise.all((await nodes[0].createMany(20)).map(race));
});

contract("of answers to one key that race, the worker gets the stored one", ["waiting"], async (world) => {
  const nodes = await world.nodes(3);
  const race = async (job) => {
    const asked = nodes[0].ask(job, { k: "{}" });
    await nodes[0].reaches(job, "input_required");
    await Promise.all(nodes.map((node, index) => node.answer(job, { k: `${index}` })));
    assert.deepEqual(responses(await asked), responses((await nodes[1].show(job)).exchanges));
  };
  await Promise.all((await nodes[0].createMany(20)).map(race));
});

contract("asking the same thing again finds its answer, and a key is never reused", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const asked = node.ask(job, { name: '"who?"' });
  await node.reaches(job, "input_required");
  await node.answer(job, { name: '"Ada"' });
  await asked;
  assert.deepEqual(responses(await node.ask(job, { name: '"who?"' })), [["name", '"Ada"']]);
  await refused(node.ask(job, { fresh: "{}", name: '"where?"' }), "conflict", /key/);
  await refused(node.park(job, { name: '"where?"' }), "conflict", /key/);
  const { task, exchanges } = await node.show(job);
  assert.deepEqual([task.status, exchanges.length], ["working", 1]);
});

contract("two asks of one task each wait for their own answers", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const [first, second] = [node.ask(job, { a: "{}" }), node.ask(job, { b: "{}" })];
  await until("both questions", async () => (await node.get(job)).questions.length === 2);
  await node.answer(job, { b: "2" });
  assert.deepEqual(responses(await second), [["b", "2"]]);
  assert.equal((await node.get(job)).status, "input_required");
  await node.answer(job, { a: "1" });
  assert.deepEqual(responses(await first), [["a", "1"]]);
});

contract("a status message leaves questions open", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  node.ask(job, { a: "{}" });
  await node.reaches(job, "input_required");
  await node.setMessage(job, "waiting for you");
  const task = await node.get(job);
  assert.deepEqual([task.status, task.message, openKeys(task)], ["input_required", "waiting for you", ["a"]]);
});

contract("a detached task can ask from any node", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create({ detached: true });
  const asked = b.ask(job, { a: "{}" });
  await a.reaches(job, "input_required");
  await a.answer(job, { a: "1" });
  assert.deepEqual(responses(await asked), [["a", "1"]]);
});

contract("an ask whose caller has gone leaves its question open", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const asked = node.ask(job, { a: "{}" });
  await node.reaches(job, "input_required");
  await asked.abort();
  await refused(asked, "aborted");
  await node.answer(job, { a: "1" });
  assert.deepEqual(responses(await node.ask(job, { a: "{}" })), [["a", "1"]]);
});

contract("asking nothing does not wait", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  assert.deepEqual(await node.ask(job, {}), []);
  assert.equal((await node.get(job)).status, "working");
});

contract("one key cannot name two questions in one call", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const twice = ["1", "2"].map((request) => ({ key: "a", request }));
  await refused(node.park(job, twice), "invalid", /two questions/);
  assert.deepEqual(await node.get(job), job.task);
});
