// Checks callers' values on their way in. The bindings would fail a whole batch for one value of
// the wrong type, wrap a negative number, and make two different lone surrogates the same text.
import type * as wit from "./bindings.js";
import { StoreError } from "./errors.js";
import type { Answer, Cause, Claim, Filter, NewTask, Paging, Question, Ttl } from "./types.js";

export function invalid(name: string, expected: string): never {
  throw new StoreError("invalid", `${name} must be ${expected}`);
}

export function text(value: string, name: string): string {
  if (typeof value !== "string") invalid(name, "a string");
  return value.isWellFormed() ? value : invalid(name, "valid text, with no lone surrogate");
}

export function u64(value: number, name: string): bigint {
  return Number.isSafeInteger(value) && value >= 0 ? BigInt(value) : invalid(name, "a whole number, zero or more");
}

export function u32(value: number, name: string): number {
  return value === value >>> 0 ? value : invalid(name, "a whole number from 0 to 4294967295");
}

export function flag(value: boolean, name: string): boolean {
  return typeof value === "boolean" ? value : invalid(name, "true or false");
}

export function oneOf<T extends string>(value: string, name: string, cases: readonly T[]): T {
  return cases.includes(value as T) ? (value as T) : invalid(name, `one of ${cases.join(", ")}`);
}

export function optional<T, U>(
  lower: (value: T, name: string) => U,
  value: T | undefined,
  name: string,
): U | undefined {
  return value == null ? undefined : lower(value, name);
}

export function ttl(value: Ttl, name: string): wit.Ttl {
  return value === "unlimited" ? { tag: "unlimited" } : { tag: "limited", val: u64(value, name) };
}

export function owned(owner: string, id: string): wit.Owned {
  return { owner: text(owner, "owner"), task: text(id, "id") };
}

export function claim({ task, attempt }: Claim): Claim {
  return Object.freeze({ task: text(task, "claim.task"), attempt: u32(attempt, "claim.attempt") });
}

export function questions(list: Question[]): Question[] {
  if (!Array.isArray(list)) invalid("questions", "an array");
  return Array.from(list, ({ key, request }) => ({ key: text(key, "key"), request: text(request, "request") }));
}

export function answers(list: Answer[]): Answer[] {
  if (!Array.isArray(list)) invalid("answers", "an array");
  return Array.from(list, ({ key, response }) => ({ key: text(key, "key"), response: text(response, "response") }));
}

export function newTask(task: NewTask): wit.NewTask {
  return {
    tool: text(task.tool, "tool"),
    call: text(task.call, "call"),
    trace: optional(text, task.trace, "trace"),
    detached: flag(task.detached ?? false, "detached"),
    repeatable: flag(task.repeatable ?? false, "repeatable"),
    ttl: optional(ttl, task.ttl, "ttl"),
    pollIntervalMs: optional(u64, task.pollIntervalMs, "pollIntervalMs"),
    keepMs: optional(u64, task.keepMs, "keepMs"),
    start: optional((it: string, name) => oneOf(it, name, ["now", "when-free", "elsewhere"]), task.start, "start"),
    hidden: flag(task.hidden ?? false, "hidden"),
    idempotencyKey: optional(text, task.idempotencyKey, "idempotencyKey"),
  };
}

function status(value: string, name: string): wit.Status {
  const known = oneOf(value, name, ["working", "input_required", "completed", "failed", "cancelled"]);
  return known === "input_required" ? "input-required" : known;
}

const CAUSES: Cause[] = [
  "error",
  "tool-error",
  "interrupted",
  "expired",
  "unstorable",
  "never-started",
  "cancelled-by-owner",
  "cancelled-by-operator",
];

export function paging({ after, limit = 100 }: Paging): { after?: string; limit: number } {
  return { after: optional(text, after, "after"), limit: u32(limit, "limit") };
}

export function filter(filter: Filter): wit.Filter {
  return {
    owner: optional(text, filter.owner, "owner"),
    status: optional(status, filter.status, "status"),
    cause: optional((it: string, name) => oneOf(it, name, CAUSES), filter.cause, "cause"),
    tool: optional(text, filter.tool, "tool"),
    service: optional(text, filter.service, "service"),
    olderThanMs: optional(u64, filter.olderThanMs, "olderThanMs"),
    newerThanMs: optional(u64, filter.newerThanMs, "newerThanMs"),
  };
}
