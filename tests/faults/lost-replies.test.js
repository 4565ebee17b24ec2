// The connection dies after each kind of write has committed, and before its reply.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { assertFailed, LEASE_MS, refused } from "../contract/suite/contract.js";
import { sleep, within } from "../harness/wait.js";
import { BOTH_HOSTS, fault } from "./fault.js";

/** Does `write`, losing the reply to the first statement that holds `marker`. */
async function losingReply(node, marker, write) {
  const lost = within("a reply to be lost", node.network.dropReply(marker));
  return (await Promise.all([write(), lost]))[0];
}

describe("a lost reply", { concurrency: 3 }, () => {
  fault("to a create makes one task, with its claim", { hosts: BOTH_HOSTS }, async (world) => {
    const node = await world.proxiedNode();
    for (const options of [{}, { detached: true }, { idempotencyKey: "k" }]) {
      const jobs = await losingReply(node, "marked-owner", () =>
        node.createMany(3, { owner: "marked-owner", ...options }),
      );
      const claimed = jobs.filter(({ claim }) => claim);
      assert.equal(claimed.length, options.idempotencyKey ? 1 : 3);
      await Promise.all(claimed.map((job) => node.complete(job)));
    }
    assert.equal(await world.rows(), 7);
  });

  fault("to any other write gives the outcome of one write", {}, async (world) => {
    const node = await world.proxiedNode();
    const writes = {
      setMessage: (job) => node.setMessage(job, "half way"),
      extend: (job) => node.extend(job, 100_000_000),
      park: (job) => node.park(job, { a: "{}" }, "1"),
      parkWithNoQuestions: (job) => node.park(job, {}, "1", 60_000),
      complete: (job) => node.complete(job, "1"),
      fail: node.fail,
      cancel: node.cancel,
      release: node.release,
    };
    const state = async (job) => {
      const { task, ...detail } = await node.show(job);
      return {
        ...detail,
        ...task,
        id: null,
        createdAt: null,
        updatedAt: null,
        lostMs: detail.lostMs === null ? null : "some",
      };
    };
    for (const [name, write] of Object.entries(writes)) {
      const [undisturbed, job] = await node.createMany(2, { repeatable: true });
      await write(undisturbed);
      await losingReply(node, job.id, () => write(job));
      // Once its back-off of up to 0.1 s is over, a released task says that no node takes it.
      if (name === "release") await sleep(110);
      assert.deepEqual(await state(job), await state(undisturbed), name);
    }
    const job = await node.create();
    await losingReply(node, job.id, () => node.delete(job));
    assert.equal(await node.stopped(job), "deleted");
  });

  fault("to the write that fails a released task leaves it failed", {}, async (world) => {
    const node = await world.proxiedNode();
    const job = await node.create();
    await losingReply(node, "a marked cause", () => node.release(job, "a marked cause"));
    assertFailed(await node.get(job), /a marked cause/);
  });

  fault("to the write that hands a task over counts one rerun", {}, async (world) => {
    const node = await world.proxiedNode();
    const job = await node.create({ repeatable: true });
    await losingReply(node, "a marked cause", () => node.release(job, "a marked cause"));
    const { attempt, reruns } = await node.show(job);
    assert.deepEqual([attempt, reruns], [2, 1]);
  });

  fault("to an ask and to its answer gives one question and one answer", {}, async (world) => {
    const [worker, client] = await Promise.all([world.proxiedNode(), world.proxiedNode()]);
    const job = await worker.create();
    const asked = losingReply(worker, "marked-key", () => worker.ask(job, { "marked-key": "{}" }));
    await client.reaches(job, "input_required");
    await losingReply(client, "marked-key", () => client.answer(job, { "marked-key": "1" }));
    assert.deepEqual(await asked, [{ key: "marked-key", response: "1" }]);
    assert.deepEqual((await client.show(job)).exchanges, [{ key: "marked-key", request: "{}", response: "1" }]);
  });

  fault("to a cancel still stops the worker on another node", {}, async (world) => {
    const [worker, client] = await Promise.all([world.node({ leaseMs: LEASE_MS * 2 }), world.proxiedNode()]);
    const job = await worker.create();
    await losingReply(client, job.id, () => client.cancel(job));
    assert.equal(await worker.stopped(job), "cancelled");
  });

  fault("to redeeming a single-use handle lets that reader, and no other, have it", {}, async (world) => {
    const node = await world.proxiedNode();
    const handle = await node.call("mint", { purpose: "cart", lifetimeMs: 60_000, payload: "1", singleUse: true });
    const read = () => node.call("read", { handle, purpose: "cart" });
    assert.equal(await losingReply(node, "_redeem", read), "1");
    await refused(read(), "used");
  });

  fault("to taking a parked task resumes it once", {}, async (world) => {
    const [first, second] = await Promise.all([world.node(), world.proxiedNode({ leaseMs: LEASE_MS * 2 })]);
    const [job, marker] = await first.createMany(2);
    await first.park(job);
    const lost = second.network.dropReplyWith(job.id);
    await second.accept();
    await within("a reply to be lost", lost);
    const run = await second.nextRun();
    assert.deepEqual([run.claim, run.detail.reruns], [{ task: job.id, attempt: 2 }, 0]);
    await first.park(marker);
    assert.equal((await second.nextRun()).id, marker.id);
  });
});
