// Cache policies: the `ttlMs` and `cacheScope` of a result.
import { callStateless } from "./instance.js";
import { flag, oneOf, optional, text, u64 } from "./lower.js";
import type { Json } from "./types.js";

/** Who may be served a cached result. */
export type Scope = "private" | "public";

/** How long a result stays fresh, and for whom. */
export interface Policy {
  ttlMs: number;
  scope: Scope;
}

/** The request that a result answers. */
export interface Request {
  method: string;
  /** With none, a result's own hints are kept, and one without hints is `no-cache`. */
  policy?: Policy;
  /** Whether it carries `inputResponses` or `requestState`. */
  retry?: boolean;
  /** Whether the client speaks a revision before 2026-07-28. */
  olderClient?: boolean;
  /** For a later page of a list, the scope of the first page. */
  listScope?: Scope;
}

const scope = (value: Scope, name: string) => oneOf(value, name, ["private", "public"]);
const policy = (value: Policy) => ({ ttlMs: u64(value.ttlMs, "ttlMs"), scope: scope(value.scope, "scope") });

/** The preset for a cacheable method, or for the name `no-cache`. */
export function preset(name: string): Policy | undefined {
  text(name, "name");
  const found = callStateless(({ cache }) => cache.preset(name));
  return found && { ttlMs: Number(found.ttlMs), scope: found.scope };
}

/** Gives a result object its hints, never wider or longer than its own. */
export function stamp(request: Request, result: Json): Json {
  text(result, "result");
  const lowered = {
    method: text(request.method, "method"),
    policy: optional(policy, request.policy, "policy"),
    retry: flag(request.retry ?? false, "retry"),
    olderClient: flag(request.olderClient ?? false, "olderClient"),
    listScope: optional(scope, request.listScope, "listScope"),
  };
  return callStateless(({ cache }) => cache.stamp(lowered, result));
}

/** How long the cursor on a page must last, so that it outlives the page's freshness. */
export function cursorLifetime(pageTtlMs: number): number {
  const ttlMs = u64(pageTtlMs, "pageTtlMs");
  return Number(callStateless(({ cache }) => cache.cursorLifetime(ttlMs)));
}
