// What the driver needs of a database, and the choice of one.
import type { DatabaseError, Result, Row, Statement } from "../bindings.js";
import { invalid } from "../lower.js";
import type { Options } from "../options.js";
import { PoolDatabase } from "./pool.js";

export type Rows = Result<Row[], DatabaseError>;

export interface Listener {
  listening(state: Result<undefined, string>): void;
  notification(payload: string): void;
}

export interface Database {
  /** Never rejects. */
  query(statement: Statement): Promise<Rows>;
  /** Reports in later turns only, until the returned function is called. */
  listen(channel: string, listener: Listener): (() => void) | undefined;
  close(): Promise<void>;
}

export async function openDatabase(
  database: Options["database"],
  dataDir?: string,
  listen: Options["listen"] = true,
): Promise<Database> {
  if (database !== undefined && dataDir !== undefined) invalid("dataDir", "left out when a database is given");
  if (typeof listen !== "boolean" && !isPool(listen)) invalid("listen", "a pg.Pool, true or false");
  if (isPool(database)) return new PoolDatabase(database, listen === true ? database : listen);
  if (database !== undefined && typeof database?.listen !== "function") {
    invalid("database", "a pg.Pool, such as new pg.Pool({ connectionString }), or a PGlite");
  }
  const { EmbeddedDatabase } = await import("./embedded.js");
  return database
    ? new EmbeddedDatabase(database as never, !!listen)
    : EmbeddedDatabase.open(dataDir ?? ".mcp-durable", !!listen);
}

/** Not `instanceof`: the pool comes from the caller's own copy of `pg`. */
function isPool(value: unknown): value is import("pg").Pool {
  return value instanceof Object && "totalCount" in value;
}
