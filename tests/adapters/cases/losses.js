// What becomes of a task whose node dies or closes.
import { accept, form } from "./words.js";

const waits = [{ note: "start" }, { gate: "end" }];
const asksThenWaits = [{ ask: "sure", request: form("Empty the trash?") }, { note: "approved" }, { gate: "end" }];
const restart = [{ kill: true }, { start: {} }];
const HOUR = 3_600_000;

const ALL = ["plain", "distrusted", "idempotent", "repeatable", "read_only"];
const loseAll = [
  ...ALL.map((tool) => ({ call: tool, script: waits, as: tool })),
  { journal: ALL.map(() => "start") },
  { kill: true },
  { open: "end" },
];
const failed = (of, message) => ({ task: "failed", of, like: { error: { code: -32603, message } } });

export default {
  "a lost call runs again only if it is safe to repeat": {
    needs: "common",
    steps: [
      ...loseAll,
      { start: {} },
      ...["plain", "distrusted"].map((of) => failed(of, /not declared safe to repeat/)),
      ...["idempotent", "repeatable", "read_only"].map((of) => ({ gives: [], of })),
      { journal: Array(8).fill("start") },
    ],
  },

  "an hour later, a call that is only idempotent no longer does": {
    needs: "common",
    steps: [
      ...loseAll,
      { lostAgo: HOUR },
      { start: {} },
      failed("idempotent", /only idempotent.*within a minute/),
      ...["repeatable", "read_only"].map((of) => ({ gives: [], of })),
      { journal: Array(7).fill("start") },
    ],
  },

  "a call that starts over asks again, unless it is read-only": {
    needs: "ask",
    steps: [
      ...["idempotent", "read_only"].flatMap((tool, index) => [
        { call: tool, script: asksThenWaits, as: tool },
        { asked: { q1: "Empty the trash?" }, answer: accept("before") },
        { journal: Array(index + 1).fill("approved") },
      ]),
      { kill: true },
      { open: "end" },
      { start: {} },
      { gives: [accept("before")], of: "read_only" },
      { asked: { q2: "Empty the trash?" }, answer: accept("after"), of: "idempotent" },
      { gives: [accept("after")], of: "idempotent" },
    ],
  },

  "a checkpoint renews the attempts": {
    needs: "rounds",
    steps: [
      {
        call: "repeatable",
        script: ["a", "b", "c"].flatMap((name) => [{ note: name }, { gate: name }, { checkpoint: true }]),
      },
      ...[["a"], ["a", "a", "b"], ["a", "a", "b", "b", "c"]].flatMap((journal) => [
        { journal },
        { kill: true },
        { open: journal.at(-1) },
        { start: {} },
      ]),
      { gives: [] },
    ],
  },

  "a node leaves the tasks of a tool that it lacks to one that has it": {
    needs: "embedded",
    steps: [
      { call: "plain", script: [{ round: "sure", request: form("Sure?") }], as: "new" },
      { call: "read_only", script: [{ round: "sure", request: form("Sure?") }], as: "old" },
      ...["new", "old"].map((of) => ({ task: "input_required", of })),
      { kill: true },
      { start: { without: "plain" } },
      ...["new", "old"].map((of) => ({ asked: { q1: "Sure?" }, answer: accept(of), of })),
      { gives: [accept("old")], of: "old" },
      { task: "working", of: "new" },
      ...restart,
      { gives: [accept("new")], of: "new" },
    ],
  },

  "a closing node does not wait to the end for a tool that can start over": {
    needs: "embedded",
    steps: [
      { call: "read_only", script: waits },
      { journal: ["start"] },
      { signal: "SIGTERM" },
      { exits: 0 },
      { open: "end" },
      { start: {} },
      { gives: [] },
      { journal: ["start", "start"] },
    ],
  },

  "a closing node lets a tool finish, and leaves new tasks and the rest of a resumable one to others": {
    needs: "embedded",
    steps: [
      { call: "plain", script: waits, as: "running" },
      { journal: ["start"] },
      { call: "resumable", script: [{ step: "a", do: [{ gate: "end" }] }, { step: "b" }], as: "resumable" },
      { journal: ["start", /^a /] },
      { signal: "SIGTERM" },
      { logged: /closing/ },
      { call: "plain", script: [{ note: "late" }], as: "late" },
      { open: "end" },
      { exits: 0 },
      { journal: ["start", /^a /] },
      { start: {} },
      ...["running", "late"].map((of) => ({ gives: [], of })),
      { gives: [/./, /./], of: "resumable" },
      { journal: [/^a /, /^b /, "late", "start"], sorted: true },
    ],
  },
};
