import type * as wit from "./bindings.js";
import { Driver } from "./driver.js";
import { StoreError } from "./errors.js";
import { Handles } from "./handles.js";
import type { Holding } from "./ledger.js";
import * as lift from "./lift.js";
import * as lower from "./lower.js";
import { Operator } from "./operator.js";
import { lowerConfig, type Config, type Options } from "./options.js";
import { openDatabase, type Database } from "./postgres/database.js";
import { Runs } from "./runs.js";
import type { Abortable, Answer, Claim, Ended, NewTask, Page, Paging, Task } from "./types.js";
import { Worker } from "./worker.js";

/** A task that has been stored. */
export interface Created {
  task: Task;
  /** The right to work on it. Absent when it is queued, or an idempotency key found an earlier task. */
  worker?: Worker;
  /** Whether this create put it in the queue, from where it reaches an accepting node as a `Run`. */
  queued: boolean;
}

/** One node of a task store. Calls made at the same time share statements. */
export class Store {
  /** Signed, sealed and single-use handles, which every node of this store can read. */
  readonly handles: Handles;
  /** Operations across all owners. Never expose it to clients. */
  readonly operator: Operator;
  /** The service, if the options named one. */
  readonly service: string | undefined;
  readonly #driver: Driver;
  readonly #database: Database;
  #closing?: Promise<void>;

  private constructor(
    driver: Driver,
    database: Database,
    /** @internal */
    readonly config: Config,
    /** @internal */
    readonly warn: (message: string) => void,
  ) {
    this.service = config.service;
    this.#driver = driver;
    this.#database = database;
    this.handles = new Handles(driver);
    this.operator = new Operator(driver);
  }

  /** Starts a node. It resolves once the database has answered and the schema is in place. */
  static async open(options: Options = {}): Promise<Store> {
    if (typeof options !== "object") lower.invalid("options", "an object, such as { database: pool }");
    const {
      database: given,
      dataDir,
      listen,
      keys = [],
      maxHandleBytes,
      onWarning = emitWarning,
      onEnded,
      ...config
    } = options;
    const setup = {
      config: lowerConfig({ reportEndings: onEnded !== undefined, ...config }),
      secrets: keys.map((key) => (key instanceof Uint8Array ? key : Buffer.from(lower.text(key, "keys")))),
      maxHandleBytes: lower.optional(lower.u32, maxHandleBytes, "maxHandleBytes"),
      // The caller's function runs outside the driver's step, where a throw would lose signals.
      warn: (message: string) => queueMicrotask(() => onWarning(message)),
      ended: (ended: Ended) => queueMicrotask(() => onEnded?.(ended)),
    };
    const database = await openDatabase(given, dataDir, listen);
    let driver: Driver | undefined;
    try {
      driver = new Driver({ ...setup, database });
      await driver.call({ tag: "ready" });
      return new Store(driver, database, config, setup.warn);
    } catch (error) {
      driver?.end();
      await database.close();
      throw error;
    }
  }

  /** Stores a task for an owner, and resolves after the commit. */
  async create(owner: string, task: NewTask): Promise<Created> {
    const val = { id: "", owner: lower.text(owner, "owner"), task: lower.newTask(task) };
    const created = await this.#driver.call<wit.Created & { holding?: Holding }>({ tag: "create", val });
    const worker = created.claim && new Worker(this.#driver, created.claim, created.holding);
    return { task: lift.task(created.task), worker, queued: created.queued };
  }

  /** Reads a task. It is never older than a write that any node has acknowledged. */
  async get(owner: string, id: string): Promise<Task> {
    return lift.task(await this.#driver.call({ tag: "get", val: lower.owned(owner, id) }));
  }

  /** Yields the current state, then newer ones, to the end. A slow reader skips to the latest. */
  async *watch(owner: string, id: string, { signal }: Abortable = {}): AsyncGenerator<Task, void> {
    const owned = lower.owned(owner, id);
    for (let seen = 0n; ;) {
      const task = await this.#driver.call<wit.Task>({ tag: "watch", val: [owned, seen] }, signal);
      yield lift.task(task);
      if (task.status !== "working" && task.status !== "input-required") return;
      seen = task.version;
    }
  }

  /** Answers questions. The first answer to a key wins; other keys are ignored. */
  async answer(owner: string, id: string, answers: Answer[]): Promise<void> {
    await this.#driver.call({ tag: "answer", val: [lower.owned(owner, id), lower.answers(answers)] });
  }

  /** Cancels a task unless it has finished, and stops its worker on whichever node it runs. */
  async cancel(owner: string, id: string): Promise<void> {
    await this.#driver.call({ tag: "cancel", val: lower.owned(owner, id) });
  }

  /** Removes a task, and stops its worker. */
  async delete(owner: string, id: string): Promise<void> {
    await this.#driver.call({ tag: "delete", val: lower.owned(owner, id) });
  }

  /** An owner's tasks, newest first. */
  async list(owner: string, paging: Paging = {}): Promise<Page> {
    const val = { owner: lower.text(owner, "owner"), ...lower.paging(paging) };
    return lift.page(await this.#driver.call({ tag: "list-own", val }));
  }

  /** The worker for a detached task's claim, on any node. */
  worker(claim: Claim): Worker {
    return new Worker(this.#driver, lower.claim(claim));
  }

  /**
   * Starts taking this service's tasks that wait for a node: queued ones, parked ones that can go on,
   * and repeatable ones whose node was lost. It ends any earlier `Runs`.
   */
  accept(): Promise<Runs> {
    return this.#startTaking({ tag: "accept", val: true });
  }

  /** Like `accept`, but leaves the tasks of any other tool to nodes that have it. */
  async acceptOnly(tools: Iterable<string>): Promise<Runs> {
    return await this.#startTaking({ tag: "accept-only", val: Array.from(tools, (tool) => lower.text(tool, "tool")) });
  }

  async #startTaking(accept: wit.Operation): Promise<Runs> {
    this.#driver.runs?.end();
    const runs = (this.#driver.runs = new Runs(this.#driver));
    await this.#driver.call(accept);
    return runs;
  }

  /** Whether notifications arrive. While they do not, the node polls every second. */
  get hearing(): boolean {
    return this.#driver.hearing;
  }

  /** Checks that this node can write to the database, or for a passive node that it answers. */
  ready(): Promise<void> {
    return this.#driver.call({ tag: "ready" });
  }

  /**
   * Hands over every held task, finishes queued writes and leaves. Repeatable tasks run again on
   * another node, and the rest fail. While the database is down this waits, unless aborted.
   */
  close({ signal }: Abortable = {}): Promise<void> {
    return (this.#closing ??= this.#close(signal));
  }

  async #close(signal?: AbortSignal): Promise<void> {
    const giveUp = () => this.#driver.end();
    signal?.addEventListener("abort", giveUp);
    try {
      signal?.throwIfAborted();
      await this.#driver.room.enterInTurn(0, () => this.#driver.call({ tag: "close" }));
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof StoreError && error.kind === "closed")) throw error;
    } finally {
      signal?.removeEventListener("abort", giveUp);
      this.#driver.end();
      await this.#database.close();
    }
  }
}

function emitWarning(message: string): void {
  // Quoted, because a database's message can hold a user's text.
  process.emitWarning(JSON.stringify(message), "McpDurableWarning");
}
