// A server on the TypeScript SDK 1.x, as its examples write one.
import { randomUUID } from "node:crypto";
import { completable } from "@modelcontextprotocol/sdk/server/completable.js";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { SAMPLE, SIGN_IN, answered, declared, form, listen, register, resourcePage, say } from "./definitions.js";
import { hold, needsSignIn, transport } from "./journal.js";

function build() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const mcp = new McpServer({ name: "typescript1", version: "1.0.0" }, { capabilities, instructions: "Be brief." });
  const { server } = mcp;
  const request = ({ _meta, signal, sendNotification }) => ({ meta: _meta, signal, notify: sendNotification });
  const { tool, greet } = register(mcp, { request, completable });
  const subscribed = new Set();

  tool("log", async (_, { sessionId, signal }) => {
    for (const level of ["debug", "info", "error"])
      await mcp.sendLoggingMessage({ level, logger: "tool", data: { level } }, sessionId);
    await hold(signal);
    return say("logged");
  });
  tool("declared", () => declared(server.getClientCapabilities()));
  tool("form", async ({ message }) => answered(await server.elicitInput(form(message))), {
    inputSchema: z.object({ message: z.string() }),
  });
  tool("two_forms", async () =>
    answered([await server.elicitInput(form("First?")), await server.elicitInput(form("Second?"))]),
  );
  tool("url", async () => {
    const answer = await server.elicitInput({ mode: "url", elicitationId: "sign-in", ...SIGN_IN });
    await server.createElicitationCompletionNotifier("sign-in")();
    return answered(answer);
  });
  tool("url_error", () => {
    if (!needsSignIn()) return say("signed in");
    throw new types.UrlElicitationRequiredError([{ mode: "url", elicitationId: "sign-in", ...SIGN_IN }]);
  });
  tool("sample", async () => answered(await server.createMessage(SAMPLE)));
  tool("roots", async () => answered(await server.listRoots()));
  tool("change", async () => {
    mcp.sendToolListChanged();
    if (subscribed.has("note://one")) await server.sendResourceUpdated({ uri: "note://one" });
    return say("changed");
  });

  mcp.registerPrompt("greet", { argsSchema: greet[0] }, greet[1]);
  mcp.registerResource("person", new ResourceTemplate("person://{name}", { list: undefined }), {}, (uri, { name }) => ({
    contents: [{ uri: uri.href, text: name }],
  }));
  server.setRequestHandler(types.ListResourcesRequestSchema, resourcePage);
  server.setRequestHandler(types.SubscribeRequestSchema, ({ params }) => (subscribed.add(params.uri), {}));
  server.setRequestHandler(types.UnsubscribeRequestSchema, ({ params }) => (subscribed.delete(params.uri), {}));
  server.setRequestHandler(
    z.object({ method: z.literal("example/double"), params: z.looseObject({}) }),
    ({ params }) => {
      if (params.number === undefined) throw new types.McpError(-31000, "No number", { field: "number" });
      return { doubled: params.number * 2 };
    },
  );
  return mcp;
}

const sessions = new Map();

async function streamable(request, response) {
  let session = sessions.get(request.headers["mcp-session-id"]);
  if (!session) {
    session = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, session),
    });
    await build().connect(session);
  }
  await session.handleRequest(request, response);
}

async function withSse(request, response) {
  if (request.method === "GET") {
    const session = new SSEServerTransport("/messages", response);
    sessions.set(session.sessionId, session);
    return build().connect(session);
  }
  const session = sessions.get(new URL(request.url, "http://localhost").searchParams.get("sessionId"));
  return session ? session.handlePostMessage(request, response) : response.writeHead(404).end();
}

if (transport === "stdio") await build().connect(new StdioServerTransport());
else if (transport === "http") listen("/mcp", streamable);
else listen("/sse", withSse);
