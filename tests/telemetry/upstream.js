// An upstream whose tools say which trace context reached them.
import { form, say } from "../fixtures/server.js";
import { serve } from "../fixtures/transports.js";

function call({ name, requestState, _meta: { traceparent, tracestate, baggage } }) {
  const context = { traceparent, tracestate, baggage };
  if (name === "broken") return { ...say("no"), isError: true };
  if (name === "ask" && !requestState) {
    return {
      resultType: "input_required",
      inputRequests: { name: form("Name?") },
      requestState: JSON.stringify(context),
    };
  }
  return say(
    JSON.stringify({ first: requestState && JSON.parse(requestState), last: context, note: "private-result" }),
  );
}

serve({
  capabilities: { tools: {} },
  methods: {
    "tools/list": () => ({
      tools: ["tell", "ask", "broken"].map((name) => ({ name, inputSchema: { type: "object" } })),
    }),
    "tools/call": call,
  },
});
