// A quiet owner's latency beside each kind of flood from another owner.
import { testSchema } from "../../harness/database.js";
import { sleep } from "../../harness/wait.js";
import { FLOOD_FLAGS, floods } from "../../pressure/floods.js";
import { newGate, pressedNode } from "../../pressure/node.js";
import { quietCalls } from "../../pressure/owner.js";
import { figure } from "../measure.js";

const [ALONE_MS, BESIDE_MS] = [3000, 6000];
const GAP_MS = 2;

const p99 = (times) => times[Math.floor(times.length * 0.99)];
const many = (count, action) => Promise.all(Array.from({ length: count }, action));

/** Floods of small things, in the form of those of memory. */
const SMALL_FLOODS = {
  "idle connections": (t, node, owner) => async () => {
    for (let count = 0; count < 11; count++) await many(100, () => owner.idle());
  },

  "running calls past the limit"(t, node, owner) {
    const hold = { name: "hold", arguments: { gate: newGate(t).gate } };
    return async () => {
      for (let count = 0; count < 250; count++) await many(8, () => owner.send("tools/call", hold));
    };
  },

  "parked tasks": (t, node, owner) => async () => {
    for (let count = 0; count < 1250; count++) await many(8, () => owner.send("tools/call", { name: "ask" }));
  },

  async "subscriptions past the quota"(t, node, owner) {
    const [id] = await owner.store(node.db, 1, 1);
    const taskIds = Array.from({ length: 10_000 }, (_, at) => id.slice(0, -6) + String(at).padStart(6, "0"));
    return () => many(10, () => owner.unread("subscriptions/listen", { notifications: { taskIds } }));
  },
};

export async function pressure(t, { url }) {
  const results = [];
  for (const [name, prepare] of Object.entries({ ...floods({ quiet: 1000 }), ...SMALL_FLOODS })) {
    const cleanUps = [];
    const round = { after: (action) => cleanUps.push(action) };
    try {
      const node = await pressedNode(round, { flags: FLOOD_FLAGS, db: testSchema(round, url) });
      const quiet = node.owner("quiet");
      const flood = await prepare(round, node, node.owner("greedy"));
      await quietCalls(quiet, sleep(500), GAP_MS);
      const alone = p99(await quietCalls(quiet, sleep(ALONE_MS), GAP_MS));
      node.resetPeak();
      // The flood is cut off with its node, unless it fails first.
      const window = Promise.race([flood().then(() => new Promise(() => {})), sleep(BESIDE_MS)]);
      const beside = p99(await quietCalls(quiet, window, GAP_MS));
      results.push(figure(`A small task beside ${name}, p99`, "ms", beside, "alone", alone));
      if (!(name in SMALL_FLOODS)) results.push(figure(`Peak memory under ${name}`, "MB", node.peak()));
    } finally {
      for (const cleanUp of cleanUps) await cleanUp();
    }
  }
  return results;
}
