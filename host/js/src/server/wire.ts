// The tasks extension's messages.
import {
  CLIENT_CAPABILITIES_META_KEY,
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  type ClientCapabilities,
  type InputRequests,
  type ServerContext,
  type StandardSchemaV1,
} from "@modelcontextprotocol/server";
import { StoreError } from "../errors.js";
import type { Task } from "../types.js";

export const EXTENSION = "io.modelcontextprotocol/tasks";

export function capabilitiesOf({ mcpReq }: ServerContext): ClientCapabilities {
  return (mcpReq.envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
}

export function declaresTasks(request: ServerContext): boolean {
  return capabilitiesOf(request).extensions?.[EXTENSION] !== undefined;
}

export function tasksRequired(): ProtocolError {
  return new MissingRequiredClientCapabilityError({ requiredCapabilities: { extensions: { [EXTENSION]: {} } } });
}

/** A server may ask only what the client has declared that it can answer. */
export function checkAnswerable(inputRequests: InputRequests, declared: ClientCapabilities): void {
  for (const { method, params } of Object.values(inputRequests)) {
    const capability = method.split("/")[0] as "elicitation" | "sampling" | "roots";
    const byUrl = (params as { mode?: string } | undefined)?.mode === "url";
    if (byUrl ? declared.elicitation?.url : declared[capability]) continue;
    throw new MissingRequiredClientCapabilityError({
      requiredCapabilities: { [capability]: byUrl ? { url: {} } : {} },
    });
  }
}

/** The parameters of `tasks/get`, `tasks/update` and `tasks/cancel`. */
export const taskParams: StandardSchemaV1<unknown, { taskId: string }> = {
  "~standard": {
    version: 1,
    vendor: "mcp-durable",
    validate(params) {
      const { taskId } = params as { taskId?: unknown };
      return typeof taskId === "string" ? { value: { taskId } } : { issues: [{ message: "taskId must be a string" }] };
    },
  },
};

export function taskOnWire(task: Task): Record<string, unknown> {
  const { status, outcome, questions } = task;
  return {
    taskId: task.id,
    status,
    ...(task.message !== undefined && { statusMessage: task.message }),
    createdAt: new Date(task.createdAt).toISOString(),
    lastUpdatedAt: new Date(task.updatedAt).toISOString(),
    ttlMs: task.ttlMs ?? null,
    pollIntervalMs: task.pollIntervalMs,
    ...(outcome !== undefined && { [status === "failed" ? "error" : "result"]: JSON.parse(outcome) }),
    ...(status === "input_required" && {
      inputRequests: Object.fromEntries(questions.map(({ key, request }) => [key, JSON.parse(request)])),
    }),
  };
}

/** What a client may know of an error. The database's own words are for the operator. */
export function errorOnWire(error: unknown): ProtocolError {
  if (error instanceof ProtocolError) return error;
  if (!(error instanceof StoreError))
    return new ProtocolError(ProtocolErrorCode.InternalError, error instanceof Error ? error.message : String(error));
  if (["not-found", "invalid", "limit"].includes(error.kind))
    return new ProtocolError(ProtocolErrorCode.InvalidParams, error.message);
  const failure = new ProtocolError(ProtocolErrorCode.InternalError, `the task store failed: ${error.kind}`, {
    retryable: error.retryable,
  });
  return Object.assign(failure, { cause: error });
}
