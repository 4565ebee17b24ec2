// Release 0.1.0, built from git history.
import { join } from "node:path";
import { Driver } from "../../contract/suite/driver.js";
import { succeed } from "../../harness/process.js";

/** Gives the folder of the release. `--programs` asks for its Rust programs too, which takes minutes. */
export async function released(...flags) {
  return (await succeed(join(import.meta.dirname, "build"), flags, { timeout: 3_600_000 })).trim();
}

/** The contract driver of a checkout's JavaScript host. */
export function javascriptDriver(t, folder) {
  return new Driver(t, join(folder, "tests/javascript/driver.js"), { wrapper: [process.execPath] });
}
