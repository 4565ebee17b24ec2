import type { Pool } from "pg";
import type * as wit from "./bindings.js";
import { StoreError } from "./errors.js";
import { callStateless } from "./instance.js";
import { flag, optional, text, ttl, u32, u64 } from "./lower.js";
import type { Ended, Ttl } from "./types.js";

/** A node's options. `wit/config.wit` gives the meaning and default of each. */
export type Config = {
  [Name in keyof wit.Config]?: Name extends "ttl"
    ? Ttl
    : Name extends "toolConcurrency"
      ? Record<string, number>
      : bigint extends wit.Config[Name]
        ? number
        : wit.Config[Name];
};

/** A PGlite, described here so that a program which uses none needs neither that package nor its types. */
export interface Pglite {
  query(sql: string, params?: never[], options?: never): Promise<unknown>;
  listen(channel: string, callback: (payload: string) => void): Promise<unknown>;
}

/** Where a node keeps its tasks, and how it behaves. */
export interface Options extends Config {
  /** Your `pg` pool or PGlite, which `close` leaves open. By default, a PGlite in `dataDir`. */
  database?: Pool | Pglite;
  /** The folder of the default database, which one process can use at a time. `.mcp-durable`. */
  dataDir?: string;
  /**
   * Where to `LISTEN`, on one extra connection: by default with the settings of `database`. Give
   * another pool to go past a transaction pooler, or `false` to poll every second.
   */
  listen?: Pool | boolean;
  /** Secrets for handles, of 32 bytes or more; the first mints. By default, kept in the database. */
  keys?: (string | Uint8Array)[];
  /** The length of the longest handle. 64 KiB. */
  maxHandleBytes?: number;
  /** Hears of each task that this node ends, for an audit trail. It turns `reportEndings` on. */
  onEnded?: (ended: Ended) => void;
  /** Hears of problems in background work. By default they are process warnings. */
  onWarning?: (message: string) => void;
}

type Lowerings = { [Name in keyof Config]-?: (value: NonNullable<Config[Name]>, name: string) => wit.Config[Name] };

const LOWERINGS: Lowerings = {
  schema: text,
  table: text,
  channel: text,
  service: text,
  realm: text,
  formerService: text,
  about: text,
  reportEndings: flag,
  keepMs: u64,
  concurrency: u32,
  toolConcurrency: (limits, name) =>
    Object.entries(limits).map(([tool, limit]) => [text(tool, name), u32(limit, name)]),
  maxRunning: u32,
  maxSteps: u32,
  passive: flag,
  migrate: flag,
  sweep: flag,
  dropAfterServe: flag,
  ttl,
  pollIntervalMs: u64,
  leaseMs: u64,
  patienceMs: u64,
  statementTimeoutMs: u64,
  connections: u32,
  maxAttempts: u32,
  maxResultBytes: u64,
  maxRequestBytes: u64,
  maxJsonDepth: u32,
  maxQuestions: u32,
  maxRunningPerOwner: u32,
  maxUnfinishedPerOwner: u32,
  maxStoredBytesPerOwner: u64,
  maxQueuedCalls: u32,
  maxQueuedBytes: u64,
};

/** @internal */
export function lowerConfig(config: Config): wit.Config {
  const lowered = Object.entries(config).map(([name, value]) => {
    // A misspelt `database` must not quietly give the embedded one.
    if (!Object.hasOwn(LOWERINGS, name)) throw new StoreError("invalid", `there is no option ${JSON.stringify(name)}`);
    return [name, optional<never, unknown>(LOWERINGS[name as keyof Config], value as never, name)];
  });
  return Object.fromEntries(lowered) as wit.Config;
}

/** The SQL that makes the schema or brings it up to date, for teams that run their own migrations. */
export function schemaSql(config: Config = {}): string {
  const lowered = lowerConfig(config);
  return callStateless(({ tasks }) => tasks.schemaSql(lowered));
}

/** The indexes that `schemaSql` leaves out on a large table. Run each statement outside any transaction. */
export function indexSql(config: Config = {}): string {
  const lowered = lowerConfig(config);
  return callStateless(({ tasks }) => tasks.indexSql(lowered));
}
