// The parts of a server that are the same on both TypeScript SDKs.
import { createServer } from "node:http";
import { z } from "zod";
import { hold, note } from "./journal.js";

export const say = (text) => ({ content: [{ type: "text", text }] });
export const structured = (value) => ({ ...say(JSON.stringify(value)), structuredContent: value });
export const form = (message) => ({
  message,
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
});
export const SIGN_IN = { message: "Sign in", url: "https://example.com/sign-in" };
export const SAMPLE = { messages: [{ role: "user", content: { type: "text", text: "A colour?" } }], maxTokens: 10 };

export function answered(answer) {
  note({ answer });
  return say("answered");
}

export function declared({ elicitation, sampling, roots, extensions } = {}) {
  const apps = extensions?.["io.modelcontextprotocol/ui"];
  note({
    declared: {
      elicitation: !!elicitation,
      sampling: !!sampling,
      samplingTools: !!sampling?.tools,
      roots: !!roots,
      apps: !!apps,
    },
  });
  return say("noted");
}

const PAGES = [
  [{ uri: "note://one", name: "one" }],
  [{ uri: "note://two", name: "two", "example.com/extra": 1 }],
  [{ uri: "note://blob", name: "blob" }],
];

export function resourcePage({ params }) {
  const page = Number(params?.cursor ?? 0);
  return { resources: PAGES[page], ...(page + 1 < PAGES.length && { nextCursor: String(page + 1) }) };
}

/** `request` gives `{ meta, signal, notify }` from the last argument of the SDK's handlers. */
export function register(server, { request, completable }) {
  const tool = (name, handler, options) =>
    server.registerTool(name, { description: name, inputSchema: z.object({}), ...options }, handler);

  tool("echo", ({ text }, context) => (note({ text, meta: request(context).meta?.["example.com/note"] }), say(text)), {
    inputSchema: z.object({ text: z.string() }),
    annotations: { readOnlyHint: true },
  });
  tool("shape_object", () => structured({ city: "Tromsø", degrees: -1.5 }), {
    outputSchema: z.object({ city: z.string(), degrees: z.number() }),
  });
  tool(
    "rich",
    () => ({
      content: [
        {
          type: "text",
          text: "text",
          annotations: { audience: ["user"], priority: 0.5 },
          _meta: { "example.com/block": 1 },
        },
        { type: "image", data: "AAAA", mimeType: "image/png" },
        { type: "audio", data: "AAAA", mimeType: "audio/wav" },
        { type: "resource_link", uri: "note://one", name: "one" },
        { type: "resource", resource: { uri: "note://two", text: "two" } },
      ],
      _meta: { "example.com/result": [1, null] },
      "example.com/extra": { kept: true },
    }),
    { _meta: { ui: { resourceUri: "ui://rich" } } },
  );
  tool("fail", () => {
    throw new Error("out of paper");
  });
  tool("print", () => (console.log("a stray line"), say("printed")));
  tool("hold", async (_, context) => (await hold(request(context).signal), say("released")));
  tool("progress", async (_, context) => {
    const { meta, notify, signal } = request(context);
    for (const progress of meta?.progressToken === undefined ? [] : [1, 2, 3]) {
      await notify({
        method: "notifications/progress",
        params: { progressToken: meta.progressToken, progress, total: 3, message: `step ${progress}` },
      });
    }
    await hold(signal);
    return say("done");
  });

  server.registerResource("one", "note://one", { mimeType: "text/plain" }, (uri) => ({
    contents: [{ uri: uri.href, text: "one" }],
  }));
  server.registerResource("blob", "note://blob", {}, (uri) => ({ contents: [{ uri: uri.href, blob: "AAEC" }] }));
  const name = completable(z.string(), (start) => ["Ada", "Alan", "Grace"].filter((name) => name.startsWith(start)));
  return {
    tool,
    greet: [
      { name },
      ({ name }) => ({ messages: [{ role: "user", content: { type: "text", text: `Greet ${name}` } }] }),
    ],
  };
}

export function listen(path, handler) {
  const http = createServer(handler).listen(0, "127.0.0.1", () =>
    console.log(`http://127.0.0.1:${http.address().port}${path}`),
  );
}
