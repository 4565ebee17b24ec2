// Maps the component's values to and from the wire. Parameters go in binary, which needs no
// escaping; columns come as text, the only form that `pg` can read.
import { parse as parseArray } from "postgres-array";
import decodeBytea from "postgres-bytea";
import type { DatabaseError, Row, Value } from "../bindings.js";

const [BOOL, BYTEA, INT8, TEXT, BYTEA_ARRAY, TEXT_ARRAY, INT8_ARRAY] = [16, 17, 20, 25, 1001, 1009, 1016];

const NULL: Value = { tag: "null" };

/** By type id. The caller's own parsers never apply to the component's statements. */
export const PARSERS: Record<number, (text: string) => Value> = {
  [BOOL]: (text) => ({ tag: "boolean", val: text === "t" }),
  [INT8]: (text) => ({ tag: "integer", val: BigInt(text) }),
  [TEXT]: (text) => ({ tag: "text", val: text }),
  [BYTEA]: (text) => ({ tag: "bytes", val: decodeBytea(text) }),
  [INT8_ARRAY]: (text) => ({ tag: "integers", val: BigInt64Array.from(parseArray(text, BigInt)) }),
  [TEXT_ARRAY]: (text) => ({ tag: "texts", val: parseArray(text) }),
  [BYTEA_ARRAY]: (text) => ({ tag: "byte-strings", val: parseArray(text, decodeBytea) }),
};

/** Drivers give `null` without asking a parser. */
export function fillNulls(rows: (Value | null)[][]): Row[] {
  for (const row of rows) {
    for (let column = 0; column < row.length; column++) row[column] ??= NULL;
  }
  return rows as Row[];
}

export function parameter(value: Value): string | Uint8Array | null {
  switch (value.tag) {
    case "null":
      return null;
    case "boolean":
    case "integer":
      return String(value.val);
    case "text":
    case "bytes":
      return value.val;
    case "integers":
      return array(
        INT8,
        value.val,
        () => 8,
        (out, item, at) => out.writeBigInt64BE(item, at) - at,
      );
    case "texts":
      return array(TEXT, value.val, Buffer.byteLength, (out, item, at) => out.write(item, at));
    case "byte-strings":
      return array(
        BYTEA,
        value.val,
        (item) => item.length,
        (out, item, at) => (out.set(item, at), item.length),
      );
  }
}

function array<T>(
  type: number,
  items: Iterable<T> & { length: number },
  size: (item: T) => number,
  write: (out: Buffer, item: T, at: number) => number,
): Buffer {
  let total = 20;
  for (const item of items) total += 4 + size(item);
  const out = Buffer.allocUnsafe(total);
  let at = 0;
  // Dimensions, whether there are nulls, element type, length, lower bound.
  for (const word of [1, 0, type, items.length, 1]) at = out.writeInt32BE(word, at);
  for (const item of items) {
    const length = write(out, item, at + 4);
    at = out.writeInt32BE(length, at) + length;
  }
  return out;
}

export function failure(error: unknown): DatabaseError {
  // When every address of a host refuses, the cause is in the parts.
  const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const { severity, code, message } = Object(cause) as { severity?: string; code?: string; message?: string };
  // A socket error has a `code` too, such as EPIPE, but no severity.
  return { sqlstate: severity ? code : undefined, message: message ?? String(cause) };
}

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
