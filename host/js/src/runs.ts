import type * as wit from "./bindings.js";
import type { Driver } from "./driver.js";
import type { Holding } from "./ledger.js";
import * as lift from "./lift.js";
import type { Detail } from "./types.js";
import { Worker } from "./worker.js";

/** A task that this node has taken and must run. */
export interface Run {
  /** The task, with its call, its continuation if it was parked, and all answers so far. */
  detail: Detail;
  worker: Worker;
}

/** The tasks that a node takes. Leaving the loop stops it, and puts back those not yet delivered. */
export class Runs implements AsyncIterableIterator<Run> {
  readonly #driver: Driver;
  readonly #taken: Run[] = [];
  readonly #readers: ((next: IteratorResult<Run>) => void)[] = [];
  #ended = false;

  /** @internal */
  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Stops taking tasks. Those already taken are still delivered, then the iteration ends. */
  async stop(): Promise<void> {
    if (!this.#ended) await this.#driver.call({ tag: "accept", val: false });
    this.end();
  }

  next(): Promise<IteratorResult<Run>> {
    const value = this.#taken.shift();
    if (value) return Promise.resolve({ value });
    if (this.#ended) return Promise.resolve({ done: true, value });
    return new Promise((reader) => this.#readers.push(reader));
  }

  async return(): Promise<IteratorResult<Run>> {
    await this.stop();
    await Promise.allSettled(
      this.#taken.splice(0).map(({ worker }) => worker.defer("Waiting for its turn to run.", 0)),
    );
    return this.next();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** @internal */
  push(detail: wit.Detail, holding: Holding): void {
    const value = { detail: lift.detail(detail), worker: new Worker(this.#driver, holding.claim, holding) };
    const reader = this.#readers.shift();
    if (reader) reader({ value });
    else this.#taken.push(value);
  }

  /** @internal */
  end(): void {
    this.#ended = true;
    for (const reader of this.#readers.splice(0)) reader({ done: true, value: undefined });
  }
}
