// The gateway's use of handles and cache policies, across two nodes.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { encodeHandle, nonceOf } from "../contract/suite/handle-format.js";
import { OWNER_HEADER, OlderClient, accept, fixture, gateway, gateways, text } from "../harness/gateway.js";
import { built, succeed, tempDir } from "../harness/process.js";

const HOUR = 3_600_000;
const PUBLIC = { ttlMs: 60_000, cacheScope: "public" };
const invalid = (request, message) => assert.rejects(request, { code: -32602, message });
const hintsOf = ({ ttlMs, cacheScope }) => [ttlMs, cacheScope];
const expiryOf = (handle) => Buffer.from(handle, "base64url").readUIntBE(5, 6);
const edited = (handle) => handle.slice(0, 45) + (handle[45] === "A" ? "B" : "A") + handle.slice(46);

describe("two nodes with no cache policy", () => {
  const flags = ["--auth-header", OWNER_HEADER, "--task-mode", "never"];
  const started = gateways({ after }, 2, { upstream: fixture(), flags, env: { FIXTURE_STATE_KEY: "shared" } });
  let a, b, ada, adaElsewhere, eve;
  before(async () => {
    [a, b] = await started;
    [ada, adaElsewhere, eve] = [a.client({ owner: "ada" }), b.client({ owner: "ada" }), b.client({ owner: "eve" })];
  });

  /** A handle for the same purpose and owner, made with the nodes' own key, that has just expired. */
  async function expiredLike(signed) {
    const [{ secret }] = await a.db.sql(
      `select secret from ${a.db.schema}.mcp_durable_tasks_keys order by generation limit 1`,
    );
    const body = Buffer.from(signed, "base64url").subarray(11);
    const purpose = body.toString("utf8", 1, 1 + body[0]);
    return encodeHandle({
      secret,
      purpose,
      owner: "ada",
      payload: "{}",
      expiresAt: Date.now() - 1,
      nonce: nonceOf(signed),
    });
  }

  test("a cursor works on any node, for its owner and method alone", async () => {
    const { nextCursor: cursor } = await ada.request("prompts/list");
    const page = await adaElsewhere.request("prompts/list", { cursor });
    assert.deepEqual([page.prompts, page.nextCursor], [[{ name: "two" }], undefined]);
    assert.deepEqual(await ada.request("prompts/list", { cursor }), page);

    await invalid(ada.request("prompts/list", { cursor: "page-2" }), /malformed/);
    await invalid(ada.request("prompts/list", { cursor: edited(cursor) }), /not authentic/);
    await invalid(ada.request("prompts/list", { cursor: await expiredLike(cursor) }), /expired/);
    await invalid(ada.request("resources/list", { cursor }), /another purpose/);
    await invalid(eve.request("prompts/list", { cursor }), /another owner/);
    await invalid(ada.request("prompts/list", { cursor: 2 }), /cursor/);
  });

  test("a public page's cursor is anyone's, and outlives the page's freshness", async () => {
    const hints = { ...PUBLIC, ttlMs: 50 * HOUR };
    const sent = Date.now();
    const { nextCursor: cursor } = await ada.request("prompts/list", { hints });
    assert.ok(expiryOf(cursor) >= sent + 51 * HOUR);
    assert.deepEqual(hintsOf(await eve.request("prompts/list", { cursor, hints })), [50 * HOUR, "public"]);
  });

  test("hints are kept, a result without them is not cached, and a private list stays private", async () => {
    assert.deepEqual(hintsOf(await ada.request("resources/read", { uri: "test://one", hints: PUBLIC })), [
      60_000,
      "public",
    ]);
    for (const method of ["server/discover", "tools/list"])
      assert.deepEqual(hintsOf(await ada.request(method)), [0, "private"]);
    const { nextCursor: cursor } = await ada.request("resources/list");
    assert.deepEqual(hintsOf(await adaElsewhere.request("resources/list", { cursor, hints: PUBLIC })), [
      60_000,
      "private",
    ]);
  });

  test("requestState is sealed, and good once, for one owner and one request", async () => {
    const args = { questions: ["Name?"] };
    const asked = await ada.call("ask", args);
    const { requestState } = asked;
    assert.deepEqual([asked.resultType, ...hintsOf(asked)], ["input_required", undefined, undefined]);
    assert.doesNotMatch(Buffer.from(requestState, "base64url").toString("latin1"), /shared|answers/);
    const inputResponses = { [Object.keys(asked.inputRequests)[0]]: accept({ name: "Ada" }) };
    const retry = (client, state, name = "ask", sent = args) =>
      client.call(name, sent, { requestState: state, inputResponses });

    await invalid(retry(ada, JSON.stringify({ key: "shared", answers: [] })), /malformed/);
    await invalid(retry(ada, edited(requestState)), /not authentic/);
    await invalid(retry(eve, requestState), /another owner/);
    await invalid(retry(ada, requestState, "safe_ask"), /another purpose/);
    await invalid(retry(ada, requestState, "ask", { questions: ["Other?"] }), /another purpose/);
    assert.match(text(await retry(adaElsewhere, requestState)), /Ada/);
    await invalid(retry(ada, requestState), /already been used/);
  });

  test("a cursor from before a rotation, and one from just after it, work on a running node", async (t) => {
    const older = (await ada.request("prompts/list")).nextCursor;
    await succeed(built("mcp-durable"), ["keys", "rotate", "--database-url", a.db.url, "--schema", a.db.schema]);
    const fresh = (await gateway(t, { db: a.db, upstream: fixture(), flags })).client({ owner: "ada" });
    const newer = (await fresh.request("prompts/list")).nextCursor;
    assert.notEqual(newer.slice(1, 7), older.slice(1, 7));
    for (const client of [ada, fresh]) {
      for (const cursor of [older, newer])
        assert.equal((await client.request("prompts/list", { cursor })).prompts[0].name, "two");
    }
  });
});

test("the operator's policies apply by method, and never widen a hint or reach a retry or an older client", async (t) => {
  const config = join(tempDir(t), "config.toml");
  writeFileSync(config, '[cache]\n"tools/list" = "preset"\n"resources/read" = { ttl = "90s", scope = "public" }\n');
  const node = await gateway(t, { upstream: fixture(), flags: ["--config", config] });
  const hints = async (method, params) => hintsOf(await node.client().request(method, params));
  const uri = "test://one";

  assert.deepEqual(await hints("tools/list"), [900_000, "public"]);
  assert.deepEqual(await hints("prompts/list"), [0, "private"]);
  assert.deepEqual(await hints("resources/read", { uri }), [90_000, "public"]);
  assert.deepEqual(await hints("resources/read", { uri, hints: { ttlMs: 5, cacheScope: "private" } }), [5, "private"]);
  assert.deepEqual(await hints("resources/read", { uri, hints: { ...PUBLIC, ttlMs: HOUR } }), [90_000, "public"]);
  assert.deepEqual(await hints("resources/read", { uri, hints: PUBLIC, inputResponses: { any: accept({}) } }), [
    0,
    "private",
  ]);
  const older = await OlderClient.connect(node.url);
  assert.deepEqual(hintsOf(await older.request("resources/read", { uri, hints: PUBLIC })), [undefined, undefined]);
});
