// The tasks extension's messages and errors, in the SDK's types.
import {
  CLIENT_CAPABILITIES_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  type ClientCapabilities,
  type InputRequests,
  type ServerContext,
  type StandardSchemaV1,
} from "@modelcontextprotocol/server";
import { StoreError } from "../errors.js";
import { invalid } from "../lower.js";
import { rule, type RpcError } from "../mcp.js";
import type { Json, Task } from "../types.js";

export const EXTENSION = "io.modelcontextprotocol/tasks";
const IDEMPOTENCY_KEY = "mcp-durable/idempotencyKey";

export function capabilitiesOf({ mcpReq }: ServerContext): ClientCapabilities {
  return (mcpReq.envelope as Record<string, ClientCapabilities> | undefined)?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
}

export function declaresTasks(request: ServerContext): boolean {
  return capabilitiesOf(request).extensions?.[EXTENSION] !== undefined;
}

export function idempotencyKeyOf({ mcpReq, http }: ServerContext): string | undefined {
  const key = mcpReq._meta?.[IDEMPOTENCY_KEY] ?? http?.req?.headers.get("idempotency-key") ?? undefined;
  return key === undefined || typeof key === "string" ? key : invalid(IDEMPOTENCY_KEY, "a string");
}

export function protocolError({ code, message, data }: RpcError): ProtocolError {
  return ProtocolError.fromError(code, message, data === undefined ? undefined : JSON.parse(data));
}

export function tasksRequired(): ProtocolError {
  return protocolError(rule((mcp) => mcp.tasksRequired()));
}

/** Refuses questions that a client with these capabilities must not be sent. */
export function checkQuestions(inputRequests: InputRequests, capabilities: ClientCapabilities): void {
  for (const { method, params } of Object.values(inputRequests)) {
    const { mode, tools, toolChoice } = (params ?? {}) as Record<string, unknown>;
    const kind = { method: String(method), mode: mode?.toString(), usesTools: (tools ?? toolChoice) != null };
    rule((mcp) => mcp.checkQuestion(kind, JSON.stringify(capabilities)), protocolError);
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

/** A task without its questions or outcome. */
export function summaryOnWire(task: Task): Record<string, unknown> {
  return {
    taskId: task.id,
    status: task.status,
    ...(task.message !== undefined && { statusMessage: task.message }),
    createdAt: new Date(task.createdAt).toISOString(),
    lastUpdatedAt: new Date(task.updatedAt).toISOString(),
    ttlMs: task.ttlMs ?? null,
    pollIntervalMs: task.pollIntervalMs,
  };
}

export function taskOnWire(task: Task): Record<string, unknown> {
  const { status, outcome, questions } = task;
  const wire = summaryOnWire(task);
  if (outcome !== undefined) wire[status === "failed" ? "error" : "result"] = JSON.parse(outcome);
  if (status === "input_required")
    wire["inputRequests"] = Object.fromEntries(questions.map(({ key, request }) => [key, JSON.parse(request)]));
  return wire;
}

export function errorJson({ code, message, data }: { code: number; message: string; data?: unknown }): Json {
  return JSON.stringify({ code, message, data });
}

/** Turns whatever was thrown into what a client may know of it. */
export class Errors {
  /** `warn` is told the causes that are kept from clients. */
  constructor(private readonly warn: (message: string) => void) {}

  /** Whether a tool that throws this fails, as opposed to giving a result with `isError`. */
  failsTask(error: unknown): boolean {
    return error instanceof ProtocolError || error instanceof StoreError;
  }

  onWire(error: unknown): ProtocolError {
    if (error instanceof ProtocolError) return error;
    const message = error instanceof Error ? error.message : String(error);
    if (!(error instanceof StoreError)) return new ProtocolError(ProtocolErrorCode.InternalError, message);
    const reply = rule((mcp) => mcp.storeError({ kind: error.kind, message: message.toWellFormed() }));
    if (reply.withheld) this.warn(`a request failed in the task store: ${message}`);
    return protocolError(reply.error);
  }
}
