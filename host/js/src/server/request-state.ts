// The `requestState` that a client gets: sealed, for one owner and one request, and good once.
import { createHash } from "node:crypto";
import { ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { HandleError } from "../handles.js";
import { rule } from "../mcp.js";
import type { Store } from "../store.js";
import type { Invocation } from "./runner.js";
import type { Errors } from "./wire.js";

export class RequestStates {
  constructor(
    private readonly store: Store,
    private readonly errors: Errors,
  ) {}

  seal(invocation: Invocation, state: string): Promise<string> {
    const { lifetimeMs, ...protection } = rule((mcp) => mcp.requestStateTerms());
    const terms = { ...protection, lifetimeMs: Number(lifetimeMs), owner: invocation.owner };
    return this.store.handles.mint(state, { ...terms, purpose: purposeOf(invocation, this.store.service) });
  }

  /** Calls `act` with the tool's state, if the request has one. A retryable failure does not use it up. */
  async use<T>(invocation: Invocation, sealed: string | undefined, act: (state?: string) => Promise<T>): Promise<T> {
    if (sealed === undefined) return act();
    const { payload, restore } = await this.#redeem(invocation, sealed);
    try {
      return await act(String(payload));
    } catch (thrown) {
      const error = this.errors.onWire(thrown);
      if ((error.data as { retryable?: unknown } | undefined)?.retryable === true) await restore();
      throw error;
    }
  }

  async #redeem(invocation: Invocation, sealed: string) {
    const redeem = (purpose: string) => this.store.handles.redeem(sealed, { owner: invocation.owner, purpose });
    try {
      return await redeem(purposeOf(invocation, this.store.service)).catch((error: unknown) => {
        // Release 0.1.0 left the service out of the purpose.
        if (error instanceof HandleError && error.kind === "wrong-purpose") return redeem(purposeOf(invocation));
        throw error;
      });
    } catch (error) {
      if (!(error instanceof HandleError)) throw error;
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `invalid requestState: ${error.message}`);
    }
  }
}

/** Names the request. A retry may send the same arguments with their members in another order. */
function purposeOf({ tool, call }: Invocation, service?: string): string {
  const sorted = (_: string, part: unknown) =>
    part instanceof Object && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  const request = [tool.name, call.arguments ?? {}, ...(service === undefined ? [] : [service])];
  return `request-state ${createHash("sha256").update(JSON.stringify(request, sorted)).digest("base64url")}`;
}
