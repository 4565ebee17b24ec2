// A lock of the kernel's on a file, which ends with a killed process and stays with a suspended one.
import { open } from "node:fs/promises";

// A native add-on, which a bundler must not follow. It is pinned, because its release 1.6.0 crashes Node 20.
const ADD_ON = "fs-native-extensions";

/** Gives the means to unlock the file, or nothing if another has it locked. */
export async function tryLock(path: string): Promise<{ close(): void | Promise<void> } | undefined> {
  const addOn: { tryLock(fd: number): boolean } = await import(ADD_ON);
  const file = await open(path, "a");
  if (addOn.tryLock(file.fd)) return file;
  await file.close();
  return undefined;
}
