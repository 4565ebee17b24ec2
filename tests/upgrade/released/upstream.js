// The upstream behind the recorded gateway. With RECORDING set, its slow tools never end.
import { RpcError, form, say } from "../../fixtures/server.js";
import { serve } from "../../fixtures/transports.js";

const era = process.env.RECORDING ? "before" : "after";
const slow = ({ name }) => (process.env.RECORDING ? new Promise(() => {}) : say(`ran ${name}`));

/** Asks each question in turn. Its result says when it began, which shows that it did not start over. */
function ask({ questions }, { requestState = JSON.stringify({ began: era, answers: [] }), inputResponses }) {
  const state = JSON.parse(requestState);
  if (inputResponses?.next) state.answers.push(inputResponses.next.content.name);
  if (state.answers.length === questions.length) return say(JSON.stringify({ ...state, ended: era }));
  const inputRequests = { next: form(questions[state.answers.length]) };
  return { resultType: "input_required", inputRequests, requestState: JSON.stringify(state) };
}

const tools = {
  ask,
  look: slow,
  set: slow,
  charge: slow,
  raw: ({ json }) => json,
  fail: () => Promise.reject(new RpcError(-32001, "no stock", { left: 0 })),
};
const hints = { look: { readOnlyHint: true }, set: { idempotentHint: true } };
const listed = Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" }, annotations: hints[name] }));

serve({
  capabilities: { tools: {}, prompts: {} },
  methods: {
    "tools/list": () => ({ tools: listed }),
    "tools/call": (params) => tools[params.name](params.arguments, params),
    // A cursor lasts as long as its page is fresh, which here is 50 years.
    "prompts/list": ({ cursor }) => ({
      prompts: [{ name: cursor ?? "first" }],
      nextCursor: cursor ? undefined : "second",
      ttlMs: 50 * 365 * 86_400_000,
      cacheScope: "private",
    }),
  },
});
