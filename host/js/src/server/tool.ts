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
import { flag, invalid, oneOf, optional } from "../lower.js";
import { rule, type Safety } from "../mcp.js";
import type { Context } from "../trace.js";
import type { Ttl } from "../types.js";
import type { Errors } from "./wire.js";

/** A result, or `inputRequired(...)`, which parks a task until its questions are answered. */
export type ToolOutcome = Partial<CallToolResult> | InputRequiredResult;

/** How a step may be run. */
export interface StepOptions {
  /** The step is not safe to repeat: if its node dies inside it, the task fails and names it. */
  once?: boolean;
}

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
  /**
   * Runs `work` and stores its result as JSON, or its error. A later run of the task gets that back
   * without running it. Each step and sleep of a task needs a name of its own.
   */
  step<T>(name: string, work: () => T | Promise<T>, options?: StepOptions): Promise<T>;
  /** Waits for so many milliseconds, counted from the first time. A `resumable` tool holds no node meanwhile. */
  sleep(name: string, ms: number): Promise<void>;
  /**
   * Asks, and waits for every answer. A `resumable` tool holds no node meanwhile. A client without
   * the extension gets error -32021.
   */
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
  /** When its node dies, a `readOnlyHint` tool runs again, and an `idempotentHint` one does within a minute. */
  annotations?: ToolAnnotations;
  icons?: Icon[];
  scopeChallenge?: ScopeChallengeHandler;
  _meta?: Record<string, unknown>;
  /** What a client without the extension gets: an ordinary reply, or with `required` error -32021. */
  mode?: "always" | "required";
  /** Overrules the hints: whether the tool may start over, at any time, when its node dies. */
  repeatable?: boolean;
  /** The tool has its effects only inside steps, so it may be replayed from the top on any node. */
  resumable?: boolean;
  /** The task's deadline. Without one the store's applies, and moves to allow for sleeps and answers. */
  ttl?: Ttl;
  /** How long the task is kept once it has finished. */
  keepMs?: number;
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

/** Declares a tool. A thrown `ProtocolError` or `StoreError` fails its task; any other throw is an `isError` result. */
export function tool<Schema extends StandardSchemaWithJSON | undefined = undefined>(
  name: string,
  config: ToolConfig<Schema>,
  run: (args: Arguments<Schema>, context: ToolContext) => ToolOutcome | Promise<ToolOutcome>,
): Tool {
  return { name, config, run } as Tool;
}

/**
 * Checks a tool's options, and says when it may be run again.
 * @internal
 */
export function safetyOf({ name, config }: Tool): Safety {
  oneOf(config.mode ?? "always", "mode", ["always", "required"]);
  const [repeatable, resumable] = [
    optional(flag, config.repeatable, "repeatable"),
    optional(flag, config.resumable, "resumable"),
  ];
  if (resumable && repeatable === false) invalid(`the resumable tool ${name}`, "repeatable");
  const byFlag = repeatable === undefined ? "by-hints" : repeatable ? "repeatable" : "not-repeatable";
  const { readOnlyHint, idempotentHint } = config.annotations ?? {};
  return rule((mcp) => mcp.safetyOf(readOnlyHint === true, idempotentHint === true, resumable ? "resumable" : byFlag));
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
  errors: Errors,
): Promise<CallToolResult | InputRequiredResult> {
  try {
    const result = await run(args, context);
    if (!(result instanceof Object))
      throw new ProtocolError(ProtocolErrorCode.InternalError, `tool ${name} returned no result object`);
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
    if (errors.failsTask(error)) throw error;
    return { content: [{ type: "text", text: error instanceof Error ? error.message : String(error) }], isError: true };
  }
}
