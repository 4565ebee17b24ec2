// Runs one attempt of a task: from its start, or from where it was parked.
import { isInputRequiredResult, type ClientCapabilities, type InputRequests } from "@modelcontextprotocol/server";
import { StoreError } from "../errors.js";
import { extract } from "../trace.js";
import type { Answer, Detail, Exchange, Question } from "../types.js";
import type { Worker } from "../worker.js";
import { perform, validated, type Tool, type ToolContext } from "./tool.js";
import { checkAnswerable, errorOnWire } from "./wire.js";

/** The wait before a tool that parked with no questions goes on. It doubles each round. */
const [FIRST_DELAY_MS, LONGEST_DELAY_MS] = [50, 5000];

/** What is stored as a task's call. */
export interface Call {
  arguments?: unknown;
  inputResponses?: Record<string, unknown>;
  capabilities: ClientCapabilities;
}

interface Continuation {
  /** How many times the task has parked. */
  round: number;
  requestState?: string;
}

export type Attempt = Pick<Detail, "owner" | "call" | "trace" | "continuation" | "exchanges">;

/** Tools reuse keys and tasks must not, so each gets a prefix that a rerun arrives at again. */
function questionsOf(inputRequests: InputRequests, prefix: string): Question[] {
  return Object.entries(inputRequests).map(([key, request]) => ({
    key: prefix + key,
    request: JSON.stringify(request),
  }));
}

function responsesOf(answers: (Answer | Exchange)[], prefix: string): Record<string, unknown> {
  const entries = answers.flatMap(({ key, response }) =>
    key.startsWith(prefix) && response ? [[key.slice(prefix.length), JSON.parse(response)]] : [],
  );
  return Object.fromEntries(entries);
}

/** Never rejects: whatever happens ends up in the task. */
export async function runTask(tool: Tool, attempt: Attempt, worker: Worker): Promise<void> {
  try {
    await runAndStore(tool, attempt, worker);
  } catch (error) {
    if (error instanceof StoreError && ["finished", "stale", "not-found", "closed"].includes(error.kind)) return;
    const { code, message, data } = errorOnWire(error);
    const fail = async () => worker.fail(JSON.stringify({ code, message, data }));
    await fail().catch(() =>
      worker.release(`its error could not be stored: ${message.toWellFormed()}`).catch(() => {}),
    );
  }
}

async function runAndStore(tool: Tool, attempt: Attempt, worker: Worker): Promise<void> {
  const call = JSON.parse(attempt.call) as Call;
  const { round, requestState } = JSON.parse(attempt.continuation ?? '{"round":0}') as Continuation;
  let asks = 0;
  const context: ToolContext = {
    owner: attempt.owner,
    taskId: worker.claim.task,
    signal: worker.signal,
    inputResponses: round === 0 ? call.inputResponses : responsesOf(attempt.exchanges, `${round}:`),
    requestState,
    trace: attempt.trace ? extract(attempt.trace) : {},
    setMessage: (message) => worker.setMessage(String(message).toWellFormed()).catch(() => {}),
    extend: (ttl) => worker.extend(ttl),
    async ask(inputRequests) {
      checkAnswerable(inputRequests, call.capabilities);
      const prefix = `${round}.${++asks}:`;
      return responsesOf(await worker.ask(questionsOf(inputRequests, prefix)), prefix);
    },
  };
  const { inputSchema } = tool.config;
  const args = inputSchema && (await validated(inputSchema, call.arguments ?? {}, `the input of ${tool.name}`));
  const outcome = await perform(tool, args, context);
  if (!isInputRequiredResult(outcome)) return worker.complete(JSON.stringify({ ...outcome, resultType: "complete" }));

  const { inputRequests = {} } = outcome;
  checkAnswerable(inputRequests, call.capabilities);
  const next: Continuation = { round: round + 1, requestState: outcome.requestState };
  const delayMs = Math.min(FIRST_DELAY_MS * 2 ** round, LONGEST_DELAY_MS);
  await worker.park(questionsOf(inputRequests, `${next.round}:`), JSON.stringify(next), delayMs);
}
