import assert from "node:assert/strict";
import { describe } from "node:test";
import { LEASE_MS, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { sleep, until } from "../harness/wait.js";
import { BOTH_HOSTS, fault, holdWrites } from "./fault.js";

/** Many times the lease and the patience. Set `TEST_OUTAGE_MS=60000` for a long one. */
const OUTAGE_MS = Number(process.env.TEST_OUTAGE_MS ?? 4 * LEASE_MS);

const options = { leaseMs: LEASE_MS, patienceMs: 300 };

describe("outages", { concurrency: 3 }, () => {
  fault(
    "while Postgres is down calls are refused, and afterwards no task has failed",
    { server: {} },
    async (world, t) => {
      const nodes = await Promise.all(
        BOTH_HOSTS.map((host) => world.node({ ...options, driver: new Driver(t, host) })),
      );
      const jobs = await Promise.all(nodes.map((node) => node.createMany(3)));
      const asked = nodes.map((node, index) => node.ask(jobs[index][2], { a: "{}" }));
      for (const [, , asking] of jobs) await nodes[0].reaches(asking, "input_required");
      await world.server.crash();

      const results = nodes.map((node, index) => node.complete(jobs[index][0], '"during the outage"'));
      for (const node of nodes)
        await Promise.all([node.create(), node.get(jobs[0][0])].map((call) => refused(call, "unavailable")));
      await sleep(OUTAGE_MS);
      await world.server.start();
      await Promise.all(results);

      await sleep(2 * LEASE_MS);
      for (const [index, [finished, running, asking]] of jobs.entries()) {
        const other = nodes[1 - index];
        assert.equal((await other.get(finished)).outcome, '"during the outage"');
        assert.deepEqual(await other.get(running), running.task);
        await other.answer(asking, { a: "1" });
        assert.equal((await asked[index])[0].response, "1");
        await until("the node to hear again", other.hearing);
      }
      assert.equal((await nodes[0].count()).failed, 0);
    },
  );

  fault(
    "the first node back from an outage gives the others a full lease",
    { hosts: ["javascript"] },
    async (world) => {
      const leaseMs = 3 * LEASE_MS;
      const [early, late] = await Promise.all([world.proxiedNode({ leaseMs }), world.proxiedNode({ leaseMs })]);
      const job = await late.create();
      for (const { network } of [early, late]) network.refuse();
      await sleep(leaseMs);
      early.network.restore();
      await sleep(leaseMs / 2);
      late.network.restore();
      await late.complete(job);
    },
  );

  fault("a restart during a rescue reruns the task once", { server: {} }, async (world, t) => {
    const [victim, heir] = await Promise.all([
      world.node({ ...options, driver: new Driver(t, "wasmtime") }),
      world.node(options),
    ]);
    await heir.accept();
    const job = await victim.create({ repeatable: true });
    const row = await holdWrites(world);
    await victim.driver.child.kill();
    await row.blocks(1);
    await world.server.crash();
    await world.server.start();

    const run = await heir.nextRun();
    assert.deepEqual([run.claim, run.detail.reruns], [{ task: job.id, attempt: 2 }, 1]);
    await heir.complete(run);
  });

  fault("connections that go silent are timed out and replaced", { hosts: BOTH_HOSTS }, async (world) => {
    const node = await world.proxiedNode({ statementTimeoutMs: 1000 });
    const jobs = await node.createMany(2);
    await Promise.all([node.get(jobs[0]), node.setMessage(jobs[1], "fills the pool"), node.count()]);
    node.network.silence(() => true);
    const [task] = await Promise.all([node.get(jobs[0]), node.complete(jobs[1])]);
    assert.deepEqual(task, jobs[0].task);
  });

  fault("connections that turn read-only are replaced", { hosts: BOTH_HOSTS, server: {} }, async (world) => {
    const node = await world.node(options);
    const job = await node.create();
    const readOnly = async (setting) => {
      await world.server.sql(`alter system set default_transaction_read_only = ${setting}`);
      await world.server.sql("select pg_reload_conf()");
    };
    await readOnly("on");
    const error = await until("writes to fail", () =>
      node.create({ detached: true }).then(
        () => null,
        (error) => error,
      ),
    );
    assert.equal(error.kind, "unavailable");
    const completed = node.complete(job);
    await readOnly("off");
    await completed;
  });
});

fault("handles are minted and read with the keys in hand while Postgres is out of reach", {}, async (world) => {
  const node = await world.proxiedNode(options);
  const mint = (now, lifetimeMs = 60_000) => node.call("mint", { purpose: "cart", lifetimeMs, payload: "1", now });
  await mint(Date.now());
  node.network.refuse();
  // Late enough that the keys are due to be loaded again.
  const now = Date.now() + 20_000;
  assert.equal(await node.call("read", { handle: await mint(now), purpose: "cart", now }), "1");
  await refused(mint(now, 24 * 3_600_000), "unavailable");
});
