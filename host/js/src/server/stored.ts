// The envelopes of a stored call and a continuation, which `wit/mcp.wit` defines.
import { CLIENT_CAPABILITIES_META_KEY, type ClientCapabilities } from "@modelcontextprotocol/server";
import { cannotRun, rule, type Asked } from "../mcp.js";
import type { Json } from "../types.js";

const FORMAT = "mcp-durable/format";
const VERSION = 2;

/** Marks a call whose client has no tasks and waits in its request, which the next reply ends. */
const ORDINARY = "mcp-durable/ordinary";

/** What any node needs to run a tool. */
export interface Call {
  arguments?: unknown;
  inputResponses?: Record<string, unknown>;
  requestState?: string;
  capabilities: ClientCapabilities;
  ordinary: boolean;
}

interface CallEnvelope {
  arguments?: unknown;
  [FORMAT]: number;
  method: string;
  otherParams: Pick<Call, "inputResponses" | "requestState"> & {
    name: string;
    _meta?: { [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities; [ORDINARY]?: true };
  };
}

export function writeCall(name: string, call: Call): Json {
  const { inputResponses, requestState, capabilities, ordinary } = call;
  const _meta = { [CLIENT_CAPABILITIES_META_KEY]: capabilities, [ORDINARY]: ordinary || undefined };
  return JSON.stringify({
    arguments: call.arguments,
    [FORMAT]: VERSION,
    method: "tools/call",
    otherParams: { name, inputResponses, requestState, _meta },
  } satisfies CallEnvelope);
}

/** Reads a task's call, whichever release stored it. */
export function readCall(tool: string, json: Json): Call {
  let envelope = JSON.parse(json) as CallEnvelope;
  if (envelope?.[FORMAT] !== VERSION || !(envelope.otherParams instanceof Object))
    envelope = JSON.parse(rule((mcp) => mcp.upgradeCall(tool, json), cannotRun));
  const { inputResponses, requestState, _meta } = envelope.otherParams;
  const capabilities = _meta?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
  return { arguments: envelope.arguments, inputResponses, requestState, capabilities, ordinary: !!_meta?.[ORDINARY] };
}

/** What a task is parked with. */
export interface Continuation {
  rounds: Json;
  state?: string;
}

export function writeContinuation({ rounds, state }: Continuation): Json {
  return `{"${FORMAT}":${VERSION},"rounds":${rounds},"state":${JSON.stringify(state ?? null)},"following":null}`;
}

export function readContinuation(json: Json, asked: Asked[]): Continuation {
  let envelope = JSON.parse(json);
  if (envelope?.[FORMAT] !== VERSION || !["rounds", "state", "following"].every((member) => member in envelope))
    envelope = JSON.parse(rule((mcp) => mcp.upgradeContinuation("javascript", json, asked), cannotRun));
  return { rounds: JSON.stringify(envelope.rounds), state: envelope.state ?? undefined };
}
