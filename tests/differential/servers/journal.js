// What a server's code saw, written to a file that the suite reads. The command line of every
// server here is JOURNAL TRANSPORT, and an HTTP server prints its URL.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export const [journal, transport] = process.argv.slice(2);

export const note = (entry) => appendFileSync(journal, `${JSON.stringify(entry)}\n`);

/** Whether this is the scenario's first call. By the next one, the user has signed in. */
export function needsSignIn() {
  if (readFileSync(journal, "utf8") !== "") return false;
  note("sent to sign in");
  return true;
}

/** Keeps a tool running until the suite releases it, or its call is cancelled. */
export async function hold(signal) {
  note("holding");
  while (!existsSync(`${journal}.release`)) {
    if (signal.aborted) return note("cancelled");
    await sleep(5);
  }
}
