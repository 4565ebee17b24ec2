import assert from "node:assert/strict";
import { describe } from "node:test";
import { Driver } from "../contract/suite/driver.js";
import { connect } from "../harness/database.js";
import { proxy } from "../harness/proxy.js";
import { until } from "../harness/wait.js";
import { BOTH_HOSTS, fault, peakMebibytes } from "./fault.js";

/** Starts watching, and returns a promise of each task's next change. */
async function watchAll(node, jobs) {
  const watches = jobs.map((job) => node.watch(job));
  await Promise.all(watches.map((next) => next()));
  const changes = Promise.all(watches.map((next) => next()));
  await Promise.all(jobs.map(node.get));
  return { changes };
}

describe("notifications", { concurrency: 3 }, () => {
  fault(
    "5,000 tasks changing at once wake every watcher, with ids alone in payloads that fit",
    {},
    async (world, t) => {
      const [writer, watcher] = await world.nodes(2, { statementTimeoutMs: 30_000 });
      const payloads = [];
      const spy = (await connect(t)).on("notification", ({ payload }) => payloads.push(payload));
      await spy.query(`listen ${world.schema}`);
      const jobs = await writer.createMany(5000, { detached: true, owner: "PRIVATE" });
      const { changes } = await watchAll(watcher, jobs);

      const messageOf = (index) => "PRIVATE".repeat(index === 0 ? 1300 : 1);
      await Promise.all(jobs.map((job, index) => writer.setMessage(job, messageOf(index))));
      (await changes).forEach(({ message }, index) => assert.equal(message, messageOf(index)));

      await until("the spy to hear", () => payloads.join().length > 100_000);
      assert.ok(payloads.length < 1000, "hints are coalesced");
      for (const payload of payloads) assert.ok(Buffer.byteLength(payload) < 8000 && !payload.includes("PRIVATE"));
    },
  );

  // A commit that waits for a standby that never comes keeps NOTIFY's lock for as long as we like.
  const server = { synchronous_standby_names: "absent", synchronous_commit: "local" };
  fault("64 writers commit while NOTIFY's global lock is held", { server }, async (world, t) => {
    const [writer, watcher] = await world.nodes(2, { statementTimeoutMs: 100_000 });
    const jobs = await writer.createMany(64);
    const { changes } = await watchAll(watcher, jobs);
    const holder = await connect(t, world.url);
    const held = holder.query("set synchronous_commit = on; create table held (); notify elsewhere");
    const notifyLocks = (granted) =>
      world.server.sql("select from pg_locks where locktype = 'object' and objid = 0 and granted = $1", [granted]);
    await until("the lock to be held", async () => (await notifyLocks(true)).length > 0);

    await Promise.all(jobs.map((job) => writer.setMessage(job, "watched").then(() => writer.complete(job))));
    await until("a hint to wait for the lock", async () => (await notifyLocks(false)).length > 0);
    assert.equal((await writer.count()).completed, 64);

    await world.server.sql("select pg_cancel_backend($1)", [holder.processID]);
    await Promise.all([held, changes]);
  });

  fault("a silent LISTEN socket is noticed, covered by polling, and replaced", { hosts: BOTH_HOSTS }, async (world) => {
    const [node, other] = await Promise.all([world.proxiedNode(), world.node()]);
    const [missed, later] = await node.createMany(2);
    await until("the node to hear", node.hearing);
    node.network.silence((link) => link.listens);
    await other.cancel(missed);

    await node.driver.child.waitFor(/LISTEN is down/, 10_000);
    assert.equal(await node.stopped(missed), "cancelled");
    await until("the node to hear again", node.hearing);
    await other.cancel(later);
    assert.equal(await node.stopped(later), "cancelled");
  });

  fault(
    "a LISTEN that errors is reported, covered by polling, and tried again",
    { hosts: BOTH_HOSTS },
    async (world, t) => {
      const network = await proxy(t, world.url);
      network.rewrite = (chunk) => Buffer.from(chunk.toString("latin1").replace("LISTEN ", "LISTEX "), "latin1");
      const [node, other] = await Promise.all([world.node({ url: network.url }), world.node()]);
      await node.driver.child.waitFor(/LISTEN is down.*LISTEX/);
      const job = await node.create();
      await other.cancel(job);
      assert.equal(await node.stopped(job), "cancelled");
      assert.equal(await node.hearing(), false);

      network.rewrite = undefined;
      await until("the node to hear", node.hearing);
    },
  );

  fault(
    "a watcher that never reads costs nothing during 100,000 updates, then gets the latest",
    { hosts: ["javascript"] },
    async (world, t) => {
      const driver = new Driver(t, "wasmtime");
      const [writer, watcher] = await Promise.all([world.node(), world.node({ driver })]);
      const jobs = await writer.createMany(500, { detached: true });
      const watches = jobs.map((job) => watcher.watch(job));
      await Promise.all(watches.map((next) => next()));
      const first = Promise.all(watches.map((next) => next()));
      await Promise.all(jobs.map(watcher.get));

      let before;
      for (let round = 1; round <= 200; round++) {
        await Promise.all(jobs.map((job) => writer.setMessage(job, `${round}`)));
        before ??= await first.then(() => peakMebibytes(driver));
      }
      assert.ok(peakMebibytes(driver) - before < 3, `grew from ${before} to ${peakMebibytes(driver)} MiB`);
      for (const { message } of await Promise.all(watches.map((next) => next()))) assert.equal(message, "200");

      // A socket that had backed up would not deliver this.
      const [ended] = await Promise.all([watches[0](), writer.complete(jobs[0])]);
      assert.equal(ended.status, "completed");
    },
  );
});
