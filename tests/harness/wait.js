// Waiting on conditions, with a deadline that says what never happened.
import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** Calls `probe` until it gives something truthy, and returns that. A throw counts as "not yet". */
export async function until(what, probe, { timeout = 20_000, interval = 20 } = {}) {
  const deadline = performance.now() + timeout;
  for (;;) {
    let cause;
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) {
      throw new Error(`waited ${timeout} ms for ${what}`, { cause });
    }
    await sleep(interval);
  }
}

/** Settles as `promise` does, or rejects after `timeout` milliseconds. */
export function within(what, promise, timeout = 20_000) {
  const late = new Error(`waited ${timeout} ms for ${what}`);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(reject, timeout, late);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
