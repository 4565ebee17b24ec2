import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../harness/process.js";
import { seeded } from "../harness/random.js";
import { contract, refused } from "./suite/contract.js";
import { encodeHandle, keyId, nonceOf } from "./suite/handle-format.js";
import { AWKWARD_TEXT } from "./suite/json.js";

const SECRET = "0123456789abcdef0123456789abcdef";
const OTHER_SECRET = "another secret, of more than 32 bytes";
const TERMS = { purpose: "cart", owner: "ada", lifetimeMs: 600_000, payload: '{"items":[1,2]}' };
const KINDS = {
  signed: {},
  "single-use": { singleUse: true },
  sealed: { sealed: true },
  "sealed single-use": { sealed: true, singleUse: true },
};
const HOUR = 3_600_000;

const mint = (node, terms) => node.call("mint", { ...TERMS, ...terms });
const read = (node, handle, terms) => node.call("read", { handle, purpose: "cart", owner: "ada", ...terms });
const idOf = (handle) => Buffer.from(handle, "base64url").subarray(1, 5).toString("hex");
const keyTable = (world) => `${world.table}_keys`;

contract("nodes that start together agree on one key with no set-up", async (world) => {
  const nodes = await world.nodes(4);
  assert.deepEqual(await nodes[0].call("listKeys"), []);
  const kinds = Object.values(KINDS);
  const handles = await Promise.all(nodes.map((node, index) => mint(node, kinds[index])));
  const [key, ...others] = await nodes[0].call("listKeys");
  assert.deepEqual([key.current, others], [true, []]);
  for (const [index, handle] of handles.entries()) {
    assert.match(handle, /^[\w-]+$/);
    assert.equal(idOf(handle), key.id);
    assert.equal(await read(nodes[(index + 1) % 4], handle), TERMS.payload);
  }
});

contract("reading says why it failed", async (world) => {
  const [node, foreign] = await Promise.all([world.node(), world.node({ keys: [SECRET] })]);
  const now = Date.now();
  for (const kind of Object.values(KINDS)) {
    const handle = await mint(node, { ...kind, now });
    const edited = handle.slice(0, 40) + (handle[40] === "A" ? "B" : "A") + handle.slice(41);
    for (const text of ["", "cart", `${handle}=`, ` ${handle}`]) await refused(read(node, text), "malformed");
    await refused(read(node, edited, { purpose: "other", now: now + HOUR }), "not-authentic");
    await refused(read(node, await mint(foreign, kind)), "not-authentic");
    await refused(read(foreign, handle), "not-authentic");
    await refused(read(node, handle, { purpose: "cursor" }), "wrong-purpose");
    await refused(read(node, handle, { owner: "eve" }), "wrong-owner");
    await refused(read(node, handle, { owner: null }), "wrong-owner");
    await refused(read(node, handle, { now: now + TERMS.lifetimeMs }), "expired");
    // None of those refusals has used it up.
    assert.equal(await read(node, handle, { now: now + TERMS.lifetimeMs - 1 }), TERMS.payload);
  }
});

contract("a handle with no owner reads for anyone, and only a sealed one hides its contents", async (world) => {
  const node = await world.node();
  const open = await mint(node, { owner: null });
  for (const owner of ["eve", null]) assert.equal(await read(node, open, { owner }), TERMS.payload);
  const terms = { purpose: "the purpose", owner: "the owner", payload: "the payload" };
  for (const sealed of [false, true]) {
    const bytes = Buffer.from(await mint(node, { ...terms, sealed }), "base64url");
    for (const text of Object.values(terms)) assert.equal(bytes.includes(text), !sealed);
  }
});

contract("a single-use handle is redeemed once, however many nodes race for it", async (world) => {
  const nodes = await world.nodes(3);
  const handles = await Promise.all(Array.from({ length: 10 }, () => mint(nodes[0], { singleUse: true })));
  const race = (handle) =>
    Promise.all([...nodes, ...nodes].map((node) => read(node, handle).catch(({ kind }) => kind)));
  for (const outcomes of await Promise.all(handles.map(race))) {
    assert.deepEqual(outcomes.sort(), [...Array(5).fill("used"), TERMS.payload]);
  }
});

contract("old redemptions are forgotten, and a slow clock cannot reuse their handles", async (world) => {
  const node = await world.node({ keys: [SECRET] });
  const spent = `${world.table}_used`;
  await read(node, await mint(node, { singleUse: true }));
  await world.sql(`update ${spent} set expires_at = expires_at - interval '2 hours'`);
  await read(node, await mint(node, { singleUse: true }));
  assert.equal(await world.rows(spent), 1);

  const now = Date.now() - 2 * HOUR;
  await refused(read(node, await mint(node, { singleUse: true, now }), { now }), "used");
});

