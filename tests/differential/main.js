// Runs the whole matrix, or the cells whose names match, and prints the result as a table.
//
//   main.js [PATTERN] [--lanes N] [--records FILE]
//
// A cell's name reads "CLIENT > ROUTE MODE > SERVER". `--records` writes what both ends saw in each.
import { appendFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { wholeProcess } from "../harness/cleanup.js";
import { describe } from "./compare.js";
import { judge } from "./judge.js";
import { CELLS } from "./matrix.js";

const options = { lanes: { type: "string", default: "4" }, records: { type: "string" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const cells = CELLS.filter(({ name }) => new RegExp(positionals[0] ?? "").test(name));
if (cells.length === 0) throw new Error(`no cell's name matches ${positionals[0]}`);
if (values.records) writeFileSync(values.records, "");

const results = [];
function report({ cell, scenarios, differences, ...records }) {
  results.push({ cell, scenarios, differences });
  if (values.records) appendFileSync(values.records, `${JSON.stringify({ name: cell.name, ...records })}\n`);
  console.log(`${differences.length > 0 ? "DIFFERS" : "same"} ${cell.name} (${results.length} of ${cells.length})`);
  for (const difference of differences) console.log(`  ${describe(difference)}`);
}
await judge(wholeProcess, cells, report, Number(values.lanes));

console.log("\n| Server | Cells | Scenarios compared | With an unlisted difference |\n|---|--:|--:|--:|");
for (const [name, rows] of [...Map.groupBy(results, ({ cell }) => cell.server.name), ["All", results]]) {
  const sum = (count) => rows.reduce((total, row) => total + count(row), 0);
  const differing = sum(({ differences }) => new Set(differences.map(({ scenario }) => scenario)).size);
  console.log(`| ${name} | ${rows.length} | ${sum(({ scenarios }) => scenarios)} | ${differing} |`);
}
process.exit(results.some(({ differences }) => differences.length > 0) ? 1 : 0);
