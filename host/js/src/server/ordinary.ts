// Calls from a client that lacks the tasks extension, and so waits in its request.
import {
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Store } from "../store.js";
import { extract } from "../trace.js";
import type { Task } from "../types.js";
import { persist } from "./persist.js";
import { RequestStates } from "./request-state.js";
import type { Invocation, Runner } from "./runner.js";
import { sleepUntil } from "./steps.js";
import { perform, type ToolContext, type ToolOutcome } from "./tool.js";
import { tasksRequired, type Errors } from "./wire.js";

export class OrdinaryCalls {
  readonly #states: RequestStates;

  constructor(
    private readonly store: Store,
    private readonly runner: Runner,
    private readonly errors: Errors,
  ) {
    this.#states = new RequestStates(store, errors);
  }

  /** Runs one round of the tool. In a task its state never leaves the server, so here it is sealed. */
  run(invocation: Invocation, { mcpReq }: ServerContext): Promise<ToolOutcome> {
    return this.#states.use(invocation, mcpReq.requestState<string>(), async (requestState) => {
      const isRetry = requestState !== undefined || invocation.call.inputResponses !== undefined;
      // A retry is another call to the store, which would refuse it under the first one's key.
      const idempotencyKey = isRetry ? undefined : invocation.idempotencyKey;
      const round = { ...invocation, idempotencyKey, call: { ...invocation.call, requestState } };
      const { concurrency, maxRunning, toolConcurrency } = this.store.config;
      const needsTask =
        (idempotencyKey ?? concurrency ?? maxRunning ?? toolConcurrency?.[round.tool.name]) !== undefined;
      const outcome = await (needsTask && !this.store.config.passive
        ? this.runner.awaitReply(this.#runAsTask(round, mcpReq.signal))
        : this.runner.runInRequest(this.#runHere(round, mcpReq.signal)));
      if (!isInputRequiredResult(outcome) || outcome.requestState === undefined) return outcome;
      return { ...outcome, requestState: await this.#states.seal(invocation, outcome.requestState) };
    });
  }

  #runHere({ tool, owner, call, args, meta }: Invocation, signal: AbortSignal): Promise<ToolOutcome> {
    const context: ToolContext = {
      owner,
      signal,
      inputResponses: call.inputResponses,
      requestState: call.requestState,
      trace: meta ? extract(JSON.stringify(meta)) : {},
      setMessage: async () => {},
      extend: async () => {},
      step: async (_, work) => work(),
      sleep: (_, ms) => sleepUntil(Date.now() + ms, signal),
      ask: () => Promise.reject(tasksRequired()),
    };
    return perform(tool, args, context, this.errors);
  }

  /** Only a task can wait its turn in the queue, or be found again by its key. */
  async #runAsTask(invocation: Invocation, signal: AbortSignal): Promise<ToolOutcome> {
    const { owner, idempotencyKey } = invocation;
    let task: Task = await this.runner.create(invocation);
    try {
      await persist(signal, async () => {
        for await (task of this.store.watch(owner, task.id, { signal }));
      });
    } finally {
      // The client never learns the id, so nobody else could stop the task or read its result.
      if (idempotencyKey === undefined) this.store.delete(owner, task.id).catch(() => {});
    }
    if (task.outcome === undefined) throw new ProtocolError(ProtocolErrorCode.InternalError, "the call was cancelled");
    const outcome = JSON.parse(task.outcome);
    if (task.status === "failed") throw ProtocolError.fromError(outcome.code, outcome.message, outcome.data);
    return outcome;
  }
}
