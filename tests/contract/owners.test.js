import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { sleep } from "../harness/wait.js";
import { contract, refused } from "./suite/contract.js";

const OPERATIONS = {
  get: (node, job) => node.get(job),
  answer: (node, job) => node.answer(job, { name: "{}" }),
  cancel: (node, job) => node.cancel(job),
  delete: (node, job) => node.delete(job),
};

contract("another owner's task, a discarded task and a missing task look the same", async (world) => {
  const node = await world.node({ sweep: false });
  const discarded = await node.create({ detached: true, ttl: 50 });
  const [missing, foreign] = await Promise.all([node.create(), node.create({ owner: "grace" })]);
  await node.delete(missing);
  await sleep(120);
  const operations = Object.values(OPERATIONS);
  if (world.has("waiting")) operations.push((node, job) => node.watch(job)());
  for (const operation of operations) {
    const messages = new Set();
    for (const { id } of [discarded, missing, foreign]) {
      const error = await refused(operation(node, { owner: "ada", id }), "not-found");
      messages.add(error.message.replace(id, "ID"));
    }
    assert.equal(messages.size, 1, [...messages].join(" / "));
  }
});

contract("a stranger's answer, cancel and delete have no effect at all", async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  await a.park(job, { name: "{}" });
  const before = await a.show(job);
  for (const owner of ["mallory", "Ada", "ada ", "ad", "%", "ada' or '1'='1", "аda"]) {
    for (const node of [a, b]) {
      await Promise.all(Object.values(OPERATIONS).map((run) => refused(run(node, { ...job, owner }), "not-found")));
    }
  }
  assert.deepEqual(await a.show(job), before);
});

contract("a stranger who asks along with the owner gets nothing", async (world) => {
  const node = await world.node();
  const job = await node.create();
  const stranger = { ...job, owner: "mallory" };
  const [, own] = await Promise.all([
    refused(node.get(stranger), "not-found"),
    node.get(job),
    refused(node.get(stranger), "not-found"),
  ]);
  assert.deepEqual(own, job.task);
});

contract("a stranger cannot watch a task that its owner is watching", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  const next = node.watch(job);
  await next();
  const changed = next();
  await refused(node.watch({ ...job, owner: "mallory" })(), "not-found");
  await node.setMessage(job, "private");
  assert.equal((await changed).message, "private");
});

contract("a stranger's cancel does not stop the worker", ["held"], async (world) => {
  const node = await world.node();
  const job = await node.create();
  await refused(node.cancel({ ...job, owner: "mallory" }), "not-found");
  await node.delete(job);
  assert.equal(await node.stopped(job), "deleted");
});

contract("an empty owner is refused", async (world) => {
  const node = await world.node();
  const job = await node.create();
  await refused(node.create({ owner: "" }), "invalid", /owner/);
  for (const run of Object.values(OPERATIONS)) await refused(run(node, { ...job, owner: "" }), "invalid", /owner/);
  assert.equal(await world.rows(), 1);
});

contract("any text that is not a task's id is not found", async (world) => {
  const node = await world.node();
  const { id } = await node.create();
  for (const odd of [
    "",
    "%",
    "\0",
    `${id}\0`,
    `${id} `,
    id.slice(0, -1),
    "'; drop table x",
    "😀",
    "x".repeat(100_000),
  ]) {
    await Promise.all(
      Object.values(OPERATIONS).map((run) => refused(run(node, { owner: "ada", id: odd }), "not-found")),
    );
  }
});

contract("the longest names are stored, queued and listed, and a longer owner is refused by name", async (world) => {
  // Random text does not compress, so an index entry would have to hold all of it.
  const name = (seed, bytes) =>
    createHash("shake256", { outputLength: bytes / 2 })
      .update(seed)
      .digest("hex");
  const [service, tool, owner] = ["service", "tool", "owner"].map((seed) => name(seed, 2000));
  const node = await world.node({ service });
  const job = await node.create({ owner, tool, idempotencyKey: "k", detached: false, start: "elsewhere" });
  assert.deepEqual(
    (await node.listOwn(owner)).tasks.map(({ id }) => id),
    [job.id],
  );
  await refused(node.create({ owner: name("owner", 2002) }), "invalid", /owner/);
});

contract("an owner reaches a task only in its realm, which by default is the service", async (world) => {
  const [one, two, sibling] = await Promise.all([
    world.node({ service: "one" }),
    world.node({ service: "two" }),
    world.node({ service: "one, next version", realm: "one" }),
  ]);
  const job = await one.create({ idempotencyKey: "k" });
  await one.park(job, { approve: "{}" });
  const parked = await one.get(job);
  for (const attempt of [two.get, two.answer, two.cancel, two.delete]) {
    await refused(attempt(job, { approve: "true" }), "not-found");
  }
  assert.deepEqual((await two.listOwn("ada")).tasks, []);
  assert.notEqual((await two.create({ idempotencyKey: "k" })).id, job.id);

  assert.deepEqual(await sibling.get(job), parked);
  assert.equal((await sibling.create({ idempotencyKey: "k" })).id, job.id);
  await sibling.cancel(job);
  assert.equal((await one.get(job)).status, "cancelled");
});
