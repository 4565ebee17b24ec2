import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { sleep } from "../harness/wait.js";
import { contract, refused } from "./suite/contract.js";

const keyed = { idempotencyKey: "order-17", call: '{"amount":5}' };

contract("a second create with the same key gives the first task as it stands, and no claim", async (world) => {
  const [a, b] = await world.nodes(2);
  const first = await a.create(keyed);
  const second = await b.create(keyed);
  assert.deepEqual([second.task, second.claim], [first.task, null]);
  await a.complete(first, "42");
  const third = await a.create(keyed);
  assert.deepEqual([third.task, third.claim], [await a.get(first), null]);
  assert.equal(await world.rows(), 1);
});

contract("the same key with another call or tool is a conflict", async (world) => {
  const node = await world.node();
  const first = await node.create(keyed);
  await refused(node.create({ ...keyed, call: '{"amount":6}' }), "conflict", /idempotency key/);
  await refused(node.create({ ...keyed, tool: "refund" }), "conflict", /idempotency key/);
  assert.deepEqual(await node.get(first), first.task);
  assert.equal(await world.rows(), 1);
});

contract("a key belongs to its owner, however owner and key divide", async (world) => {
  const node = await world.node();
  const pairs = [
    ["a", "bc"],
    ["ab", "c"],
    ["b", "bc"],
    ["a", "BC"],
    ["a:b", "c"],
    ["a", "b:c"],
  ];
  const jobs = await Promise.all(pairs.map(([owner, idempotencyKey]) => node.create({ owner, idempotencyKey })));
  assert.equal(new Set(jobs.map(({ id }) => id)).size, pairs.length);
  assert.ok(jobs.every(({ claim }) => claim));
});

contract("creates that race with one key make one task and one claim", async (world) => {
  const nodes = await world.nodes(3);
  const race = async (_, round) => {
    const jobs = await Promise.all([...nodes, ...nodes].map((node) => node.create({ idempotencyKey: `k${round}` })));
    assert.equal(new Set(jobs.map(({ id }) => id)).size, 1);
    assert.equal(jobs.filter(({ claim }) => claim).length, 1);
  };
  await Promise.all(Array.from({ length: 20 }, race));
  assert.equal(await world.rows(), 20);
});

contract("a key is free again once its task is deleted", async (world) => {
  const node = await world.node();
  const first = await node.create(keyed);
  await node.delete(first);
  const second = await node.create({ ...keyed, call: "[]" });
  assert.notEqual(second.id, first.id);
  assert.ok(second.claim);
});

contract("a key is free again once its task is discarded, swept or not", async (world) => {
  const node = await world.node({ sweep: false });
  const first = await node.create({ ...keyed, detached: true, ttl: 100 });
  await sleep(250);
  const second = await node.create(keyed);
  assert.notEqual(second.id, first.id);
  assert.equal((await node.get(second)).status, "working");
});

contract("the longest key works, and a longer one is refused by name", async (world) => {
  const node = await world.node();
  const idempotencyKey = createHash("shake256", { outputLength: 1000 }).digest("hex");
  assert.equal((await node.create({ idempotencyKey })).id, (await node.create({ idempotencyKey })).id);
  await refused(node.create({ idempotencyKey: `${idempotencyKey}0` }), "invalid", /idempotency key/);
});
