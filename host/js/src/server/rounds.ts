// Joins a task's questions and answers, which stay on this side, to the keys that the component gives.
import { ProtocolError, ProtocolErrorCode, type InputRequests } from "@modelcontextprotocol/server";
import { cannotRun, rule, type Asked, type Asking, type Position, type Safety } from "../mcp.js";
import type { Answer, Detail, Exchange, Json, Question } from "../types.js";
import { readContinuation, writeContinuation } from "./stored.js";

/** The arguments of `Worker.park`. */
export interface Parking {
  questions: Question[];
  continuation: Json;
  delayMs: number;
}

/** The tool is at fault, not the client, so this is no -32602. */
const toolFault = ({ message }: { message: string }) => new ProtocolError(ProtocolErrorCode.InternalError, message);

/** Where one run of a task stands. A new one is that of a task which was just stored. */
export class Rounds {
  #position: Position = { rounds: "null", named: [] };
  #exchanges: Exchange[] = [];
  #state?: string;

  /** For a task that was queued, parked or lost. It throws `CannotRun`. */
  static resume({ continuation, exchanges, lostMs }: Detail, safety: Safety): Rounds {
    const resumed = new Rounds();
    resumed.#exchanges = exchanges;
    const asked = resumed.#asked();
    const { rounds, state } = continuation === undefined ? { rounds: "null" } : readContinuation(continuation, asked);
    const lost = lostMs === undefined ? undefined : BigInt(lostMs);
    resumed.#position = rule((mcp) => mcp.resume(rounds, asked, safety, lost), cannotRun);
    resumed.#state = state;
    return resumed;
  }

  /** What the tool gets in place of the stored call's own, if it has ended a round before. */
  get retry(): { inputResponses: Record<string, unknown>; requestState?: string } | undefined {
    const { lastRound } = this.#position;
    if (!lastRound) return undefined;
    const named = lastRound.map(({ name, key }): [string, string] => [JSON.parse(name), key]);
    return { inputResponses: this.responses(named), requestState: this.#state };
  }

  /** The continuation from which another run would go on from here. */
  get continuation(): Json {
    return writeContinuation({ rounds: this.#position.rounds, state: this.#state });
  }

  /** The answers under the tool's own keys, given each of those with the task's. */
  responses(named: [string, string][]): Record<string, unknown> {
    const answered = named.flatMap(([name, key]) => {
      const response = this.#exchange(key)?.response;
      return response === undefined ? [] : [[name, JSON.parse(response)]];
    });
    return Object.fromEntries(answered);
  }

  /** Gives keys to questions that the tool asks while it runs, and says which have no answer yet. */
  ask(inputRequests: InputRequests): { named: [string, string][]; open: Question[] } {
    const { requests, asking } = this.#prepare(inputRequests);
    const [position, keys] = rule((mcp) => mcp.ask(this.#position.rounds, this.#asked(), asking), toolFault);
    this.#position = position;
    const named = Object.keys(inputRequests).map((name, index): [string, string] => [name, keys[index] as string]);
    return { named, open: this.#record(keys, requests) };
  }

  answered(answers: Answer[]): void {
    for (const { key, response } of answers) Object.assign(this.#exchange(key) ?? {}, { response });
  }

  /** Takes in an `inputRequired(...)`. Nothing to park on means that the tool is called again at once. */
  interim(inputRequests: InputRequests, state: string | undefined): Parking | undefined {
    const { requests, asking } = this.#prepare(inputRequests);
    const change = state === undefined ? "absent" : state === this.#state ? "same" : "changed";
    const { position, parkMs } = rule(
      (mcp) => mcp.endRound(this.#position.rounds, this.#asked(), asking, change),
      toolFault,
    );
    [this.#position, this.#state] = [position, state];
    const keys = (position.lastRound ?? []).map(({ key }) => key);
    const questions = this.#record(keys, requests);
    return parkMs === undefined ? undefined : { questions, continuation: this.continuation, delayMs: Number(parkMs) };
  }

  #exchange(key: string): Exchange | undefined {
    return this.#exchanges.find((exchange) => exchange.key === key);
  }

  #asked(): Asked[] {
    return this.#exchanges.map(({ key, response }) => ({ key, answered: response !== undefined }));
  }

  #prepare(inputRequests: InputRequests): { requests: Json[]; asking: Asking[] } {
    const requests = Object.values(inputRequests).map((request) => JSON.stringify(request));
    const asking = Object.keys(inputRequests).map((name, index) => ({
      name: JSON.stringify(name),
      sameAs: this.#exchanges.filter(({ request }) => request === requests[index]).map(({ key }) => key),
    }));
    return { requests, asking };
  }

  /** Notes the questions that are new, and gives those that have no answer. */
  #record(keys: string[], requests: Json[]): Question[] {
    const questions = keys.map((key, index) => ({ key, request: requests[index] as Json }));
    for (const question of questions) if (!this.#exchange(question.key)) this.#exchanges.push({ ...question });
    return questions.filter(({ key }) => this.#exchange(key)?.response === undefined);
  }
}
