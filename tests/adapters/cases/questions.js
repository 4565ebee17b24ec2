// Questions, rounds and the `requestState` that clients get.
import { accept, form, NO_TASKS, refused } from "./words.js";

const byUrl = {
  method: "elicitation/create",
  params: { mode: "url", message: "Pay", url: "https://example.com/pay", elicitationId: "1" },
};
const withTools = {
  method: "sampling/createMessage",
  params: { messages: [], maxTokens: 9, tools: [{ name: "add", inputSchema: { type: "object" } }] },
};

/** A question, a client's capabilities that fall short of it, and what the client is told it needs. */
const UNDECLARED = [
  [form("Sure?"), {}, { elicitation: {} }],
  [form("Sure?"), { elicitation: { url: {} } }, { elicitation: { form: {} } }],
  [byUrl, { elicitation: {} }, { elicitation: { url: {} } }],
  [withTools, { sampling: {} }, { sampling: { tools: {} } }],
  [{ method: "roots/list" }, { sampling: {} }, { roots: {} }],
];

const sure = { round: "sure", request: form("Sure?") };
const busy = { code: -32603, message: "busy", data: { retryable: true } };
const asks = { result: { resultType: "input_required", requestState: /./ } };

export default {
  "a client is never asked what it has not declared": {
    needs: "rounds",
    steps: UNDECLARED.flatMap(([request, capabilities, requiredCapabilities]) => [
      { call: "plain", script: [{ round: "it", request }], client: { capabilities } },
      { task: "failed", like: refused(-32021, /capability/, { requiredCapabilities }) },
    ]),
  },

  "a key and a question that a tool uses again are new to the client": {
    needs: "rounds",
    steps: [
      { call: "read_only", script: [sure, sure] },
      { asked: { q1: "Sure?" }, answer: accept("a") },
      { asked: { q2: "Sure?" }, answer: accept("b") },
      { gives: [accept("a"), accept("b")] },
    ],
  },

  "a running tool asks, and goes on with the answers": {
    needs: "ask",
    steps: [
      {
        call: "plain",
        script: [{ note: "start" }, { ask: "a", request: form("Sure?") }, { ask: "b", request: form("Sure?") }],
      },
      { asked: { q1: "Sure?" }, answer: accept("a") },
      { asked: { q2: "Sure?" }, answer: accept("b") },
      { gives: [accept("a"), accept("b")] },
      { journal: ["start"] },
    ],
  },

  // The pauses of a tool that only polls would add up to more than four minutes.
  "rounds that make progress follow one another with no pause": {
    needs: "rounds",
    steps: [{ call: "plain", script: Array(60).fill({ checkpoint: true }) }, { gives: [] }],
  },

  "a requestState is good once, for its owner and its arguments": {
    needs: "rounds",
    steps: [
      { call: "plain", script: [sure, { note: "approved" }], client: NO_TASKS, like: asks },
      { retry: accept("a"), client: { owner: "eve" }, like: refused(-32602, /requestState/) },
      { retry: accept("a"), script: [sure], like: refused(-32602, /requestState/) },
      { retry: accept("a"), like: { result: { content: [{ text: /"value":"a"/ }] } } },
      { retry: accept("a"), like: refused(-32602, /requestState.*used/) },
      { journal: ["approved"] },
    ],
  },

  "a retry that meets a retryable error can be sent again": {
    needs: "rounds",
    steps: [
      { call: "plain", script: [sure, { fail: busy }], client: NO_TASKS, like: asks },
      { retry: accept("a"), like: { error: busy } },
      { retry: accept("a"), like: { error: busy } },
    ],
  },
};
