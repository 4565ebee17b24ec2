// The tasks extension for servers on @modelcontextprotocol/server.
import { setTimeout as sleep } from "node:timers/promises";
import type {
  CallToolResult,
  ServerContext,
  ServerExtension,
  ServerExtensionContext,
} from "@modelcontextprotocol/server";
import { invalid, oneOf } from "../lower.js";
import type { Runs } from "../runs.js";
import type { Store } from "../store.js";
import { extract, inject } from "../trace.js";
import type { Abortable } from "../types.js";
import type { Worker } from "../worker.js";
import { runOrdinary, type Invocation } from "./ordinary.js";
import { runTask, type Attempt, type Call } from "./runner.js";
import type { Tool } from "./tool.js";
import {
  capabilitiesOf,
  declaresTasks,
  errorOnWire,
  EXTENSION,
  taskOnWire,
  taskParams,
  tasksRequired,
} from "./wire.js";

export interface DurableTasksOptions {
  /** Who a request comes from: a stable user id, not a token. Only its owner can reach a task. */
  owner(request: ServerContext): string | Promise<string>;
  /** Every node of the service needs the same tools, since any may resume or rerun a task. */
  tools: Tool[];
}

/** Passes between the middleware, which alone may send any reply, and the tool's callback. */
interface Passage {
  sent: unknown;
  task?: Record<string, unknown>;
  error?: Error;
}

/** Starts running the service's tasks. Pass the result to every `McpServer`, in `extensions`. */
export async function durableTasks(store: Store, options: DurableTasksOptions): Promise<DurableTasks> {
  if (store.service === undefined)
    invalid("the store's service", "named, so that different servers never take each other's tasks");
  if (typeof options.owner !== "function") invalid("owner", "a function");
  const tools = new Map(options.tools.map((tool) => [tool.name, tool]));
  if (tools.size !== options.tools.length) invalid("each tool's name", "different");
  for (const { config } of options.tools) oneOf(config.mode ?? "always", "mode", ["always", "required"]);
  return new DurableTasks(store, options.owner, tools, await store.accept());
}

/** Serves `tasks/get`, `tasks/update` and `tasks/cancel`, and runs tools as tasks. */
export class DurableTasks implements ServerExtension {
  readonly id = EXTENSION;
  readonly #store: Store;
  readonly #ownerOf: DurableTasksOptions["owner"];
  readonly #tools: Map<string, Tool>;
  readonly #runs: Runs;
  readonly #taking: Promise<void>;
  readonly #running = new Set<Promise<void>>();
  /** By the request's signal, which stays the same when the SDK copies its context. */
  readonly #passages = new WeakMap<AbortSignal, Passage>();

  /** @internal */
  constructor(store: Store, ownerOf: DurableTasksOptions["owner"], tools: Map<string, Tool>, runs: Runs) {
    this.#store = store;
    this.#ownerOf = ownerOf;
    this.#tools = tools;
    this.#runs = runs;
    this.#taking = this.#take();
  }

