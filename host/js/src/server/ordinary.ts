// Runs a tool inside its request, for a client that lacks the tasks extension.
import { createHash } from "node:crypto";
import {
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { HandleError, type Handles } from "../handles.js";
import { extract } from "../trace.js";
import { perform, type Tool, type ToolOutcome } from "./tool.js";
import { tasksRequired } from "./wire.js";

/** How long the client has to answer an `inputRequired(...)`. */
const STATE_LIFETIME_MS = 3_600_000;

export interface Invocation {
  tool: Tool;
  owner: string;
  /** The arguments as sent, and as the tool's schema made them. */
  sent: unknown;
  args: unknown;
  request: ServerContext;
}

export async function runOrdinary(
  handles: Handles,
  { tool, owner, sent, args, request }: Invocation,
): Promise<ToolOutcome> {
  const { signal, inputResponses, _meta } = request.mcpReq;
  // In a task the state never leaves the server, so here it is sealed to this owner and call.
  const terms = () => ({ owner, purpose: `request-state ${digest([tool.name, sent ?? {}])}` });
  const sealed = request.mcpReq.requestState<string>();
  const requestState =
    sealed === undefined ? undefined : String(await handles.read(sealed, terms()).catch(refuseState));

  const outcome = await perform(tool, args, {
    owner,
    signal,
    inputResponses,
    requestState,
    trace: _meta ? extract(JSON.stringify(_meta)) : {},
    setMessage: async () => {},
    extend: async () => {},
    ask: () => Promise.reject(tasksRequired()),
  });
  if (!isInputRequiredResult(outcome) || outcome.requestState === undefined) return outcome;
  return {
    ...outcome,
    requestState: await handles.mint(outcome.requestState, { ...terms(), lifetimeMs: STATE_LIFETIME_MS, sealed: true }),
  };
}

function refuseState(error: unknown): never {
  throw error instanceof HandleError
    ? new ProtocolError(ProtocolErrorCode.InvalidParams, `bad requestState: ${error.message}`)
    : error;
}

/** A client may send the same arguments with their members in another order. */
function digest(value: unknown): string {
  const sorted = (_: string, part: unknown) =>
    part instanceof Object && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("base64url");
}
