// A server on the TypeScript SDK 2, which serves every revision from one definition.
import { toNodeHandler } from "@modelcontextprotocol/node";
import * as sdk from "@modelcontextprotocol/server";
import { EventsExtension } from "@modelcontextprotocol/server/ext/events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import {
  SAMPLE,
  SIGN_IN,
  answered,
  declared,
  form,
  listen,
  register,
  resourcePage,
  say,
  structured,
} from "./definitions.js";
import { hold, note, transport } from "./journal.js";

const { inputRequired } = sdk;
const events = new EventsExtension();
const rang = events.registerEvent("bell.rang", {
  emitOnly: true,
  payloadSchema: z.object({ times: z.number() }),
  onSubscribe: () => note("subscribed"),
});
const handler = transport === "http" && sdk.createMcpHandler(build);

function build() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const mcp = new sdk.McpServer(
    { name: "typescript2", version: "1.0.0" },
    { capabilities, instructions: "Be brief.", extensions: [events] },
  );
  const { server } = mcp;
  const request = ({ mcpReq }) => ({ meta: mcpReq._meta, signal: mcpReq.signal, notify: mcpReq.notify });
  const { tool, greet } = register(mcp, { request, completable: sdk.completable });
  const ask = ({ mcpReq }, question) =>
    mcpReq.inputResponses?.only
      ? answered(mcpReq.inputResponses.only)
      : inputRequired({ inputRequests: { only: question } });

  const Tree = z.object({
    name: z.string(),
    get children() {
      return z.array(Tree);
    },
  });
  tool("shape_array", () => structured([1, 2]), { outputSchema: z.array(z.number()) });
  tool("shape_string", () => ({ content: [], structuredContent: "text" }), { outputSchema: z.string() });
  tool("shape_null", () => structured(null), { outputSchema: z.number().nullable() });
  tool("shape_union", () => structured({ found: true }), {
    outputSchema: z.union([z.object({ found: z.boolean() }), z.string()]),
  });
  tool("shape_recursive", () => structured([{ name: "root", children: [] }]), { outputSchema: z.array(Tree) });
  tool("shape_undeclared", () => structured([true]));
  tool("log", async (_, { mcpReq }) => {
    for (const level of ["debug", "info", "error"]) await mcpReq.log(level, { level }, "tool");
    await hold(mcpReq.signal);
    return say("logged");
  });
  tool("declared", (_, { mcpReq }) =>
    declared(mcpReq.envelope?.[sdk.CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities()),
  );
  tool("form", ({ message }, context) => ask(context, inputRequired.elicit(form(message))), {
    inputSchema: z.object({ message: z.string() }),
  });
  tool("two_forms", (_, { mcpReq }) => {
    const [first, answer] = [mcpReq.requestState(), mcpReq.inputResponses?.only];
    if (first) return answered([JSON.parse(first), answer]);
    return inputRequired({
      inputRequests: { only: inputRequired.elicit(form(answer ? "Second?" : "First?")) },
      requestState: JSON.stringify(answer),
    });
  });
  tool("form_in_call", async (_, { mcpReq }) => answered(await mcpReq.elicitInput(form("Name?"))));
  tool("url", (_, context) => ask(context, inputRequired.elicitUrl(SIGN_IN)));
  tool("sample", (_, context) => ask(context, inputRequired.createMessage(SAMPLE)));
  tool("roots", (_, context) => ask(context, inputRequired.listRoots()));
  tool(
    "ring",
    async () => (
      await rang.emit({ eventId: "ring", timestamp: "2026-01-01T00:00:00Z", data: { times: 2 } }),
      say("rang")
    ),
  );
  tool("change", async () => {
    if (handler) {
      handler.notify.toolsChanged();
      handler.notify.resourceUpdated("note://one");
    } else {
      mcp.sendToolListChanged();
      await server.sendResourceUpdated({ uri: "note://one" });
    }
    return say("changed");
  });

  mcp.registerPrompt("greet", { argsSchema: z.object(greet[0]) }, greet[1]);
  mcp.registerResource(
    "person",
    new sdk.ResourceTemplate("person://{name}", { list: undefined }),
    {},
    (uri, { name }) => ({ contents: [{ uri: uri.href, text: name }] }),
  );
  server.setRequestHandler("resources/list", resourcePage);
  server.setRequestHandler("resources/subscribe", () => ({}));
  server.setRequestHandler("resources/unsubscribe", () => ({}));
  server.setRequestHandler("example/double", { params: z.object({ number: z.number().optional() }) }, ({ number }) => {
    if (number === undefined) throw new sdk.ProtocolError(-31000, "No number", { field: "number" });
    return { doubled: number * 2 };
  });
  return mcp;
}

if (handler) listen("/mcp", toNodeHandler(handler));
else serveStdio(build);
