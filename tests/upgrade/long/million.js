// Measures how long calls pause while a table of a million tasks is upgraded and gets its indexes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Driver } from "../../contract/suite/driver.js";
import { schemaShape } from "../../contract/suite/schema-shape.js";
import { cluster } from "../../harness/cluster.js";
import { sleep, until } from "../../harness/wait.js";
import { addFinishedTasks, assertResultsKept, freshShape, releasedSchema, worldOn } from "../database.js";
import { javascriptDriver, released } from "../released/release.js";
import { Traffic } from "../traffic.js";

const LONGEST_PAUSE_MS = 2000;

test("with a million stored tasks, no call pauses for more than 2 s", async (t) => {
  const { url } = await cluster(t, { settings: { shared_buffers: "128MB" } });
  const db = await releasedSchema(t, { url });
  await addFinishedTasks(db, 1_000_000, { bytes: 200 });
  await db.sql("checkpoint");
  const indexes = (shape) => String(shape.filter((line) => line.startsWith("index")));
  const wanted = indexes(await freshShape(t, url));

  const traffic = new Traffic(t);
  async function phase(name, work) {
    const began = performance.now();
    traffic.longestCall = 0;
    await work();
    // A call is counted when it ends, so those that the work held up must end first.
    await traffic.progress(50);
    const seconds = ((performance.now() - began) / 1000).toFixed(1);
    t.diagnostic(`${name}: ${seconds} s, and the longest call took ${Math.round(traffic.longestCall)} ms`);
    return traffic.longestCall;
  }

  const old = await worldOn(t, javascriptDriver(t, await released()), db);
  const current = await worldOn(t, new Driver(t, "wasmtime"), db);
  await traffic.add(await old.node());
  traffic.start();
  await traffic.progress(200);

  await phase("before the upgrade", () => sleep(5000));
  const pauses = [
    await phase("the upgrade", async () => traffic.add(await current.node())),
    await phase("building the indexes", () =>
      until("the indexes", async () => indexes(await schemaShape(db)) === wanted, { timeout: 600_000, interval: 500 }),
    ),
  ];
  t.diagnostic(`${await traffic.stop()} tasks ran meanwhile`);
  await assertResultsKept(await current.node({ service: "library" }));
  assert.ok(Math.max(...pauses) <= LONGEST_PAUSE_MS);
});
