// Makes instances of the component.
import { randomFillSync } from "node:crypto";
import compilers from "#modules";
import { instantiate, type ImportObject } from "../generated/toolkit.js";
import type { Statement, Toolkit } from "./bindings.js";
import { thrownByExport } from "./errors.js";

/** The component's `postgres` import. Neither function may call back into the instance. */
export interface Postgres {
  query(statement: Statement): void;
  listen(channel: string): void;
}

const modules = new Map<string, WebAssembly.Module>();

function compiled(name: string): WebAssembly.Module {
  const module = modules.get(name) ?? (compilers[name] as () => WebAssembly.Module)();
  modules.set(name, module);
  return module;
}

const wasi = {
  "wasi:clocks/monotonic-clock": { now: () => process.hrtime.bigint() },
  "wasi:clocks/wall-clock": {
    now() {
      const now = Date.now();
      return { seconds: BigInt(Math.floor(now / 1000)), nanoseconds: (now % 1000) * 1e6 };
    },
  },
  "wasi:random/random": { getRandomBytes: (length: bigint) => randomFillSync(new Uint8Array(Number(length))) },
};

// The bindings try `WebAssembly.promising` and discard the result. Where it is missing, V8 parses
// them all again to word each error, which would add 50 ms to every instance.
const promising = { value: (exported: unknown) => exported };
const shim = { globals: { WebAssembly: Object.create(WebAssembly, { promising }) as typeof WebAssembly } };

export function newInstance(postgres: Postgres): Toolkit {
  // The generated type has versions in its keys, but the generated code looks them up without.
  const imports = { ...wasi, "mcp-durable:toolkit/postgres": postgres } as unknown as ImportObject;
  return instantiate(compiled, imports, undefined, { shim });
}

let stateless: Toolkit | undefined;

/** Calls an export that needs no node, on an instance that the whole process shares. */
export function callStateless<T>(call: (toolkit: Toolkit) => T): T {
  try {
    return call((stateless ??= newInstance({ query() {}, listen() {} })));
  } catch (thrown) {
    if (thrown instanceof Error) stateless = undefined;
    throw thrownByExport(thrown);
  }
}
