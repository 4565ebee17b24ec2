// Gives the component's values their public form: numbers for bigints, and MCP's status names.
import type * as wit from "./bindings.js";
import type { Counts, Detail, Page, Status, Task } from "./types.js";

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

export function detail(detail: wit.Detail): Detail {
  return { ...detail, task: task(detail.task) };
}

export function page({ tasks, next }: wit.Page): Page {
  const summary = (task: wit.Summary) => ({
    ...task,
    status: status(task.status),
    createdAt: Number(task.createdAt),
    updatedAt: Number(task.updatedAt),
  });
  return { tasks: tasks.map(summary), next };
}

export function counts(counts: wit.Counts): Counts {
  return Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, Number(count)])) as Counts;
}
