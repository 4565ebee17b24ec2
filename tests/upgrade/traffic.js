// Tasks of every kind, made, answered and read through several nodes at once, with a check of each.
import assert from "node:assert/strict";
import { defer } from "../harness/cleanup.js";
import { until } from "../harness/wait.js";

const PATIENTLY = { timeout: 120_000 };

export class Traffic {
  /** The nodes that new tasks use. */
  nodes = [];
  /** The longest that any one call has taken, in milliseconds. */
  longestCall = 0;
  #count = 0;
  #ended = 0;
  #stopping = false;
  #clients = [];
  #runs = [];
  #failures = [];
  #inUse = [];

  constructor(t) {
    defer(t, () => void (this.#stopping = true));
  }

  /** Sends traffic through `node` too, and has it finish whatever it takes from the queue. */
  async add(node) {
    await node.accept();
    this.nodes.push(node);
    const finishRuns = async () => {
      for (let run; (run = await node.nextRun());) {
        this.#runs.push({ node, id: run.id });
        const { call, continuation, exchanges } = run.detail;
        await this.#timed(node.complete(run, `[${call},${continuation},${exchanges[0].response}]`));
      }
    };
    node.finishing = finishRuns().catch((error) => this.#failures.push(error));
    return node;
  }

  /** Takes `node` out of use and closes it, as a rolling deploy does. */
  async retire(node) {
    this.nodes = this.nodes.filter((other) => other !== node);
    await this.#until("a node's tasks to end", () => !this.#inUse.flat().includes(node));
    await node.stopAccepting();
    await node.finishing;
    await node.close();
  }

  start(clients = 8) {
    this.#clients = Array.from({ length: clients }, async (_, client) => {
      while (!this.#stopping) {
        const n = this.#count++;
        // Over time, each pair of nodes meets each kind of task.
        const at = (turn) => this.nodes[Math.floor(turn) % this.nodes.length];
        this.#inUse[client] = [at(n / 5), at(n / 5 / this.nodes.length)];
        await this.#oneTask(n, ...this.#inUse[client]).catch((error) => this.#failures.push(error));
        this.#ended++;
      }
    });
  }

  /** Waits until `count` more tasks have been seen to end rightly. */
  progress(count) {
    const goal = this.#ended + count;
    return this.#until(`${count} more tasks`, () => this.#ended >= goal);
  }

  /** How many tasks `node` has taken from the queue. */
  taken(node) {
    return this.#runs.filter((run) => run.node === node).length;
  }

  /** Lets the tasks under way end, and gives the number of all. None may have failed or run twice. */
  async stop() {
    this.#stopping = true;
    await Promise.all(this.#clients);
    assert.ifError(this.#failures[0]);
    assert.equal(new Set(this.#runs.map(({ id }) => id)).size, this.#runs.length);
    return this.#ended;
  }

  async #until(what, condition) {
    await until(what, () => this.#failures.length > 0 || condition(), PATIENTLY);
    assert.ifError(this.#failures[0]);
  }

  async #timed(call) {
    const sent = performance.now();
    const reply = await call;
    this.longestCall = Math.max(this.longestCall, performance.now() - sent);
    return reply;
  }

  async #oneTask(n, maker, reader) {
    const call = `{"n":${n}.10}`;
    const key = n % 2 ? { idempotencyKey: `key-${n}` } : {};
    const job = await this.#timed(maker.create({ owner: `owner-${n % 7}`, call, ...key }));
    const reach = async (status) => {
      const ended = (task) => (task.status === status || task.outcome) && task;
      const task = await until(
        `task ${n} to be ${status}`,
        async () => ended(await this.#timed(reader.get(job))),
        PATIENTLY,
      );
      assert.equal(task.status, status, JSON.stringify(task));
      return task;
    };
    const completesAs = async (outcome) => assert.equal((await reach("completed")).outcome, outcome);

    switch (n % 5) {
      case 0:
        await this.#timed(maker.park(job, { sure: "{}" }, `"state ${n}"`));
        await this.#timed(reader.answer(job, { sure: `${n}` }));
        return completesAs(`[${call},"state ${n}",${n}]`);
      case 1: {
        const asked = maker.ask(job, { sure: "{}" });
        await reach("input_required");
        await this.#timed(reader.answer(job, { sure: `${n}` }));
        await this.#timed(maker.complete(job, (await asked)[0].response));
        return completesAs(`${n}`);
      }
      case 2:
        await this.#timed(reader.cancel(job));
        assert.equal(await maker.stopped(job), "cancelled");
        return reach("cancelled");
      case 3:
        await this.#timed(maker.fail(job, `{"code":-32000,"message":"no ${n}"}`));
        return assert.match((await reach("failed")).outcome, new RegExp(`"no ${n}"`));
      default:
        await this.#timed(maker.setMessage(job, "half way"));
        await this.#timed(maker.complete(job, call));
        return completesAs(call);
    }
  }
}
