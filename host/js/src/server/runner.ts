// This node's share of the service's tasks: storing them, taking them from the queue, and closing.
import { setTimeout as sleep } from "node:timers/promises";
import { invalid } from "../lower.js";
import { CannotRun, rule, type Safety } from "../mcp.js";
import type { Run, Runs } from "../runs.js";
import type { Store } from "../store.js";
import { extract, inject } from "../trace.js";
import type { Abortable, Task } from "../types.js";
import { Attempt, type Job } from "./attempt.js";
import { Rounds } from "./rounds.js";
import { sleepUntil } from "./steps.js";
import { readCall, writeCall, type Call } from "./stored.js";
import { safetyOf, validated, type Tool } from "./tool.js";
import type { Errors } from "./wire.js";

/** How long a closing node lets a tool run that could start over on another. */
const HAND_OVER_AFTER_MS = 10_000;

/** How long a closing node waits for the replies to clients whose tools have ended. */
const LAST_REPLIES_MS = 2000;

export interface CloseOptions extends Abortable {
  /** The longest time to let tools run. By default there is no limit. */
  graceMs?: number;
}

/** A client's call of a tool. */
export interface Invocation {
  tool: Tool;
  owner: string;
  call: Call;
  /** The arguments as the tool's schema made them. */
  args: unknown;
  meta?: object;
  idempotencyKey?: string;
}

export class Runner {
  readonly #store: Store;
  readonly #errors: Errors;
  readonly #tools = new Map<string, { tool: Tool; safety: Safety }>();
  readonly #closing = new AbortController();
  /** Whatever may yet run a tool on this node. */
  readonly #work = new Set<Promise<unknown>>();
  readonly #replies = new Set<Promise<unknown>>();
  /** Hands over each running task that may start over elsewhere. */
  readonly #movable = new Set<() => void>();
  readonly #canMove = new Map<Safety, boolean>();
  #overdue = false;
  #runs?: Runs;

  constructor(store: Store, tools: Tool[], errors: Errors) {
    this.#store = store;
    this.#errors = errors;
    for (const tool of tools) {
      const safety = safetyOf(tool);
      this.#tools.set(tool.name, { tool, safety });
      this.#canMove.set(
        safety,
        rule((mcp) => mcp.canHandOver(safety)),
      );
    }
    if (this.#tools.size !== tools.length) invalid("each tool's name", "different");
  }

  /** Begins to take the service's waiting tasks, unless the store is passive. */
  async start(): Promise<void> {
    if (this.#store.config.passive) return;
    const runs = (this.#runs = await this.#store.acceptOnly([...this.#tools.keys()]));
    const take = async () => {
      for await (const run of runs) track(this.#work, this.#resume(run));
    };
    track(this.#work, take());
  }

  /** Stores a call as a task, which starts here at once if the queue allows. */
  create(invocation: Invocation): Promise<Task> {
    return track(this.#work, this.#create(invocation));
  }

  /** Keeps the store open while a tool runs inside its request. */
  runInRequest<T>(running: Promise<T>): Promise<T> {
    return track(this.#work, running);
  }

  /** Keeps the store open for a little while, for a client that waits on a task in its request. */
  awaitReply<T>(reply: Promise<T>): Promise<T> {
    return track(this.#replies, reply);
  }

  async close({ graceMs, signal }: CloseOptions): Promise<void> {
    this.#closing.abort();
    const ended = new AbortController();
    const stop = signal ? AbortSignal.any([signal, ended.signal]) : ended.signal;
    const drain = async () => {
      await this.#runs?.stop();
      while (this.#work.size > 0) await Promise.allSettled(this.#work);
      await Promise.race([Promise.allSettled(this.#replies), sleep(LAST_REPLIES_MS, undefined, { signal: stop })]);
    };
    const limit = async () => {
      if (graceMs === undefined) {
        await sleep(HAND_OVER_AFTER_MS, undefined, { signal: stop });
        this.#overdue = true;
        for (const move of this.#movable) move();
      }
      await sleepUntil(Date.now() + (graceMs ?? Infinity), stop);
    };
    await Promise.race([drain(), limit()]).catch(() => {});
    ended.abort();
    await this.#store.close({ signal });
  }

  async #create({ tool, owner, call, args, meta, idempotencyKey }: Invocation): Promise<Task> {
    const { safety } = this.#tools.get(tool.name) as { safety: Safety };
    const { ttl, keepMs, pollIntervalMs } = tool.config;
    const context = meta ? extract(JSON.stringify(meta)) : {};
    const trace = context.parent || context.baggage ? inject("{}", context) : undefined;
    const { task, worker } = await this.#store.create(owner, {
      tool: tool.name,
      call: writeCall(tool.name, call),
      start: this.#store.config.passive || this.#closing.signal.aborted ? "elsewhere" : "when-free",
      repeatable: safety !== "never",
      trace,
      ttl,
      keepMs,
      pollIntervalMs,
      idempotencyKey,
    });
    if (worker) {
      const job = { tool, safety, call, args, task, owner, trace, worker, steps: [], rounds: new Rounds() };
      track(this.#work, this.#run(job));
    }
    return task;
  }

  async #resume({ detail, worker }: Run): Promise<void> {
    let job: Job;
    try {
      const known = this.#tools.get(detail.tool) ?? invalid("its tool", "one that this node has");
      const call = readCall(detail.tool, detail.call);
      const rounds = Rounds.resume(detail, known.safety);
      const { inputSchema } = known.tool.config;
      const args = inputSchema && (await validated(inputSchema, call.arguments ?? {}, "its input"));
      job = { ...detail, ...known, call, args, rounds, worker };
    } catch (error) {
      // During a deploy another node may have the release that can read it.
      const cause = String((error as Error).message).toWellFormed();
      const unsafe = error instanceof CannotRun && error.kind === "not-safe";
      if (!unsafe) this.#store.warn(`task ${detail.task.id} was given back: ${cause}`);
      return (unsafe ? worker.giveUp(cause) : worker.defer(cause)).catch(() => {});
    }
    await this.#run(job);
  }

  /** Resolves when the claim has ended, even if the tool ignores its signal and runs on. */
  async #run(job: Job): Promise<void> {
    const attempt = new Attempt(job, this.#closing.signal, this.#errors);
    const move = () => attempt.handOver();
    if (this.#canMove.get(job.safety)) {
      this.#movable.add(move);
      if (this.#overdue) move();
    }
    const { signal } = job.worker;
    await new Promise((done) => {
      if (signal.aborted) return done(undefined);
      signal.addEventListener("abort", done);
      attempt.run().then(done);
    });
    this.#movable.delete(move);
  }
}

function track<T>(pending: Set<Promise<unknown>>, promise: Promise<T>): Promise<T> {
  const forget = () => pending.delete(promise);
  pending.add(promise);
  promise.then(forget, forget);
  return promise;
}
