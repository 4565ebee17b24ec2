// What outlives an instance: unanswered calls, running claims, and whether the node accepts tasks.
import type { Call, Claim, Operation, Reply, StopReason, Toolkit } from "./bindings.js";
import { StopError, StoreError } from "./errors.js";

interface Unanswered extends Call {
  resolve(output: unknown): void;
  reject(error: unknown): void;
  traps: number;
}

/** A claim that this node holds. Its signal is made only if the worker asks for it. */
export class Holding {
  #controller?: AbortController;
  #reason?: StopReason;

  constructor(
    readonly claim: Claim,
    readonly owner: string,
  ) {}

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#reason) this.stop(this.#reason);
    }
    return this.#controller.signal;
  }

  stop(reason: StopReason): void {
    this.#reason = reason;
    this.#controller?.abort(new StopError(reason));
  }
}

const nameOf = ({ task, attempt }: Claim) => `${task} ${attempt}`;

export class Ledger {
  closed = false;
  /** The operation that last made the node accept tasks, while it does. */
  #accept?: Operation;
  #lastId = 0n;
  #fresh: Call[] = [];
  readonly #unanswered = new Map<number, Unanswered>();
  readonly #running = new Map<string, Holding>();

  /** Queues a call, and returns its id. */
  queue(operation: Operation, resolve: Unanswered["resolve"], reject: Unanswered["reject"]): bigint {
    const call = { id: ++this.#lastId, operation, replay: false, resolve, reject, traps: 0 };
    this.#unanswered.set(Number(call.id), call);
    this.#fresh.push(call);
    return call.id;
  }

  get hasFresh(): boolean {
    return this.#fresh.length > 0;
  }

  /** Takes calls that the instance has yet to be given. */
  takeFresh(most: number): Call[] {
    return this.#fresh.splice(0, most);
  }

  reply({ id, outcome }: Reply): void {
    const call = this.#unanswered.get(Number(id));
    if (!call) return;
    this.#unanswered.delete(Number(id));
    if (outcome.tag === "err") return call.reject(new StoreError(outcome.val.kind, outcome.val.message));
    const { operation } = call;
    const output = outcome.val;
    if (operation.tag === "create" && output.tag === "created") {
      const { claim } = output.val;
      const holding = claim && !operation.val.task.detached ? this.hold(claim, operation.val.owner) : undefined;
      return call.resolve({ ...output.val, holding });
    }
    if (operation.tag === "accept" || operation.tag === "accept-only")
      this.#accept = operation.val ? operation : undefined;
    if (operation.tag === "close") this.closed = true;
    call.resolve("val" in output ? output.val : undefined);
  }

  hold(claim: Claim, owner: string): Holding {
    const holding = new Holding(claim, owner);
    this.#running.set(nameOf(claim), holding);
    return holding;
  }

  stop(claim: Claim, reason: StopReason): void {
    const name = nameOf(claim);
    const holding = this.#running.get(name);
    this.#running.delete(name);
    holding?.stop(reason);
  }

  running(): Holding[] {
    return [...this.#running.values()];
  }

  /** Queues for a new instance every call that the trapped one left unanswered. */
  replay(trap: StoreError, blame: Toolkit["recovery"]["blame"]): void {
    const fresh = new Set(this.#fresh);
    const given = [...this.#unanswered.values()].filter((call) => !fresh.has(call));
    for (const call of given) call.replay = true;

    const verdict = blame(
      given.map(({ operation, traps }) => ({ operation: operation.tag, bytes: BigInt(textLength(operation)), traps })),
    );
    const suspect = verdict && given[verdict.place];
    if (suspect) suspect.traps++;
    if (suspect && !verdict.replay) {
      this.#unanswered.delete(Number(suspect.id));
      suspect.reject(trap);
    }
    this.#fresh = [...this.#unanswered.values()];

    // It goes first, so that a replayed stop still has the last word.
    if (this.#accept) this.#fresh.unshift({ id: ++this.#lastId, operation: this.#accept, replay: false });
  }

  /** Ends every call and claim that is left. */
  end(error: StoreError): void {
    this.closed = true;
    this.#fresh = [];
    for (const call of this.#unanswered.values()) call.reject(error);
    this.#unanswered.clear();
    for (const { claim } of this.running()) this.stop(claim, "superseded");
  }
}

function textLength(value: unknown): number {
  if (typeof value === "string") return value.length;
  return value instanceof Object ? Object.values(value).reduce((sum: number, part) => sum + textLength(part), 0) : 0;
}
