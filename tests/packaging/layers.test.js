// The component knows no runtime, socket or MCP SDK, a host holds no task SQL, the library has no
// server in it, and a request flows one way through the gateway.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root, succeed } from "../harness/process.js";
import { cycles, importGraph, sources } from "./imports.js";

const OUTSIDE =
  /^(tokio|async-(std|io|executor)|smol|mio|socket2|hyper|reqwest|ureq|rustls|postgres|sqlx|wasmtime|rayon|rmcp|.*mcp-(sdk|schema|core))\b/;

async function outsiders(name, target, unwanted = OUTSIDE) {
  const args = ["tree", "--locked", "--package", name, "--target", target, "--edges", "normal,no-proc-macro"];
  const tree = await succeed("cargo", [...args, "--all-features", "--prefix", "none"], { cwd: root });
  const crates = tree.split("\n").map((line) => line.split(" ")[0]);
  return [...new Set(crates)].filter((crate) => unwanted.test(crate));
}

test("the component depends on no runtime, socket or MCP SDK crate", async () => {
  assert.deepEqual(await outsiders("mcp-durable-component", "wasm32-unknown-unknown"), []);
});

test("the same check finds all three in the host", async () => {
  const found = await outsiders("mcp-durable", "host-tuple");
  for (const crate of ["tokio", "socket2", "rmcp"]) assert.ok(found.includes(crate), crate);
});

const HTTP_OR_CLI = /^(hyper|h2|reqwest|ureq|axum|actix|tower-http|clap|argh|lexopt|pico-args)\b/;

test("the library depends on no HTTP stack or command-line parser, and the program on both", async () => {
  assert.deepEqual(await outsiders("mcp-durable", "host-tuple", HTTP_OR_CLI), []);
  const found = await outsiders("mcp-durable-cli", "host-tuple", HTTP_OR_CLI);
  for (const crate of ["hyper", "reqwest", "clap"]) assert.ok(found.includes(crate), crate);
});

// The gateway's modules, in the order that a request passes them. Each may use only those in later rows.
const LAYERS = [
  ["lib"],
  ["server"],
  ["transport"],
  ["auth", "client"],
  ["dispatch"],
  ["relay", "runner"],
  ["request", "tools", "handles"],
  ["probe"],
  ["upstream", "demo", "setup"],
  ["budget"],
  ["options", "telemetry", "shutdown", "store_errors", "tls"],
  ["wire"],
];
const gateway = sources(join(root, "host/gateway/src"));

function againstTheFlow(files) {
  const moduleOf = (file) => file.split(/[/.]/)[0];
  const row = (file) => {
    const index = LAYERS.findIndex((layer) => layer.includes(moduleOf(file)));
    assert.notEqual(index, -1, `${file} belongs to no layer`);
    return index;
  };
  return [...importGraph(files)].flatMap(([file, used]) =>
    [...used].filter((it) => moduleOf(it) !== moduleOf(file) && row(it) <= row(file)).map((it) => `${file} -> ${it}`),
  );
}

test("a request flows one way through the gateway", () => {
  assert.deepEqual(againstTheFlow(gateway), []);
});

test("no files of the gateway use each other in a circle", () => {
  assert.deepEqual(cycles(importGraph(gateway)), []);
});

test("the same checks find a use against the flow, however it is written", () => {
  const file = "runner/job.rs";
  for (const line of [
    "use crate::{wire::Json, dispatch::{self, Dispatcher}};",
    "type T = super::super::dispatch::Dispatcher;",
  ]) {
    const changed = new Map(gateway).set(file, `${line}\n${gateway.get(file)}`);
    assert.deepEqual(againstTheFlow(changed), [`${file} -> dispatch/dispatcher.rs`]);
    assert.ok(cycles(importGraph(changed)).some((cycle) => cycle.includes(file)));
  }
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
  const pattern = "component/sql/steps/*.sql";
  assert.deepEqual(withTaskSql(pattern), globSync(pattern, { cwd: root }));
});
