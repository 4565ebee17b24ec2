// Rust and JavaScript nodes on one table.
import assert from "node:assert/strict";
import { test } from "node:test";
import { refused } from "../contract/suite/contract.js";
import { Driver } from "../contract/suite/driver.js";
import { World } from "../contract/suite/world.js";

test("a mixed fleet", async (t) => {
  const hosts = ["wasmtime", "javascript"];
  const drivers = hosts.map((host) => new Driver(t, host));
  const world = await World.open(t, drivers[0]);
  const nodes = await Promise.all(drivers.map((driver) => world.node({ driver })));

  for (const [from, to] of [
    [0, 1],
    [1, 0],
  ]) {
    const [a, b] = [nodes[from], nodes[to]];

    await t.test(`a task made on ${hosts[from]} is answered and cancelled on ${hosts[to]}`, async () => {
      const job = await a.create();
      const asked = a.ask(job, { clé: '{"n":1.10}' });
      assert.deepEqual((await b.reaches(job, "input_required")).questions, [{ key: "clé", request: '{"n":1.10}' }]);
      await b.answer(job, { clé: '"😀"' });
      assert.deepEqual(await asked, [{ key: "clé", response: '"😀"' }]);
      assert.deepEqual(await b.show(job), await a.show(job));
      await b.cancel(job);
      assert.equal(await a.stopped(job), "cancelled");
    });

    await t.test(`a task parked on ${hosts[from]} resumes on ${hosts[to]}`, async () => {
      const job = await a.create();
      await a.park(job, {}, '{"step":2}');
      await b.accept();
      const run = await b.nextRun();
      assert.equal(run.detail.continuation, '{"step":2}');
      await Promise.all([b.complete(run, "2"), b.stopAccepting()]);
      assert.equal((await a.get(job)).outcome, "2");
    });

    await t.test(`handles minted on ${hosts[from]} are read on ${hosts[to]}`, async () => {
      const terms = { purpose: "cart", owner: "ada" };
      for (const kind of [{}, { sealed: true }, { singleUse: true }]) {
        const handle = await a.call("mint", { ...terms, ...kind, lifetimeMs: 60_000, payload: "é 7" });
        await refused(b.call("read", { ...terms, handle, owner: "mallory" }), "wrong-owner");
        assert.equal(await b.call("read", { ...terms, handle }), "é 7");
        if (kind.singleUse) await refused(a.call("read", { ...terms, handle }), "used");
      }
    });
  }
});
