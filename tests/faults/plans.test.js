// A plan is made once and kept, so one made on an empty table must still suit a large one.
import assert from "node:assert/strict";
import { until } from "../harness/wait.js";
import { fault } from "./fault.js";

const STORED = 30_000;
/** Too many to be written out, so they go through the schema's functions. */
const LARGE_BATCH = 60;
const TABLE = "schemaname = $1 AND relname = 'mcp_durable_tasks'";

/** Every operation that names a task, `size` at a time. */
async function exercise(node, size) {
  const each = (jobs, operation) => Promise.all(jobs.map(operation));
  const jobs = await node.createMany(size, { repeatable: true });
  await each(jobs, (job) => node.create({ idempotencyKey: job.id }).then(node.cancel));
  await each(jobs, node.get);
  await each(jobs, async (job) => {
    const next = node.watch(job);
    await next();
    await Promise.all([next(), node.setMessage(job, "going")]);
  });
  await each(jobs, (job) => node.extend(job, "unlimited"));
  await each(jobs, (job) => node.park(job, { name: "{}" }));
  await each(jobs, (job) => node.answer(job, { name: "{}" }));
  await each(await each(jobs, () => node.nextRun()), (run) => node.release(run));
  await each(await each(jobs, () => node.nextRun()), (run) => node.complete(run));
  await node.list({}, 10);
  await each(jobs, node.delete);
  await node.sweep();
}

fault(
  "no statement scans a table that was empty when it was planned",
  { server: { autovacuum: "off" } },
  async (world) => {
    const { server, table, schema } = world;
    const node = await world.node({ leaseMs: 2000 });
    await node.accept();
    await server.sql(`VACUUM ANALYZE ${table}`);
    // Postgres settles on a plan after five runs on a connection.
    for (let round = 0; round < 8; round++) for (const size of [1, 6]) await exercise(node, size);
    await exercise(node, LARGE_BATCH);

    await server.sql(`
    INSERT INTO ${table} (id, owner, service, tool, call, status, repeatable, poll_interval_ms, discard_after)
    SELECT md5(n::text) || '00000', 'ada', 'default', 'echo', '{}', 'completed', false, 1, now() + interval '1 day'
    FROM generate_series(1, ${STORED}) n`);
    for (const size of [1, 6, LARGE_BATCH]) await exercise(node, size);
    await node.close();

    // A backend reports its counts when it ends.
    const others = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    await until("the node's connections to end", async () => (await server.sql(others)).length === 0);
    const reads = `
    SELECT (SELECT seq_tup_read FROM pg_stat_user_tables WHERE ${TABLE})::int AS scanned,
      (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE ${TABLE})::int AS indexed`;
    const [{ scanned, indexed }] = await server.sql(reads, [schema]);
    assert.ok(indexed > 0 && scanned + indexed < STORED, `${scanned} rows scanned, ${indexed} index entries read`);
  },
);
