// The packed tarball, installed in an empty folder as a user would.
import assert from "node:assert/strict";
import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { build } from "esbuild";
import { defer } from "../harness/cleanup.js";
import { databaseUrl, sql, uniqueName } from "../harness/database.js";
import { Client, text } from "../harness/gateway.js";
import { freePort, root, run, start, succeed, tempDir } from "../harness/process.js";

const node = process.env.TEST_NODE_20 ?? process.execPath;
const host = join(root, "host/js");
const installed = (program) => join(root, "tests/node_modules/.bin", program);

function codeBlocks(page, language) {
  const blocks = readFileSync(join(root, page), "utf8").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"));
  return [...blocks].map(([, code]) => code);
}

test("the packed package", { concurrency: 2 }, async (t) => {
  const cwd = tempDir(t);
  const write = (name, code) => (writeFileSync(join(cwd, name), code), name);
  const link = (name) => symlinkSync(join(host, "node_modules", name), join(cwd, "node_modules", name));
  // Packing would build again, under the feet of tests that run beside this one.
  const tarball = (await succeed("npm", ["pack", "--silent", "--ignore-scripts", host], { cwd })).trim();
  write("package.json", '{"type":"module"}');
  await succeed("npm", ["install", "--prefer-offline", "--no-audit", `./${tarball}`], { cwd, timeout: 180_000 });

  await t.test("carries the component and its WIT", () => {
    const { resolve } = createRequire(join(cwd, "index.js"));
    assert.ok(
      readFileSync(resolve("mcp-durable/toolkit.wasm")).equals(
        readFileSync(join(root, "component/built/toolkit.wasm")),
      ),
    );
    assert.equal(
      readFileSync(resolve("mcp-durable/wit/worlds.wit"), "utf8"),
      readFileSync(join(root, "wit/worlds.wit"), "utf8"),
    );
  });

  await t.test("leaves PGlite out, and names it when the default database needs it", async () => {
    const { stderr } = await run(node, [write("bare.js", 'await (await import("mcp-durable")).Store.open()')], { cwd });
    assert.match(stderr, /@electric-sql\/pglite cannot be loaded\. Install it/);
  });

  for (const peer of ["@modelcontextprotocol", "pg", "zod"]) link(peer);
  await t.test("has types that pass a strict check, with the manual's examples", async () => {
    const sources = codeBlocks("docs/javascript.md", "ts").map((code, index) => write(`manual-${index}.ts`, code));
    assert.equal(sources.length, 3);
    const flags = ["--strict", "--module", "nodenext", "--types", "node"];
    await succeed(join(host, "node_modules/.bin/tsc"), [...flags, ...sources], { cwd, timeout: 180_000 });
  });

  link("@electric-sql");
  await t.test("runs the README's example, and exits", async () => {
    const { code, stdout, stderr } = await run(node, [write("readme.js", codeBlocks("host/js/README.md", "js")[0])], {
      cwd,
    });
    assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '{"greeted":"Ada"}\n', stderr: "" });
    assert.equal(statSync(join(cwd, ".mcp-durable")).mode & 0o077, 0);
  });

  const embedded = t.test(
    "keeps its embedded database to one process of Node or Deno, and its tasks through a kill",
    async (t) => {
      const script = write(
        "keeper.js",
        `import { Store } from "mcp-durable";
      const store = await Store.open();
      const { task, worker } = await store.create("ada", { tool: "t", call: "{}", idempotencyKey: "k" });
      await worker?.complete('"kept"');
      console.log("found", task.outcome);`,
      );
      const first = start(t, node, [script], { cwd });
      await first.waitFor(/found undefined/);
      first.signal("SIGSTOP");
      const rival = await run(node, [script], { cwd });
      assert.match(rival.stderr, /another store has it open.*dataDir/);
      const deno = ["run", "--allow-all", script];
      assert.match((await run(installed("deno"), deno, { cwd })).stderr, /another store has it open/);
      await first.kill();

      const second = start(t, installed("deno"), deno, { cwd });
      await second.waitFor(/found "kept"/, 60_000);
      assert.match((await run(node, [script], { cwd })).stderr, /another store has it open/);
      await second.kill();
      await start(t, node, [script], { cwd }).waitFor(/found "kept"/, 60_000);
    },
  );

  const manual = t.test("runs the manual's examples, also as bundles", async (t) => {
    // The examples use the default schema, so they get a database of their own.
    const name = uniqueName();
    await sql(databaseUrl(), `create database ${name}`);
    defer(t, () => sql(databaseUrl(), `drop database ${name} with (force)`));
    const env = { DATABASE_URL: Object.assign(new URL(databaseUrl()), { pathname: name }).href };
    assert.match(await succeed(node, ["manual-2.js"], { cwd, env }), /^wrong-owner\n.*"ttlMs":900000/);

    // Each bundle runs in a folder of its own, with no packages beside it.
    const bundles = tempDir(t);
    const options = { absWorkingDir: cwd, bundle: true, platform: "node", logLevel: "error" };
    const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };
    await build({ ...options, entryPoints: ["manual-0.js"], format: "esm", banner, outfile: join(bundles, "esm.mjs") });
    // CommonJS has no `await` outside a function.
    const wrapped =
      readFileSync(join(cwd, "manual-0.js"), "utf8").replace("const database", "(async () => { $&") + "})()";
    await build({
      ...options,
      entryPoints: [write("wrapped.js", wrapped)],
      format: "cjs",
      outfile: join(bundles, "cjs.cjs"),
    });

    for (const server of [join(cwd, "manual-0.js"), join(bundles, "esm.mjs"), join(bundles, "cjs.cjs")]) {
      const child = start(t, node, [server], { cwd: bundles, env: { ...env, PORT: String(await freePort()) } });
      const client = new Client((await child.waitFor(/http:\S+/, 60_000))[0]);
      assert.equal(text(await client.result(await client.start("render", { pages: 1 }))), "rendered");
      assert.equal((await child.stop()).code, 0);
    }
  });
  await Promise.all([embedded, manual]);
});
