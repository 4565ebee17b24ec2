// PgBouncer in transaction mode, in front of a server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { handOver, unprivileged } from "./cluster.js";
import { freePort, locate, start, tempDir } from "./process.js";

/** Starts a pooler for the server at `url`. Its own `url` differs only in host and port. */
export async function pgbouncer(t, url, settings = {}) {
  const address = new URL(url);
  const password = address.password ? `password='${decodeURIComponent(address.password)}'` : "";
  const server = `host=${address.hostname} port=${address.port || 5432} user=${address.username} ${password}`;
  const port = await freePort();
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "any",
    pool_mode: "transaction",
    max_client_conn: 500,
    default_pool_size: 12,
    log_connections: 0,
    log_disconnections: 0,
    ...settings,
  };
  const file = join(handOver(tempDir(t)), "pgbouncer.ini");
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  writeFileSync(file, ["[databases]", `* = ${server}`, "[pgbouncer]", ...lines, ""].join("\n"));
  const child = start(t, locate("pgbouncer"), [handOver(file)], unprivileged());
  await child.waitFor(/process up/);
  address.host = `127.0.0.1:${port}`;
  return { url: address.href, port, child };
}
