// Controls one call of the fixture's tools from outside, through files, so it works across processes.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";

/** A tool called with `args` runs until `open()`. `journal()` lists its starts and cancellations. */
export function gated(t) {
  const folder = tempDir(t);
  const args = { gate: join(folder, "gate"), journal: join(folder, "journal") };
  const journal = () => (existsSync(args.journal) ? readFileSync(args.journal, "utf8").trim().split("\n") : []);
  return {
    args,
    journal,
    open: () => writeFileSync(args.gate, ""),
    noted: (entry, times = 1) =>
      until(`${entry} ${times} times`, () => journal().filter((it) => it === entry).length >= times),
  };
}
