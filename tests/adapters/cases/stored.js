// Tasks that another release stored. `ARGUMENTS` stands for those of the script.
import { accept, form } from "./words.js";

const script = [{ note: "start" }, { round: "sure", request: form("Sure?") }];
const state = { at: 2, values: ["kept"] };
const text = JSON.stringify(state);
const capabilities = { elicitation: {} };
const _meta = { "io.modelcontextprotocol/clientCapabilities": capabilities };

/** What each server of release 0.1.0 stored when the script parked. */
const RELEASED = {
  gateway: {
    call: { method: "tools/call", params: { name: "plain", arguments: "ARGUMENTS", _meta } },
    continuation: { state: text, keys: [["q1", "sure"]], spare: [], idle: 0, restarts: 0 },
    key: "q1",
  },
  rmcp: { call: { arguments: "ARGUMENTS", capabilities }, continuation: state, key: "sure" },
  javascript: {
    call: { arguments: "ARGUMENTS", capabilities },
    continuation: { round: 1, requestState: text },
    key: "1:sure",
  },
};

const call = {
  arguments: "ARGUMENTS",
  "mcp-durable/format": 2,
  method: "tools/call",
  otherParams: { name: "plain", _meta },
};
const continuation = { "mcp-durable/format": 2, rounds: null, state: null, following: null };

const UNREADABLE = {
  "a continuation that lacks a member": { call, continuation: { ...continuation, state: undefined } },
  "a continuation whose rounds lack a field": { call, continuation: { ...continuation, rounds: { begun: true } } },
  "a continuation of a later release": { call, continuation: { ...continuation, "mcp-durable/format": 3 } },
  "a call of a later release": { call: { ...call, "mcp-durable/format": 3 }, continuation },
};

const resumes = Object.entries(RELEASED).map(([needs, stored]) => [
  `a task that release 0.1.0's ${needs} parked resumes with its state and its answer`,
  {
    needs,
    steps: [
      { plant: { ...stored, request: form("Sure?") }, script },
      { asked: { [stored.key]: "Sure?" }, answer: accept("yes") },
      { gives: ["kept", accept("yes")] },
      { journal: [] },
    ],
  },
]);

const waits = Object.entries(UNREADABLE).map(([what, stored]) => [
  `${what} is given back, and the tool does not start over`,
  {
    needs: "common",
    steps: [
      { plant: { ...stored, key: "q1", request: form("Sure?") }, script },
      { asked: { q1: "Sure?" }, answer: accept("yes") },
      { task: "working", like: { statusMessage: /cannot be read/ } },
      { journal: [] },
    ],
  },
]);

export default Object.fromEntries([...resumes, ...waits]);
