// `lock.ts` for Deno, which cannot load that add-on. Deno's own file locks are of a kind that Linux
// keeps apart from the add-on's, so a Node process would not see them. It does see SQLite's.
import type { tryLock as nodeLock } from "./lock.js";

const SQLITE = "node:sqlite";

export const tryLock: typeof nodeLock = async (path) => {
  const { DatabaseSync } = await import(SQLITE);
  const database = new DatabaseSync(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return database;
  } catch {
    // Deno gives no code for the cause. The file has opened and is empty, so it can only be the lock.
    database.close();
    return undefined;
  }
};
