import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Store } from "../../host/js/dist/index.js";
import { defer } from "../harness/cleanup.js";
import { tempDir } from "../harness/process.js";

test("the embedded database flushes its log before a create returns", async (t) => {
  const dataDir = tempDir(t);
  const store = await Store.open({ dataDir });
  defer(t, () => store.close());

  const flushed = [];
  const flush = fs.fsyncSync;
  t.mock.method(fs, "fsyncSync", (file) => flush(file) ?? flushed.push(fs.fstatSync(file).ino));
  await store.create("ada", { tool: "echo", call: "{}", detached: true });

  const log = fs.globSync(`${dataDir}/pglite/pg_wal/0*`).map((path) => fs.statSync(path).ino);
  assert.ok(flushed.some((file) => log.includes(file)));
});
