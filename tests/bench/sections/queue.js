// Draining a queue of tasks that do nothing, beside two job queues on the same Postgres.
import { join } from "node:path";
import { alternate, figure, figures, native } from "../measure.js";

const TASKS = 100_000;
const peers = join(import.meta.dirname, "../peers");

export async function queue(_, postgres) {
  let databases = 0;
  const inNewDatabase = (contender) => async () => {
    const url = new URL(postgres.url);
    url.pathname = `round_${++databases}`;
    await postgres.sql(`create database round_${databases}`);
    const [rate] = await contender(url.href);
    await postgres.sql(`drop database round_${databases} with (force)`);
    return rate;
  };
  const awa = (workers) => (url) => figures(process.env.TEST_PYTHON, [join(peers, "awa_peer.py"), url, TASKS, workers]);
  const contenders = [
    (url) => native("drain", url, TASKS),
    (url) => figures(process.execPath, [join(peers, "graphile.js"), url, TASKS]),
    awa(1024),
  ];
  const [ours, graphile, awaRate] = await alternate(contenders.map(inNewDatabase), 3);
  const measure = "Rust API, drain 100,000 queued tasks";
  return [
    figure(`${measure}, beside Graphile Worker`, "tasks/s", ours, "Graphile Worker", graphile),
    figure(`${measure}, beside awa`, "tasks/s", ours, "awa", awaRate),
  ];
}
