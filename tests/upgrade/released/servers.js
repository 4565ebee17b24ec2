// The servers whose tasks are recorded. Each starts the same way from this checkout or the released one.
import { join } from "node:path";
import { on, serve } from "../../cli/program.js";
import { Client, OWNER_HEADER } from "../../harness/gateway.js";
import { built, root, start } from "../../harness/process.js";
import { until } from "../../harness/wait.js";

const program = (folder, name) => (folder === root ? built(name) : join(folder, "target/debug", name));

/** The default service digests the command, so the command names no path of this machine. */
export async function gateway(t, db, folder = root, { env, behind = ["--", "node", "upstream.js"] } = {}) {
  const args = [...on(db), "--auth-header", OWNER_HEADER, "--lease", "3s", ...behind];
  const caller = await serve(t, args, { program: program(folder, "mcp-durable"), cwd: import.meta.dirname, env });
  return Object.assign(new Client(caller.url, { owner: "ada" }), { child: caller.child });
}

export const demo = (t, db, folder) => gateway(t, db, folder, { behind: ["--demo"] });

export async function javascript(t, db, folder = root) {
  const env = { DATABASE_URL: db.url, SCHEMA: db.schema, PORT: "0" };
  const child = start(t, process.execPath, [join(folder, "host/js/examples/server.js")], { env });
  const [url] = await child.waitFor(/http:\S+/, 60_000);
  return Object.assign(new Client(url), { child });
}

export function rmcp(t, db, folder = root) {
  const env = { DATABASE_URL: db.url };
  return new StdioClient(start(t, program(folder, "examples/rmcp_server"), ["ada", db.schema], { env }));
}

class StdioClient extends Client {
  constructor(child) {
    super();
    this.child = child;
  }

  async post(body) {
    const { id } = JSON.parse(body);
    this.child.stdin.write(`${body}\n`);
    const lines = () => this.child.stdout.split("\n").slice(0, -1);
    const reply = () => lines().find((line) => JSON.parse(line).id === id);
    return new Response(await until(`a reply to ${body}`, reply, { timeout: 60_000 }));
  }
}
