// Clients on the two TypeScript SDKs. They run in the suite's own process, and have the operations
// that remote.js describes.
import * as current from "@modelcontextprotocol/client";
import { EventsClientExtension } from "@modelcontextprotocol/client/ext/events";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as OlderStdioTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import user from "./user.json" with { type: "json" };

const INFO = { name: "differential", version: "1" };
const TYPED = {
  "tools/list": "listTools",
  "prompts/list": "listPrompts",
  "prompts/get": "getPrompt",
  "resources/list": "listResources",
  "resources/templates/list": "listResourceTemplates",
  "resources/read": "readResource",
  "completion/complete": "complete",
};
const QUESTIONS = {
  "elicitation/create": types.ElicitRequestSchema,
  "sampling/createMessage": types.CreateMessageRequestSchema,
  "roots/list": types.ListRootsRequestSchema,
};

class Session {
  constructor(emit) {
    this.emit = emit;
  }

  answer({ method, params }) {
    this.emit({ question: method, params });
    if (method === "roots/list") return { roots: this.roots };
    if (method === "sampling/createMessage") return user.sample;
    return params.mode === "url" ? user.url : params.message === "Decline?" ? user.declined : user.form;
  }

  async open({ transport, command: [command, ...args] = [], url, roots }, [Stdio, Http, Sse]) {
    const { client } = this;
    this.roots = roots;
    client.fallbackNotificationHandler = async ({ method, params }) => this.emit({ notification: method, params });
    await client.connect(
      transport === "stdio" ? new Stdio({ command, args }) : new (transport === "http" ? Http : Sse)(new URL(url)),
    );
    const capabilities = client.getServerCapabilities();
    if (capabilities.logging && !this.isCurrent) await client.setLoggingLevel("info");
    return {
      current: this.isCurrent,
      serverInfo: client.getServerVersion(),
      instructions: client.getInstructions(),
      capabilities,
    };
  }

  send({ method, params }) {
    return TYPED[method]
      ? this.client[TYPED[method]](params)
      : this.client.request({ method, params }, z.looseObject({}));
  }

  call({ params }) {
    this.calling = new AbortController();
    return this.callTool(params, { signal: this.calling.signal, onprogress: (progress) => this.emit({ progress }) });
  }

  async cancel() {
    this.calling.abort();
  }

  async subscribe({ uri }) {
    if (this.client.getServerCapabilities().resources?.subscribe) await this.client.subscribeResource({ uri });
  }

  async setRoots({ roots }) {
    this.roots = roots;
    if (!this.isCurrent) await this.client.sendRootsListChanged();
  }

  close() {
    return this.client.close();
  }
}

export class TypeScript1 extends Session {
  isCurrent = false;

  connect(target) {
    this.client = new Client(INFO, { capabilities: target.bare ? {} : user.capabilities });
    if (!target.bare)
      for (const schema of Object.values(QUESTIONS))
        this.client.setRequestHandler(schema, (question) => this.answer(question));
    return this.open(target, [OlderStdioTransport, StreamableHTTPClientTransport, SSEClientTransport]);
  }

  callTool(params, options) {
    return this.client.callTool(params, undefined, options);
  }
}

export class TypeScript2 extends Session {
  tasks = new TasksClientExtension();
  events = new EventsClientExtension();

  get isCurrent() {
    return this.client.getProtocolEra() === "modern";
  }

  connect(target) {
    const versionNegotiation = { mode: target.transport === "sse" ? "legacy" : "auto" };
    this.client = new current.Client(INFO, {
      capabilities: target.bare ? {} : user.capabilities,
      versionNegotiation,
      extensions: [this.tasks, this.events],
    });
    if (!target.bare)
      for (const method of Object.keys(QUESTIONS))
        this.client.setRequestHandler(method, (question) => this.answer(question));
    return this.open(target, [StdioClientTransport, current.StreamableHTTPClientTransport, current.SSEClientTransport]);
  }

  async callTool(params, options) {
    this.taskId = undefined;
    if (!this.isCurrent) return this.client.callTool(params, options);
    const { task, result } = await this.tasks.callTool(
      { ...params, _meta: { ...params._meta, [current.LOG_LEVEL_META_KEY]: "info" } },
      options,
    );
    if (!task) return result;
    this.taskId = task.taskId;
    this.emit({ task: true });
    const ended = await this.tasks.waitFor(task.taskId, {
      onUpdate: async ({ inputRequests }) => {
        if (!inputRequests) return;
        await this.tasks.update(
          task.taskId,
          Object.fromEntries(Object.entries(inputRequests).map(([key, question]) => [key, this.answer(question)])),
        );
      },
    });
    if (ended.status !== "completed") throw ended.error ?? new Error(ended.status);
    return ended.result;
  }

  cancel() {
    return this.taskId ? this.tasks.cancel(this.taskId) : super.cancel();
  }

  async subscribe({ uri }) {
    if (!this.isCurrent) return super.subscribe({ uri });
    await this.client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] });
  }

  /** Reports the first event of a subscription. */
  async firstEvent({ name }) {
    for await (const { data } of await this.events.subscribe({ name, delivery: "push" })) return { data };
  }
}
