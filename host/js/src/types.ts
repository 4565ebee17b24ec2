/** One JSON value as text. It comes back byte for byte. */
export type Json = string;

/** Where a task stands. The last three are terminal and never change. */
export type Status = "working" | "input_required" | "completed" | "failed" | "cancelled";

/** Milliseconds that a task may stay unfinished. With no `keepMs`, it is discarded at twice that. */
export type Ttl = number | "unlimited";

/** Why a task ended, when it did not simply complete. `wit/types.wit` explains each. */
export type Cause =
  | "error"
  | "tool-error"
  | "interrupted"
  | "expired"
  | "unstorable"
  | "never-started"
  | "cancelled-by-owner"
  | "cancelled-by-operator";

/** Held here whatever the queue's limits; held here if they allow and otherwise queued; or always queued. */
export type Start = "now" | "when-free" | "elsewhere";

/** A durable step. It has no result while one that is unsafe to repeat has begun and not ended. */
export interface TaskStep {
  name: string;
  result?: Json;
  at: number;
}

/** Something a worker asks the task's owner. The key names it for the life of the task. */
export interface Question {
  key: string;
  request: Json;
}

/** The owner's response to a question. */
export interface Answer {
  key: string;
  response: Json;
}

/** A question, with the first response given. */
export interface Exchange extends Question {
  response?: Json;
}

/** A task as its owner sees it. Times are milliseconds since the epoch, by the database's clock. */
export interface Task {
  id: string;
  status: Status;
  /** Rises with every write. */
  version: number;
  message?: string;
  createdAt: number;
  updatedAt: number;
  /** Absent when unlimited. */
  ttlMs?: number;
  pollIntervalMs: number;
  /** The questions that wait for an answer, in the order asked. */
  questions: Question[];
  /** The result when completed, or the JSON-RPC error object when failed. */
  outcome?: Json;
}

/** What to store for a new task. */
export interface NewTask {
  tool: string;
  /** Whatever a node needs to run it again. */
  call: Json;
  trace?: Json;
  /** No node holds a detached task: it is finished from outside, with its claim. */
  detached?: boolean;
  /** Whether it is safe to run again after its node dies. */
  repeatable?: boolean;
  ttl?: Ttl;
  pollIntervalMs?: number;
  /** How long it is kept once it has finished. */
  keepMs?: number;
  /** By default, `"now"`. */
  start?: Start;
  /** Marks bookkeeping, which its owner's listing and `onEnded` leave out. */
  hidden?: boolean;
  /** A second create by the same owner with this key returns the first task. */
  idempotencyKey?: string;
}

/** A worker's right to write to a task. Parking or losing the task ends it. */
export interface Claim {
  task: string;
  attempt: number;
}

/** Everything stored about a task, for its worker or an operator. */
export interface Detail {
  task: Task;
  owner: string;
  service: string;
  tool: string;
  call: Json;
  trace?: Json;
  /** The attempt of its current or next claim. */
  attempt: number;
  /** How many times it was lost and left to be run again. */
  reruns: number;
  repeatable: boolean;
  /** The node that holds it. */
  node?: string;
  /** What it was last parked with. */
  continuation?: Json;
  exchanges: Exchange[];
  steps: TaskStep[];
  /** Set when this run repeats work that had started: how long ago that work was lost. */
  lostMs?: number;
  cause?: Cause;
  /** The task that this one is an operator's retry of, and the one made to retry it. */
  retryOf?: string;
  retriedAs?: string;
}

/** Selects tasks for an operator. Every field that is set must match. */
export interface Filter {
  owner?: string;
  status?: Status;
  cause?: Cause;
  tool?: string;
  service?: string;
  olderThanMs?: number;
  newerThanMs?: number;
}

/** One line of a listing. */
export interface Summary
  extends
    Pick<Task, "id" | "status" | "createdAt" | "updatedAt">,
    Pick<Detail, "owner" | "service" | "tool" | "cause"> {
  /** Up to 1 KiB of the status message. */
  message?: string;
  /** Up to 1 KiB of the stored call. */
  callStart: string;
}

/** The end of a task. It holds none of the task's contents. */
export interface Ended extends Pick<Summary, "id" | "owner" | "service" | "tool" | "status" | "cause" | "createdAt"> {
  endedAt: number;
  /** One more than the times that it was lost and run again. */
  attempts: number;
}

/** A node, as its last heartbeat described it. */
export interface NodeInfo {
  id: string;
  service: string;
  release: string;
  about?: Json;
  accepting: boolean;
  live: boolean;
  running: number;
  completed: number;
  failed: number;
  startedAt: number;
  seenAt: number;
}

/** The unfinished tasks of one tool. */
export interface Backlog {
  service: string;
  tool: string;
  running: number;
  /** Tasks that wait for a node. */
  waiting: number;
  oldestWaitingMs?: number;
  /** Tasks that wait for an answer or a time, or are detached. */
  parked: number;
  /** Whether a live node takes this tool's tasks. */
  served: boolean;
}

/** What was deleted. */
export interface Erased {
  tasks: number;
  bytes: number;
}

/** Which part of a listing. `after` is the `next` of the page before, and `limit` is 100 by default. */
export interface Paging {
  after?: string;
  limit?: number;
}

/** Part of a listing, newest first. */
export interface Page {
  tasks: Summary[];
  /** Where the next page starts. Absent on the last. */
  next?: string;
}

/** How many tasks have each status. */
export type Counts = Record<"working" | "inputRequired" | "completed" | "failed" | "cancelled", number>;

/** Ends a wait early. The call then rejects with the signal's reason. */
export interface Abortable {
  signal?: AbortSignal;
}
