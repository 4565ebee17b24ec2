// W3C trace context and baggage in a request's `_meta`.
import type { Context, Parent } from "../generated/interfaces/mcp-durable-toolkit-trace.js";
import { callStateless } from "./instance.js";
import { optional, text, u32 } from "./lower.js";
import type { Json } from "./types.js";

export type { Context, Parent };

const parent = (value: Parent): Parent => ({
  traceId: text(value.traceId, "traceId"),
  spanId: text(value.spanId, "spanId"),
  traceFlags: u32(value.traceFlags, "traceFlags"),
  state: optional(text, value.state, "state"),
});

/** Reads a `_meta` object. Whatever is malformed is ignored. */
export function extract(meta: Json): Context {
  text(meta, "meta");
  return callStateless(({ trace }) => trace.extract(meta));
}

/** Replaces the trace keys of a `_meta` object. Into `{}`, it gives the form to store with a task. */
export function inject(meta: Json, context: Context): Json {
  text(meta, "meta");
  const lowered = {
    parent: optional(parent, context.parent, "parent"),
    baggage: optional(text, context.baggage, "baggage"),
  };
  return callStateless(({ trace }) => trace.inject(meta, lowered));
}
