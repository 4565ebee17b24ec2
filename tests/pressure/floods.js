// The ways in which one owner can fill a node's memory. Each flood is prepared first, and then gives
// a function that starts it. That resolves when the node has been offered all of it.
import assert from "node:assert/strict";
import { sleep } from "../harness/wait.js";
import { newGate } from "./node.js";
import { bulkyCall, lastMessage } from "./owner.js";

/** Flags for the node: a tool that is always a task, and one that never is. */
export const FLOOD_FLAGS = ["--task-mode", "always", "--tool", "measure=auto"];

const times = (count, action) => Array.from({ length: count }, action);

/** Waits until all of `requests` have ended, or the node has taken no more memory for a while. */
export async function plateau(node, requests, quiet) {
  let isOver = false;
  Promise.all(requests).then(() => (isOver = true));
  for (let before = 0; !isOver && node.peak() > before * 1.02; await sleep(quiet)) before = node.peak();
}

/** `unit` is the bytes in a nominal mebibyte, and `scale` multiplies the counts. */
export function floods({ unit = 1 << 20, scale = 1, quiet = 5000 } = {}) {
  return {
    async "unread gets of a large result"(t, node, owner) {
      const [taskId] = await owner.store(node.db, 1, 60 * unit);
      const get = () => owner.unread("tasks/get", { taskId });
      return () => plateau(node, times(30 * scale, get), quiet);
    },

    async "unread subscriptions to large results"(t, node, owner) {
      const taskIds = await owner.store(node.db, 150, 5 * unit);
      const listen = () => owner.unread("subscriptions/listen", { notifications: { taskIds } });
      return () => plateau(node, [...times(2 * scale, listen), new Promise(() => {})], quiet);
    },

    async "large calls"(t, node, owner) {
      const body = bulkyCall("measure", 15 * unit);
      const call = async () => {
        const response = await owner.unread("tools/call", { name: "measure" }, body);
        // A call that has waited for a minute is refused, and the refusal may cut the upload off.
        if (!response || response.statusCode === 429) return (response?.destroy(), call());
        assert.equal((await lastMessage(response)).error, undefined);
      };
      return () => Promise.all(times(48 * scale, call));
    },

    async "stalled uploads"(t, node, owner) {
      const body = bulkyCall("measure", 15 * unit);
      const stall = (_, place) => new Promise(() => owner.stall(body, { chunked: place % 10 === 9 }));
      return () => plateau(node, times(100 * scale, stall), quiet);
    },

    async "running tasks with large arguments"(t, node, owner) {
      const { gate, open } = newGate(t);
      const body = bulkyCall("hold", 15 * unit, { gate });
      return async () => {
        const { started } = await node.counts();
        for (let count = 0; count < 10 * scale; count++) {
          const responses = await Promise.all(times(4, () => owner.unread("tools/call", { name: "hold" }, body)));
          for (const response of responses) assert.equal((await lastMessage(response)).error, undefined);
        }
        await owner.waitFor("every task to run", async () => (await node.counts()).started === started + 40 * scale);
        open();
      };
    },

    async "large results at once"(t, node, owner) {
      return () => owner.store(node.db, 30 * scale, 60 * unit);
    },
  };
}
