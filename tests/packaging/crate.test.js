import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root, succeed } from "../harness/process.js";

const cargo = (...args) => succeed("cargo", [...args, "--locked"], { cwd: root });

const carried = {
  "mcp-durable": ["toolkit.wasm", ...globSync("wit/**/*.wit", { cwd: root }), ...sources("host/wasmtime")],
  "mcp-durable-gateway": sources("host/gateway"),
  "mcp-durable-cli": sources("host/cli"),
};

/** Every file under a crate's src/, since SQL and the operator's page are compiled in too. */
function sources(folder) {
  return globSync("src/**/*.*", { cwd: join(root, folder) });
}

for (const [crate, needed] of Object.entries(carried)) {
  test(`the packaged ${crate} carries all that it is built from, and the licence`, async () => {
    const files = (await cargo("package", "--package", crate, "--list", "--allow-dirty")).split("\n");
    const missing = ["LICENSE", "README.md", "Cargo.lock", ...needed].filter((file) => !files.includes(file));
    assert.deepEqual(missing, []);
  });
}
