// Plays one case of the table against one server. Each step of a case is an object, and the first of
// its keys names a method of `Player`.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { Store } from "../../host/js/dist/index.js";
import { defer } from "../harness/cleanup.js";
import { testSchema, uniqueName } from "../harness/database.js";
import { Client, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { proxy } from "../harness/proxy.js";
import { until, within } from "../harness/wait.js";

/** Checks the members that the pattern has. An array must be as long, and a regular expression matches text. */
export function assertLike(actual, pattern, whole = actual) {
  const complaint = `${JSON.stringify(whole)} has ${JSON.stringify(actual)}, not ${pattern?.source ?? JSON.stringify(pattern)}`;
  if (pattern instanceof RegExp) return assert.ok(typeof actual === "string" && pattern.test(actual), complaint);
  if (!(pattern instanceof Object)) return assert.equal(actual, pattern, complaint);
  assert.ok(actual instanceof Object && (!Array.isArray(pattern) || actual.length === pattern.length), complaint);
  for (const [key, part] of Object.entries(pattern)) assertLike(actual[key], part, whole);
}

export function readJournal(folder) {
  const file = join(folder, "journal");
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
}

/** A schema with one running node, and a store through which a test looks behind the server. */
export async function openFleet(t, target, { proxied, ...overrides } = {}) {
  const db = testSchema(t);
  const link = proxied ? await proxy(t, db.url) : undefined;
  const { schema } = db;
  const settings = {
    url: link?.url ?? db.url,
    schema,
    service: "scripted",
    leaseMs: 30_000,
    maxAttempts: 3,
    ...overrides,
  };
  const database = new pg.Pool({ connectionString: db.url, max: 2, idleTimeoutMillis: 500 });
  const store = await Store.open({ database, schema, channel: schema, service: settings.service, passive: true });
  defer(t, () => store.close().then(() => database.end()));
  const start = (changes) => target.start(t, { ...settings, ...changes });
  return { db, link, store, start, node: await start() };
}

/** Whether a case disturbs its node or its database, and so needs its own. */
export const disturbs = ({ steps }) => steps.some((step) => step.kill || step.start || step.signal || step.database);

export class Player {
  #fleet;
  #folder;
  #owner = uniqueName("owner");
  /** Each task's id and client, under the name it was given `as`. The latest is under `undefined`. */
  #tasks = new Map();
  #last;
  #background = [];

  constructor(t, fleet) {
    this.#fleet = fleet;
    this.#folder = tempDir(t);
  }

  async play(steps) {
    for (const [index, step] of steps.entries()) {
      try {
        await this[Object.keys(step)[0]](step);
      } catch (cause) {
        const { stderr } = this.#fleet.node.child;
        throw new Error(`step ${index + 1}, ${JSON.stringify(step).slice(0, 200)}\n${stderr}`, { cause });
      }
    }
    for (const reply of await Promise.all(this.#background)) assertLike(reply, { result: {} });
  }

  /** Calls a tool. The reply must be `like` the pattern, or else a task. */
  async call({ call: name, script, client, meta, headers, like, as, sameTask, background }) {
    const params = { name, arguments: { folder: this.#folder, script }, _meta: meta };
    const replying = this.#client(client).send("tools/call", params, { headers });
    if (background) return this.#background.push(replying);
    const reply = await within("the reply", replying, 60_000);
    assertLike(reply, like ?? { result: { resultType: "task", taskId: /./ } });
    this.#last = { params, client, result: reply.result };
    if (sameTask) assert.equal(reply.result.taskId, this.#id());
    if (reply.result?.taskId) this.#tasks.set(as, reply.result.taskId).set(undefined, reply.result.taskId);
  }

  /** Sends the last call again, with its `requestState` and this answer. */
  async retry({ retry: answer, script, client, like }) {
    const { params, result } = this.#last;
    const inputResponses = { [Object.keys(result.inputRequests)[0]]: answer };
    const args = { script: script ?? params.arguments.script, folder: this.#folder };
    const retry = { ...params, arguments: args, inputResponses, requestState: result.requestState };
    assertLike(await this.#client({ ...this.#last.client, ...client }).send("tools/call", retry), like);
  }

  /** Sends one of the extension's requests for the task. */
  async request({ request: method, client, like, eventually }) {
    const params = { taskId: this.#id(), ...(method === "tasks/update" && { inputResponses: {} }) };
    const check = async () => (assertLike(await this.#client(client).send(method, params), like), true);
    await (eventually ? until("such a reply", check) : check());
  }

  /** Waits for the task to have this status, and to be `like` the pattern. */
  async task({ task: status, like = {}, of }) {
    const reached = () => this.#client().reach(this.#id(of), status, { timeout: 60_000 });
    if (status !== "working") return assertLike(await reached(), like);
    await until("such a task", async () => (assertLike(await reached(), like), true));
  }

  /** Waits for the task's one question, which has this key and message, and answers it. */
  async asked({ asked, answer, of }) {
    const [[key, message]] = Object.entries(asked);
    const task = await this.#client().reach(this.#id(of), (task) => task.inputRequests?.[key], { timeout: 60_000 });
    assert.deepEqual(Object.keys(task.inputRequests), [key]);
    assert.equal(task.inputRequests[key].params.message, message);
    await this.#client().update(task.taskId, { [key]: answer });
  }

  /** Answers several open questions at once. */
  async answers({ answers }) {
    await this.#client().update(this.#id(), answers);
  }

  /** Waits for the task to complete with these values. */
  async gives({ gives: values, of }) {
    assertLike(JSON.parse(text(await this.#client().result(this.#id(of), { timeout: 60_000 }))), values);
  }

  /** Waits until the journal is as long as this, and compares it. */
  async journal({ journal, sorted }) {
    const read = () => readJournal(this.#folder);
    await until(`${journal.length} lines in the journal`, () => read().length >= journal.length, { timeout: 60_000 });
    assertLike(sorted ? read().sort() : read(), journal);
  }

  /** Like `journal`, without the lines that steps write. */
  async notes({ notes }) {
    const read = () => readJournal(this.#folder).filter((line) => !line.includes(" "));
    await until(`${notes.length} notes in the journal`, () => read().length >= notes.length, { timeout: 60_000 });
    assertLike(read(), notes);
  }

  open({ open: gate }) {
    writeFileSync(join(this.#folder, gate), "");
  }

  shut({ shut: gate }) {
    rmSync(join(this.#folder, gate));
  }

  /** Waits until no node holds the unfinished task. */
  async parked({ parked: { atLeastTtlMs = 0 } }) {
    const { task } = await until("the task to be parked", async () => {
      const detail = await this.#fleet.store.operator.show(this.#id());
      return detail.node === undefined && detail.continuation !== undefined && detail;
    });
    assert.match(task.status, /working|input_required/);
    assert.ok(task.ttlMs >= atLeastTtlMs, `its time to live is ${task.ttlMs} ms`);
  }

  /** Waits until the owner has this many tasks. */
  async stored({ stored: count }) {
    const list = () => this.#fleet.store.operator.list({ owner: this.#owner });
    await until(`${count} tasks`, async () => (await list()).tasks.length === count);
  }

  /** Stores a task that is parked on one question. */
  async plant({ plant: { call, continuation, key, request }, script }) {
    const args = JSON.stringify({ folder: this.#folder, script });
    const stored = { tool: "plain", call: JSON.stringify(call).replace('"ARGUMENTS"', () => args), detached: true };
    const { task, worker } = await this.#fleet.store.create(this.#owner, stored);
    await worker.park([{ key, request: JSON.stringify(request) }], JSON.stringify(continuation));
    this.#tasks.set(undefined, task.id);
  }

  /** Starts another node with these settings, which gets every later request. */
  async start({ start: settings }) {
    this.#fleet.node = await this.#fleet.start(settings);
  }

  /** Kills the node, with any upstream that it started. */
  async kill() {
    await this.#fleet.node.child.kill();
  }

  signal({ signal }) {
    this.#fleet.node.child.signal(signal);
  }

  async exits({ exits: code }) {
    assert.equal((await within("the node to exit", this.#fleet.node.child.exited, 60_000)).code, code);
  }

  async logged({ logged: pattern }) {
    await this.#fleet.node.child.waitFor(pattern);
  }

  /** Makes it look as if the dead nodes had last been heard of this long ago. */
  async lostAgo({ lostAgo: ms }) {
    const { sql, schema, table } = this.#fleet.db;
    await sql(`update ${schema}.mcp_durable_tasks_nodes set seen_at = seen_at - $1::interval`, [`${ms} ms`]);
    await sql(`update ${table} set updated_at = updated_at - $1::interval`, [`${ms} ms`]);
  }

  async database({ database: action }) {
    const { db, link } = this.#fleet;
    if (action === "refuse") link.refuse();
    else await db.sql(`drop schema ${db.schema} cascade`);
  }

  #client(options) {
    return new Client(this.#fleet.node.url, { owner: this.#owner, ...options });
  }

  #id(name) {
    return this.#tasks.get(name);
  }
}
