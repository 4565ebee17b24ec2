import assert from "node:assert/strict";
import { sleep } from "../harness/wait.js";
import { contract, refused } from "./suite/contract.js";

const ids = ({ tasks }) => tasks.map(({ id }) => id);

contract("tasks are counted by status, and listed by any filter", async (world) => {
  const [node, other] = await Promise.all([world.node(), world.node({ service: "other" })]);
  const [working, asking, completed, failed, cancelled] = await Promise.all([
    other.create(),
    node.create({ owner: "grace" }),
    node.create({ owner: "grace", tool: "render" }),
    node.create({ tool: "render" }),
    node.create(),
  ]);
  await Promise.all([
    node.park(asking, { a: "{}" }),
    node.complete(completed),
    node.fail(failed),
    node.cancel(cancelled),
  ]);
  assert.deepEqual(await node.count(), { working: 1, inputRequired: 1, completed: 1, failed: 1, cancelled: 1 });

  for (const [filter, expected] of [
    [{ owner: "grace" }, [asking, completed]],
    [{ tool: "render" }, [completed, failed]],
    [{ owner: "grace", tool: "render" }, [completed]],
    [{ service: "other" }, [working]],
    [{ status: "working" }, [working]],
    [{ status: "input_required" }, [asking]],
    [{ status: "cancelled", owner: "grace" }, []],
    [{ owner: "%" }, []],
    [{ olderThanMs: 3_600_000 }, []],
    [{ newerThanMs: 3_600_000, status: "failed" }, [failed]],
  ]) {
    assert.deepEqual(ids(await node.list(filter)).sort(), ids({ tasks: expected }).sort(), JSON.stringify(filter));
    assert.equal(
      Object.values(await node.count(filter)).reduce((sum, count) => sum + count),
      expected.length,
    );
  }
  const { createdAt, updatedAt } = await node.get(completed);
  const summary = {
    id: completed.id,
    owner: "grace",
    service: "default",
    tool: "render",
    status: "completed",
    createdAt,
    updatedAt,
    cause: null,
    message: null,
    callStart: "{}",
  };
  assert.deepEqual(await node.list({ status: "completed" }), { tasks: [summary], next: null });
});

contract("a listing is newest first, and can be cut by age", async (world) => {
  const node = await world.node();
  const older = await node.create();
  await sleep(30);
  const newer = await node.create();
  assert.deepEqual(ids(await node.list()), [newer.id, older.id]);
  assert.ok(ids(await node.list({ olderThanMs: 25 })).includes(older.id));
  assert.ok(!ids(await node.list({ newerThanMs: 25 })).includes(older.id));
});

contract("pages cover every task once, even as tasks are deleted", async (world) => {
  const node = await world.node();
  const jobs = await node.createMany(30, { detached: true });
  const seen = [];
  let page = { next: null };
  do {
    page = await node.list({}, 7, page.next);
    assert.ok(page.tasks.length <= 7);
    seen.push(...ids(page));
    await node.delete(page.tasks.at(-1));
  } while (page.next);
  assert.deepEqual(seen.sort(), ids({ tasks: jobs }).sort());
});

contract("a full last page has no next", async (world) => {
  const node = await world.node();
  await node.createMany(3);
  assert.equal((await node.list({}, 3)).next, null);
});

contract("a page size out of range is refused", async (world) => {
  const node = await world.node();
  for (const limit of [0, 10_001]) await refused(node.list({}, limit), "invalid", /10,?000/);
  await refused(node.show({ id: "missing" }), "not-found");
});
