import type * as wit from "../generated/interfaces/mcp-durable-toolkit-types.js";
import type { StopReason } from "./bindings.js";

/** What kind of thing went wrong. `wit/types.wit` describes each. */
export type ErrorKind = wit.ErrorKind;
export type { StopReason };

/** A refusal or failure, with a kind for programs and a message for people. */
export class StoreError extends Error {
  override readonly name = "StoreError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** Whether the same call may succeed later. Give `create` an idempotency key to send it again. */
  get retryable(): boolean {
    return this.kind === "unavailable" || this.kind === "overloaded";
  }
}

/** The reason of a worker's aborted signal. */
export class StopError extends Error {
  override readonly name = "StopError";

  constructor(readonly reason: StopReason) {
    super(`the worker's claim has ended: ${reason}`);
  }
}

/**
 * Turns what an export threw into an error. The bindings throw the error case of a WIT result as
 * plain data, so anything that is already an `Error` is a trap.
 */
export function thrownByExport(thrown: unknown): StoreError {
  if (thrown instanceof Error) {
    return new StoreError("internal", `the component failed: ${thrown.message}`, { cause: thrown });
  }
  const { kind, message } = thrown as wit.Error;
  return new StoreError(kind, message);
}
