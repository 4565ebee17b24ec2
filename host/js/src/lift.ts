// Gives the component's values their public form: numbers for bigints, and MCP's status names.
import type * as wit from "./bindings.js";
import type { Detail, Ended, Page, Status, Task } from "./types.js";

function status(status: wit.Status): Status {
  return status === "input-required" ? "input_required" : status;
}

export function task(task: wit.Task): Task {
  return {
    id: task.id,
    status: status(task.status),
    version: Number(task.version),
    message: task.message,
    createdAt: Number(task.createdAt),
    updatedAt: Number(task.updatedAt),
    ttlMs: task.ttlMs === undefined ? undefined : Number(task.ttlMs),
    pollIntervalMs: Number(task.pollIntervalMs),
    questions: task.questions,
    outcome: task.outcome,
  };
}

type Numbers<T> = { [Name in keyof T]: Exclude<T[Name], bigint> | (bigint extends T[Name] ? number : never) };

/** A flat record, with a number for each of its bigints. */
export function numbers<T extends object>(record: T): Numbers<T> {
  const members = Object.entries(record).map(([name, it]) => [name, typeof it === "bigint" ? Number(it) : it]);
  return Object.fromEntries(members) as Numbers<T>;
}

export function detail(detail: wit.Detail): Detail {
  return { ...numbers(detail), task: task(detail.task), steps: detail.steps.map(numbers) };
}

export function page({ tasks, next }: wit.Page): Page {
  return { tasks: tasks.map((summary) => ({ ...numbers(summary), status: status(summary.status) })), next };
}

export function ended(ended: wit.Ended): Ended {
  return { ...numbers(ended), status: status(ended.status) };
}
