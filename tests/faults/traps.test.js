import assert from "node:assert/strict";
import { describe } from "node:test";
import { jsonOfSize, refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { within } from "../harness/wait.js";
import { BOTH_HOSTS, fault } from "./fault.js";

const traps = ({ child }) => child.stderr.match(/starting a new instance/g)?.length ?? 0;

describe("traps", { concurrency: 3 }, () => {
  fault(
    "after a trap a new instance answers every caller and keeps every task",
    { hosts: BOTH_HOSTS },
    async (world, t) => {
      const [node, other] = await Promise.all([
        world.node({ memoryLimit: 8 * 2 ** 20 }),
        world.node({ driver: new Driver(t, "wasmtime") }),
      ]);
      await node.accept();
      const [running, asking, cancelled, parked] = await node.createMany(4);
      const handle = await node.call("mint", { purpose: "cart", lifetimeMs: 60_000, payload: "7" });
      await node.park(parked, { a: "{}" });
      const next = node.watch(running);
      await next();
      const [watched, asked] = [next(), node.ask(asking, { a: "{}" })];
      await other.reaches(asking, "input_required");

      const [bystanders] = await Promise.all([
        node.createMany(5),
        refused(node.create({ call: jsonOfSize(12 * 2 ** 20) }), "internal"),
      ]);
      assert.ok(traps(node.driver) > 0);

      await Promise.all([other.answer(asking, { a: "1" }), other.answer(parked, { a: "2" }), other.cancel(cancelled)]);
      assert.equal((await asked)[0].response, "1");
      assert.equal(await node.stopped(cancelled), "cancelled");
      const resumed = await within("the parked task", node.nextRun());
      await Promise.all([running, asking, resumed, ...bystanders].map((job) => node.complete(job)));
      assert.equal((await watched).status, "completed");
      assert.equal(await node.call("read", { handle, purpose: "cart" }), "7");
      assert.deepEqual(await other.count(), { working: 0, inputRequired: 0, completed: 8, failed: 0, cancelled: 1 });
    },
  );

  // With no time allowed, a step is taken for a spin whenever the host's clock ticks during it.
  fault("an instance that is interrupted at any point loses no call and repeats none", {}, async (world) => {
    const node = await world.node({ stepLimitMs: 0 });
    const call = `[${"0,".repeat(100_000)}0]`;
    let completed = 0;
    const work = async () => {
      while (traps(node.driver) < 5) {
        const job = await node.create();
        await node.setMessage(job, "working");
        await refused(node.answer(job, { a: `${call}]` }), "invalid");
        await node.complete(job, "1");
        completed++;
        assert.equal((await node.get(job)).outcome, "1");
      }
    };
    await Promise.all(Array.from({ length: 8 }, work));
    assert.deepEqual(await node.count(), { working: 0, inputRequired: 0, completed, failed: 0, cancelled: 0 });
  });
});
