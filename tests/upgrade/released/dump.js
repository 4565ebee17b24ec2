// The database that release 0.1.0 wrote, and what that release told its clients.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "../../harness/database.js";

export const RECORDED_SCHEMA = "recorded_schema";

const read = (name) => readFileSync(join(import.meta.dirname, name), "utf8");

export const recordedFacts = () => JSON.parse(read("facts.json"));

/**
 * Loads the dump into a schema. The times that can run out are moved, as if its nodes had been killed
 * `since` ago. The default is longer than their leases, so none of them counts as live.
 */
export async function restore({ url, schema }, since = "11 s") {
  const table = `${schema}.mcp_durable_tasks`;
  const shift = `(now() - interval '${since}' - '${recordedFacts().recordedAt}')`;
  const moved = (...columns) => columns.map((column) => `${column} = ${column} + ${shift}`).join(", ");
  await sql(
    url,
    `${read("dump.sql").replaceAll(RECORDED_SCHEMA, schema)}
    UPDATE ${table} SET ${moved("created_at", "updated_at", "expires_at", "discard_after", "ready_at")};
    UPDATE ${table}_nodes SET ${moved("seen_at", "since")};`,
  );
}
