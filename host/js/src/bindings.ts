// The types that jco generates from the WIT.
export type * from "../generated/interfaces/mcp-durable-toolkit-calls.js";
export type { Statement } from "../generated/interfaces/mcp-durable-toolkit-postgres.js";
export type { Config } from "../generated/interfaces/mcp-durable-toolkit-settings.js";
export type { DatabaseError, Row, Value } from "../generated/interfaces/mcp-durable-toolkit-sql.js";
export type { Status, Summary } from "../generated/interfaces/mcp-durable-toolkit-types.js";
export type { Root as Toolkit } from "../generated/toolkit.js";

export type Result<T, E> = { tag: "ok"; val: T } | { tag: "err"; val: E };
