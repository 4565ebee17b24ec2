// No node is lost here, so nothing excuses a task that does not complete. `just chaos` runs more rounds.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cluster } from "../harness/cluster.js";
import { connect, testSchema } from "../harness/database.js";
import { seeded } from "../harness/random.js";
import { sleep, until } from "../harness/wait.js";
import { newGate, pressedNode } from "../pressure/node.js";
import { bulkyCall } from "../pressure/owner.js";

const FAULTS = Number(process.env.CHAOS_FAULTS ?? 3);
const MIB = 1 << 20;
const FLAGS = ["--task-mode", "always", "--max-queued-bytes", "16MiB", "--max-running-per-owner", "50"];

/** Each fault lasts for `ms`. */
async function databaseFaults(t, db) {
  const outsider = await connect(t, db.url);
  await outsider.query(`CREATE FUNCTION ${db.schema}.full() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$`);
  const between = (begin, end) => async (ms) => {
    await outsider.query(begin);
    await sleep(ms);
    await outsider.query(end);
  };
  return {
    "a locked table": between(`BEGIN; LOCK TABLE ${db.table}`, "ROLLBACK"),
    "locked rows": between(
      `BEGIN; SELECT 1 FROM ${db.table} WHERE status = 'working' FOR UPDATE SKIP LOCKED`,
      "ROLLBACK",
    ),
    // A test cannot count on the right to mount a small disk, so a trigger gives the same error.
    "a full disk": between(
      `CREATE TRIGGER "full" BEFORE INSERT OR UPDATE ON ${db.table} FOR EACH ROW EXECUTE FUNCTION ${db.schema}.full()`,
      `DROP TRIGGER "full" ON ${db.table}`,
    ),
  };
}

/** One round of everything that an owner can overdo, left open until the next. */
function overdo(greedy, { taskId, gate, body }) {
  greedy.hangUp();
  for (let count = 0; count < 20; count++) {
    greedy.unread("tasks/get", { taskId });
    greedy.unread("subscriptions/listen", { notifications: { taskIds: [taskId] } });
    greedy.unread("tools/call", { name: "hold", arguments: { gate } });
    greedy.stall(body);
    greedy.idle();
  }
}

test("a well-behaved owner's tasks all complete beside locks, a full disk and a greedy owner", async (t) => {
  const random = seeded(t);
  const db = testSchema(t, (await cluster(t)).url);
  const nodes = await Promise.all(
    [1, 2].map(() => pressedNode(t, { db, flags: FLAGS, limits: ["--nofile=1024:1024"] })),
  );
  const [greedy, polite] = ["greedy", "polite"].map((name) => nodes.map((node) => node.owner(name)));
  const [taskId] = await greedy[0].store(db, 1, 5 * MIB);
  const excess = { taskId, gate: newGate(t).gate, body: bulkyCall("measure", MIB) };
  const faults = await databaseFaults(t, db);

  const idle = nodes.map((node) => node.resetPeak());
  const [tasks, refusals] = [new Map(), new Set()];
  let loading = true;
  const load = Array.from({ length: 4 }, async (_, client) => {
    for (let count = 0; loading; count++) {
      const text = `${client} ${count}`;
      const { result, error } = await random
        .pick(polite)
        .send("tools/call", { name: random.pick(["echo", "slow"]), arguments: { text } });
      if (result) tasks.set(result.taskId, text);
      else if (!error.data?.retryable) refusals.add(error.message);
      await sleep(50);
    }
  });
  try {
    for (let count = 0, kinds = []; count < FAULTS; count++) {
      if (kinds.length === 0) kinds = random.shuffle(Object.keys(faults));
      for (const owner of greedy) overdo(owner, excess);
      const before = tasks.size;
      await until("the well-behaved owner to be served", () => tasks.size >= before + 20, { timeout: 60_000 });
      await faults[kinds.pop()](1000 + random.below(FAULTS > 3 ? 8000 : 2000));
    }
  } finally {
    loading = false;
    await Promise.all(load);
  }

  for (const [taskId, text] of tasks) {
    const ended = async () => {
      const { result } = await random.pick(polite).send("tasks/get", { taskId });
      return result.status !== "working" && result;
    };
    const task = await until("a task to end", ended, { timeout: 60_000 });
    assert.equal(task.result?.content[0].text, text, JSON.stringify(task));
  }
  assert.deepEqual([...refusals], []);
  const growth = Math.max(...nodes.map((node, at) => node.peak() - idle[at]));
  t.diagnostic(`${tasks.size} tasks through ${FAULTS} faults, ${growth | 0} MB above idle`);
  assert.ok(growth < 150, `${growth} MB`);
});
