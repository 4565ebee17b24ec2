// Runs one attempt of a task: from its start, or from where it was parked or lost.
import { isInputRequiredResult, type InputRequests } from "@modelcontextprotocol/server";
import { StoreError } from "../errors.js";
import type { Safety } from "../mcp.js";
import { extract } from "../trace.js";
import type { Detail } from "../types.js";
import type { Worker } from "../worker.js";
import { persist } from "./persist.js";
import type { Parking, Rounds } from "./rounds.js";
import { Steps } from "./steps.js";
import type { Call } from "./stored.js";
import { perform, type Tool, type ToolContext } from "./tool.js";
import { checkQuestions, errorJson, tasksRequired, type Errors } from "./wire.js";

/** A task that is ready to run. */
export interface Job extends Pick<Detail, "task" | "owner" | "trace" | "steps"> {
  tool: Tool;
  safety: Safety;
  call: Call;
  /** The arguments as the tool's schema made them. */
  args: unknown;
  rounds: Rounds;
  worker: Worker;
}

export class Attempt {
  readonly #job: Job;
  readonly #errors: Errors;
  readonly #steps: Steps;

  constructor(job: Job, closing: AbortSignal, errors: Errors) {
    const { worker, task, steps: stored, safety, tool } = job;
    const firm = tool.config.ttl !== undefined;
    this.#job = job;
    this.#errors = errors;
    this.#steps = new Steps({ worker, task, stored, resumable: safety === "resumable", firm, closing, errors });
  }

  /** Never rejects: whatever happens ends up in the task. */
  async run(): Promise<void> {
    const { worker } = this.#job;
    try {
      const parking = await this.#runRounds();
      if (!parking) return;
      await persist(worker.signal, () => worker.park(parking.questions, parking.continuation, parking.delayMs));
    } catch (error) {
      if (error instanceof StoreError && ["finished", "stale", "not-found", "closed"].includes(error.kind)) return;
      const failure = this.#errors.onWire(error);
      const fail = async () => worker.fail(errorJson(failure));
      await fail()
        .catch(() => worker.giveUp(`its error could not be stored: ${failure.message.toWellFormed()}`))
        .catch(() => {});
    }
  }

  /** Leaves the task to another node as soon as no step is running. */
  handOver(): void {
    this.#steps.whenIdle(() => this.#job.worker.handOver("its node was closing").catch(() => {}));
  }

  /** Calls the tool until it has completed the task, or the task is to be parked. */
  async #runRounds(): Promise<Parking | undefined> {
    const { tool, args, call, rounds, safety, worker } = this.#job;
    for (;;) {
      // A suspended tool is replayed, so it is parked with the continuation that it began from.
      const continuation = safety === "resumable" ? rounds.continuation : "";
      const running = perform(tool, args, this.#context(), this.#errors).then((outcome) => ({ outcome }));
      const ended = await Promise.race([running, this.#steps.suspension]);
      if (!("outcome" in ended)) return { ...ended, continuation };

      const { outcome } = ended;
      // A client that waits in its request is given the questions as its reply.
      if (!isInputRequiredResult(outcome) || call.ordinary) {
        const resultType = isInputRequiredResult(outcome) ? outcome.resultType : "complete";
        await worker.complete(JSON.stringify({ ...outcome, resultType }));
        return undefined;
      }
      const { inputRequests = {}, requestState } = outcome;
      checkQuestions(inputRequests, call.capabilities);
      const parking = rounds.interim(inputRequests, requestState);
      if (parking) return parking;
    }
  }

  #context(): ToolContext {
    const { owner, trace, call, rounds, worker } = this.#job;
    const { inputResponses, requestState } = rounds.retry ?? call;
    return {
      owner,
      taskId: worker.claim.task,
      signal: worker.signal,
      inputResponses,
      requestState,
      trace: trace ? extract(trace) : {},
      setMessage: (message) => worker.setMessage(String(message).toWellFormed()).catch(() => {}),
      extend: (ttl) => this.#steps.extend(ttl),
      step: (name, work, options) => this.#steps.step(name, work, options),
      sleep: (name, ms) => this.#steps.sleep(name, ms),
      ask: (inputRequests) => this.#ask(inputRequests),
    };
  }

  async #ask(inputRequests: InputRequests): Promise<Record<string, unknown>> {
    const { call, rounds } = this.#job;
    if (call.ordinary) throw tasksRequired();
    this.#steps.checkMayAsk();
    checkQuestions(inputRequests, call.capabilities);
    const { named, open } = rounds.ask(inputRequests);
    if (named[0]) rounds.answered(await this.#steps.ask(named[0][1], open));
    return rounds.responses(named);
  }
}
