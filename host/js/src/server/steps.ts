// A tool's steps, sleeps and questions in straight-line code.
//
// A resumable tool that has nothing left to do but wait is suspended: its task is parked, and the
// promises that it awaits never settle. A later run replays it from the top, with the stored outcomes.
import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as timer } from "node:timers/promises";
import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import * as lower from "../lower.js";
import { rule, type Wait } from "../mcp.js";
import type { Answer, Detail, Json, Question, Task, Ttl } from "../types.js";
import type { Worker } from "../worker.js";
import { Order, type Place } from "./order.js";
import { persist } from "./persist.js";
import type { Parking } from "./rounds.js";
import type { StepOptions } from "./tool.js";
import { errorJson, protocolError, type Errors } from "./wire.js";

/** Node's timers fire at once if they are set for longer than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The `Steps` whose step the present code runs inside, if any, and the order of the steps inside that one. */
const enclosing = new AsyncLocalStorage<{ steps: Steps; order: Order }>();

const toolFault = (message: string) => new ProtocolError(ProtocolErrorCode.InternalError, message);

/** A thrown error that is no `ProtocolError` has no code. */
type Outcome = { value?: unknown; error?: { code?: number; message: string; data?: unknown }; after?: string };

/** Open questions, or the end of a sleep. */
type Waiting = { questions?: Question[]; until?: number };

export interface StepsSetup {
  worker: Worker;
  task: Task;
  stored: Detail["steps"];
  resumable: boolean;
  /** Whether the tool has a time to live of its own. */
  firm: boolean;
  /** Aborts when this node begins to close. */
  closing: AbortSignal;
  errors: Errors;
}

export async function sleepUntil(until: number, signal: AbortSignal): Promise<void> {
  while (Date.now() < until) await timer(Math.min(until - Date.now(), LONGEST_TIMER_MS), undefined, { signal });
}

export class Steps {
  /** Resolves when the tool is suspended, with what to park it on. */
  readonly suspension: Promise<Omit<Parking, "continuation">>;
  readonly #setup: StepsSetup;
  readonly #used = new Set<string>();
  readonly #waiting = new Set<Waiting>();
  readonly #outermost = this.#newOrder();
  #suspend!: (parking: Omit<Parking, "continuation">) => void;
  #ttlMs?: number;
  #running = 0;
  #suspended = false;
  #onIdle?: () => void;
  /** Why a replay could not be trusted. No later step may run, even if the tool catches this. */
  #broken?: unknown;

  constructor(setup: StepsSetup) {
    this.#setup = setup;
    this.#ttlMs = setup.task.ttlMs;
    this.suspension = new Promise((resolve) => (this.#suspend = resolve));
  }

  async step<T>(name: string, work: () => T | Promise<T>, { once = false }: StepOptions = {}): Promise<T> {
    if (typeof work !== "function") lower.invalid("a step's work", "a function");
    const earlier = this.#earlier(name);
    const order = this.#order();
    return order.within(name, async (place) => {
      if (earlier !== undefined) return valueOf<T>(await this.#replay(order, place, earlier));
      const store = (json: Json) =>
        order.record({
          place,
          rank: Date.now(),
          onlyIfShared: false,
          write: (after) => this.#write(name, json, after),
        });
      return valueOf<T>(JSON.parse(await this.#perform(name, work, once, store)));
    });
  }

  async sleep(name: string, ms: number): Promise<void> {
    const length = lower.u64(Math.ceil(ms), "a sleep's length");
    const begin = async () => {
      await this.#allowFor({ tag: "sleep", val: length });
      return Date.now() + Number(length);
    };
    const earlier = this.#earlier(name);
    await this.#inOrder(`mcp-durable/slept/${name}`, async (hasEnded) => {
      const begun = earlier ?? (await this.#perform(name, begin, false, (json) => this.#write(name, json)));
      const until = valueOf<number>(JSON.parse(begun));
      if (!hasEnded && Date.now() < until)
        await this.#wait({ until }, () => sleepUntil(until, this.#setup.worker.signal));
      return until;
    });
  }

  /** Refuses a question inside a step. A replay would skip it, and a later one might get its answer. */
  checkMayAsk(): void {
    if (this.#inStep()) throw toolFault("a step cannot ask: ask before it, and use the answer inside");
  }

  /** Waits for the answers to those of a set of questions that are `open`. The set goes by its first key. */
  async ask(firstKey: string, open: Question[]): Promise<Answer[]> {
    const { worker, resumable } = this.#setup;
    const ask = async () => (open.length > 0 ? persist(worker.signal, () => worker.ask(open)) : []);
    // Any other tool may ask anew when it starts over, so its answers have no order to keep.
    if (!resumable) return ask();
    let answers: Answer[] = [];
    await this.#inOrder(`mcp-durable/answered/${firstKey}`, async () => {
      if (open.length > 0) {
        await this.#busy(() => this.#allowFor({ tag: "answer" }));
        answers = await this.#wait({ questions: open }, ask);
      }
      // An answer goes before a sleep that ran out while the task was parked on the question.
      return 0;
    });
    return answers;
  }

  async extend(ttl: Ttl): Promise<void> {
    const { worker } = this.#setup;
    await persist(worker.signal, () => worker.extend(ttl));
    this.#ttlMs = ttl === "unlimited" || this.#ttlMs === undefined ? undefined : Math.max(this.#ttlMs, ttl);
  }

  /** Calls `act` at the next moment when no step is running. */
  whenIdle(act: () => void): void {
    this.#onIdle = act;
    this.#review();
  }

  /** Takes a name for this run, and gives the outcome that is stored under it. */
  #earlier(name: string): Json | undefined {
    if (this.#used.has(lower.text(name, "a step's name")))
      throw toolFault(`two steps are named ${JSON.stringify(name)}`);
    this.#used.add(name);
    const earlier = this.#setup.stored.find((step) => step.name === name);
    if (earlier && earlier.result === undefined)
      throw toolFault(`the step ${JSON.stringify(name)} was interrupted, and is not safe to repeat`);
    return earlier?.result;
  }

  #inStep(): boolean {
    return enclosing.getStore()?.steps === this;
  }

  #order(): Order {
    const inside = enclosing.getStore();
    return inside?.steps === this ? inside.order : this.#outermost;
  }

  #newOrder(): Order {
    return new Order((message) => this.#fail(toolFault(message)));
  }

  async #replay(order: Order, place: Place, json: Json): Promise<Outcome> {
    const outcome: Outcome = JSON.parse(json);
    await this.#busy(() => order.replay(place, outcome.after));
    return outcome;
  }

