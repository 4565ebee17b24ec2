// The servers that the table of cases runs against. To add an adapter, serve the tools of
// `servers/script.js` with it over HTTP, taking the owner from `x-owner`, and add a row here.
import { join } from "node:path";
import { gateway, OWNER_HEADER } from "../harness/gateway.js";
import { built, start } from "../harness/process.js";

/**
 * @typedef {object} Settings
 * @property {string} url The database.
 * @property {string} schema The schema, which is also the channel.
 * @property {string} service
 * @property {number} leaseMs
 * @property {number} maxAttempts
 * @property {boolean} [passive]
 * @property {string} [without] A tool that this node lacks.
 */

const server = (name) => join(import.meta.dirname, "servers", name);

/** An adapter's server gets its settings as JSON, prints its URL, and prints `closing` on SIGTERM. */
const adapter =
  (command, ...args) =>
  async (t, settings) => {
    const child = start(t, command, [...args, JSON.stringify(settings)]);
    const [url] = await child.waitFor(/http:\S+\/mcp/, 60_000);
    return { url, child };
  };

const behindGateway =
  (revision) =>
  (t, { url, schema, service, leaseMs, maxAttempts }) => {
    const flags = [
      ["--service", service, "--lease", `${leaseMs}ms`, "--max-attempts", String(maxAttempts)],
      ["--auth-header", OWNER_HEADER, "--task-mode", "always"],
      ["--repeatable", "repeatable", "--not-repeatable", "distrusted"],
      ["--tool", "limited=always concurrency=1", "--tool", "brief=always ttl=10m keep=1ms"],
    ];
    const upstream = [process.execPath, server("upstream.js"), "--revision", revision];
    return gateway(t, { db: { url, schema, channel: schema }, upstream, flags: flags.flat() });
  };

/** `has` lists what a case may need. An upstream of one revision has only one way to ask. */
export const TARGETS = {
  gateway: { start: behindGateway("2026-07-28"), has: ["common", "rounds", "gateway"] },
  "gateway over an older upstream": { start: behindGateway("2025-11-25"), has: ["ask"] },
  rmcp: { start: adapter(built("rmcp-adapter")), has: ["common", "rounds", "ask", "embedded", "rmcp"] },
  javascript: {
    start: adapter(process.execPath, server("javascript.js")),
    has: ["common", "rounds", "ask", "embedded", "javascript"],
  },
};
