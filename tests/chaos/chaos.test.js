// Short by default. `just chaos` raises CHAOS_TASKS and CHAOS_FAULTS.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { seeded } from "../harness/random.js";
import { sleep } from "../harness/wait.js";
import { Clients } from "./clients.js";
import { fleet, LEASE_MS } from "./fleet.js";

const TASKS = Number(process.env.CHAOS_TASKS ?? 1000);
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 6);
const LONGEST_MS = 120_000 + FAULTS * 10_000 + TASKS * 5;

function secondRuns(runLog) {
  const counts = new Map();
  for (const line of readFileSync(runLog, "utf8").split("\n")) counts.set(line, (counts.get(line) ?? 0) + 1);
  const repeated = [...counts].filter(([, count]) => count > 1).map(([line]) => line);
  return Object.groupBy(repeated, (line) => (line.startsWith("again") ? "allowed" : "forbidden"));
}

/** Puts a fleet under load and faults, and checks every promise. Clients read a task up to `polls` times. */
async function endure(t, { postgres, members, faults, runLog }, { tasks, polls }) {
  const random = seeded(t);
  const clients = new Clients(members, random);

  let loading = true;
  const load = Array.from({ length: 48 }, async () => {
    while (loading) await clients.lifecycle(polls);
  });
  const made = {};
  const deadline = performance.now() + LONGEST_MS;
  try {
    for (let count = 0, kinds = []; count < FAULTS || clients.tasks.length < tasks; count++) {
      assert.ok(performance.now() < deadline, `only ${clients.tasks.length} tasks were made`);
      if (kinds.length === 0) kinds = random.shuffle(Object.keys(faults));
      const kind = kinds.pop();
      await sleep(500 + random.below(1500));
      await faults[kind](random.pick(members), random.below(2 * LEASE_MS));
      made[kind] = (made[kind] ?? 0) + 1;
    }
  } finally {
    loading = false;
    await Promise.all(load);
  }

  // Every task is read again, so that a terminal state seen before a crash is compared after it.
  const stuck = await clients.settle(clients.tasks, performance.now() + 30_000 + TASKS * 2);
  // A task whose creation was never acknowledged must end too, unless it waits for its owner.
  const unsettled =
    "SELECT id FROM mcp_durable_tasks WHERE status = 'working' OR node IS NOT NULL AND expires_at > now()";
  for (let tries = 0; tries < 30 && (await postgres.sql(unsettled)).length > 0; tries++) await sleep(500);
  stuck.push(...(await postgres.sql(unsettled)));

  const { allowed = [], forbidden = [] } = secondRuns(runLog);
  const statuses = await postgres.sql("SELECT status, count(*)::int FROM mcp_durable_tasks GROUP BY 1 ORDER BY 1");
  t.diagnostic(`${clients.tasks.length} tasks, faults ${JSON.stringify(made)}, ${allowed.length} reruns`);
  t.diagnostic(statuses.map(({ status, count }) => `${count} ${status}`).join(", "));
  const broken = { lost: clients.lost, stuck, changed: clients.changed, secondRuns: forbidden };
  assert.deepEqual(broken, { lost: [], stuck: [], changed: [], secondRuns: [] });
  assert.ok(statuses.find(({ status }) => status === "completed").count > clients.tasks.length / 2);
}

test("three nodes under load keep every promise through kills, drains, pauses, crashes and broken links", async (t) => {
  await endure(t, await fleet(t), { tasks: TASKS, polls: 5 });
});

// After every write, notes the number of claims if it is at the limit or over it.
const COUNT_CLAIMS = `
  CREATE TABLE claim_counts (claims bigint);
  CREATE FUNCTION count_claims() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO public.claim_counts SELECT count(*) FROM public.mcp_durable_tasks WHERE node IS NOT NULL HAVING count(*) >= 4;
    RETURN NULL;
  END $$;
  CREATE TRIGGER count_claims AFTER INSERT OR UPDATE ON mcp_durable_tasks EXECUTE FUNCTION count_claims()`;

test("with a limit of 4, the same faults never leave more than 4 claims live", async (t) => {
  const limited = await fleet(t, ["--concurrency", "4"]);
  await limited.postgres.sql(COUNT_CLAIMS);
  await endure(t, limited, { tasks: TASKS / 5, polls: 30 });
  const [{ most, times }] = await limited.postgres.sql(
    "SELECT max(claims)::int AS most, count(*)::int AS times FROM claim_counts",
  );
  t.diagnostic(`the limit was reached after ${times} writes`);
  assert.equal(most, 4);
});
