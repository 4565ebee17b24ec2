// The tasks extension for servers on @modelcontextprotocol/server.
import type {
  CallToolResult,
  ServerContext,
  ServerExtension,
  ServerExtensionContext,
} from "@modelcontextprotocol/server";
import { invalid } from "../lower.js";
import type { Store } from "../store.js";
import { OrdinaryCalls } from "./ordinary.js";
import { Runner, type CloseOptions } from "./runner.js";
import type { Tool } from "./tool.js";
import {
  capabilitiesOf,
  declaresTasks,
  Errors,
  EXTENSION,
  idempotencyKeyOf,
  summaryOnWire,
  taskOnWire,
  taskParams,
  tasksRequired,
} from "./wire.js";

export interface DurableTasksOptions {
  /** Who a request comes from: a stable user id, not a token. Only its owner can reach a task. */
  owner(request: ServerContext): string | Promise<string>;
  /** A node takes only the tasks of tools that it has. */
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
  const errors = new Errors(store.warn);
  const runner = new Runner(store, options.tools, errors);
  await runner.start();
  return new DurableTasks(store, options, runner, errors);
}

/** Serves `tasks/get`, `tasks/update` and `tasks/cancel`, and runs tools as tasks. */
export class DurableTasks implements ServerExtension {
  readonly id = EXTENSION;
  readonly #store: Store;
  readonly #ownerOf: DurableTasksOptions["owner"];
  readonly #tools: Tool[];
  readonly #runner: Runner;
  readonly #ordinary: OrdinaryCalls;
  readonly #errors: Errors;
  /** By the request's signal, which stays the same when the SDK copies its context. */
  readonly #passages = new WeakMap<AbortSignal, Passage>();

  /** @internal */
  constructor(store: Store, { owner, tools }: DurableTasksOptions, runner: Runner, errors: Errors) {
    this.#store = store;
    this.#ownerOf = owner;
    this.#tools = [...tools];
    this.#runner = runner;
    this.#ordinary = new OrdinaryCalls(store, runner, errors);
    this.#errors = errors;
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
    for (const tool of this.#tools) {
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

  /**
   * Stops taking tasks, lets running tools finish or move to another node, then closes the store.
   * With `graceMs`, whatever still runs after that long is treated as if this node had died.
   */
  close(options: CloseOptions = {}): Promise<void> {
    return this.#runner.close(options);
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
        throw this.#errors.onWire(error);
      }
    });
  }

  async #call(tool: Tool, args: unknown, request: ServerContext): Promise<CallToolResult> {
    const passage =
      this.#passages.get(request.mcpReq.signal) ?? invalid("the request's signal", "left as it is by middleware");
    try {
      const ordinary = !declaresTasks(request);
      if (ordinary && tool.config.mode === "required") throw tasksRequired();
      const owner = (await this.#ownerOf(request)) || invalid("the owner", "a string that is not empty");
      const early = await tool.config.before?.(args, request);
      if (early) return early as CallToolResult;

      const { inputResponses, _meta: meta } = request.mcpReq;
      const call = { arguments: passage.sent, inputResponses, capabilities: capabilitiesOf(request), ordinary };
      const invocation = { tool, owner, call, args, meta, idempotencyKey: idempotencyKeyOf(request) };
      if (ordinary) return (await this.#ordinary.run(invocation, request)) as CallToolResult;
      passage.task = { resultType: "task", ...summaryOnWire(await this.#runner.create(invocation)) };
      return { ...passage.task, content: [] };
    } catch (error) {
      throw (passage.error = this.#errors.onWire(error));
    }
  }
}
