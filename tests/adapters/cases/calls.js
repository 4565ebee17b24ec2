// Making, finding and limiting tasks.
import { NO_TASKS, refused } from "./words.js";

const key = { "mcp-durable/idempotencyKey": "order 7" };
const waits = (note) => [{ note }, { gate: note }];
const failure = { code: -32050, message: "no", data: { why: 1 } };

export default {
  "a tool's error fails its task unchanged, and reaches a client without tasks as it is": {
    needs: "common",
    steps: [
      { call: "plain", script: [{ fail: failure }] },
      { task: "failed", like: { error: failure } },
      { call: "plain", script: [{ fail: failure }], client: NO_TASKS, like: { error: failure } },
    ],
  },

  "only its owner reaches a task, and only with the extension": {
    needs: "common",
    steps: [
      { call: "plain", script: waits("start") },
      ...["tasks/get", "tasks/update", "tasks/cancel"].flatMap((request) => [
        { request, client: { owner: "eve" }, like: refused(-32602, /not found/) },
        { request, client: NO_TASKS, like: refused(-32021) },
      ]),
      { task: "working" },
      { request: "tasks/cancel", like: { result: {} } },
      { task: "cancelled" },
    ],
  },

  "a server of another service in the same table does not find a task": {
    needs: "common",
    steps: [
      { call: "plain", script: waits("start") },
      { start: { service: "another" } },
      ...["tasks/get", "tasks/update", "tasks/cancel"].map((request) => ({ request, like: refused(-32602) })),
    ],
  },

  "a call that is sent twice with one idempotency key runs once": {
    needs: "common",
    steps: [
      { call: "plain", script: waits("run"), meta: key },
      { call: "plain", script: waits("run"), meta: key, sameTask: true },
      { call: "plain", script: waits("run"), headers: { "idempotency-key": "order 7" }, sameTask: true },
      { call: "plain", script: waits("other"), meta: key, like: refused(-32602, /key/) },
      { call: "plain", script: [], meta: { "mcp-durable/idempotencyKey": 7 }, like: refused(-32602, /string/) },
      { open: "run" },
      { gives: [] },
      { journal: ["run"] },
    ],
  },

  "so does one from a client without tasks": {
    needs: "common",
    steps: [
      { call: "plain", script: [{ note: "run" }], meta: key, client: NO_TASKS, like: { result: { content: [{}] } } },
      { call: "plain", script: [{ note: "run" }], meta: key, client: NO_TASKS, like: { result: { content: [{}] } } },
      { journal: ["run"] },
    ],
  },

  "a call over its tool's limit waits, as a task that says so or in its request": {
    needs: "common",
    steps: [
      { call: "limited", script: [...waits("first"), { note: "first ends" }] },
      { journal: ["first"] },
      { call: "limited", script: [{ note: "later" }] },
      { task: "working", like: { statusMessage: /wait/i } },
      { call: "limited", script: [{ note: "later" }], client: NO_TASKS, background: true },
      { stored: 3 },
      { open: "first" },
      { gives: [] },
      { journal: ["first", "first ends", "later", "later"] },
    ],
  },

  "a tool has its own time to live, and its own time to be kept": {
    needs: "common",
    steps: [
      { call: "brief", script: waits("start"), like: { result: { ttlMs: 600_000 } } },
      { open: "start" },
      { request: "tasks/get", eventually: true, like: refused(-32602, /not found/) },
    ],
  },

  "a database's words go to the log and never to the client": {
    needs: "common",
    steps: [
      { call: "plain", script: [] },
      { gives: [] },
      { database: "drop" },
      { request: "tasks/get", like: refused(-32603, /^the task store failed; the server's log has the cause$/) },
      { logged: /a request failed in the task store.*does not exist/ },
    ],
  },

  "an outage is a retryable error": {
    needs: "common",
    steps: [
      { database: "refuse" },
      { call: "plain", script: [], like: refused(-32603, /^the task store is unavailable$/, { retryable: true }) },
    ],
  },

  "a passive node stores a task, and another runs it": {
    needs: "embedded",
    steps: [
      { kill: true },
      { start: { passive: true } },
      { call: "plain", script: [{ note: "run" }] },
      { kill: true },
      { journal: [] },
      { start: {} },
      { gives: [] },
      { journal: ["run"] },
    ],
  },
};
