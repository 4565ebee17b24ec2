import assert from "node:assert/strict";
import { seeded } from "../harness/random.js";
import { contract, refused } from "./suite/contract.js";

contract("calls made together each get their own reply", async (world) => {
  const node = await world.node();
  const lifecycle = async (_, index) => {
    const job = await node.create({ owner: `owner ${index % 7}`, call: `${index}`, ttl: 100_000 + index });
    assert.equal(job.task.ttlMs, 100_000 + index);
    await node.complete(job, `"result ${index}"`);
    const task = await node.get(job);
    assert.deepEqual([task.id, task.outcome], [job.id, `"result ${index}"`]);
  };
  await Promise.all(Array.from({ length: 200 }, lifecycle));
});

contract("writes to one task that are sent together apply in order", ["batching"], async (world) => {
  const node = await world.node();
  const [cancelled, completed, messaged, answered] = await node.createMany(4);
  await Promise.all([
    node.cancel(cancelled),
    refused(node.complete(cancelled), "finished"),
    node.complete(completed),
    node.cancel(completed),
    ...["one", "two", "three"].map((message) => node.setMessage(messaged, message)),
    node.park(answered, { a: "{}", b: "{}" }),
    node.answer(answered, { a: "1" }),
    node.answer(answered, { a: "2", b: "3" }),
  ]);
  assert.equal((await node.get(cancelled)).status, "cancelled");
  assert.equal((await node.get(completed)).status, "completed");
  assert.equal((await node.get(messaged)).message, "three");
  assert.deepEqual(
    (await node.show(answered)).exchanges.map(({ response }) => response),
    ["1", "3"],
  );
});

contract("random writes sent together end as they do one after the other", ["batching"], async (world, t) => {
  const [node, random] = [await world.node(), seeded(t)];
  const writes = [
    (job, n) => node.setMessage(job, `message ${n}`),
    (job, n) => node.extend(job, 100_000_000 + n),
    (job, n) => node.park(job, { a: "1", b: "2" }, `${n}`),
    (job, n) => node.answer(job, { a: `${n}` }),
    (job, n) => node.answer(job, { a: `${n}`, b: `${n}` }),
    (job, n) => node.complete(job, `${n}`),
    (job) => node.fail(job),
    (job) => node.cancel(job),
    (job) => node.cancel({ ...job, owner: "mallory" }),
    (job) => node.delete(job),
  ];
  const kind = (request) =>
    request.then(
      () => "ok",
      (error) => error.kind,
    );
  const state = (job) =>
    node.show(job).then(
      ({ task, attempt, continuation, exchanges }) => [
        task.status,
        task.ttlMs,
        task.outcome,
        attempt,
        continuation,
        exchanges,
      ],
      (error) => error.kind,
    );
  const compare = async () => {
    const script = Array.from({ length: 6 }, () => [random.pick(writes), random.below(1000)]);
    const [together, apart] = await node.createMany(2, { detached: true });
    const outcomes = await Promise.all(script.map(([write, n]) => kind(write(together, n))));
    const expected = [];
    for (const [write, n] of script) expected.push(await kind(write(apart, n)));
    assert.deepEqual([outcomes, await state(together)], [expected, await state(apart)], script.join("\n"));
  };
  await Promise.all(Array.from({ length: 60 }, compare));
});

contract("a call that the database refuses does not fail the others in its batch", async (world) => {
  const node = await world.node();
  await world.sql(`alter table ${world.table} add check (owner <> 'banned')`);
  const owners = Array.from({ length: 30 }, (_, index) => (index % 13 === 5 ? "banned" : "ada"));
  const outcomes = await Promise.allSettled(owners.map((owner) => node.create({ owner })));
  assert.deepEqual(
    outcomes.map(({ reason }) => reason?.kind),
    owners.map((owner) => (owner === "banned" ? "invalid" : undefined)),
  );
  assert.equal(await world.rows(), 28);
});

// Deadlocks are retried without a word, so success would prove nothing. A trigger records the order.
contract(
  "a batch locks its rows in the order of their ids, so that two cannot deadlock",
  ["batching"],
  async (world) => {
    const node = await world.node();
    const jobs = await node.createMany(60, { detached: true });
    const log = `${world.schema}.written`;
    await world.sql(`
    create table ${log} (place serial, batch bigint, id text collate "C");
    create function ${log}() returns trigger language plpgsql as
      'begin insert into ${log} (batch, id) values (txid_current(), new.id); return new; end';
    create trigger written before update on ${world.table} for each row execute function ${log}()`);
    // A small batch and a large one are sent in different forms.
    for (const size of [7, 60])
      await Promise.all(
        jobs
          .slice(0, size)
          .toReversed()
          .map((job) => node.setMessage(job, `${size}`)),
      );
    const batches = await world.sql(`
    select count(*)::int as size, array_agg(id order by place) = array_agg(id order by id) as sorted
    from ${log} group by batch`);
    assert.ok(batches.some(({ size }) => size > 1));
    assert.deepEqual(
      batches.filter(({ sorted }) => !sorted),
      [],
    );
  },
);