  /** Runs a sleep or a question, which gives its rank among new endings, and then waits for its turn. */
  #inOrder(name: string, wait: (hasEnded: boolean) => Promise<number>): Promise<void> {
    const order = this.#order();
    const earlier = this.#setup.stored.find((step) => step.name === name)?.result;
    return order.within(name, async (place) => {
      const rank = await wait(earlier !== undefined);
      if (this.#suspended) await never();
      if (earlier !== undefined) return void (await this.#replay(order, place, earlier));
      const write = (after?: string) => this.#write(name, '{"value":null}', after);
      await this.#storing(name, () => order.record({ place, rank, onlyIfShared: true, write }));
    });
  }

  async #perform(
    name: string,
    work: () => unknown,
    once: boolean,
    store: (json: Json) => Promise<void>,
  ): Promise<Json> {
    const { worker, resumable, closing, errors } = this.#setup;
    // Between two steps is the cheapest moment for the task to move to another node.
    const moves = resumable && closing.aborted && !this.#inStep();
    if (moves || this.#suspended) await this.#wait({ until: 0 }, never);
    worker.signal.throwIfAborted();
    if (this.#broken) throw this.#broken;

    return this.#storing(name, async () => {
      if (once) await persist(worker.signal, () => worker.beginStep(name));
      const outcome = await enclosing.run({ steps: this, order: this.#newOrder() }, () => outcomeOf(work, errors));
      const json = JSON.stringify(outcome);
      await store(json);
      return json;
    });
  }

  async #write(name: string, outcome: Json, after?: string): Promise<void> {
    const { worker } = this.#setup;
    const json = after === undefined ? outcome : JSON.stringify({ ...JSON.parse(outcome), after });
    await persist(worker.signal, () => worker.finishStep(name, json));
  }

  /** Fails the task if `act` cannot store the step. */
  #storing<T>(name: string, act: () => Promise<T>): Promise<T> {
    return this.#busy(async () => {
      try {
        return await act();
      } catch (error) {
        const { message } = this.#setup.errors.onWire(error);
        await this.#fail(toolFault(`the step ${JSON.stringify(name)} was not stored: ${message}`), error);
        throw error;
      }
    });
  }

  async #fail(failure: ProtocolError, cause: unknown = failure): Promise<void> {
    this.#broken = cause;
    // This is refused if the claim has ended, and then the task is not ours to fail.
    await this.#setup.worker.fail(errorJson(failure)).catch(() => {});
  }

  async #allowFor(wait: Wait): Promise<void> {
    if (this.#ttlMs === undefined) return;
    const { task, firm } = this.#setup;
    const deadline = { ttlMs: BigInt(this.#ttlMs), ageMs: BigInt(Math.max(Date.now() - task.createdAt, 0)), firm };
    const needed = rule((mcp) => mcp.planWait(wait, deadline), protocolError);
    if (needed !== undefined) await this.extend(Number(needed));
  }

  /** Keeps the tool from being suspended while `act` runs. */
  async #busy<T>(act: () => Promise<T>): Promise<T> {
    this.#running++;
    try {
      return await act();
    } finally {
      this.#running--;
      this.#review();
    }
  }

  /** Waits on this node, which for a resumable tool lasts only while one of its steps is running. */
  async #wait<T>(waiting: Waiting, here: () => Promise<T>): Promise<T> {
    if (!this.#setup.resumable) return here();
    this.#waiting.add(waiting);
    this.#review();
    try {
      return await here();
    } finally {
      if (this.#suspended) await never();
      this.#waiting.delete(waiting);
    }
  }

  /** Looks again after the present turn, by which time the tool has begun whatever comes next. */
  #review(): void {
    if (this.#waiting.size === 0 && !this.#onIdle) return;
    setImmediate(() => {
      if (this.#running > 0 || this.#suspended) return;
      if (this.#waiting.size === 0) return this.#onIdle?.();
      this.#suspended = true;
      const questions = [...this.#waiting].flatMap((waiting) => waiting.questions ?? []);
      const until = Math.min(...[...this.#waiting].map((waiting) => waiting.until ?? Infinity));
      this.#suspend({ questions, delayMs: questions.length > 0 ? 0 : Math.max(until - Date.now(), 0) });
    });
  }
}

function never(): Promise<never> {
  return new Promise(() => {});
}

function valueOf<T>({ value, error }: Outcome): T {
  if (!error) return value as T;
  throw error.code === undefined ? new Error(error.message) : new ProtocolError(error.code, error.message, error.data);
}

async function outcomeOf(work: () => unknown, errors: Errors): Promise<Outcome> {
  try {
    return { value: await work() };
  } catch (thrown) {
    const { code, message, data } = errors.onWire(thrown);
    return { error: errors.failsTask(thrown) ? { code, message, data } : { message } };
  }
}
