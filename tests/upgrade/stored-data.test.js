// What release 0.1.0 stored opens whole, and its unfinished tasks go on. released/record.js made the data.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, test } from "node:test";
import { Store } from "../../host/js/dist/index.js";
import { assertFailed, openKeys, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { defer } from "../harness/cleanup.js";
import { Client, accept, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { within } from "../harness/wait.js";
import { assertResultsKept, releasedSchema, timeless, worldOn } from "./database.js";
import { recordedFacts } from "./released/dump.js";
import { released } from "./released/release.js";
import * as servers from "./released/servers.js";

const facts = recordedFacts();

/** A dead node's tasks wait for one lease, which is 10 s in the example servers. */
const RESCUE = { timeout: 90_000, interval: 200 };

const resultOf = async (client, { id }) => text(await client.result(id, RESCUE));

async function assertUnchanged(client, ...recorded) {
  for (const { id, task } of recorded) assert.deepEqual(timeless(await client.get(id)), timeless(task));
}

async function assertInterrupted(client, { id }) {
  assert.match((await client.reach(id, "failed", RESCUE)).error.message, /interrupted/i);
}

describe("the data of release 0.1.0", { concurrency: true }, () => {
  for (const host of ["wasmtime", "javascript"]) {
    test(`opens in the store on ${host}`, async (t) => {
      const { parked, sleeping, keyed, handles, repeatable, unrepeatable, detached } = facts.store;
      const world = await worldOn(t, new Driver(t, host), await releasedSchema(t));
      const node = await world.node({ service: "library", leaseMs: 3000 });
      await assertResultsKept(node);
      for (const job of facts.store.finished) assert.equal((await node.show(job)).call, job.task.outcome);
      await refused(node.get({ ...keyed, owner: "eve" }), "not-found");
      await refused((await world.node({ service: "another" })).get(keyed), "not-found");

      const again = await node.create(keyed.key);
      assert.deepEqual([again.id, again.task.outcome, again.claim], [keyed.id, "42", null]);
      await refused(node.create({ ...keyed.key, call: "{}" }), "conflict");

      const read = (name) => node.call("read", { ...handles.terms, handle: handles[name] });
      for (const name of ["earlierKey", "signed", "sealed", "unused"]) assert.equal(await read(name), name);
      for (const name of ["used", "unused"]) await refused(read(name), "used");

      await node.complete(detached, '"from outside"');
      assert.equal((await node.get(detached)).outcome, '"from outside"');

      assert.deepEqual(openKeys(await node.get(parked)), ["other"]);
      await node.answer(parked, { other: "2" });
      await node.accept();
      const runs = {};
      for (let count = 0; count < 3; count++) {
        const { id, detail } = await within("a task to resume", node.nextRun(), RESCUE.timeout);
        runs[id] = detail;
      }
      assert.deepEqual(Object.keys(runs).sort(), [parked.id, sleeping.id, repeatable.id].sort());
      const { call, continuation, exchanges } = runs[parked.id];
      assert.deepEqual([call, continuation], ['{"n":1.10}', '{"step": 2}']);
      assert.deepEqual(
        exchanges.map(({ key, request, response }) => [key, request, response]),
        [
          ["clé", '{"q":1}', '"😀"'],
          ["other", '{"q":2}', "2"],
        ],
      );
      assert.equal(runs[sleeping.id].continuation, '"slept"');
      assertFailed(await node.reaches(unrepeatable, "failed"), /interrupted/i);
    });
  }

  test("goes on under a gateway's default service", async (t) => {
    const { completed, failed, cancelled, parked, answered, look, set, charge, cursor } = facts.gateway;
    const client = await servers.gateway(t, await releasedSchema(t));
    await assertUnchanged(client, completed, failed, cancelled, parked);
    const reply = await (await client.open("tasks/get", { taskId: completed.id })).text();
    assert.ok(reply.includes(completed.raw), reply);
    await assert.rejects(new Client(client.url, { owner: "eve" }).get(completed.id), { code: -32602 });
    await assert.rejects(client.get(facts.demo.parked.id), { code: -32602 });
    assert.deepEqual((await client.request("prompts/list", { cursor })).prompts, [{ name: "second" }]);

    await client.answer(parked.id, accept({ name: "two" }));
    await client.answer(parked.id, accept({ name: "three" }));
    const resumed = (...answers) => JSON.stringify({ began: "before", answers, ended: "after" });
    assert.equal(await resultOf(client, parked), resumed("one", "two", "three"));
    assert.equal(await resultOf(client, answered), resumed("late"));
    assert.equal(await resultOf(client, look), "ran look");
    assert.equal(await resultOf(client, set), "ran set");
    await assertInterrupted(client, charge);
  });

  test("is not run again by a gateway an hour later, unless its tool is read-only", async (t) => {
    const client = await servers.gateway(t, await releasedSchema(t, { since: "1 hour" }));
    assert.equal(await resultOf(client, facts.gateway.look), "ran look");
    assert.match((await client.reach(facts.gateway.set.id, "failed", RESCUE)).error.message, /only idempotent/);
  });

  test("goes on under the demonstration", async (t) => {
    const client = await servers.demo(t, await releasedSchema(t));
    await client.answer(facts.demo.parked.id, accept({ name: "Ada" }));
    assert.match(await resultOf(client, facts.demo.parked), /Hello, Ada/);
  });

  test("goes on under the rmcp adapter", async (t) => {
    const { completed, parked, answered, repeatable, unrepeatable } = facts.rmcp;
    const client = servers.rmcp(t, await releasedSchema(t));
    await assertUnchanged(client, completed, parked);
    await client.answer(parked.id, accept({}));
    assert.equal(await resultOf(client, parked), "refunded 400 cents");
    assert.equal(await resultOf(client, answered), "refunded 500 cents");
    assert.equal(await resultOf(client, repeatable), "counted 10 shelves");
    await assertInterrupted(client, unrepeatable);
  });

  test("goes on under the JavaScript adapter", async (t) => {
    const { completed, parked, answered, repeatable, unrepeatable } = facts.javascript;
    const client = await servers.javascript(t, await releasedSchema(t));
    await assertUnchanged(client, completed, parked);
    await client.answer(parked.id, accept({ confirm: true }));
    assert.equal(await resultOf(client, parked), "deleted a.txt");
    assert.equal(await resultOf(client, answered), "deleted b.txt");
    assert.equal(await resultOf(client, repeatable), "rerun is done");
    await assertInterrupted(client, unrepeatable);
  });
});

test("a PGlite folder of release 0.1.0 opens, and its parked task goes on", async (t) => {
  const dataDir = tempDir(t);
  const old = await import(pathToFileURL(join(await released(), "host/js/dist/index.js")));
  const before = await old.Store.open({ dataDir });
  const create = () => before.create("ada", { tool: "echo", call: "{}" });
  const [finished, parked] = [await create(), await create()];
  await finished.worker.complete("[1.10]");
  await parked.worker.park([{ key: "sure", request: "{}" }], '"state"');
  const handle = await before.handles.mint("payload", { purpose: "cart", lifetimeMs: 600_000 });
  const result = await before.get("ada", finished.task.id);
  await before.close();

  const store = await Store.open({ dataDir });
  defer(t, () => store.close());
  assert.deepEqual(await store.get("ada", finished.task.id), result);
  assert.equal(String(await store.handles.read(handle, { purpose: "cart" })), "payload");
  await store.answer("ada", parked.task.id, [{ key: "sure", response: "true" }]);
  const { value: run } = await within("the parked task", (await store.accept()).next());
  assert.deepEqual([run.detail.task.id, run.detail.continuation], [parked.task.id, '"state"']);
});
