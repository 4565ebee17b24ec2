// The default limits, in a process that may not have much memory.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { assertFailed, jsonOfSize, refused } from "../contract/suite/contract.js";
import { within } from "../harness/wait.js";
import { BOTH_HOSTS, fault, holdWrites, peakMebibytes } from "./fault.js";

const MIB = 2 ** 20;

/** Caps writable memory at 2 GiB. A cap on addresses would count what wasm only reserves. */
const wrapper = ["sh", "-c", 'ulimit -d 2097152 && exec "$@"', "sh"];

const patient = { statementTimeoutMs: 60_000 };

describe("sizes", () => {
  fault(
    "small calls flow past a 50 MiB result, and one over 64 MiB fails by name",
    { hosts: BOTH_HOSTS, wrapper },
    async (world, t) => {
      const node = await world.node(patient);
      const [large, over] = await node.createMany(2);
      const result = jsonOfSize(50 * MIB);
      const row = await holdWrites(world);
      const stored = node.complete(large, result);
      await row.blocks(1);
      for (const small of await node.createMany(10)) {
        await node.complete(small, "1");
        assert.equal((await node.get(small)).outcome, "1");
      }
      await row.release();
      await stored;
      assert.ok((await node.get(large)).outcome === result);

      await refused(node.complete(over, jsonOfSize(64 * MIB + 1)), "limit", /67,?108,?864|64 MiB/);
      assertFailed(await node.get(over), /67,?108,?864|64 MiB/);
      await refused(node.create({ call: jsonOfSize(16 * MIB + 1) }), "limit", /16,?777,?216|16 MiB/);
      t.diagnostic(`measured a peak of ${Math.round(peakMebibytes(node.driver))} MiB`);
    },
  );

  fault("large results that fill the queue do not shut out small calls", {}, async (world) => {
    const node = await world.node({ ...patient, maxQueuedBytes: MIB });
    const job = await node.create();
    const held = await holdWrites(world);
    const stored = node.complete(job, jsonOfSize(2 * MIB));
    await held.blocks(1);
    await refused(node.create({ call: jsonOfSize(100 * 1024) }), "overloaded");
    await node.complete(await node.create({ owner: "grace" }));
    await held.release();
    await stored;
  });

  fault("while the database is stuck, queued requests stop at 256 MiB", { wrapper }, async (world, t) => {
    const node = await world.node(patient);
    const job = await node.create({ detached: true });
    const row = await holdWrites(world);
    const stuck = node.setMessage(job, "holds up the task's later writes");
    await row.blocks(1);

    const answer = jsonOfSize(15 * MIB);
    const queued = [];
    for (let count = 0; count < 17; count++) {
      queued.push(node.answer(job, { a: answer }));
      await node.hearing();
    }
    await within("a refusal", refused(node.answer(job, { a: answer }), "overloaded"));
    await node.complete(await node.create());
    t.diagnostic(`measured a peak of ${Math.round(peakMebibytes(node.driver))} MiB`);

    await row.release();
    await Promise.all([stuck, ...queued]);
  });
});
