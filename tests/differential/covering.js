// A small part of the matrix in which every pair of choices that could interact still meets.
import { CELLS } from "./matrix.js";

function pairsOf({ client, server, route, mode }) {
  const pairs = [
    [client, route],
    [client, mode],
    [route, mode],
    [server, route],
  ].map((pair, kind) => `${kind} ${pair[0].name} ${pair[1].name}`);
  // The published servers are built on the same SDKs, so each meets only some of the clients.
  return server.isOwn && !mode.bare ? [...pairs, `${client.name} > ${server.name}`] : pairs;
}

/** Takes the cell that covers the most pairs that are left, until none is. */
export function coveringCells() {
  const left = new Set(CELLS.flatMap(pairsOf));
  const gain = (cell) => pairsOf(cell).filter((pair) => left.has(pair)).length;
  const chosen = [];
  while (left.size > 0) {
    const best = CELLS.reduce((best, cell) => (gain(cell) > gain(best) ? cell : best));
    for (const pair of pairsOf(best)) left.delete(pair);
    chosen.push(best);
  }
  return chosen;
}