  /** The SDK calls this for each server that it is given to. */
  setup(server: ServerExtensionContext): void {
    this.#serve(server, "tasks/get", async (owner, id) => taskOnWire(await this.#store.get(owner, id)));
    this.#serve(server, "tasks/cancel", (owner, id) => this.#store.cancel(owner, id));
    this.#serve(server, "tasks/update", (owner, id, { mcpReq }) => {
      const [dropped] = mcpReq.droppedInputResponseKeys ?? [];
      if (dropped !== undefined) invalid(`the response to ${JSON.stringify(dropped)}`, "a result object");
      const answers = Object.entries(mcpReq.inputResponses ?? {}).map(([key, response]) => ({
        key,
        response: JSON.stringify(response),
      }));
      return this.#store.answer(owner, id, answers);
    });

    // Callbacks come after the SDK's checks and the application's middleware, so no task skips them.
    for (const tool of this.#tools.values()) {
      const callback = (args: unknown, request?: ServerContext) =>
        request ? this.#call(tool, args, request) : this.#call(tool, undefined, args as ServerContext);
      server.mcp.registerTool(tool.name, tool.config, callback);
    }
    server.use("tools/call", async (message, request, next) => {
      const passage: Passage = { sent: message.params?.["arguments"] };
      this.#passages.set(request.mcpReq.signal, passage);
      const result = await next(message, request);
      if (passage.error) throw passage.error;
      return passage.task ?? result;
    });
  }

  /** Stops taking tasks, gives running tools `graceMs` to finish, then closes the store. */
  async close({ graceMs = 10_000, signal }: { graceMs?: number } & Abortable = {}): Promise<void> {
    const finish = async () => {
      await this.#runs.stop();
      await this.#taking;
      while (this.#running.size > 0) await Promise.all(this.#running);
    };
    await Promise.race([finish().catch(() => {}), sleep(graceMs, undefined, { ref: false, signal }).catch(() => {})]);
    await this.#store.close({ signal });
  }

  #serve(
    server: ServerExtensionContext,
    method: string,
    act: (owner: string, id: string, request: ServerContext) => Promise<unknown>,
  ): void {
    server.setRequestHandler(method, { params: taskParams }, async ({ taskId }, request) => {
      if (!declaresTasks(request)) throw tasksRequired();
      try {
        return ((await act(await this.#ownerOf(request), taskId, request)) ?? {}) as Record<string, unknown>;
      } catch (error) {
        throw errorOnWire(error);
      }
    });
  }

  async #call(tool: Tool, args: unknown, request: ServerContext): Promise<CallToolResult> {
    const passage =
      this.#passages.get(request.mcpReq.signal) ?? invalid("the request's signal", "left as it is by middleware");
    try {
      const asTask = declaresTasks(request);
      if (!asTask && tool.config.mode === "required") throw tasksRequired();
      const invocation = { tool, owner: await this.#ownerOf(request), sent: passage.sent, args, request };
      if (!invocation.owner) invalid("the owner", "a string that is not empty");
      const early = await tool.config.before?.(args, request);
      if (early) return early as CallToolResult;
      if (!asTask) return (await runOrdinary(this.#store.handles, invocation)) as CallToolResult;
      passage.task = await this.#create(invocation);
      return { ...passage.task, content: [] };
    } catch (error) {
      throw (passage.error = errorOnWire(error));
    }
  }

  async #create({ tool, owner, sent, request }: Invocation): Promise<Record<string, unknown>> {
    const { inputResponses, _meta } = request.mcpReq;
    const { annotations, ttl, pollIntervalMs } = tool.config;
    const context = _meta ? extract(JSON.stringify(_meta)) : {};
    const stored = {
      call: JSON.stringify({ arguments: sent, inputResponses, capabilities: capabilitiesOf(request) } satisfies Call),
      trace: context.parent || context.baggage ? inject("{}", context) : undefined,
    };
    const repeatable = annotations?.readOnlyHint === true || annotations?.idempotentHint === true;
    const { task, worker } = await this.#store.create(owner, {
      ...stored,
      tool: tool.name,
      repeatable,
      ttl,
      pollIntervalMs,
    });
    if (worker) this.#run(tool, { ...stored, owner, exchanges: [] }, worker);
    return { resultType: "task", ...taskOnWire(task) };
  }

  async #take(): Promise<void> {
    for await (const { detail, worker } of this.#runs) {
      const tool = this.#tools.get(detail.tool);
      if (tool) this.#run(tool, detail, worker);
      else worker.release(`its node has no tool ${JSON.stringify(detail.tool)}`).catch(() => {});
    }
  }

  #run(tool: Tool, attempt: Attempt, worker: Worker): void {
    const running = runTask(tool, attempt, worker).finally(() => this.#running.delete(running));
    this.#running.add(running);
  }
}
