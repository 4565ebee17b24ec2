// The loop that moves values between callers, the component and Postgres.
import type { Config, Detail, Operation, Signal, Step, Toolkit } from "./bindings.js";
import { StoreError, thrownByExport } from "./errors.js";
import { newInstance } from "./instance.js";
import { Ledger, type Holding } from "./ledger.js";
import * as lift from "./lift.js";
import type { Database, Listener } from "./postgres/database.js";
import { Room } from "./room.js";
import type { Ended } from "./types.js";

/** The most calls in one step, so that rows and heartbeats get their turn. */
const MAX_CALLS = 1024;

/** Keeps an instance that traps at once from taking a whole core. */
const PAUSE_AFTER_TRAP_MS = 20;

/** A longer delay makes `setTimeout` fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export interface Setup {
  config: Config;
  secrets: Uint8Array[];
  maxHandleBytes: number | undefined;
  database: Database;
  warn(message: string): void;
  ended(ended: Ended): void;
}

export class Driver {
  hearing = false;
  readonly room = new Room();
  /** Where the tasks that this node takes go. */
  runs?: { push(detail: Detail, holding: Holding): void; end(): void };
  readonly #setup: Setup;
  readonly #ledger = new Ledger();
  #node?: string;
  #instance: Toolkit;
  #stopListening?: () => void;
  #flushing = false;
  #timer?: NodeJS.Timeout;
  #tickAt = Infinity;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#instance = this.#open();
  }

  /** Performs an operation. `T` is the payload of the output case that the WIT names for it. */
  call<T = void>(operation: Operation, signal?: AbortSignal): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (this.#ledger.closed) throw closed();
      if (!signal) return void this.#queue(operation, resolve, reject);
      signal.throwIfAborted();
      const abandon = () => {
        reject(signal.reason);
        this.#queue({ tag: "abandon", val: id });
      };
      const settle =
        <V>(finish: (value: V) => void) =>
        (value: V) => {
          signal.removeEventListener("abort", abandon);
          finish(value);
        };
      const id = this.#queue(operation, settle(resolve), settle(reject));
      signal.addEventListener("abort", abandon, { once: true });
    });
  }

  /** Calls an export that gives no step. The error case of its result is thrown as plain data. */
  invoke<T>(call: (toolkit: Toolkit) => T): T {
    try {
      return call(this.#instance);
    } catch (thrown) {
      throw thrown instanceof Error ? this.#recover(thrown) : thrown;
    }
  }

  /** Stops at once, with no word to the database. */
  end(error = closed()): void {
    clearTimeout(this.#timer);
    this.#stopListening?.();
    this.#stopListening = undefined;
    this.#ledger.end(error);
    this.runs?.end();
  }

  #open(): Toolkit {
    const { config, secrets, maxHandleBytes, database } = this.#setup;
    // What was started for a trapped instance must not reach the next one.
    const report = (event: (toolkit: Toolkit) => Step) => {
      if (instance === this.#instance) this.#step(event);
    };
    const listener: Listener = {
      notification: (payload) => report(({ events }) => events.notification(payload)),
      listening: (state) => report(({ events }) => events.listening(state)),
    };
    const instance = newInstance({
      query: (statement) => {
        void database.query(statement).then((rows) => report(({ events }) => events.rows(statement.id, rows)));
      },
      listen: (channel) => {
        this.#stopListening?.();
        this.#stopListening = database.listen(channel, listener);
      },
    });
    try {
      instance.handles.configure(secrets, maxHandleBytes);
      instance.tasks.open(config, (this.#node ??= instance.tasks.newId()), this.#ledger.running());
    } catch (thrown) {
      throw thrownByExport(thrown);
    }
    return instance;
  }

  #queue(
    operation: Operation,
    resolve: (output: never) => void = ignore,
    reject: (error: unknown) => void = ignore,
  ): bigint {
    this.#flushSoon();
    return this.#ledger.queue(operation, resolve as (output: unknown) => void, reject);
  }

  /** Calls made in one turn of the event loop are submitted together. */
  #flushSoon(): void {
    if (!this.#flushing) setImmediate(this.#flush);
    this.#flushing = true;
  }

  readonly #flush = (): void => {
    this.#flushing = false;
    const calls = this.#ledger.takeFresh(MAX_CALLS);
    if (this.#ledger.hasFresh) this.#flushSoon();
    this.#step(({ tasks }) => {
      for (const { operation } of calls) {
        if (operation.tag === "create") operation.val.id ||= tasks.newId();
      }
      return tasks.submit(calls);
    });
  };

  readonly #tick = (): void => {
    this.#tickAt = Infinity;
    this.#step(({ events }) => events.tick());
  };

  #step(event: (toolkit: Toolkit) => Step): void {
    if (this.#ledger.closed) return;
    let step: Step;
    try {
      step = event(this.#instance);
    } catch (trap) {
      return void this.#recover(trap);
    }
    for (const reply of step.replies) this.#ledger.reply(reply);
    for (const signal of step.signals) this.#signal(signal);
    if (this.#ledger.closed) return this.end();

    // An early tick is harmless, so the timer only ever needs to be brought forward.
    if (step.tickAfterMs === undefined) return;
    const delay = Math.min(Number(step.tickAfterMs), MAX_DELAY_MS);
    const at = performance.now() + delay;
    if (at + 1 < this.#tickAt) {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(this.#tick, delay);
      this.#tickAt = at;
    }
  }

  #signal(signal: Signal): void {
    switch (signal.tag) {
      case "run": {
        const { task, attempt, owner } = signal.val;
        return this.runs?.push(signal.val, this.#ledger.hold({ task: task.id, attempt }, owner));
      }
      case "stop":
        return this.#ledger.stop(...signal.val);
      case "ended":
        return this.#setup.ended(lift.ended(signal.val));
      case "hearing":
        return void (this.hearing = signal.val);
      case "warning":
        return this.#setup.warn(signal.val);
    }
  }

  /** Hands the node, its claims and its unanswered calls to a new instance. */
  #recover(thrown: unknown): StoreError {
    const trap = thrownByExport(thrown);
    this.#setup.warn(`${trap.message}; starting a new instance`);
    try {
      this.#instance = this.#open();
    } catch {
      this.end(trap);
      return trap;
    }
    this.#flushing = true;
    setTimeout(this.#flush, PAUSE_AFTER_TRAP_MS);
    this.#ledger.replay(trap, this.#instance.recovery.blame);
    this.#queue({ tag: "ready" });
    return trap;
  }
}

function closed(): StoreError {
  return new StoreError("closed", "the store is closed");
}

function ignore(): void {}
