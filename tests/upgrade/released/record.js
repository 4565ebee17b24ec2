// Has release 0.1.0 write dump.sql, and notes in facts.json what it told its clients: `just upgrade-record`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { AWKWARD_JSON } from "../../contract/suite/json.js";
import { World } from "../../contract/suite/world.js";
import { cluster } from "../../harness/cluster.js";
import { accept } from "../../harness/gateway.js";
import { RECORDED_SCHEMA as schema } from "./dump.js";
import { javascriptDriver, released } from "./release.js";
import * as servers from "./servers.js";

const FIFTY_YEARS_MS = 50 * 365 * 86_400_000;
const RAW_RESULT = String.raw`{"content":[],"resultType":"complete","structuredContent":{"z":1.10,"a":18446744073709551617,"s":"\u0000\u00e9😀"}}`;

async function started(client, status, tool, args) {
  const id = await client.start(tool, args);
  return { id, task: await client.reach(id, status) };
}

/** A parked task whose answer has been stored when no node of its service was there to take it. */
async function answered({ id, task }, owner, node, content) {
  const [key] = Object.keys(task.inputRequests);
  await node.answer({ owner, id }, { [key]: JSON.stringify(accept(content)) });
  return { id };
}

async function recordGateway(client, node) {
  const facts = {
    completed: { ...(await started(client, "completed", "raw", { json: RAW_RESULT })), raw: RAW_RESULT },
    failed: await started(client, "failed", "fail"),
    cancelled: await started(client, "working", "charge", { name: "never" }),
    parked: await started(client, "input_required", "ask", { questions: ["First?", "Second?", "Third?"] }),
    cursor: (await client.request("prompts/list")).nextCursor,
  };
  await client.cancel(facts.cancelled.id);
  facts.cancelled.task = await client.reach(facts.cancelled.id, "cancelled");
  await client.answer(facts.parked.id, accept({ name: "one" }));
  facts.parked.task = await client.reach(facts.parked.id, (task) => JSON.stringify(task).includes("Second?"));
  const waiting = await started(client, "input_required", "ask", { questions: ["Only?"] });
  for (const name of ["look", "set", "charge"]) facts[name] = await started(client, "working", name, { name });
  await client.child.kill();
  return { ...facts, answered: await answered(waiting, "ada", node, { name: "late" }) };
}

async function recordDemo(client) {
  const facts = { parked: await started(client, "input_required", "greet") };
  await client.child.kill();
  return facts;
}

async function recordRmcp(client, node) {
  const facts = {
    completed: await started(client, "completed", "stocktake", { shelves: 1 }),
    parked: await started(client, "input_required", "refund", { name: "lamp" }),
    unrepeatable: await started(client, "input_required", "order", { name: "desk" }),
  };
  const waiting = await started(client, "input_required", "refund", { name: "chair" });
  facts.repeatable = await started(client, "working", "stocktake", { shelves: 10 });
  await client.child.kill();
  return { ...facts, answered: await answered(waiting, "ada", node, {}) };
}

async function recordJavascript(client, node) {
  const facts = {
    completed: await started(client, "completed", "slow_compute", { seconds: 0 }),
    parked: await started(client, "input_required", "confirm_delete", { filename: "a.txt" }),
    unrepeatable: await started(client, "input_required", "multi_input"),
  };
  const waiting = await started(client, "input_required", "confirm_delete", { filename: "b.txt" });
  facts.repeatable = await started(client, "working", "slow_compute", { seconds: 1, label: "rerun" });
  await client.child.kill();
  return { ...facts, answered: await answered(waiting, "local", node, { confirm: true }) };
}

async function recordStore(node) {
  const job = async (options) => {
    const { owner, id, claim } = await node.create({ ttl: FIFTY_YEARS_MS, ...options });
    return { owner, id, claim };
  };
  const finished = [];
  for (const json of AWKWARD_JSON) {
    const done = await job({ call: json });
    await node.complete(done, json);
    finished.push({ ...done, task: await node.get(done) });
  }

  const parked = await job({ call: '{"n":1.10}' });
  await node.park(parked, { clé: '{"q":1}', other: '{"q":2}' }, '{"step": 2}');
  await node.answer(parked, { clé: '"😀"' });
  const sleeping = await job();
  await node.park(sleeping, {}, '"slept"', 1);
  const key = { idempotencyKey: "order-17", call: '{"amount":5}' };
  const keyed = { ...(await job(key)), key };
  await node.complete(keyed, "42");

  const terms = { purpose: "cart", owner: "ada" };
  const mint = (payload, kind) => node.call("mint", { ...terms, ...kind, lifetimeMs: FIFTY_YEARS_MS, payload });
  const handles = { terms, earlierKey: await mint("earlierKey") };
  await node.call("rotateKeys");
  handles.signed = await mint("signed");
  handles.sealed = await mint("sealed", { sealed: true });
  handles.unused = await mint("unused", { singleUse: true });
  handles.used = await mint("used", { singleUse: true });
  await node.call("read", { ...terms, handle: handles.used });

  const held = { repeatable: await job({ repeatable: true }), unrepeatable: await job() };
  return { finished, parked, sleeping, keyed, handles, ...held, detached: await job({ detached: true }) };
}

test("record what release 0.1.0 stores", async (t) => {
  const folder = await released("--programs");
  // A dump of the oldest supported Postgres loads into every later one.
  const postgres = await cluster(t, { bin: process.env.TEST_POSTGRES_14_BIN });
  const db = { url: postgres.url, schema, channel: schema };
  const driver = javascriptDriver(t, folder);
  const world = Object.assign(await World.open(t, driver, db.url), { schema });
  const node = await world.node({ service: "library", leaseMs: 3000 });

  const facts = {
    gateway: await recordGateway(await servers.gateway(t, db, folder, { env: { RECORDING: "1" } }), node),
    demo: await recordDemo(await servers.demo(t, db, folder)),
    rmcp: await recordRmcp(servers.rmcp(t, db, folder), node),
    javascript: await recordJavascript(await servers.javascript(t, db, folder), node),
    store: await recordStore(node),
    recordedAt: new Date(),
  };
  node.abandoned = true;
  await driver.child.kill();

  const dump = await postgres.tool("pg_dump", ["--schema", schema, "--no-owner", "--inserts", db.url]);
  // Comments between the objects name the server's build, and lines with a backslash are for psql alone.
  const sql = dump.replace(/^(\\.*|--|-- (Name|Data for Name|Dumped|PostgreSQL).*)\n/gm, "").replace(/\n{3,}/g, "\n\n");
  const heading = "-- Written by release 0.1.0 and pg_dump, through record.js. Never edit it.\n";
  writeFileSync(join(import.meta.dirname, "dump.sql"), `${heading}${sql.trimEnd()}\n`);
  writeFileSync(join(import.meta.dirname, "facts.json"), `${JSON.stringify(facts, null, 1)}\n`);
});
