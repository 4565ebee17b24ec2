// What is particular to the JavaScript API. The contract suite covers the rest.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { describe, test } from "node:test";
import pg from "pg";
import { Store } from "../../host/js/dist/index.js";
import { Room } from "../../host/js/dist/room.js";
import { defer } from "../harness/cleanup.js";
import { testSchema } from "../harness/database.js";
import { pgbouncer } from "../harness/pgbouncer.js";
import { freePort } from "../harness/process.js";
import { proxy } from "../harness/proxy.js";
import { until } from "../harness/wait.js";

const echo = { tool: "echo", call: "{}" };

function pool(t, connectionString, options) {
  const made = new pg.Pool({ connectionString, ...options });
  defer(t, () => made.end());
  return made;
}

async function open(t, { url, schema } = testSchema(t), options = {}) {
  const store = await Store.open({ database: pool(t, url), schema, channel: schema, onWarning() {}, ...options });
  defer(t, () => store.close().catch(() => {}));
  return store;
}

describe("the JavaScript store", { concurrency: 3 }, () => {
  test("heartbeats go on while the program has used up its pool", async (t) => {
    const where = testSchema(t);
    const database = pool(t, where.url, { max: 1 });
    await open(t, where, { database, leaseMs: 1000 });
    const client = await database.connect();
    defer(t, () => client.release());
    const seen = async () =>
      (await client.query(`select seen_at from ${where.schema}.mcp_durable_tasks_nodes`)).rows[0];
    const before = await seen();
    await until("a lease of heartbeats", async () => (await seen()).seen_at - before.seen_at > 1000);
  });

  test("a value of the wrong type is refused by name, and its batch goes on", async (t) => {
    const store = await open(t);
    const { task, worker } = await store.create("ada", echo);
    const refusals = [
      [store.create(7, echo), /owner/],
      [store.create("ada\ud800", echo), /owner.*surrogate/],
      [store.create("ada", { tool: "echo", call: {} }), /call/],
      [store.create("ada", { ...echo, ttl: -1 }), /ttl/],
      [store.create("ada", { ...echo, repeatable: "false" }), /repeatable/],
      [store.get("ada", undefined), /id/],
      [store.answer("ada", task.id, { a: "1" }), /answers/],
      [worker.setMessage("\udc00"), /message/],
      [worker.complete({}), /result/],
      [worker.extend(1.5), /ttl/],
      [store.operator.list({ status: "done" }), /status/],
      [store.handles.mint("1", { purpose: "p", lifetimeMs: NaN }), /lifetimeMs/],
    ].map(([call, message]) => assert.rejects(call, { name: "StoreError", kind: "invalid", message }));
    assert.deepEqual((await Promise.all([store.get("ada", task.id), ...refusals]))[0], task);
  });

  test("a bad option is refused by name, and never falls back to the embedded database", async () => {
    for (const [options, message] of [
      ["postgres://127.0.0.1/db", /options/],
      [{ pool: {} }, /"pool"/],
      [{ database: "postgres://127.0.0.1/db" }, /pg\.Pool/],
      [{ database: null }, /pg\.Pool/],
      [{ database: new pg.Client() }, /pg\.Pool/],
      [{ leaseMs: "10s" }, /leaseMs/],
    ]) {
      await assert.rejects(Store.open(options), { kind: "invalid", message });
    }
  });

  test("an unreachable database is a retryable error that names the cause and no password", async (t) => {
    const database = pool(t, `postgres://ada:hunter2@localhost:${await freePort()}/db`);
    const error = await Store.open({ database, patienceMs: 50, onWarning() {} }).catch((error) => error);
    assert.equal(error.retryable, true);
    assert.match(error.message, /ECONNREFUSED/);
    assert.doesNotMatch(error.message, /hunter2/);
  });

  test("an abort ends a wait with its reason, and a finished wait leaves no listener", async (t) => {
    const store = await open(t);
    const { task, worker } = await store.create("ada", echo);
    const controller = new AbortController();
    const changes = store.watch("ada", task.id, controller);
    await changes.next();
    assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
    const waiting = changes.next();
    controller.abort(new Error("enough"));
    await assert.rejects(waiting, /enough/);
    await assert.rejects(worker.ask([{ key: "a", request: "{}" }], controller), /enough/);
    assert.equal((await store.get("ada", task.id)).status, "working");
  });

  test("leaving the loop over runs gives up the tasks not yet delivered", async (t) => {
    const store = await open(t);
    for (let count = 0; count < 2; count++)
      await (await store.create("ada", { ...echo, repeatable: true })).worker.park([], "{}");
    const holders = async () =>
      Promise.all((await store.operator.list()).tasks.map(async ({ id }) => (await store.operator.show(id)).node));
    for await (const { worker } of await store.accept()) {
      await until("both to be taken", async () => (await holders()).every(Boolean));
      await worker.complete("1");
      break;
    }
    await until("none to be held", async () => !(await holders()).some(Boolean));
    const { completed, working } = await store.operator.count();
    assert.deepEqual([completed, working], [1, 1]);
  });

  test("a pool of one connection with its own type parsers serves two stores and stays open", async (t) => {
    const { url, schema } = testSchema(t);
    const database = pool(t, url, { max: 1, types: { getTypeParser: () => (text) => `${text}` } });
    for (const table of ["one", "two"]) {
      const store = await open(t, { url, schema }, { database, table });
      const { task, worker } = await store.create("ada", echo);
      await worker.complete("1");
      assert.equal((await store.get("ada", task.id)).outcome, "1");
      await store.close();
    }
    assert.ok((await database.query("select from pg_prepared_statements")).rowCount > 0);
    assert.equal(database.listenerCount("error"), 0);
  });

  test("connections that die while idle do not end the process", async (t) => {
    const { url, schema } = testSchema(t);
    const network = await proxy(t, url);
    const database = pool(t, network.url);
    const store = await open(t, { url, schema }, { database, passive: true });
    const { task } = await store.create("ada", { ...echo, detached: true });
    assert.equal(database.idleCount, 1);
    network.cut();
    await until("the pool to notice", () => database.idleCount === 0);
    assert.deepEqual(await store.get("ada", task.id), task);
  });

  test("behind PgBouncer it works with no setting, and another pool restores LISTEN", async (t) => {
    const { url, schema } = testSchema(t);
    const pooled = { url: (await pgbouncer(t, url, { default_pool_size: 2 })).url, schema };
    const [plain, listening] = await Promise.all([open(t, pooled), open(t, pooled, { listen: pool(t, url) })]);
    const lifecycle = async () => (await plain.create("ada", echo)).worker.complete("1");
    for (let round = 0; round < 10; round++)
      await Promise.all([lifecycle(), listening.operator.count(), plain.operator.count()]);
    await until("notifications", () => listening.hearing);
  });

  test("large results wait for room in order, and a close waits behind them", async () => {
    const room = new Room();
    const [sent, replies] = [[], {}];
    const send = (name) => () => (sent.push(name), (replies[name] = Promise.withResolvers()).promise);
    const first = room.enter(200 << 20, send("first"));
    const second = room.enter(300 << 20, send("second"));
    room.enterInTurn(0, send("close"));
    room.enter(100, send("small"));
    assert.deepEqual(sent, ["first", "small"]);
    replies.first.reject(new Error("refused"));
    await assert.rejects(first, /refused/);
    await until("the second to be sent", () => replies.second);
    replies.second.resolve();
    await second;
    await until("the close to be sent", () => replies.close);
    assert.deepEqual(sent, ["first", "small", "second", "close"]);
  });

  test("large results that all fit are sent in separate turns of the event loop", async () => {
    const room = new Room();
    let sent = 0;
    const all = [1, 2, 3].map(() => room.enter(10 << 20, async () => void sent++));
    await all[0];
    assert.equal(sent, 1);
    await Promise.all(all);
  });

  test("a close that waits for the database can be aborted", async (t) => {
    const { url, schema } = testSchema(t);
    const network = await proxy(t, url);
    const store = await open(t, { url: network.url, schema });
    const { worker } = await store.create("ada", echo);
    network.refuse();
    const completed = assert.rejects(worker.complete("1"), { kind: "closed" });
    await assert.rejects(store.close({ signal: AbortSignal.timeout(100) }), { name: "TimeoutError" });
    await completed;
    assert.equal(worker.signal.reason.reason, "superseded");
  });
});
