// The packed tarball, installed in an empty folder as a user would.
import assert from "node:assert/strict";
import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { defer } from "../harness/cleanup.js";
import { databaseUrl, sql, uniqueName } from "../harness/database.js";
import { root, run, start, succeed, tempDir } from "../harness/process.js";

const node = process.env.TEST_NODE_20 ?? process.execPath;
const host = join(root, "host/js");

function codeBlocks(page, language) {
  const blocks = readFileSync(join(root, page), "utf8").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"));
  return [...blocks].map(([, code]) => code);
}

test("the packed package", { concurrency: 2 }, async (t) => {
  const cwd = tempDir(t);
  const write = (name, code) => (writeFileSync(join(cwd, name), code), name);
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

  await t.test("runs the README's example, and exits", async () => {
    const { code, stdout, stderr } = await run(node, [write("readme.js", codeBlocks("host/js/README.md", "js")[0])], {
      cwd,
    });
    assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '{"greeted":"Ada"}\n', stderr: "" });
    assert.equal(statSync(join(cwd, ".mcp-durable")).mode & 0o077, 0);
  });

  const embedded = t.test("keeps its embedded database to one process, and its tasks through a kill", async (t) => {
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
    await first.kill();
    await start(t, node, [script], { cwd }).waitFor(/found "kept"/);
  });

  const manual = t.test("type-checks and runs the manual's examples", async (t) => {
    for (const peer of ["@modelcontextprotocol", "pg", "zod"])
      symlinkSync(join(host, "node_modules", peer), join(cwd, "node_modules", peer));
    const sources = codeBlocks("docs/javascript.md", "ts").map((code, index) => write(`manual-${index}.ts`, code));
    assert.equal(sources.length, 2);
    const flags = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
    await succeed(join(host, "node_modules/.bin/tsc"), [...flags, ...sources], { cwd });

    // The examples use the default schema, so they get a database of their own.
    const name = uniqueName();
    await sql(databaseUrl(), `create database ${name}`);
    defer(t, () => sql(databaseUrl(), `drop database ${name} with (force)`));
    const env = { DATABASE_URL: Object.assign(new URL(databaseUrl()), { pathname: name }).href };
    await succeed(node, ["manual-0.js"], { cwd, env });
    assert.match(await succeed(node, ["manual-1.js"], { cwd, env }), /^wrong-owner\n.*"ttlMs":900000/);
  });
  await Promise.all([embedded, manual]);
});
