import type * as wit from "./bindings.js";
import type { Driver } from "./driver.js";
import * as lift from "./lift.js";
import * as lower from "./lower.js";
import type { Backlog, Counts, Detail, Erased, Filter, NodeInfo, Page, Paging, Task } from "./types.js";

/** Reaches the tasks of every owner. Never expose it to clients. */
export class Operator {
  readonly #driver: Driver;

  /** @internal */
  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Matching tasks, newest first. */
  async list(filter: Filter = {}, paging: Paging = {}): Promise<Page> {
    const val = { filter: lower.filter(filter), ...lower.paging(paging) };
    return lift.page(await this.#driver.call({ tag: "list", val }));
  }

  /** Counts matching tasks by status. */
  async count(filter: Filter = {}): Promise<Counts> {
    return lift.numbers(await this.#driver.call<wit.Counts>({ tag: "count", val: lower.filter(filter) }));
  }

  /** Everything stored about a task. */
  async show(id: string): Promise<Detail> {
    const [detail] = await this.#driver.call<[wit.Detail]>({ tag: "show", val: lower.text(id, "id") });
    return lift.detail(detail);
  }

  /** Cancels a task unless it has finished. */
  async cancel(id: string): Promise<void> {
    await this.#driver.call({ tag: "cancel-any", val: lower.text(id, "id") });
  }

  /** Deletes a task. */
  async delete(id: string): Promise<void> {
    await this.#driver.call({ tag: "delete-any", val: lower.text(id, "id") });
  }

  /** Queues a new task with the call of one that did not succeed, once, and links the two. */
  async retry(id: string): Promise<Task> {
    return lift.task(await this.#driver.call({ tag: "retry", val: lower.text(id, "id") }));
  }

  /** Gives a service's unfinished tasks that no node holds to another, and returns how many. */
  async moveTasks(from: string, to: string): Promise<number> {
    return Number(
      await this.#driver.call<bigint>({ tag: "move", val: [lower.text(from, "from"), lower.text(to, "to")] }),
    );
  }

  /** Deletes everything of one owner, and stops their running tools. */
  async erase(owner: string): Promise<Erased> {
    return lift.numbers(await this.#driver.call<wit.Erased>({ tag: "erase", val: lower.text(owner, "owner") }));
  }

  /** Every node that has a lease, or had one and has not been cleared away yet. */
  async nodes(): Promise<NodeInfo[]> {
    return (await this.#driver.call<wit.NodeInfo[]>({ tag: "nodes" })).map(lift.numbers);
  }

  /** The unfinished tasks, summed up by service and tool. */
  async backlog(): Promise<Backlog[]> {
    return (await this.#driver.call<wit.Backlog[]>({ tag: "backlog" })).map(lift.numbers);
  }

  /** Builds the indexes that the upgrade of a large table leaves for later. */
  async upgrade(): Promise<void> {
    await this.#driver.call({ tag: "upgrade" });
  }

  /** Deletes every discarded task, and returns how many there were. */
  async sweep(): Promise<number> {
    return Number(await this.#driver.call<bigint>({ tag: "sweep" }));
  }
}
