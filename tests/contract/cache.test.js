import assert from "node:assert/strict";
import { seeded } from "../harness/random.js";
import { contract, refused } from "./suite/contract.js";
import { AWKWARD_JSON } from "./suite/json.js";

const PRESETS = {
  "tools/list": { ttlMs: 900_000, scope: "public" },
  "prompts/list": { ttlMs: 900_000, scope: "public" },
  "resources/templates/list": { ttlMs: 3_600_000, scope: "public" },
  "server/discover": { ttlMs: 3_600_000, scope: "public" },
  "resources/list": { ttlMs: 60_000, scope: "private" },
  "resources/read": { ttlMs: 300_000, scope: "private" },
};
const policy = { ttlMs: 5000, scope: "public" };

const stamp = (node, result, request) => node.call("cacheStamp", { method: "resources/read", result, ...request });

async function hints(node, result, request) {
  const { ttlMs, cacheScope } = JSON.parse(await stamp(node, JSON.stringify(result), request));
  return [ttlMs, cacheScope];
}

contract("each cacheable method has a preset, stamped as both fields", async (world) => {
  const node = await world.node();
  for (const [method, preset] of Object.entries(PRESETS)) {
    assert.deepEqual(await node.call("cachePreset", { name: method }), preset);
    assert.deepEqual(await hints(node, { resultType: "complete" }, { method, policy: preset }), [
      preset.ttlMs,
      preset.scope,
    ]);
  }
  assert.deepEqual(await node.call("cachePreset", { name: "no-cache" }), { ttlMs: 0, scope: "private" });
  assert.equal(await node.call("cachePreset", { name: "tools/call" }), null);
});

contract("with no policy a result keeps its hints, and without hints it is not cached", async (world) => {
  const node = await world.node();
  assert.deepEqual(await hints(node, {}), [0, "private"]);
  assert.deepEqual(await hints(node, { ttlMs: 7, cacheScope: "public" }), [7, "public"]);
  assert.deepEqual(await hints(node, { ttlMs: 7.9 }), [7, "private"]);
  for (const ttlMs of [-1, "7", null, {}]) {
    assert.deepEqual(await hints(node, { ttlMs, cacheScope: "everyone" }, { policy }), [0, "private"]);
  }
});

contract("a stamp is never wider or longer than the hint, the policy or the list's first page", async (world, t) => {
  const [node, random] = [await world.node(), seeded(t)];
  const scope = () => random.pick(["public", "public", "private"]);
  for (let round = 0; round < 100; round++) {
    const result = { ttlMs: random.below(1000), cacheScope: scope() };
    const request = { policy: { ttlMs: random.below(1000), scope: scope() }, listScope: scope() };
    const narrowest = [result.cacheScope, request.policy.scope, request.listScope].sort()[0];
    assert.deepEqual(await hints(node, result, request), [Math.min(result.ttlMs, request.policy.ttlMs), narrowest]);
  }
});

contract("no policy reaches an interim result, a retry, an older client or another method", async (world) => {
  const node = await world.node();
  const hinted = { ttlMs: 9, cacheScope: "public" };
  assert.equal(
    await stamp(node, '{"resultType":"input_required","ttlMs":9}', { policy }),
    '{"resultType":"input_required"}',
  );
  assert.deepEqual(await hints(node, hinted, { policy, retry: true }), [0, "private"]);
  assert.equal(await stamp(node, JSON.stringify(hinted), { policy, olderClient: true }), "{}");
  assert.equal(await stamp(node, '{"ttlMs":9}', { policy, method: "tasks/get" }), '{"ttlMs":9}');
});

contract("stamping leaves other members as they were, and no second spelling of a hint", async (world) => {
  const node = await world.node();
  const members = AWKWARD_JSON.map((json, index) => `"\\ud800${99 - index}":${json.trim()}`).join(",");
  const result = `{"ttlMs":1,${members},"cache\\u0053cope":"priv\\u0061te","ttlMs":2}`;
  assert.equal(await stamp(node, result, { policy }), `{${members},"ttlMs":2,"cacheScope":"private"}`);
  for (const text of ["", "[]", "{", "{} {}"]) await refused(stamp(node, text), "invalid", /not a JSON object/);
});

contract("a cursor outlives the freshness of its page", async (world) => {
  const node = await world.node();
  for (const ttlMs of [0, 900_000, 1e12]) assert.equal(await node.call("cursorLifetime", { ttlMs }), ttlMs + 3_600_000);
  const lifetimeMs = await node.call("cursorLifetime", { ttlMs: Number.MAX_SAFE_INTEGER });
  assert.match(await node.call("mint", { purpose: "cursor", payload: "", lifetimeMs }), /^[\w-]+$/);
});
