// The JavaScript host's plain workload (create, get, complete, get) beside the baselines' SQL sent
// through `pg`, with 64 callers. Figures go to standard output as JSON lines.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import pg from "pg";
import { Store } from "../../host/js/dist/index.js";
import { databaseUrl, sql, uniqueName } from "../harness/database.js";

const CALLERS = 64;
const STORED_ROWS = 100_000;
const POOL_SIZES = [4, 16, 64];
const RESULT_SIZES = { "300 B": 300, "64 KiB": 65_536 };

const { values: options } = parseArgs({
  options: { seconds: { type: "string", default: "2" }, rounds: { type: "string", default: "5" } },
});
const url = databaseUrl();
const schema = uniqueName("bench");

/** In jsonb's own spelling, so that every store returns these bytes. Random, so none compresses it. */
function resultOf(bytes) {
  const text = Array.from({ length: bytes / 32 }, randomUUID)
    .join("")
    .slice(0, bytes - 43);
  return `{"content": [{"text": "${text}", "type": "text"}]}`;
}

/** A baseline's statements by name, each prepared once per connection. */
function statements(baseline) {
  const sections = readFileSync(new URL(`baselines/${baseline}.sql`, import.meta.url), "utf8").split(
    /^-- name: (\w+)\n/m,
  );
  const text = (name) => sections[sections.indexOf(name) + 1].replaceAll("{s}", schema);
  const texts = {};
  return async (pool, name, ...values) => {
    const prepared = name === "schema" ? undefined : baseline + name;
    // Columns stay text: parsing timestamps would only slow the baseline down.
    const types = { getTypeParser: () => String };
    return (await pool.query({ name: prepared, text: (texts[name] ??= text(name)), values, rowMode: "array", types }))
      .rows;
  };
}

const [a, b] = [statements("a"), statements("b")];

const BASELINES = {
  async A(pool, owner, result) {
    const id = randomUUID();
    await a(pool, "create", id, owner);
    assert.equal((await a(pool, "select", id, owner))[0][0], "working");
    const [[, , , version]] = await a(pool, "select", id, owner);
    await a(pool, "update", id, version, "completed", result, "");
    return (await a(pool, "select", id, owner))[0][1];
  },
  async B(pool, _owner, result) {
    const id = randomUUID();
    const get = async () => {
      const [row] = await b(pool, "select", id);
      await b(pool, "questions", id);
      return row;
    };
    await b(pool, "create", id);
    assert.equal((await get())[0], "working");
    await b(pool, "complete", id, result);
    return (await get())[1];
  },
};

async function ours(store, owner, result) {
  const { task, worker } = await store.create(owner, { tool: "echo", call: "{}" });
  assert.equal((await store.get(owner, task.id)).status, "working");
  await worker.complete(result);
  return (await store.get(owner, task.id)).outcome;
}

/** Lifecycles a second, each checked to bring back its own result. */
async function rate(lifecycle, bytes, seconds) {
  const results = Array.from({ length: CALLERS }, () => resultOf(bytes));
  await sql(url, "checkpoint");
  const start = performance.now();
  let count = 0;
  const caller = async (result, index) => {
    for (; performance.now() - start < seconds * 1000; count++)
      assert.ok((await lifecycle(`owner-${index}`, result)) === result);
  };
  await Promise.all(results.map(caller));
  return (count * 1000) / (performance.now() - start);
}

/** Each run gets a warm pool of its own, so that no idle connections weigh on the others. */
async function baselineRate({ name, size }, bytes, seconds) {
  const pool = new pg.Pool({ connectionString: url, max: size });
  const lifecycle = (owner, result) => BASELINES[name](pool, owner, result);
  await rate(lifecycle, 300, 0.4);
  return rate(lifecycle, bytes, seconds).finally(() => pool.end());
}

async function seed(pool, store) {
  const result = resultOf(300);
  for (const baseline of [a, b]) {
    await baseline(pool, "schema");
    await baseline(pool, "seed", STORED_ROWS, result);
  }
  const finished = async (_, index) =>
    (await store.create(`owner-${index % 100}`, { tool: "echo", call: "{}" })).worker.complete(result);
  for (let rows = 0; rows < STORED_ROWS; rows += 1000) await Promise.all(Array.from({ length: 1000 }, finished));
  await pool.query(`vacuum analyze ${schema}.a_tasks, ${schema}.b_tasks, ${schema}.mcp_durable_tasks`);
}

const median = (rates) => Math.round(rates.toSorted((x, y) => x - y)[rates.length >> 1]);

const pool = new pg.Pool({ connectionString: url });
const store = await Store.open({ database: pool, schema, channel: schema });
try {
  for (const setting of ["fsync", "synchronous_commit"])
    assert.equal((await pool.query(`show ${setting}`)).rows[0][setting], "on");
  await seed(pool, store);
  for (const [label, bytes] of Object.entries(RESULT_SIZES)) {
    const candidates = Object.keys(BASELINES).flatMap((name) => POOL_SIZES.map((size) => ({ name, size })));
    for (const candidate of candidates) candidate.rate = await baselineRate(candidate, bytes, options.seconds / 2);
    console.error(
      `${label}: ${candidates.map(({ name, size, rate }) => `${name}/${size} ${Math.round(rate)}`).join(", ")}`,
    );
    const best = candidates.reduce((x, y) => (y.rate > x.rate ? y : x));

    const rates = { ours: [], peer: [] };
    for (let round = 0; round < options.rounds; round++) {
      rates.ours.push(await rate((owner, result) => ours(store, owner, result), bytes, options.seconds));
      rates.peer.push(await baselineRate(best, bytes, options.seconds));
    }
    const measure = `JavaScript host, plain workload, ${CALLERS} callers, ${label} result`;
    const peerName = `baseline ${best.name} replayed through pg, pool of ${best.size}`;
    console.log(
      JSON.stringify({ measure, unit: "lifecycles/s", ours: median(rates.ours), peer: median(rates.peer), peerName }),
    );
  }
} finally {
  await store.close();
  await pool.query(`drop schema ${schema} cascade`);
  await pool.end();
}
