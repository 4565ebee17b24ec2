// The package, bundled for workerd and run in it.
import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build } from "esbuild";
import { form } from "../adapters/cases/words.js";
import { openFleet } from "../adapters/player.js";
import { TARGETS } from "../adapters/targets.js";
import { accept, Client, text } from "../harness/gateway.js";
import { freePort, root, start, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";

const host = join(root, "host/js");

test("a server in workerd stores and serves a task that a node in Node runs", async (t) => {
  const { db } = await openFleet(t, TARGETS.javascript);
  const cwd = tempDir(t);
  await build({
    entryPoints: [join(import.meta.dirname, "worker.js")],
    absWorkingDir: host,
    alias: {
      "mcp-durable": "./dist/index.js",
      "mcp-durable/server": "./dist/server/index.js",
      "@modelcontextprotocol/server": "@modelcontextprotocol/server",
    },
    outfile: join(cwd, "worker.js"),
    bundle: true,
    format: "esm",
    platform: "node",
    conditions: ["workerd"],
    external: ["cloudflare:sockets"],
    loader: { ".wasm": "copy" },
    banner: { js: 'const require = process.getBuiltinModule("module").createRequire("/");' },
  });

  const port = await freePort();
  const wasm = readdirSync(cwd).filter((name) => name.endsWith(".wasm"));
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
      services = [
        (name = "internet", network = (allow = ["local"])),
        (name = "main", worker = (
          compatibilityDate = "2026-10-01",
          modules = [(name = "worker.js", esModule = embed "worker.js"), ${wasm.map((name) => `(name = "${name}", wasm = embed "${name}")`)}],
          bindings = [(name = "DATABASE_URL", text = "${db.url}"), (name = "SCHEMA", text = "${db.schema}")],
        )),
      ],
    );`;
  writeFileSync(join(cwd, "config.capnp"), config);
  const workerd = start(t, join(root, "tests/node_modules/.bin/workerd"), ["serve", "config.capnp"], { cwd });
  const client = new Client(`http://127.0.0.1:${port}/mcp`);
  await until("workerd to listen", async () => workerd.exit ?? (await client.open("server/discover")));

  try {
    const id = await client.start("plain", { folder: cwd, script: [{ round: "sure", request: form("Sure?") }] });
    await client.answer(id, accept({}));
    assert.deepEqual(JSON.parse(text(await client.result(id))), [accept({})]);
  } catch (cause) {
    throw new Error(workerd.stderr, { cause });
  }
});
