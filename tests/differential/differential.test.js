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
  const [cells, results] = [coveringCells(), []];
  await judge(t, cells, (result) => results.push(result));
  assert.equal(results.length, cells.length);
  for (const { cell, differences, log } of results) {
    await t.test(cell.name, () => {
      assert.ok(differences.length === 0, [...differences.map(describe), "The gateway's log:", log].join("\n"));
    });
  }
});
