// What the sections share: medians, and ways to run the native programs and the peers.
import { join } from "node:path";
import { post } from "../harness/load.js";
import { built, freePort, locate, start, succeed, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Runs each contender in turn, `rounds` times over, and gives the median of each. */
export async function alternate(contenders, rounds = 5) {
  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [place, contender] of contenders.entries()) results[place].push(await contender());
  }
  return results.map(median);
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const figure = (measure, unit, ours, peerName, peer) => ({
  measure,
  unit,
  ours,
  peerName,
  peer,
  lowerIsBetter: !unit.endsWith("/s"),
});

/** Runs a program that prints one JSON value a line. */
export async function figures(command, args, env) {
  const output = await succeed(command, args, { env, timeout: 1_800_000, stdio: ["pipe", "pipe", "inherit"] });
  return output
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export const native = (...args) => figures(built("bench"), args.map(String));

/** `{ rate, p50 }` of checked lifecycles over HTTP. */
export async function load(url, { mode = "task", connections = 64, seconds = 2, bytes = 300 } = {}) {
  return (await native("load", mode, new URL(url).host, connections, seconds, bytes))[0];
}

export async function rmcp(t) {
  return (await start(t, built("bench"), ["rmcp-peer"]).waitFor(/http:\S+/))[0];
}

/** Redis with its default persistence, which is weaker and faster than Postgres's. */
export async function redis(t) {
  const port = await freePort();
  const server = start(t, locate("redis-server"), ["--bind", "127.0.0.1", "--port", port, "--dir", tempDir(t)]);
  await server.waitFor(/Ready to accept/);
  return `redis://127.0.0.1:${port}/0`;
}

export const firstAnswer = (url) =>
  until("an answer", async () => (await post(url, "tools/list")).result, { interval: 2, timeout: 60_000 });

export async function fastmcp(t, redisUrl) {
  const port = await freePort();
  const child = start(t, process.env.TEST_PYTHON, [join(import.meta.dirname, "fastmcp_peer.py"), redisUrl, port]);
  const url = `http://127.0.0.1:${port}/mcp`;
  await firstAnswer(url);
  return { child, url };
}
