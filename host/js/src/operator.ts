import type * as wit from "./bindings.js";
import type { Driver } from "./driver.js";
import * as lift from "./lift.js";
import * as lower from "./lower.js";
import type { Store } from "./store.js";
import type { Counts, Detail, Filter, Page } from "./types.js";

/** Reaches the tasks of every owner. Never expose it to clients. */
export class Operator {
  readonly #driver: Driver;
  readonly #store: Store;

  /** @internal */
  constructor(driver: Driver, store: Store) {
    this.#driver = driver;
    this.#store = store;
  }

  /** Up to `limit` matching tasks, newest first. `after` is the `next` of the page before. */
  async list(filter: Filter = {}, { after, limit = 100 }: { after?: string; limit?: number } = {}): Promise<Page> {
    const val = {
      filter: lower.filter(filter),
      after: lower.optional(lower.text, after, "after"),
      limit: lower.u32(limit, "limit"),
    };
    return lift.page(await this.#driver.call({ tag: "list", val }));
  }

  /** Counts matching tasks by status. */
  async count(filter: Filter = {}): Promise<Counts> {
    return lift.counts(await this.#driver.call({ tag: "count", val: lower.filter(filter) }));
  }

  /** Everything stored about a task. */
  async show(id: string): Promise<Detail> {
    const [detail] = await this.#driver.call<[wit.Detail]>({ tag: "show", val: lower.text(id, "id") });
    return lift.detail(detail);
  }

  /** Cancels a task on behalf of its owner. */
  async cancel(id: string): Promise<void> {
    await this.#store.cancel((await this.show(id)).owner, id);
  }

  /** Deletes a task on behalf of its owner. */
  async delete(id: string): Promise<void> {
    await this.#store.delete((await this.show(id)).owner, id);
  }

  /** Deletes every discarded task, and returns how many there were. */
  async sweep(): Promise<number> {
    return Number(await this.#driver.call<bigint>({ tag: "sweep" }));
  }
}
