import assert from "node:assert/strict";
import { contract, refused } from "./suite/contract.js";

const [traceId, spanId] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const traceparent = `00-${traceId}-${spanId}-01`;
const parent = { traceId, spanId, traceFlags: 1, state: null };
const NOTHING = { parent: null, baggage: null };

const extract = (node, meta) =>
  node.call("traceExtract", { meta: typeof meta === "string" ? meta : JSON.stringify(meta) });
const list = (count, value = "v") => Array.from({ length: count }, (_, index) => `k${index}=${value}`).join(",");

contract("trace context is read from _meta, and written back beside its other members", async (world) => {
  const node = await world.node();
  const context = await extract(node, {
    progressToken: 1,
    traceparent,
    tracestate: "a=1 ,\tb@c=x y,,",
    baggage: "user=ada;internal",
  });
  assert.deepEqual(context, { parent: { ...parent, state: "a=1,b@c=x y" }, baggage: "user=ada;internal" });

  const meta = '{"z":18446744073709551617,"traceparent":"old","baggage":"old=1","a":1.10}';
  const inject = (context) => node.call("traceInject", { meta, context });
  const others = '"z":18446744073709551617,"a":1.10';
  assert.equal(
    await inject(context),
    `{${others},"traceparent":"${traceparent}","tracestate":"a=1,b@c=x y","baggage":"user=ada;internal"}`,
  );
  assert.equal(await inject(NOTHING), `{${others}}`);
  assert.equal(await inject({ parent: null, baggage: "a=1\r\nHost: x" }), `{${others}}`);
  await refused(inject({ parent: { ...parent, spanId: "0".repeat(16) }, baggage: null }), "invalid", /span id/);
  await refused(node.call("traceInject", { meta: "[]", context }), "invalid", /_meta/);
});

contract("a malformed traceparent is ignored, with its tracestate but not the baggage", async (world) => {
  const node = await world.node();
  const malformed = [
    "",
    7,
    { traceparent },
    traceparent.toUpperCase(),
    traceparent.slice(0, -1),
    `${traceparent}-more`,
    `${traceparent}\n`,
    `ff${traceparent.slice(2)}`,
    `00-${"0".repeat(32)}-${spanId}-01`,
    `00-${traceId}-${"0".repeat(16)}-01`,
    `00-${traceId}-${spanId}-+1`,
    `00-${traceId.slice(2)}é-${spanId}-01`,
    `01-${traceId}-${spanId}-01more`,
  ];
  for (const text of malformed) {
    assert.deepEqual(
      await extract(node, { traceparent: text, tracestate: "a=1", baggage: "b=2" }),
      { parent: null, baggage: "b=2" },
      text,
    );
  }
  for (const meta of ["", "null", '["traceparent"]', '{"traceparent"', '{"baggage":"\\ud800"}'])
    assert.deepEqual(await extract(node, meta), NOTHING);
});

contract("a later version and an escaped key are read, and unknown flags are cleared", async (world) => {
  const node = await world.node();
  assert.deepEqual((await extract(node, { traceparent: `cc-${traceId}-${spanId}-f1-more` })).parent, parent);
  assert.deepEqual((await extract(node, `{"\\u0074raceparent":"${traceparent}"}`)).parent, parent);
});

contract("a bad tracestate is dropped whole, and a long one loses whole members", async (world) => {
  const node = await world.node();
  const state = async (tracestate) => (await extract(node, { traceparent, tracestate })).parent.state;
  for (const text of ["a", "A=1", "a=", "a=1=2", "a=é", "a=1,a=2", `a=${"x".repeat(257)}`, list(33)])
    assert.equal(await state(text), null, text);
  assert.equal(await state(list(32)), list(32));
  assert.equal(await state(`long=${"x".repeat(200)},${list(4, "x".repeat(100))}`), list(4, "x".repeat(100)));
  assert.equal(await state(list(6, "x".repeat(100))), list(4, "x".repeat(100)));
});

contract("baggage keeps the well-formed members that fit", async (world) => {
  const node = await world.node();
  const baggage = async (text) => (await extract(node, { baggage: text })).baggage;
  assert.equal(await baggage('a = %C3%A9 ; p=1, no, b="2", c d=3, e=x=, f=é, g='), "a = %C3%A9 ; p=1,e=x=,g=");
  assert.equal(await baggage(list(65)), list(64));
  const full = `a=${"x".repeat(8190)}`;
  assert.equal(await baggage(`${full},b=1`), full);
  assert.equal(await baggage(`${full}x,b=1`), "b=1");
});
