// Runs benchmark sections, each on a fresh Postgres with durability on, and prints their figures.
import { parseArgs } from "node:util";
import { cluster } from "../harness/cluster.js";
import { publish, row } from "./report.js";
import * as library from "./sections/library.js";
import { pressure } from "./sections/pressure.js";
import { queue } from "./sections/queue.js";
import * as server from "./sections/server.js";

const { plain, question, pooled, wake, growth, soak, fleet, sizes, features, handles, javascript, listing } = library;
const { http, relay, payloads, stdio, footprint, recovery } = server;
const SECTIONS = {
  ...{ plain, question, pooled, http, wake, relay, javascript, handles, queue, listing },
  ...{ growth, soak, fleet, sizes, payloads, footprint, recovery, stdio, features, pressure },
};

const { values, positionals } = parseArgs({ options: { publish: { type: "boolean" } }, allowPositionals: true });
const names = positionals.length > 0 ? positionals : Object.keys(SECTIONS).filter((name) => name !== "soak");
const unknown = names.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) throw new Error(`no section ${unknown}; there are: ${Object.keys(SECTIONS).join(", ")}`);

for (const name of names) {
  const cleanUps = [];
  const t = { after: (action) => cleanUps.push(action) };
  try {
    const settings = { shared_buffers: "2GB", max_wal_size: "8GB", max_connections: 400 };
    const figures = await SECTIONS[name](t, await cluster(t, { settings }));
    for (const figure of figures) console.log(row(figure).filter(Boolean).join("  |  "));
    if (values.publish) publish(name, figures);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}
process.exit();
