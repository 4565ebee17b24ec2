// Never worse than direct: a covering part of the matrix. `just differential` runs all of it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../harness/process.js";
import { ALLOWED } from "./allowed.js";
import { describe } from "./compare.js";
import { coveringCells } from "./covering.js";
import { judge } from "./judge.js";

test("the manual lists exactly the differences that are allowed", () => {
  const page = readFileSync(join(root, "docs/differences.md"), "utf8");
  const [table] = page.match(/^\| Difference \|.*\n(\|.*\n)+/m);
  const rows = table.split("\n").slice(2, -1);
  assert.deepEqual(
    rows.map((row) => row.split("|")[1].trim()),
    Object.keys(ALLOWED),
  );
});

test("clients and servers see the same through the gateway as directly", async (t) => {
  const [cells, results] = [coveringCells(), new Map()];
  const record = (result) => results.set(result.cell, result);
  await judge(t, cells, record);
  // Some scenarios wait a fixed time for what may never come, which a busy machine can overrun on
  // either side. So a cell that differs is run once more, by itself, and must then match.
  for (const { cell, differences } of [...results.values()].filter((it) => it.differences.length > 0)) {
    t.diagnostic(`${cell.name} differed at first: ${differences.map(describe).join("; ")}`);
    await judge(t, [cell], record);
  }
  assert.equal(results.size, cells.length);
  for (const { cell, differences, log } of results.values()) {
    await t.test(cell.name, () => {
      assert.ok(differences.length === 0, [...differences.map(describe), "The gateway's log:", log].join("\n"));
    });
  }
});
