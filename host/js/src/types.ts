/** One JSON value as text. It comes back byte for byte. */
export type Json = string;

/** Where a task stands. The last three are terminal and never change. */
export type Status = "working" | "input_required" | "completed" | "failed" | "cancelled";

/** Milliseconds that a task may stay unfinished. It is discarded at twice that. */
export type Ttl = number | "unlimited";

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
}

/** Selects tasks for an operator. Every field that is set must match. */
export interface Filter {
  owner?: string;
  status?: Status;
  tool?: string;
  service?: string;
  olderThanMs?: number;
  newerThanMs?: number;
}

/** One line of a listing. */
export type Summary = Pick<Task, "id" | "status" | "createdAt" | "updatedAt"> &
  Pick<Detail, "owner" | "service" | "tool">;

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
