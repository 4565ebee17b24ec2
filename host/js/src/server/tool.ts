// What a server author writes: a tool that may run as a task.
import {
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type CallToolResult,
  type Icon,
  type InputRequests,
  type InputRequiredResult,
  type ScopeChallengeHandler,
  type ServerContext,
  type StandardSchemaWithJSON,
  type ToolAnnotations,
} from "@modelcontextprotocol/server";
import type { Context } from "../trace.js";
import type { Ttl } from "../types.js";

/** A result, or `inputRequired(...)`, which parks a task until its questions are answered. */
export type ToolOutcome = Partial<CallToolResult> | InputRequiredResult;

/** What a tool sees. It may be on another node than the request, so it has no connection. */
export interface ToolContext {
  owner: string;
  /** Absent when the client lacks the extension, and the tool runs as an ordinary call. */
  taskId?: string;
  /** Aborts when the work must stop: a cancel on any node, the time to live, or a lost lease. */
  signal: AbortSignal;
  /** The answers to the last `inputRequired(...)`, under its keys. */
  inputResponses?: Record<string, unknown>;
  /** The `requestState` of the last `inputRequired(...)`. The client can neither read nor change it. */
  requestState?: string;
  /** The request's trace context. */
  trace: Context;
  /** Sets the status message. It never rejects, so it need not be awaited. */
  setMessage(message: string): Promise<void>;
  /** Asks, and waits on this node for every answer. Outside a task it gives error -32021. */
  ask(inputRequests: InputRequests): Promise<Record<string, unknown>>;
  /** Raises the time to live, counted from the task's creation. */
  extend(ttl: Ttl): Promise<void>;
}

type Arguments<Schema> = Schema extends StandardSchemaWithJSON ? StandardSchemaWithJSON.InferOutput<Schema> : undefined;

/** The options of the SDK's `registerTool`, and those of a task. */
export interface ToolConfig<Schema> {
  title?: string;
  description?: string;
  inputSchema?: Schema;
  outputSchema?: StandardSchemaWithJSON;
  /** With `readOnlyHint` or `idempotentHint`, a task is run again when its node dies. */
  annotations?: ToolAnnotations;
  icons?: Icon[];
  scopeChallenge?: ScopeChallengeHandler;
  _meta?: Record<string, unknown>;
  /** What a client without the extension gets: an ordinary reply, or with `required` error -32021. */
  mode?: "always" | "required";
  ttl?: Ttl;
  pollIntervalMs?: number;
  /** Runs in the request, before any task exists. What it returns, if anything, is the reply. */
  before?(args: Arguments<Schema>, request: ServerContext): ToolOutcome | undefined | Promise<ToolOutcome | undefined>;
}

/** A tool for `durableTasks`. */
export interface Tool {
  name: string;
  config: ToolConfig<StandardSchemaWithJSON>;
  run(args: unknown, context: ToolContext): ToolOutcome | Promise<ToolOutcome>;
}

/** Declares a tool. A thrown `ProtocolError` fails its task; any other throw is an `isError` result. */
export function tool<Schema extends StandardSchemaWithJSON | undefined = undefined>(
  name: string,
  config: ToolConfig<Schema>,
  run: (args: Arguments<Schema>, context: ToolContext) => ToolOutcome | Promise<ToolOutcome>,
): Tool {
  return { name, config, run } as Tool;
}

/** @internal */
export async function validated(schema: StandardSchemaWithJSON, value: unknown, what: string): Promise<unknown> {
  const checked = await schema["~standard"].validate(value);
  if (!checked.issues) return checked.value;
  throw new Error(`${what} does not fit its schema: ${checked.issues.map(({ message }) => message).join("; ")}`);
}

/**
 * Runs a tool, with the checks that the SDK makes inside a request.
 * @internal
 */
export async function perform(
  { name, config, run }: Tool,
  args: unknown,
  context: ToolContext,
): Promise<CallToolResult | InputRequiredResult> {
  try {
    const result = await run(args, context);
    if (!(result instanceof Object))
      throw new ProtocolError(ProtocolErrorCode.InternalError, `tool ${name} returned no result`);
    if (isInputRequiredResult(result)) return result;
    const { content, structuredContent, isError } = result;
    if (config.outputSchema && !isError)
      await validated(config.outputSchema, structuredContent, `the output of ${name}`);
    return {
      ...result,
      content:
        content ?? (structuredContent === undefined ? [] : [{ type: "text", text: JSON.stringify(structuredContent) }]),
    };
  } catch (error) {
    if (error instanceof ProtocolError) throw error;
    return { content: [{ type: "text", text: error instanceof Error ? error.message : String(error) }], isError: true };
  }
}
