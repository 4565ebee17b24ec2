// `lock.ts` for Deno, which cannot load that add-on. Deno's own file locks are of a kind that Linux
// keeps apart from the add-on's, so a Node process would not see them. It does see SQLite's.
import type { tryLock as nodeLock } from "./lock.js";

const SQLITE = "node:sqlite";
const SQLITE_BUSY = 5;

export const tryLock: typeof nodeLock = async (path) => {
  const { DatabaseSync } = await import(SQLITE);
  const database = new DatabaseSync(path);
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return database;
  } catch (error) {
    database.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return undefined;
    throw error;
  }
};
