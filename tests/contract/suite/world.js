// What one case works in: a schema of its own, and the nodes that it opens on it.
import pg from "pg";
import { defer, wholeProcess } from "../../harness/cleanup.js";
import { databaseUrl, uniqueName } from "../../harness/database.js";
import { pgbouncer } from "../../harness/pgbouncer.js";
import { proxy } from "../../harness/proxy.js";
import { within } from "../../harness/wait.js";
import { Node } from "./node.js";

/** So long that no case passes thanks to a periodic reconcile, unless it asks for a short lease. */
const LONG_LEASE_MS = 300_000;

let pool;
let pooler;

/** Where nodes connect: the shared server, or with `CONTRACT_POOLER=on` one PgBouncer before it. */
async function sharedUrl() {
  if (process.env.CONTRACT_POOLER !== "on") return databaseUrl();
  pooler ??= pgbouncer(wholeProcess, databaseUrl());
  const { url, child } = await pooler;
  child.unref();
  return url;
}

export class World {
  schema = uniqueName();
  table = `"${this.schema}".mcp_durable_tasks`;
  listens = process.env.CONTRACT_LISTEN !== "off";

  /** `url` picks a server that ends with the test, in place of the shared one. */
  static async open(t, driver, url) {
    const { lacks } = await driver.request("hello");
    const world = Object.assign(new World(), { t, driver, lacks, url });
    if (!url && world.has("server")) world.url = await sharedUrl();
    if (!url) defer(t, () => world.sql(`drop schema if exists ${world.schema} cascade`));
    return world;
  }

  has(feature) {
    return !this.lacks.includes(feature);
  }

  /** Runs SQL on the shared server, or in the driver's embedded database. */
  async sql(text) {
    if (!this.has("server")) return this.driver.request("sql", { text });
    pool ??= new pg.Pool({ connectionString: databaseUrl(), max: 2, allowExitOnIdle: true });
    return [await pool.query(text)].flat().at(-1).rows;
  }

  config(overrides) {
    return { schema: this.schema, channel: this.schema, leaseMs: LONG_LEASE_MS, ...overrides };
  }

  /** Opens a node, which is closed when the case ends. Other options are the WIT `config`. */
  async node({
    driver = this.driver,
    url = this.url,
    listen = this.listens,
    keys,
    maxHandleBytes,
    memoryLimit,
    stepLimitMs,
    ...config
  } = {}) {
    const node = new Node(driver, uniqueName("node"), this.has("held"));
    const host = { url, listen, keys, maxHandleBytes, memoryLimit, stepLimitMs };
    await node.call("open", { ...host, config: this.config(config) });
    defer(this.t, () => (node.abandoned || driver.gone ? null : within("a node to close", node.close())));
    return node;
  }

  /** Opens a node that reaches the database through `node.network`, a proxy. */
  async proxiedNode(options) {
    const network = await proxy(this.t, this.url);
    return Object.assign(await this.node({ ...options, url: network.url }), { network });
  }

  /** Opens nodes with the same options. */
  nodes(count, options) {
    return Promise.all(Array.from({ length: count }, () => this.node(options)));
  }

  /** How many rows the task table has, discarded ones included. */
  async rows(table = this.table) {
    return (await this.sql(`select count(*)::int as rows from ${table}`))[0].rows;
  }
}
