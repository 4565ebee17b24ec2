// By default every size, and the budget with it, is a sixteenth of the real one. `just pressure`
// runs the real sizes with the default budget.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "../harness/database.js";
import { httpUpstream } from "../harness/gateway.js";
import { until } from "../harness/wait.js";
import { FLOOD_FLAGS, floods, plateau } from "./floods.js";
import { UPSTREAM, newGate, pressedNode } from "./node.js";
import { quietCalls } from "./owner.js";

const SCALE = Number(process.env.PRESSURE_SCALE ?? 0);
const sizes = SCALE ? { scale: SCALE } : { unit: 1 << 16, quiet: 700 };
const flags = SCALE ? FLOOD_FLAGS : [...FLOOD_FLAGS, "--max-queued-bytes", "16MiB"];
const limits = SCALE ? ["--as=4096000000"] : [];

for (const [name, prepare] of Object.entries(floods(sizes))) {
  // At a sixteenth of the size, the buffers that the database's connections keep would hide the effect.
  if (!SCALE && name === "large results at once") continue;
  test(`${name} stay within the budget, while another owner is served`, async (t) => {
    const node = await pressedNode(t, { flags, limits });
    const idle = node.resetPeak();
    const flood = await prepare(t, node, node.owner("greedy"));
    node.resetPeak();
    const quiet = node.owner("quiet");
    const times = await quietCalls(quiet, flood());
    const peak = node.peak();
    t.diagnostic(`${idle | 0} MB idle, ${peak | 0} MB at the peak; the slowest small call took ${times.at(-1) | 0} ms`);
    assert.ok(peak < (SCALE ? 768 : idle + 96), `${peak} MB`);
    // The greedy owner has left room for a large call too.
    const text = "x".repeat(SCALE ? 10 << 20 : 1 << 20);
    assert.equal(await quiet.call("measure", { text }), String(text.length));
  });
}

for (const transport of ["stdio", "HTTP"]) {
  test(`results stay in an upstream on ${transport} while the database cannot take them`, async (t) => {
    const upstream = transport === "HTTP" ? (await httpUpstream(t, [...UPSTREAM, "--http", "0"])).url : UPSTREAM;
    const node = await pressedNode(t, { upstream, flags: [...FLOOD_FLAGS, "--max-queued-bytes", "16MiB"] });
    const [owner, { gate, open }, outsider] = [node.owner("greedy"), newGate(t), await connect(t)];
    const call = { name: "large", arguments: { bytes: 8 << 20, gate } };
    for (let count = 0; count < 12; count++) assert.equal((await owner.send("tools/call", call)).error, undefined);
    await outsider.query(`BEGIN; LOCK TABLE ${node.db.table} IN SHARE MODE`);
    const idle = node.resetPeak();
    open();
    await until("a result to arrive", () => node.peak() > idle + 16);
    await plateau(node, [new Promise(() => {})], 1500);
    const growth = node.peak() - idle;
    await outsider.query("ROLLBACK");
    t.diagnostic(`${growth | 0} MB above idle`);
    assert.ok(growth < 160, `${growth} MB`);
    const completed = async () =>
      (await node.db.sql(`SELECT 1 FROM ${node.db.table} WHERE status = 'completed'`)).length;
    await until("every result to be stored", async () => (await completed()) === 12, {
      timeout: 120_000,
      interval: 200,
    });
  });
}
