// A node in front of this folder's upstream, under real limits if asked.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { testSchema } from "../harness/database.js";
import { serveArgs } from "../harness/gateway.js";
import { memory } from "../harness/load.js";
import { built, start, tempDir } from "../harness/process.js";
import { Owner } from "./owner.js";

export const UPSTREAM = [process.execPath, join(import.meta.dirname, "upstream.js")];

/** `limits` are options of `prlimit`. `upstream: null` is the demo. */
export async function pressedNode(t, { flags = [], limits = [], db = testSchema(t), upstream = UPSTREAM } = {}) {
  const all = ["--listen", "127.0.0.1:0", "--auth-header", "x-owner", "--tool", "counts=never", ...flags];
  const program = [built("mcp-durable"), ...serveArgs({ db, upstream, flags: all })];
  const [command, ...args] = limits.length > 0 ? ["prlimit", ...limits, "--", ...program] : program;
  const child = start(t, command, args);
  const [url] = await child.waitFor(/http:\/\/127\.0\.0\.1:\d+\/mcp/, 120_000);
  const owner = (name) => new Owner(t, url, name);
  const observer = owner("observer");
  return {
    url,
    db,
    child,
    owner,
    /** How many calls of `hold` are `running` and have `started`, and the `most` that ran at once. */
    counts: async () => JSON.parse(await observer.call("counts")),
    /** Starts the measurement of peak memory afresh, and gives the present size in megabytes. */
    resetPeak() {
      writeFileSync(`/proc/${child.pid}/clear_refs`, "5");
      return memory(child.pid);
    },
    peak: () => memory(child.pid, "VmHWM"),
  };
}

/** A file whose creation ends the calls of `hold` that name it. */
export function newGate(t) {
  const gate = join(tempDir(t), "gate");
  return { gate, open: () => writeFileSync(gate, "") };
}
