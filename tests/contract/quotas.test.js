import assert from "node:assert/strict";
import { until } from "../harness/wait.js";
import { contract, jsonOfSize, refused } from "./suite/contract.js";

const KIB = 1024;

contract("an owner's unfinished tasks stop at the quota, until one ends", async (world) => {
  const node = await world.node({ maxUnfinishedPerOwner: 5 });
  for (let count = 0; count < 20; count++) await node.cancel(await node.create());
  const jobs = [];
  for (let count = 0; count < 5; count++) jobs.push(await node.create({ detached: count % 2 === 0 || !node.holds }));
  await refused(node.create(), "overloaded", /max-unfinished-per-owner \(5\)/);
  await node.create({ owner: "grace" });
  await node.cancel(jobs[0]);
  await until("room for a task", () => node.create());
  await refused(node.create(), "overloaded");
});

contract("a burst does not pass the quota, and another node soon learns of it", ["held"], async (world) => {
  const [first, second] = await world.nodes(2, { maxUnfinishedPerOwner: 32 });
  const made = async (burst) => (await Promise.allSettled(burst)).filter(({ value }) => value).length;
  assert.equal(await made(Array.from({ length: 100 }, () => first.create())), 32);
  await until("a refusal", () => refused(second.create(), "overloaded").then(() => true), { interval: 200 });
  assert.ok((await world.rows()) < 48);
});

contract(
  "results count towards stored bytes, are never refused, and make room when deleted",
  ["held"],
  async (world) => {
    const node = await world.node({ maxStoredBytesPerOwner: 100 * KIB });
    const jobs = await node.createMany(3);
    for (const job of jobs) await node.complete(job, jsonOfSize(60 * KIB));
    await refused(node.create(), "overloaded", /max-stored-bytes-per-owner/);
    await node.create({ owner: "grace", call: jsonOfSize(60 * KIB) });
    await Promise.all(jobs.slice(1).map(node.delete));
    await until("room for a task", () => node.create({ call: jsonOfSize(30 * KIB) }));
    await refused(node.create({ call: jsonOfSize(30 * KIB) }), "overloaded");
  },
);

contract("a call that could never fit the quota is refused for good", async (world) => {
  const node = await world.node({ maxStoredBytesPerOwner: 100 * KIB });
  await refused(node.create({ call: jsonOfSize(101 * KIB) }), "limit", /max-stored-bytes-per-owner/);
});
