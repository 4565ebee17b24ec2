import type { Driver } from "./driver.js";
import type { Holding } from "./ledger.js";
import * as lower from "./lower.js";
import type { Abortable, Answer, Claim, Json, Question, Ttl } from "./types.js";

/**
 * The right to write to one attempt of a task. End a held task with `complete`, `fail`, `park` or
 * `release`; otherwise it stays working until its time to live, or until the node closes.
 */
export class Worker {
  /** Keep a detached task's claim to finish it later, through `Store.worker`. */
  readonly claim: Readonly<Claim>;
  readonly #driver: Driver;
  readonly #holding?: Holding;

  /** @internal */
  constructor(driver: Driver, claim: Claim, holding?: Holding) {
    this.claim = claim;
    this.#driver = driver;
    this.#holding = holding;
  }

  /** Aborts with a `StopError` when a held task's claim ends. For a detached task it never does. */
  get signal(): AbortSignal {
    return this.#holding?.signal ?? new AbortController().signal;
  }

  /** Sets the status message. */
  async setMessage(message: string): Promise<void> {
    await this.#driver.call({ tag: "set-message", val: [this.claim, lower.text(message, "message")] });
  }

  /**
   * Asks the owner, and waits for every answer. Asking the same request under the same key again,
   * as a rerun does, finds the earlier question and its answer.
   */
  async ask(questions: Question[], { signal }: Abortable = {}): Promise<Answer[]> {
    return await this.#driver.call({ tag: "ask", val: [this.claim, lower.questions(questions)] }, signal);
  }

  /**
   * Ends this claim and leaves the task with no node. Once every question is answered, or after
   * `delayMs` if there are none, one node of the service gets it as a `Run`.
   */
  async park(questions: Question[], continuation: Json, delayMs = 0): Promise<void> {
    const val = {
      claim: this.claim,
      questions: lower.questions(questions),
      continuation: lower.text(continuation, "continuation"),
      delayMs: lower.u64(delayMs, "delayMs"),
    };
    await this.#driver.call({ tag: "park", val });
  }

  /** Raises the time to live, counted from the task's creation. It never shortens it. */
  async extend(ttl: Ttl): Promise<void> {
    await this.#driver.call({ tag: "extend", val: [this.claim, lower.ttl(ttl, "ttl")] });
  }

  /**
   * Stores the result. For a held task this outlasts a database outage. A result that is not JSON,
   * or is over the limit, fails the task, naming the cause.
   */
  async complete(result: Json): Promise<void> {
    await this.#finish("complete", lower.text(result, "result"));
  }

  /** Stores a JSON-RPC error object, as `complete` stores a result. */
  async fail(error: Json): Promise<void> {
    await this.#finish("fail", lower.text(error, "error"));
  }

  /** Gives the task up as if its node had died: it runs again if repeatable, or fails with the cause. */
  async release(cause: string): Promise<void> {
    await this.#driver.call({ tag: "release", val: [this.claim, lower.text(cause, "cause")] });
  }

  /** Like `release`, for a loss that was not the task's doing. It costs no attempt. */
  async handOver(cause: string): Promise<void> {
    await this.#driver.call({ tag: "hand-over", val: [this.claim, lower.text(cause, "cause")] });
  }

  /** Fails the task as interrupted, with this message. */
  async giveUp(message: string): Promise<void> {
    await this.#driver.call({ tag: "give-up", val: [this.claim, lower.text(message, "message")] });
  }

  /**
   * Puts back a task whose work has not started, with `reason` as its status message. It costs no
   * attempt. The task waits for `notBeforeMs` and a growing back-off, except that 0 makes it ready at once.
   */
  async defer(reason: string, notBeforeMs?: number): Promise<void> {
    const wait = lower.optional(lower.u64, notBeforeMs, "notBeforeMs");
    await this.#driver.call({
      tag: "defer",
      val: { claim: this.claim, reason: lower.text(reason, "reason"), notBeforeMs: wait },
    });
  }

  /** Stores a continuation and goes on. From here the task runs again after any loss, with it. */
  async checkpoint(continuation: Json): Promise<void> {
    await this.#driver.call({ tag: "checkpoint", val: [this.claim, lower.text(continuation, "continuation")] });
  }

  /** Marks a step that is unsafe to repeat as begun. If the task is lost before `finishStep`, it fails. */
  async beginStep(name: string): Promise<void> {
    await this.#saveStep(name);
  }

  /** Stores a step's result, which later runs find in `Detail.steps`. The first stands. */
  async finishStep(name: string, result: Json): Promise<void> {
    await this.#saveStep(name, lower.text(result, "result"));
  }

  #saveStep(name: string, result?: Json): Promise<void> {
    const val = { claim: this.claim, name: lower.text(name, "name"), result };
    return this.#driver.room.enter(result?.length ?? 0, () => this.#driver.call({ tag: "save-step", val }));
  }

  #finish(tag: "complete" | "fail", outcome: Json): Promise<void> {
    return this.#driver.room.enter(outcome.length, () => this.#driver.call({ tag, val: [this.claim, outcome] }));
  }
}
