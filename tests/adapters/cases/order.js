// The order in which steps, sleeps and questions end, which a replay must see again.
import { accept, form, refused } from "./words.js";

const ask = (key) => ({ ask: key, request: form("Sure?") });
const slow = { step: "slow", do: [{ gate: "slow" }] };
const replay = (key = "q1") => [{ parked: {} }, { asked: { [key]: "Sure?" }, answer: accept(0) }];

/** `slow` is called first and ends last. Each branch notes its end, in the first run and in the replay. */
const overtakes = (first, { meanwhile = [], key } = {}) => ({
  needs: "embedded",
  steps: [
    {
      call: "resumable",
      script: [
        {
          together: [
            [slow, { note: "second" }],
            [first, { note: "first" }],
          ],
        },
        ask("end"),
      ],
    },
    ...meanwhile,
    { notes: ["first"] },
    { open: "slow" },
    ...replay(key),
    { task: "completed" },
    { notes: ["first", "second", "first", "second"] },
  ],
});

export default {
  "a replay that does not reach an earlier ending fails by name": {
    needs: "embedded",
    steps: [
      { open: "way" },
      {
        call: "resumable",
        script: [{ together: [[slow], [{ gate: "way" }, { step: "a" }, { note: "a" }]] }, ask("end")],
      },
      { notes: ["a"] },
      { shut: "way" },
      { open: "slow" },
      ...replay(),
      { task: "failed", like: refused(-32603, /"slow" first ended after "a"/) },
    ],
  },

  "a step that overtook another does so in the replay": overtakes({ step: "fast" }),

  "a sleep that overtook a step does so in the replay": overtakes({ sleep: "timeout", ms: 50 }),

  "an answer that overtook a step does so in the replay": overtakes(ask("x"), {
    meanwhile: [{ asked: { q1: "Sure?" }, answer: accept(1) }],
    key: "q2",
  }),

  "a race keeps its winner, and its loser does not start again": {
    needs: "embedded",
    steps: [
      {
        call: "resumable",
        script: [{ race: [[slow], [{ sleep: "timeout", ms: 50 }]] }, { note: "decided" }, ask("end")],
      },
      { notes: ["decided"] },
      { open: "slow" },
      ...replay(),
      { gives: [1, accept(0)] },
      { journal: ["decided", "decided", /^slow /], sorted: true },
    ],
  },

  "a step that repeats after a crash sees the steps inside it end in the same order": {
    needs: "embedded",
    steps: [
      {
        call: "resumable",
        script: [
          {
            step: "outer",
            do: [
              {
                together: [
                  [slow, { note: "second" }],
                  [{ step: "fast" }, { note: "first" }],
                ],
              },
              { gate: "end" },
            ],
          },
        ],
      },
      { notes: ["first"] },
      { open: "slow" },
      { notes: ["first", "second"] },
      { kill: true },
      { open: "end" },
      { start: {} },
      { task: "completed" },
      { notes: ["first", "second", "first", "second"] },
    ],
  },

  "a step whose future is put aside at any point does not block the others": {
    needs: "rmcp",
    steps: [
      {
        call: "resumable",
        script: [
          ...[1, 2, 3, 4].map((polls) => ({ aside: [{ step: `a${polls}` }], polls, do: [{ step: `b${polls}` }] })),
          ask("end"),
        ],
      },
      ...replay(),
      { gives: [accept(0)] },
      { journal: [/^a1 /, /^a2 /, /^a3 /, /^a4 /, /^b1 /, /^b2 /, /^b3 /, /^b4 /], sorted: true },
    ],
  },

  "branches that ask the same question keep their own answers": {
    needs: "embedded",
    steps: [
      {
        call: "resumable",
        script: [
          {
            together: [
              [slow, ask("x")],
              [{ step: "fast" }, ask("x")],
            ],
          },
        ],
      },
      { task: "input_required" },
      { open: "slow" },
      { parked: {} },
      { answers: { q1: accept("fast"), q2: accept("slow") } },
      {
        gives: [
          [
            [/./, accept("slow")],
            [/./, accept("fast")],
          ],
        ],
      },
    ],
  },
};
