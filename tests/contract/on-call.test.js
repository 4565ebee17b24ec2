// What owners and operators use to find tasks, and to put things right.
import assert from "node:assert/strict";
import { sleep, until } from "../harness/wait.js";
import { contract, refused } from "./suite/contract.js";

const ids = ({ tasks }) => tasks.map(({ id }) => id);

contract("an owner pages through their own tasks, newest first, wherever each one is", async (world) => {
  const node = await world.node();
  const jobs = [];
  for (let place = 0; place < 9; place++) {
    jobs.unshift(await node.create({ call: JSON.stringify({ text: "é".repeat(600) }) }));
    await [() => {}, node.complete, node.park][place % 3](jobs[0]);
    await Promise.all([node.create({ owner: "grace" }), node.create({ hidden: true })]);
    await sleep(2);
  }
  const pages = [await node.listOwn("ada", 4)];
  while (pages.at(-1).next) pages.push(await node.listOwn("ada", 4, pages.at(-1).next));
  assert.deepEqual(pages.flatMap(ids), ids({ tasks: jobs }));
  assert.equal(pages[0].tasks[0].callStart, `{"text":"${"é".repeat(507)}`);
  await refused(node.listOwn(""), "invalid", /owner/);
});

contract("each end has its cause, can be found by it, and is reported once", ["operator"], async (world) => {
  const node = await world.node({ reportEndings: true });
  const endings = [
    [null, (job) => node.complete(job, '{"content":[{"isError":true}],"isError":false}')],
    ["tool-error", (job) => node.complete(job, '{"content":[], "isError": true}')],
    ["error", node.fail],
    ["interrupted", node.release],
    ["unstorable", (job) => refused(node.complete(job, "not JSON"), "invalid")],
    ["cancelled-by-owner", node.cancel],
    ["cancelled-by-operator", ({ id }) => node.call("cancelAny", { task: id })],
    // Nobody reads this one, so it is the sweep that finds it overdue.
    ["expired", () => sleep(20).then(node.sweep), { ttl: 10, keepMs: 60_000, detached: true }],
  ];
  const expected = [];
  for (const [cause, end, options] of endings) {
    const job = await node.create(options);
    await end(job);
    await until("the report", async () => (await node.call("endings")).length > expected.length);
    await node.cancel(job);
    const { id, status, createdAt, updatedAt } = await node.get(job);
    expected.push({
      id,
      owner: "ada",
      service: "default",
      tool: "echo",
      status,
      cause,
      createdAt,
      endedAt: updatedAt,
      attempts: 1,
    });
    if (cause) assert.deepEqual(ids(await node.list({ cause })), [job.id]);
  }
  await node.complete(await node.create({ hidden: true }));
  assert.deepEqual(await node.call("endings"), expected);
  assert.equal((await node.list({ status: "failed" })).tasks.length, 4);
});

contract("a retry is a new task with the same call, made once, and the two are linked", ["operator"], async (world) => {
  const [node, operator] = await Promise.all([world.node({ service: "own" }), world.node({ passive: true })]);
  const retry = ({ id }) => operator.call("retry", { task: id });
  const job = await node.create({ call: '{"n":1}', ttl: 50_000 });
  await refused(retry(job), "conflict", /failed/);
  await node.fail(job);
  const copy = await retry(job);
  assert.deepEqual([copy.status, copy.ttlMs, (await retry(job)).id], ["working", 50_000, copy.id]);
  await node.accept();
  const run = await node.nextRun();
  assert.deepEqual([run.id, run.owner, run.detail.call, run.detail.retryOf], [copy.id, "ada", '{"n":1}', job.id]);
  assert.equal((await node.show(job)).retriedAs, copy.id);
  await node.complete(run);
  assert.equal((await node.get(run)).status, "completed");
  await refused(retry(run), "conflict");
});

contract("the backlog shows a stranded service, and moving its tasks mends it", ["operator"], async (world) => {
  const [old, next] = await Promise.all(["v1", "v2"].map((service) => world.node({ service, realm: "reports" })));
  const [asking, ready, running, done] = await old.createMany(4);
  await Promise.all([old.park(asking, { go: "{}" }), old.park(ready), old.complete(done)]);
  await next.accept();
  const [{ oldestWaitingMs, ...stranded }] = await next.call("backlog");
  assert.deepEqual(stranded, { service: "v1", tool: "echo", running: 1, waiting: 1, parked: 1, served: false });
  assert.equal(typeof oldestWaitingMs, "number");

  assert.equal(await next.call("move", { from: "v1", to: "v2" }), 2);
  assert.equal((await next.nextRun()).id, ready.id);
  await next.answer(asking, { go: "true" });
  assert.equal((await next.nextRun()).id, asking.id);
  assert.equal((await next.show(running)).service, "v1");
});

contract("erasing an owner removes all of theirs, stops their work and says how much", ["operator"], async (world) => {
  const [node, other] = await Promise.all([world.node({ leaseMs: 4000 }), world.node({ service: "other" })]);
  const [running, done] = await node.createMany(2, { call: '"12345678"' });
  await node.saveStep(running, "one", "123");
  await node.complete(done, "12345");
  await other.createMany(1100, { detached: true });
  const stranger = await node.create({ owner: "grace" });
  assert.deepEqual(await other.call("erase", { owner: "ada" }), { tasks: 1102, bytes: 2228 });
  assert.equal(await node.stopped(running), "deleted");
  assert.deepEqual([ids(await node.list()), await world.rows(`${world.table}_steps`)], [[stranger.id], 0]);
});

contract("each node is listed with what it does", ["operator"], async (world) => {
  const node = await world.node({ service: "reports", about: '{"host":"a"}' });
  const [, completed, failed] = await node.createMany(3);
  await Promise.all([node.complete(completed), node.fail(failed)]);
  await node.accept();
  const [listed] = await until("a heartbeat", async () => {
    const nodes = await node.call("nodes");
    return nodes[0].accepting && nodes;
  });
  const { service, about, live, running } = listed;
  assert.deepEqual(
    [service, about, live, running, listed.completed, listed.failed],
    ["reports", '{"host":"a"}', true, 1, 1, 1],
  );
  assert.match(listed.release, /^\d+\.\d+\.\d+$/);
});
