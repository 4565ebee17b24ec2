// An upstream that keeps nothing of a call, so that only the gateway is under pressure.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { form, say } from "../fixtures/server.js";
import { serve } from "../fixtures/transports.js";

const gates = new Map();
const counts = { running: 0, most: 0, started: 0 };

/** One poll serves all the calls that wait for a file. */
function opened(gate) {
  const poll = async () => {
    while (!existsSync(gate)) await sleep(20);
  };
  if (!gates.has(gate)) gates.set(gate, poll());
  return gates.get(gate);
}

const tools = {
  echo: ({ text = "" }) => say(text),
  slow: ({ text }) => sleep(500, say(text)),
  large: async ({ bytes, gate }) => (gate && (await opened(gate)), say("x".repeat(bytes))),
  measure: ({ text }) => say(String(text.length)),
  counts: () => say(JSON.stringify(counts)),
  /** Runs until the file `gate` exists. */
  async hold(args) {
    delete args.text;
    counts.started++;
    counts.most = Math.max(counts.most, ++counts.running);
    await opened(args.gate);
    counts.running--;
    return say("held");
  },
  /** Takes a second round, and then measures its text. */
  twice: ({ text }, { requestState }) =>
    requestState ? say(String(text.length)) : { resultType: "input_required", requestState: "second" },
  ask: ({ text = "" }, { inputResponses }) =>
    inputResponses
      ? say(String(text.length))
      : { resultType: "input_required", inputRequests: { name: form("Name?") }, requestState: "asked" },
};

serve({
  capabilities: { tools: {}, resources: { subscribe: true } },
  methods: {
    "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": (params, context) => {
      delete context.headers.line;
      return tools[params.name](params.arguments ?? {}, params);
    },
  },
});
