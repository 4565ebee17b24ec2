import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { root, succeed } from "../harness/process.js";

const cargo = (...args) => succeed("cargo", [...args, "--locked"], { cwd: root });

test("the packaged crate carries the component, the WIT and the licence", async () => {
  const files = (await cargo("package", "--package", "mcp-durable", "--list", "--allow-dirty")).split("\n");
  const wit = globSync("wit/**/*.wit", { cwd: root });
  for (const file of ["toolkit.wasm", "LICENSE", "Cargo.lock", "src/lib.rs", ...wit]) {
    assert.ok(files.includes(file), `${file} is missing`);
  }
});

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
