// When a stored call is sent again, and what becomes of a question that is taken back.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { OlderClient, accept, fixture, gateway, text } from "../harness/gateway.js";
import { tempDir } from "../harness/process.js";
import { sleep, until } from "../harness/wait.js";
import { gated } from "./gated.js";

const ALWAYS = ["--task-mode", "always"];

function changing(t, ...flags) {
  const CONTROL = tempDir(t);
  const runs = join(CONTROL, "runs");
  return {
    options: {
      db: testSchema(t),
      upstream: [process.execPath, join(import.meta.dirname, "changing-upstream.js"), ...flags],
      env: { CONTROL },
    },
    tell: (name) => writeFileSync(join(CONTROL, name), ""),
    runs: () => (existsSync(runs) ? readFileSync(runs, "utf8").split("\n").length - 1 : 0),
  };
}

test("an hour after their loss, only read-only and --repeatable tools run again", async (t) => {
  const options = {
    db: testSchema(t),
    upstream: fixture(),
    flags: [...ALWAYS, "--grace", "0s", "--repeatable", "wait"],
  };
  const first = await gateway(t, options);
  const tools = { safe_wait: gated(t), read_wait: gated(t), wait: gated(t) };
  for (const [name, tool] of Object.entries(tools)) {
    tool.id = await first.client().start(name, tool.args);
    await tool.noted("start");
  }
  await first.child.stop();
  Object.values(tools).forEach((tool) => tool.open());
  // Every time in the rows moves back, as if the hour had passed.
  const times = await first.db.sql(
    "select attname from pg_attribute where attrelid = $1::regclass and atttypid = 'timestamptz'::regtype",
    [first.db.table],
  );
  await first.db.sql(
    `update ${first.db.table} set ${times.map(({ attname }) => `${attname} = ${attname} - interval '1 hour'`)}`,
  );

  const client = (await gateway(t, options)).client();
  assert.match(
    (await client.reach(tools.safe_wait.id, "failed")).error.message,
    /only idempotent.*overwrite newer work/,
  );
  assert.equal(tools.safe_wait.journal().filter((entry) => entry === "start").length, 1);
  for (const { id } of [tools.read_wait, tools.wait]) assert.equal(text(await client.result(id)), "waited");
});

test("a tool that has dropped its hint since the list was read is not run again", async (t) => {
  const { options, tell, runs } = changing(t);
  const node = () => gateway(t, { ...options, flags: [...ALWAYS, "--grace", "0s"] });
  const [leaving, staying] = [await node(), await node()];
  const id = await leaving.client().start("deploy");
  await until("the tool to start", runs);
  tell("no-hint");
  await sleep(300);
  await leaving.child.stop();
  tell("finish");
  assert.match((await staying.client().reach(id, "failed")).error.message, /no longer declared safe/);
  assert.equal(runs(), 1);
});

test("a task whose continuation cannot be read waits and says so, and never starts over", async (t) => {
  const node = await gateway(t, { upstream: fixture(), flags: ALWAYS });
  const [client, tool] = [node.client(), gated(t)];
  const id = await client.start("ask", { journal: tool.args.journal });
  await client.reach(id, "input_required");
  const [{ continuation }] = await node.db.sql(`select continuation from ${node.db.table}`);
  const store = (json) => node.db.sql(`update ${node.db.table} set continuation = $1`, [Buffer.from(json)]);
  await store(JSON.stringify({ ...JSON.parse(continuation), state: undefined }));

  await client.answer(id, accept({ name: "Ada" }));
  const task = await client.reach(
    id,
    ({ status, statusMessage }) => status !== "working" || /continuation/.test(statusMessage),
  );
  assert.equal(task.status, "working");
  await store(continuation);
  assert.deepEqual(JSON.parse(text(await client.result(id))), [accept({ name: "Ada" })]);
  assert.deepEqual(tool.journal(), ["start"]);
});

test("a database's own words reach the log, and no client", async (t) => {
  const node = await gateway(t, { upstream: fixture(), flags: ALWAYS });
  await node.db.sql(`
    create function ${node.db.schema}.refuse() returns trigger language plpgsql as $$ begin raise 'db-7.internal is sad'; end $$;
    create trigger refuse before insert on ${node.db.table} execute function ${node.db.schema}.refuse()`);
  const { error } = await node.client().send("tools/call", { name: "echo" });
  assert.equal(error.code, -32603);
  assert.doesNotMatch(JSON.stringify(error), /db-7/);
  await node.child.waitFor(/db-7\.internal/);
});

test("a question that the upstream takes back closes, and can be asked anew", async (t) => {
  const { options, tell } = changing(t, "--revision", "2025-11-25");
  const client = (await gateway(t, { ...options, flags: ALWAYS })).client();
  const id = await client.start("hesitate");
  const { inputRequests } = await client.reach(id, "input_required");
  tell("withdraw");
  await client.reach(id, "working");
  tell("ask");
  assert.ok(!((await client.answer(id, accept({ name: "Ada" }))).key in inputRequests));
  assert.deepEqual(JSON.parse(text(await client.result(id))), accept({ name: "Ada" }));
});

test("an older client is told that such a question is taken back", async (t) => {
  const { options, tell } = changing(t, "--revision", "2025-11-25");
  const client = await OlderClient.connect((await gateway(t, options)).url);
  const steps = [() => tell("withdraw"), () => tell("ask"), ({ id }) => client.post({ id, result: accept({}) })];
  const { before, result } = await client.send(
    "tools/call",
    { name: "hesitate" },
    { onMessage: (message) => steps.shift()(message) },
  );
  assert.deepEqual([before[1].method, before[1].params.requestId], ["notifications/cancelled", before[0].id]);
  assert.deepEqual(JSON.parse(text(result)), accept({}));
});
