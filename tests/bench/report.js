// Turns figures into the tables and the chart of docs/performance.md.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../harness/process.js";

const PAGE = join(root, "docs/performance.md");
const HEAD = "| Measure | mcp-durable | Beside | Ratio |\n|---|--:|--:|--:|\n";

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export function row({ measure, unit, ours, peer, peerName }) {
  const beside = peerName ? [`${number(peer)} (${peerName})`, `${number(ours / peer)}×`] : ["", ""];
  return [measure, `${number(ours)} ${unit}`, ...beside];
}

/** Rewrites the rows of these figures in the table marked with the section's name. */
export function publish(section, figures) {
  const marked = new RegExp(`(<!-- figures:[^>]* ${section} [^>]*-->\\n)((?:\\|.*\\n)*)`);
  const page = readFileSync(PAGE, "utf8").replace(marked, (_, marker, table) => {
    const lines = table.split("\n").slice(2, -1);
    const rows = new Map(lines.map((line) => [line.split(" | ")[0].slice(2), line]));
    for (const figure of figures) rows.set(figure.measure, `| ${row(figure).join(" | ")} |`);
    return `${marker}${HEAD}${[...rows.values()].join("\n")}\n`;
  });
  writeFileSync(PAGE, page);
  writeFileSync(join(root, "docs/performance.svg"), chart(page));
}

/** The first table's throughputs, as ratios on a logarithmic axis. */
function chart(page) {
  const table = page.match(/<!-- figures:.*\n((?:\|.*\n)*)/)[1];
  const bars = [...table.matchAll(/^\| (.*?) \| .*\/s \| .* \| ([\d.]+)× \|$/gm)];
  const x = (ratio) => Math.round(400 + Math.log10(ratio) * 190);
  const bottom = 50 + bars.length * 26;
  const ticks = [0.5, 1, 2, 5, 10, 20, 50, 100].map(
    (ratio) =>
      `<path d="M${x(ratio)} 40V${bottom}" stroke="${ratio === 1 ? "#444" : "#ddd"}"/>` +
      `<text x="${x(ratio)}" y="${bottom + 16}" text-anchor="middle">${ratio}×</text>`,
  );
  const shapes = bars.map(([, measure, ratio], place) => {
    const [y, left, right] = [48 + place * 26, Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    return (
      `<text x="330" y="${y + 14}" text-anchor="end">${measure}</text>` +
      `<rect x="${left}" y="${y}" width="${right - left}" height="18" fill="${ratio < 1 ? "#c2571a" : "#2a6fb0"}"/>` +
      `<text x="${right + 6}" y="${y + 14}">${ratio}×</text>`
    );
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 ${bottom + 28}" font-family="sans-serif" font-size="13">`,
    `<rect width="100%" height="100%" fill="white"/>`,
    `<text x="20" y="24" font-weight="bold">Throughput, as a multiple of the peer's in the same run</text>`,
    ...ticks,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}
