// MCP's task rules, which are in the component. `wit/mcp.wit` describes each.
import type * as wit from "../generated/interfaces/mcp-durable-toolkit-mcp.js";
import type { Toolkit } from "./bindings.js";
import { callStateless } from "./instance.js";

export type * from "../generated/interfaces/mcp-durable-toolkit-mcp.js";

/** Calls a rule. If the rule refuses, this throws what `refused` makes of the refusal. */
export function rule<T, Refusal = never>(call: (mcp: Toolkit["mcp"]) => T, refused?: (refusal: Refusal) => Error): T {
  const outcome = callStateless(({ mcp }) => {
    try {
      return { value: call(mcp) };
    } catch (thrown) {
      // The bindings throw the error case of a result as plain data, so an `Error` is a trap.
      if (thrown instanceof Error || !refused) throw thrown;
      return { error: refused(thrown as Refusal) };
    }
  });
  if (outcome.error) throw outcome.error;
  return outcome.value;
}

/** Why this node does not run a task that it was given. */
export class CannotRun extends Error {
  override readonly name = "CannotRun";
  readonly kind: wit.CannotRun["tag"];

  constructor({ tag, val }: wit.CannotRun) {
    super(val);
    this.kind = tag;
  }
}

export const cannotRun = (cause: wit.CannotRun): CannotRun => new CannotRun(cause);
