// A schema for each test on the shared server.
import { randomBytes } from "node:crypto";
import pg from "pg";
import { defer } from "./cleanup.js";

export function databaseUrl() {
  const url = process.env.TEST_DATABASE_URL;
  if (!url) throw new Error("set TEST_DATABASE_URL to a Postgres server that tests may write to");
  return url;
}

export function uniqueName(prefix = "test") {
  return `${prefix}_${randomBytes(6).toString("hex")}`;
}

/** Opens a connection that is closed when `t` ends, for tests that hold a transaction. */
export async function connect(t, url = databaseUrl()) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  defer(t, () => client.end());
  return client;
}

/** Runs SQL on a connection of its own, and returns the rows. */
export async function sql(url, text, params) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text, params)).rows;
  } finally {
    await client.end();
  }
}

/**
 * Reserves a schema and a channel name. The schema is not made here, and is dropped when `t` ends.
 * `table` is the quoted name of the default task table.
 */
export function testSchema(t, url = databaseUrl()) {
  const schema = uniqueName();
  defer(t, () => sql(url, `drop schema if exists ${schema} cascade`));
  return {
    url,
    schema,
    channel: schema,
    table: `"${schema}"."mcp_durable_tasks"`,
    sql: (text, params) => sql(url, text, params),
  };
}
