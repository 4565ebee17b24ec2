import assert from "node:assert/strict";
import { contract, refused } from "./suite/contract.js";

contract("a new task is working, with the default time to live and poll interval", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const { id, version, createdAt, updatedAt, ...rest } = job.task;
  const expected = {
    status: "working",
    message: null,
    ttlMs: 86_400_000,
    pollIntervalMs: 1000,
    questions: [],
    outcome: null,
  };
  assert.deepEqual(rest, expected);
  assert.ok(version > 0);
  assert.ok(Math.abs(createdAt - Date.now()) < 60_000, "times are milliseconds since the epoch");
  assert.equal(updatedAt, createdAt);
  assert.deepEqual(job.claim, { task: id, attempt: 1 });
  assert.deepEqual(await node.get(job), job.task);
});

contract("a task's own time to live and poll interval replace the node's", async (world) => {
  const node = await world.node({ ttl: 90_000, pollIntervalMs: 250 });
  const stored = async (options) => {
    const { ttlMs, pollIntervalMs } = await node.get(await node.create(options));
    return [ttlMs, pollIntervalMs];
  };
  assert.deepEqual(await stored({}), [90_000, 250]);
  assert.deepEqual(await stored({ ttl: 70_000, pollIntervalMs: 5 }), [70_000, 5]);
  assert.deepEqual(await stored({ ttl: "unlimited" }), [null, 250]);
});

contract("another node reads a task as soon as its create returns", async (world) => {
  const [a, b] = await world.nodes(2);
  const createAndRead = async () => {
    const job = await a.create();
    assert.deepEqual(await b.get(job), job.task);
  };
  await Promise.all(Array.from({ length: 30 }, createAndRead));
});

contract("no read is older than an acknowledged write, even with reads in flight", async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  let writing = true;
  const readers = [a, b].map(async (node) => {
    while (writing) await node.get(job);
  });
  try {
    for (let step = 0; step < 15; step++) {
      await a.setMessage(job, `step ${step}`);
      for (const task of await Promise.all([a.get(job), b.get(job)])) assert.equal(task.message, `step ${step}`);
    }
  } finally {
    writing = false;
    await Promise.all(readers);
  }
});

contract("ids are short, safe in a URL and carry 128 random bits", async (world) => {
  const node = await world.node();
  const ids = (await node.createMany(300, { detached: true })).map(({ id }) => id);
  assert.equal(new Set(ids).size, ids.length);
  for (const id of ids) assert.match(id, /^[\w-]{22,64}$/);
  const bitsAt = (position) => Math.log2(new Set(ids.map((id) => id[position])).size);
  const bits = [...ids[0]].reduce((sum, _, position) => sum + bitsAt(position), 0);
  assert.ok(bits >= 127, `only ${bits} bits vary`);
});

contract("a task keeps its owner, service, tool, call and trace context", async (world) => {
  const [a, b] = await Promise.all([world.node({ service: "reports" }), world.node()]);
  const stored = { tool: "render", call: '{"page": 1}', trace: '{"traceparent":"x"}', repeatable: true };
  const job = await a.create({ owner: "grace", detached: true, ...stored });
  const rest = {
    attempt: 1,
    reruns: 0,
    node: null,
    continuation: null,
    exchanges: [],
    steps: [],
    lostMs: null,
    cause: null,
    retryOf: null,
    retriedAs: null,
  };
  assert.deepEqual(await b.show(job), { task: job.task, owner: "grace", service: "reports", ...stored, ...rest });
});

contract("a held task names its node", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  const nodeOf = async (node) => (await a.show(await node.create())).node;
  const [first, second, other] = await Promise.all([nodeOf(a), nodeOf(a), nodeOf(b)]);
  assert.equal(first, second);
  assert.notEqual(first, other);
});

contract("a detached task outlives its node, and is finished on another", async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create({ detached: true });
  await a.close();
  await b.setMessage(job, "the webhook came");
  await b.complete(job, '{"paid":true}');
  const task = await b.get(job);
  assert.deepEqual([task.status, task.outcome], ["completed", '{"paid":true}']);
});

contract("a deleted task is not found, by its owner or its worker", async (world) => {
  const node = await world.node();
  const [job, other] = await node.createMany(2, { detached: true });
  await node.delete(job);
  await refused(node.get(job), "not-found");
  await refused(node.complete(job), "not-found");
  assert.deepEqual(await node.get(other), other.task);
  assert.equal(await world.rows(), 1);
});
