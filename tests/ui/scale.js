// Times each request of the operator's page, beside one `tasks/get`, with 100,000 and then a million
// stored tasks. The stored tasks are copies of real ones: one in 100 failed, and one in 1,000 parked.
import { Agent } from "node:http";
import { test } from "node:test";
import { on, send, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { fixture } from "../harness/gateway.js";
import { ui } from "./browser.js";

async function median(runs, request) {
  const times = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await request();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[runs >> 1];
}

/** Adds copies of the three tasks, numbered from `first`, with ids that are older than theirs. */
async function copy(database, [done, failed, parked], first, last) {
  const columns = await database.sql(
    "select attname from pg_attribute where attrelid = $1::regclass and attnum > 0 and not attisdropped",
    [database.table],
  );
  const changed = { id: "lpad(n::text, 37, '0')", owner: "'user-' || n % 997" };
  const names = columns.map(({ attname }) => attname);
  await database.sql(
    `insert into ${database.table} (${names}) select ${names.map((name) => changed[name] ?? `t.${name}`)}
     from generate_series($1::int, $2::int) n join ${database.table} t
       on t.id = case when n % 1000 = 0 then $3 when n % 100 = 0 then $4 else $5 end`,
    [first, last, parked, failed, done],
  );
  await database.sql(`vacuum analyze ${database.table}`);
}

test("the page's requests", async (t) => {
  const database = testSchema(t);
  const agent = new Agent({ keepAlive: true });
  const gateway = (await serve(t, [...on(database), "--", ...fixture()])).as({}, { agent });
  const ended = async (status, ...call) => (await gateway.reach(await gateway.start(...call), status)).taskId;
  const models = [
    await ended("completed", "echo", { text: "x".repeat(300) }),
    await ended("failed", "fail", { code: -32000, message: "no" }),
    await ended("input_required", "ask"),
  ];
  const large = await ended("completed", "large", { bytes: 60 << 20 });
  const { origin, secret } = await ui(t, database);
  const get = async (path) => {
    const response = await send(`${origin}/api${path}`, { agent, headers: { authorization: `Bearer ${secret}` } });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  };
  const requests = {
    "tasks/get": () => gateway.get(models[0]),
    Overview: () => get("/overview"),
    List: () => get("/tasks"),
    "List by owner": () => get("/tasks?owner=user-7"),
    "List of failed": () => get("/tasks?status=failed"),
    "List of working": () => get("/tasks?status=working"),
    "List by a cause that no task has": () => get("/tasks?cause=expired"),
    "List by a tool that no task has": () => get("/tasks?tool=none"),
    "A task": () => get(`/tasks/${models[0]}`),
    "A task with a 60 MiB result": () => get(`/tasks/${large}`),
  };

  const table = {};
  let stored = 0;
  for (const size of [100_000, 1_000_000]) {
    await copy(database, models, stored + 1, (stored = size));
    await median(500, requests["tasks/get"]);
    for (const [name, request] of Object.entries(requests)) {
      (table[name] ??= {})[`ms with ${size}`] = Number((await median(11, request)).toFixed(2));
    }
  }
  console.table(table);
});
