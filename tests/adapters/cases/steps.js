// Steps, sleeps and questions in straight-line code.
import { accept, form, NO_TASKS, refused } from "./words.js";

const DAY = 86_400_000;
const ask = (key, message = "Sure?") => ({ ask: key, request: form(message) });
const fails = (tool, script, message) => [
  { call: tool, script },
  { task: "failed", like: refused(-32603, message) },
];

export default {
  "a resumable tool holds no node while it waits for an answer, and is replayed with what it had": {
    needs: "embedded",
    steps: [
      { call: "resumable", script: [{ step: "a", once: true }, ask("x"), { step: "b" }, ask("y")] },
      { parked: { atLeastTtlMs: 7 * DAY } },
      { asked: { q1: "Sure?" }, answer: accept(1) },
      { journal: [/^a /, /^b /] },
      { parked: {} },
      { kill: true },
      { start: {} },
      { asked: { q2: "Sure?" }, answer: accept(2) },
      { gives: [/./, accept(1), /./, accept(2)] },
      { journal: [/^a /, /^b /] },
    ],
  },

  "it holds none while it sleeps, and the sleep does not count against the store's time to live": {
    needs: "embedded",
    steps: [
      { call: "resumable", script: [{ sleep: "long", ms: 40 * DAY }, { note: "too early" }] },
      { parked: { atLeastTtlMs: 41 * DAY } },
      { call: "resumable", script: [{ step: "a" }, { sleep: "short", ms: 300 }, { step: "b" }] },
      { gives: [/./, /./] },
      { journal: [/^a /, /^b /] },
    ],
  },

  "it is not suspended while one of its steps runs": {
    needs: "embedded",
    steps: [
      { call: "resumable", script: [{ together: [[ask("x")], [{ step: "a", once: true, do: [{ gate: "a" }] }]] }] },
      { task: "input_required" },
      { journal: [/^a /] },
      { open: "a" },
      { parked: {} },
      { asked: { q1: "Sure?" }, answer: accept(1) },
      { gives: [[[accept(1)], [/./]]] },
      { journal: [/^a /] },
    ],
  },

  "a step's error is replayed too": {
    needs: "embedded",
    steps: [
      {
        call: "resumable",
        script: [{ attempt: [{ step: "a", once: true, do: [{ fail: { code: 7, message: "declined" } }] }] }, ask("x")],
      },
      { parked: {} },
      { asked: { q1: "Sure?" }, answer: accept(1) },
      { gives: ["declined", accept(1)] },
      { journal: [/^a /] },
    ],
  },

  "any other tool sleeps on its node, so that nothing before the sleep runs twice": {
    needs: "embedded",
    steps: [
      { call: "plain", script: [{ note: "start" }, { sleep: "a while", ms: 300 }] },
      { gives: [] },
      { journal: ["start"] },
    ],
  },

  "a client without tasks gets the end of a tool with steps": {
    needs: "embedded",
    steps: [
      {
        call: "resumable",
        script: [{ step: "a" }, { sleep: "a while", ms: 100 }, { step: "b" }],
        client: NO_TASKS,
        like: { result: { content: [{ text: /^\[".+",".+"\]$/ }] } },
      },
      { journal: [/^a /, /^b /] },
    ],
  },

  "a crash inside a step repeats only that step, or fails the task by name if it must run once": {
    needs: "embedded",
    steps: [
      { call: "resumable", script: [{ step: "a" }, { step: "b", do: [{ gate: "end" }] }], as: "safe" },
      { journal: [/^a /, /^b /] },
      { call: "resumable", script: [{ step: "charge", once: true, do: [{ gate: "end" }] }], as: "unsafe" },
      { journal: [/^a /, /^b /, /^charge /] },
      { kill: true },
      { open: "end" },
      { start: {} },
      { gives: [/./, /./], of: "safe" },
      { task: "failed", of: "unsafe", like: refused(-32603, /charge/) },
      { journal: [/^a /, /^b /, /^charge /, /^b /] },
    ],
  },

  "a mistake in the use of steps fails the task at once, naming it": {
    needs: "embedded",
    steps: [
      ...fails("resumable", [{ step: "a" }, { step: "a" }], /two steps are named "a"/),
      ...fails("resumable", [{ step: "b", do: [ask("x")] }], /a step cannot ask/),
      ...fails("resumable_brief", [{ sleep: "long", ms: DAY }], /would pass the tool's time to live/),
      ...fails("resumable", [{ attempt: [{ step: "x".repeat(5000), once: true }] }, { step: "c" }], /was not stored/),
      { journal: [/^a /, /^b /] },
    ],
  },
};
