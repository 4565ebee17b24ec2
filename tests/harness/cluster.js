// A throw-away Postgres server that a test may crash, restart and reconfigure.
import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { defer } from "./cleanup.js";
import { sql } from "./database.js";
import { freePort, locate, start, succeed, tempDir } from "./process.js";
import { until } from "./wait.js";

/** The folder with `initdb`: `TEST_POSTGRES_BIN`, else PATH, else Debian's newest. */
export function postgresBin() {
  if (process.env.TEST_POSTGRES_BIN) return process.env.TEST_POSTGRES_BIN;
  try {
    return dirname(realpathSync(locate("initdb")));
  } catch (error) {
    const debian = "/usr/lib/postgresql";
    if (!existsSync(debian)) throw error;
    return join(debian, String(Math.max(...readdirSync(debian).map(Number))), "bin");
  }
}

/** Spawn options for programs that refuse to run as root. */
export function unprivileged() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: id("-u"), gid: id("-g") };
}

/** Gives a file to the user that `unprivileged` programs run as. */
export function handOver(path) {
  const { uid, gid } = unprivileged();
  if (uid !== undefined) chownSync(path, uid, gid);
  return path;
}

class Cluster {
  #t;
  #server;

  constructor(t, bin, port) {
    this.#t = t;
    this.bin = bin;
    this.port = port;
    /** Holds `data` and the Unix socket. */
    this.directory = handOver(tempDir(t));
    this.data = join(this.directory, "data");
    this.url = `postgres://postgres@127.0.0.1:${port}/postgres`;
    // Deferred here, so that a restarted server still outlasts its clients. Backends leave the
    // process group, so only the postmaster can end them.
    defer(t, () => this.#server?.stop("SIGQUIT").finally(() => this.#server.kill()));
  }

  get log() {
    return this.#server.stderr;
  }

  /** Runs one of Postgres's programs as the cluster's user. */
  tool(name, args) {
    return succeed(join(this.bin, name), args, { cwd: this.directory, ...unprivileged() });
  }

  /** Adds settings, which apply from the next start. */
  configure(settings) {
    const lines = Object.entries(settings).map(([name, value]) => `${name} = '${value}'\n`);
    appendFileSync(join(this.data, "postgresql.conf"), lines.join(""));
  }

  sql(text, params) {
    return sql(this.url, text, params);
  }

  /** Starts the server, and waits until it takes connections. */
  async start() {
    const args = ["-D", this.data, "-p", this.port, "-k", this.directory, "-h", "127.0.0.1"];
    const options = { cwd: this.directory, ...unprivileged() };
    this.#server = start({ after() {} }, join(this.bin, "postgres"), args, options);
    await this.#server.waitFor(/ready to accept (read.only )?connections/);
    return this;
  }

  /** A clean shutdown. */
  async stop() {
    await this.#server.stop("SIGINT");
  }

  /** Ends every process with no checkpoint, so the next start runs crash recovery. */
  async crash() {
    await this.#server.stop("SIGQUIT");
  }

  /** A streaming standby of this server, started. */
  async standby(settings = {}) {
    const standby = new Cluster(this.#t, this.bin, await freePort());
    await standby.tool("pg_basebackup", ["-d", this.url, "-D", standby.data, "-R", "-N", "-c", "fast"]);
    standby.configure(settings);
    return standby.start();
  }

  async promote() {
    await this.tool("pg_ctl", ["promote", "-W", "-D", this.data]);
    await until("promotion", async () => !(await this.sql("select pg_is_in_recovery() r"))[0].r);
  }
}

/** Makes a server with trust authentication, removed when `t` ends. `start: false` leaves it down. */
export async function cluster(t, { bin = postgresBin(), settings = {}, initdb = [], start = true } = {}) {
  const made = new Cluster(t, bin, await freePort());
  const defaults = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"];
  await made.tool("initdb", ["-D", made.data, ...defaults, ...initdb]);
  made.configure({ shared_buffers: "32MB", lc_messages: "C", ...settings });
  return start ? made.start() : made;
}
