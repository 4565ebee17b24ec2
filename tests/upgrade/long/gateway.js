// The released program and this one, side by side under their default services, through a rolling deploy.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../../harness/database.js";
import { Client, accept, text } from "../../harness/gateway.js";
import { until } from "../../harness/wait.js";
import { released } from "../released/release.js";
import * as servers from "../released/servers.js";

const PATIENTLY = { timeout: 60_000 };

test("a gateway of 0.1.0 is replaced under load, and no task is lost", async (t) => {
  const folder = await released("--programs");
  const db = testSchema(t);
  const old = await servers.gateway(t, db, folder);

  // Its signed state lasts too briefly to be recorded in the dump.
  const withoutTasks = ({ url }) => new Client(url, { owner: "ada", tasks: false });
  const asking = { questions: ["Only?"] };
  const { requestState, inputRequests } = await withoutTasks(old).call("ask", asking);

  let [nodes, count, ended, loading] = [[old], 0, 0, true];
  const underWay = new Set();
  const any = (turn) => nodes[Math.floor(turn) % nodes.length];
  async function oneTask(n) {
    const [maker, reader] = [any(n / 2), any(n / 4)];
    if (n % 2) {
      const id = await maker.start("charge", { name: `${n}` });
      return assert.equal(text(await reader.result(id, PATIENTLY)), `ran ${n}`);
    }
    const id = await maker.start("ask", { questions: ["First?", "Second?"] });
    for (const name of [`a${n}`, `b${n}`]) await reader.answer(id, accept({ name }));
    assert.deepEqual(JSON.parse(text(await reader.result(id, PATIENTLY))).answers, [`a${n}`, `b${n}`]);
  }
  const load = Promise.all(
    Array.from({ length: 8 }, async () => {
      for (; loading; ended++) {
        const task = oneTask(count++);
        underWay.add(task);
        await task.finally(() => underWay.delete(task));
      }
    }),
  ).finally(() => (loading = false));
  const progress = (more, goal = ended + more) =>
    Promise.race([load, until(`${more} more tasks`, () => ended >= goal, { timeout: 120_000 })]);

  await progress(300);
  const current = await servers.gateway(t, db);
  nodes = [old, current];
  await progress(1000);
  nodes = [current];
  await Promise.all(underWay);
  assert.deepEqual(await old.child.stop(), { code: 0, signal: null });
  await progress(300);
  loading = false;
  await load;

  const statuses = await db.sql(`select status, count(*)::int from ${db.table} where hidden is null group by 1`);
  assert.deepEqual(statuses, [{ status: "completed", count }]);
  t.diagnostic(`${count} tasks`);

  const inputResponses = { [Object.keys(inputRequests)[0]]: accept({ name: "kept" }) };
  const resumed = await withoutTasks(current).call("ask", asking, { requestState, inputResponses });
  assert.deepEqual(JSON.parse(text(resumed)).answers, ["kept"]);
  await assert.rejects(servers.gateway(t, db, folder), /schema version 2.*upgrade mcp-durable/);
});