contract("a handle minted the moment after a rotation reads on every other node", async (world) => {
  const [operator, ...readers] = await world.nodes(3);
  const handles = [await mint(operator)];
  for (let round = 0; round < 3; round++) {
    for (const reader of readers) await read(reader, handles.at(-1));
    const [current] = await operator.call("rotateKeys");
    handles.push(await mint(await world.node()));
    assert.equal(idOf(handles.at(-1)), current.id);
    for (const reader of readers) for (const handle of handles) assert.equal(await read(reader, handle), TERMS.payload);
  }
  const keys = await operator.call("listKeys");
  assert.deepEqual(
    keys.map(({ id }) => id),
    handles.map(idOf).reverse(),
  );
  assert.deepEqual(
    keys.map(({ current }) => current),
    [true, false, false, false],
  );
  assert.equal(idOf(await mint(operator, { now: Date.now() + 10_000 })), keys[0].id);
});

contract("an old key stays as long as its longest handle, then goes", async (world) => {
  const node = await world.node();
  await mint(node);
  const [now, lifetimeMs] = [Date.now(), 1000 * HOUR];
  const handle = await mint(node, { now, lifetimeMs });
  const [, old] = await node.call("rotateKeys");
  assert.ok(old.keepUntil >= now + lifetimeMs);
  await node.call("rotateKeys");
  assert.equal(await read(await world.node(), handle), TERMS.payload);

  await world.sql(`update ${keyTable(world)} set keep_until = now() - interval '1 second'`);
  const [current, ...others] = await node.call("listKeys");
  assert.deepEqual(others, []);
  assert.equal(await world.rows(keyTable(world)), 1);
  assert.equal(idOf(await mint(await world.node())), current.id);
});

contract("configured keys leave the database alone; the first mints and all read", async (world) => {
  const [before, after] = await Promise.all([
    world.node({ keys: [SECRET] }),
    world.node({ keys: [OTHER_SECRET, SECRET] }),
  ]);
  await world.sql(`drop table ${keyTable(world)}`);
  assert.equal(await read(after, await mint(before, { sealed: true })), TERMS.payload);
  const handle = await mint(after);
  assert.equal(idOf(handle), keyId(OTHER_SECRET).toString("hex"));
  await refused(read(before, handle), "not-authentic");
});

contract("short keys, empty terms and handles past the limit are refused by name", async (world) => {
  const short = await refused(world.node({ keys: [SECRET, SECRET.slice(1)] }), "invalid", /key 2 has 31 bytes/);
  assert.ok(!short.message.includes(SECRET.slice(1)));
  const [node, strict] = await Promise.all([world.node(), world.node({ maxHandleBytes: 100 })]);
  await refused(mint(node, { lifetimeMs: 0 }), "invalid", /lifetime/);
  await refused(mint(node, { lifetimeMs: 2 ** 48 }), "invalid", /lifetime/);
  await refused(mint(node, { owner: "" }), "invalid", /owner/);
  for (const purpose of ["", "x".repeat(256)]) await refused(mint(node, { purpose }), "invalid", /purpose/);

  const longest = await mint(node, { payload: "x".repeat(49_115) });
  assert.equal(longest.length, 65_536);
  assert.equal((await read(node, longest)).length, 49_115);
  await refused(mint(node, { payload: "x".repeat(49_116) }), "limit", /65,?536/);
  await refused(mint(strict, { payload: "x".repeat(100) }), "limit", /100/);
  await refused(read(strict, longest), "malformed");
});

contract("the documented vectors are what node:crypto makes, and they read", async (world) => {
  const node = await world.node({ keys: [SECRET] });
  const page = readFileSync(join(root, "docs/handles.md"), "utf8");
  const expiresAt = 4_102_444_800_000;
  const nonce = Buffer.from("000102030405060708090a0b0c0d0e0f", "hex");
  for (const [name, kind] of Object.entries(KINDS)) {
    const handle = encodeHandle({ ...TERMS, ...kind, secret: SECRET, expiresAt, nonce });
    assert.ok(page.includes(`| ${name} | \`${handle}\` |`), `the ${name} vector is ${handle}`);
    // The single-use vectors share their nonce, so the second is a replay of the first.
    if (kind.sealed && kind.singleUse) await refused(read(node, handle), "used");
    else assert.equal(await read(node, handle), TERMS.payload);
  }
});

contract("random handles are byte for byte what node:crypto makes", async (world, t) => {
  const random = seeded(t);
  const text = (most) => Array.from({ length: 1 + random.below(most) }, () => random.pick(AWKWARD_TEXT)).join("");
  const secret = SECRET + text(30);
  const node = await world.node({ keys: [secret] });
  for (let round = 0; round < 40; round++) {
    const [now, lifetimeMs] = [Date.now(), 1 + random.below(1e9)];
    const terms = { purpose: text(5), owner: text(200), payload: text(300), ...random.pick(Object.values(KINDS)) };
    const handle = await mint(node, { ...terms, now, lifetimeMs });
    assert.equal(handle, encodeHandle({ ...terms, secret, expiresAt: now + lifetimeMs, nonce: nonceOf(handle) }));
    assert.equal(await read(node, handle, { purpose: terms.purpose, owner: terms.owner, now }), terms.payload);
  }
});
