// Writes that a running tool cannot do without.
import { setTimeout as sleep } from "node:timers/promises";
import { StoreError } from "../errors.js";

const PAUSE_MS = 250;

/** Repeats an operation for as long as the database is away, or until the signal aborts. */
export async function persist<T>(signal: AbortSignal, operation: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await operation();
    } catch (error) {
      if (!(error instanceof StoreError && error.retryable) || signal.aborted) throw error;
      await sleep(PAUSE_MS);
    }
  }
}
