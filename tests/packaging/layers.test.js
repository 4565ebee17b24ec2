// The component knows no runtime, socket or MCP SDK, and a host holds no task SQL.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root, succeed } from "../harness/process.js";

const OUTSIDE =
  /^(tokio|async-(std|io|executor)|smol|mio|socket2|hyper|reqwest|ureq|rustls|postgres|sqlx|wasmtime|rayon|rmcp|.*mcp-(sdk|schema|core))\b/;

async function outsiders(name, target) {
  const args = ["tree", "--locked", "--package", name, "--target", target, "--edges", "normal,no-proc-macro"];
  const tree = await succeed("cargo", [...args, "--all-features", "--prefix", "none"], { cwd: root });
  const crates = tree.split("\n").map((line) => line.split(" ")[0]);
  return [...new Set(crates)].filter((crate) => OUTSIDE.test(crate));
}

test("the component depends on no runtime, socket or MCP SDK crate", async () => {
  assert.deepEqual(await outsiders("mcp-durable-component", "wasm32-unknown-unknown"), []);
});

test("the same check finds all three in the host", async () => {
  const found = await outsiders("mcp-durable", "host-tuple");
  for (const crate of ["tokio", "socket2", "rmcp"]) assert.ok(found.includes(crate), crate);
});

// Any write or definition, and any read of a table that is not one of Postgres's catalogues.
const STATEMENT =
  /\b(insert\s+into\s+\S+\s*(\(|values|select)|update\s+\S+\s+set\s+\w+\s*=|delete\s+from\s+["{$\w.}]+\s*(where|["`;])|create\s+(table|index|function)\s+\S+\s*(\(|on))/i;
const READ = /\bSELECT\b[^;"`]*?\bFROM\s+(?!pg_|unnest)(["{$]|\w+\.|\w*(tasks|nodes)\b)/;

function withTaskSql(pattern) {
  const files = globSync(pattern, { cwd: root });
  assert.notEqual(files.length, 0);
  return files.filter((file) => {
    const code = readFileSync(join(root, file), "utf8").replaceAll(/^\s*(\/\/|\*|--).*$/gm, "");
    return STATEMENT.test(code) || READ.test(code);
  });
}

test("the hosts hold no task SQL", () => {
  assert.deepEqual(withTaskSql("host/*/src/**/*.{rs,ts,js,sql}"), []);
});

test("the same check finds it in every file of the component's schema", () => {
  const pattern = "component/sql/schema/*.sql";
  assert.deepEqual(withTaskSql(pattern), globSync(pattern, { cwd: root }));
});
