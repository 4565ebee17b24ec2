import assert from "node:assert/strict";
import { assertFailed, contract, refused } from "./suite/contract.js";

contract("a cancel or delete sent to any node stops that worker alone", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  const bystander = await a.create();
  const stop = async (node, operation, reason) => {
    const job = await a.create();
    await node[operation](job);
    assert.equal(await a.stopped(job), reason);
  };
  await Promise.all([a, b].flatMap((node) => [stop(node, "cancel", "cancelled"), stop(node, "delete", "deleted")]));
  await a.complete(bystander);
  assert.equal(await a.stopped(bystander), "finished");
});

contract("a cancel from a node of another service stops the worker", ["held"], async (world) => {
  const [a, b] = await Promise.all([world.node(), world.node({ service: "console", realm: "default", passive: true })]);
  const job = await a.create();
  await b.cancel(job);
  assert.equal(await a.stopped(job), "cancelled");
});

contract("a cancel or delete ends the worker's wait for answers", ["waiting"], async (world) => {
  const [a, b] = await world.nodes(2);
  const interrupt = async ([operation, kind]) => {
    const job = await a.create();
    const asked = a.ask(job, { name: "{}" });
    await b.reaches(job, "input_required");
    await b[operation](job);
    await refused(asked, kind);
  };
  await Promise.all(
    [
      ["cancel", "finished"],
      ["delete", "not-found"],
    ].map(interrupt),
  );
});

contract("a worker stops when its task is finished on another node", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  const job = await a.create();
  await b.complete(job);
  assert.equal(await a.stopped(job), "finished");
});

contract("closing a node fails its unrepeatable tasks and hands over the rest at once", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  await b.accept();
  const [once, again] = await Promise.all([a.create(), a.create({ repeatable: true })]);
  const stops = Promise.all([a.stopped(once), a.stopped(again)]);
  await a.close();
  await stops;
  assertFailed(await b.get(once), /node/);
  const run = await b.nextRun();
  assert.deepEqual(run.claim, { task: again.id, attempt: 2 });
});

contract("closing a node finishes the writes queued before it", ["batching"], async (world) => {
  const [a, b] = await world.nodes(2);
  const jobs = await a.createMany(20);
  await Promise.all([...jobs.map((job) => a.complete(job)), a.close()]);
  assert.equal((await b.count()).completed, 20);
});

contract("a task created as its node closes is not left working", ["held"], async (world) => {
  const [a, b] = await world.nodes(2);
  await Promise.allSettled([a.createMany(5), a.close(), a.createMany(5)]);
  assert.equal((await b.count()).working, 0);
});

contract("a closed node ends its waits and refuses new calls", ["waiting"], async (world) => {
  const node = await world.node();
  const job = await node.create({ detached: true });
  const next = node.watch(job);
  await next();
  await node.accept();
  const [watching, run] = [next(), node.nextRun()];
  await node.close();
  await refused(watching, "closed");
  assert.equal(await run, null);
  await refused(node.get(job), "closed");
});

contract("a passive node can neither hold nor wait", ["held"], async (world) => {
  const node = await world.node({ passive: true });
  await refused(node.create(), "invalid", /passive/);
  await refused(node.accept(), "invalid", /passive/);
  const job = await node.create({ detached: true });
  await refused(node.ask(job, { a: "{}" }), "invalid", /passive/);
  await node.complete(job);
  assert.equal((await node.get(job)).status, "completed");
});
