import assert from "node:assert/strict";
import { seeded } from "../harness/random.js";
import { contract, refused } from "./suite/contract.js";
import { AWKWARD_JSON, AWKWARD_TEXT, randomJson } from "./suite/json.js";

/** Puts the JSON in every place that takes JSON, and reads each back on another node. */
async function roundTrip([a, b], json) {
  const [parked, completed, failed] = await a.createMany(3, { call: json, trace: json, detached: true });
  const error = `{"code":1,"message":"m","data":${json}}`;
  await Promise.all([
    a.park(parked, { open: json, answered: json }, json),
    a.complete(completed, json),
    a.fail(failed, error),
  ]);
  await b.answer(parked, { answered: json });
  const [{ call, trace, continuation, exchanges, task }, done, broken] = await Promise.all([
    b.show(parked),
    b.get(completed),
    b.get(failed),
  ]);
  assert.deepEqual([call, trace, continuation, done.outcome, broken.outcome], [json, json, json, json, error]);
  assert.deepEqual(task.questions, [{ key: "open", request: json }]);
  assert.deepEqual(exchanges[1], { key: "answered", request: json, response: json });
}

contract("JSON comes back byte for byte, whatever it holds", async (world) => {
  const nodes = await world.nodes(2);
  await Promise.all(AWKWARD_JSON.map((json) => roundTrip(nodes, json)));
});

contract("random JSON comes back byte for byte", async (world, t) => {
  const [nodes, random] = [await world.nodes(2), seeded(t)];
  await Promise.all(Array.from({ length: 60 }, () => roundTrip(nodes, randomJson(random))));
});

contract("a result of some megabytes comes back byte for byte", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const result = `[${Array(15_000).fill(AWKWARD_JSON.join(",")).join(",")}]`;
  await node.complete(job, result);
  assert.ok((await node.get(job)).outcome === result);
});

contract("damaged JSON is accepted exactly when it still parses", async (world, t) => {
  const [node, random] = [await world.node(), seeded(t)];
  const damaged = Array.from({ length: 300 }, () => {
    const characters = [...randomJson(random, 2)];
    characters.splice(random.below(characters.length), random.below(2), ...random.pick(["", ...'"\\,:[]{}0-.eu\0\n']));
    return characters.join("");
  });
  const check = async (call) => {
    let expected;
    try {
      JSON.parse(call);
    } catch {
      expected = "invalid";
    }
    assert.equal(
      (await node.create({ call, detached: true }).catch((error) => error)).kind,
      expected,
      JSON.stringify(call),
    );
  };
  await Promise.all([...damaged, "", " ", "{} {}", "\ufeff{}", "NaN", "01", "[1,]"].map(check));
});

contract("text that is not JSON is refused wherever JSON is wanted", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const requests = [
    node.create({ trace: "{" }),
    node.park(job, { a: "{" }),
    node.park(job, {}, "{"),
    node.answer(job, { a: "{" }),
  ];
  await Promise.all(requests.map((request) => refused(request, "invalid", /JSON/)));
  assert.deepEqual(await node.get(job), job.task);
});

contract("owners, tools, messages and keys stay text", async (world) => {
  const node = await world.node({ service: `it's "odd" \\ $1` });
  const check = async (text) => {
    const job = await node.create({ owner: text, tool: text, idempotencyKey: text });
    await node.setMessage(job, text);
    assert.equal((await node.get(job)).message, text);
    await node.park(job, [{ key: text, request: "1" }]);
    await node.answer(job, [{ key: text, response: "2" }]);
    const { owner, tool, service, exchanges } = await node.show(job);
    assert.deepEqual([owner, tool, service], [text, text, `it's "odd" \\ $1`]);
    assert.deepEqual(exchanges, [{ key: text, request: "1", response: "2" }]);
    assert.deepEqual(
      (await node.list({ owner: text, tool: text })).tasks.map(({ id }) => id),
      [job.id],
    );
  };
  await Promise.all(AWKWARD_TEXT.map(check));
});

contract("a NUL in text is kept or refused by name, and the rest of its batch succeeds", async (world) => {
  const node = await world.node();
  const text = "a\0b";
  const [messaged, parked] = await node.createMany(2);
  const keptOrRefused = (write, read, name) =>
    write.then(
      async (job) => assert.equal(read(await node.show(job)), text),
      (error) => refused(Promise.reject(error), "invalid", name),
    );
  const [good] = await Promise.all([
    node.createMany(5),
    keptOrRefused(node.create({ owner: text }), ({ owner }) => owner, /owner/),
    keptOrRefused(node.create({ tool: text }), ({ tool }) => tool, /tool/),
    keptOrRefused(
      node.create({ idempotencyKey: text, call: JSON.stringify(text) }),
      ({ call }) => JSON.parse(call),
      /key/,
    ),
    keptOrRefused(
      node.setMessage(messaged, text).then(() => messaged),
      ({ task }) => task.message,
      /message/,
    ),
    keptOrRefused(
      node.park(parked, { [text]: "1" }).then(() => parked),
      ({ exchanges }) => exchanges[0].key,
      /key/,
    ),
  ]);
  for (const job of good) assert.deepEqual(await node.get(job), job.task);
});

contract("a status message may be empty, or larger than a notification", async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  for (const message of ["é".repeat(4500), ""]) {
    await a.setMessage(job, message);
    assert.equal((await b.get(job)).message, message);
  }
});
