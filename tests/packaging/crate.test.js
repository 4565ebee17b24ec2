import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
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

test("every crate uses each of its dependencies", async () => {
  const { packages } = JSON.parse(await cargo("metadata", "--no-deps", "--format-version", "1"));
  const unused = packages.flatMap(({ name, manifest_path, dependencies }) => {
    const sources = globSync(join(dirname(manifest_path), "{src,examples,tests,benches}/**/*.rs"));
    const code = sources.map((file) => readFileSync(file, "utf8")).join("\n");
    return dependencies
      .map((dependency) => (dependency.rename ?? dependency.name).replaceAll("-", "_"))
      .filter((crate) => !new RegExp(`\\b${crate}::|use ${crate}\\b`).test(code))
      .map((crate) => `${name}: ${crate}`);
  });
  assert.deepEqual(unused, []);
});
