// A slip of the upstream is put up with or logged, and harms at most its own call.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { say } from "../fixtures/server.js";
import { OWNER_HEADER, gateway, text } from "../harness/gateway.js";
import { until, within } from "../harness/wait.js";
import { envelope, scripted } from "./scripted.js";

const result = (words) => JSON.stringify(say(words));
const REPLY = `{"jsonrpc":"2.0","id":ID,"result":${result("fine")}}`;
const PROGRESS = '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"ID","progress":1}}';

/** What the upstream prints, and then the text of the reply or the error, and what is logged. */
const ON_STDIO = {
  "a plain line": [`Fetching the page\n${REPLY}`, "fine", /Fetching the page/],
  "text with no line break": [`50%...${REPLY}`, "fine", /50%\.\.\./],
  "JSON that is no message": [`{"id":HELD,"method":"GET"}\n{"id":HELD,"name":"a row"}\n42\n${REPLY}`, "fine", /a row/],
  "a byte order mark and a carriage return": [`\ufeff${REPLY}\r`, "fine"],
  "its id as a string": [REPLY.replace("ID", '"ID"'), "fine"],
  "a null error beside its result": [REPLY.replace('"result"', '"error":null,"result"'), "fine"],
  "a batch": [`[${PROGRESS},${REPLY}]`, "fine"],
  "its reply twice": [`${REPLY}\n${REPLY}`, "fine", /no request waits/],
  "a response with no id": [
    `{"jsonrpc":"2.0","id":null,"error":{"code":-32600}}\n${REPLY}`,
    "fine",
    /names no request/,
  ],
  "a malformed request with another call's id": [
    `{"jsonrpc":"2.0","id":HELD,"method":7}\n{"jsonrpc":"2.0","id":HELD,"method":"roots/list","params":[]}\n${REPLY}`,
    "fine",
    /skipped a request/,
  ],
  "an oversized request with another call's id": [
    `{"jsonrpc":"2.0","id":HELD,"method":"sampling/createMessage","params":{"text":"PADDING"}}\n${REPLY}`,
    "fine",
    /skipped a request.*over the limit/,
  ],
  "an oversized line": [`PADDING\n${REPLY}`, "fine", /cannot use a message.*over the limit/],
  "a reply that is not valid JSON": ['{"jsonrpc":"2.0","id":ID,"result":{"score":NaN}}', /not valid JSON/],
  "a reply with no result": ['{"jsonrpc":"2.0","id":ID}', /no result or error/],
};

test("an upstream on stdio", async (t) => {
  const upstream = [process.execPath, join(import.meta.dirname, "sloppy.js")];
  const node = await gateway(t, { upstream, flags: ["--auth-header", OWNER_HEADER, "--max-result-bytes", "10000"] });
  const [ada, bob] = ["ada", "bob"].map((owner) => node.client({ owner, tasks: false }));
  const status = async () => JSON.parse(text(await ada.call("status")));

  await t.test("that ends its list with an empty cursor is listed once", async () => {
    assert.equal((await status()).lists, 1);
    assert.equal((await ada.request("tools/list")).nextCursor, undefined);
  });

  for (const [name, [printed, expected, logged]] of Object.entries(ON_STDIO)) {
    await t.test(`that prints ${name} harms no other call`, async () => {
      const holding = bob.send("tools/call", { name: "hold" });
      await until("the other call to arrive", async () => (await status()).holds);
      const call = within("the reply", ada.call("print", { text: printed, padding: 200_000 }), 10_000);
      if (expected instanceof RegExp) await assert.rejects(call, expected);
      else assert.equal(text(await call), expected);
      await ada.call("release");
      assert.deepEqual((await holding).result?.content, say("released").content);
      if (logged) await node.child.waitFor(logged, 10_000);
    });
  }

  await t.test("has each malformed request refused", async () => {
    assert.deepEqual((await status()).responses, [-32600, -32600, -32600]);
  });

  await t.test("has bytes that are not UTF-8 replaced", async () => {
    const printed = { text: REPLY.replace("fine", "café"), encoding: "latin1" };
    assert.equal(text(await ada.call("print", printed)), "caf\ufffd");
  });

  await t.test("has the progress in a batch passed on", async () => {
    const params = { name: "print", arguments: { text: `[${PROGRESS},${REPLY}]` }, _meta: { progressToken: "mine" } };
    const { before } = await within("the reply", ada.send("tools/call", params), 10_000);
    assert.deepEqual(before[0].params, { progressToken: "mine", progress: 1 });
  });
});

const reply = ({ id }, words = "fine") => envelope({ id, result: say(words) });
const json = (it, body, type = "application/json") => it.response.writeHead(200, { "content-type": type }).end(body);

/** How the upstream answers a call, and then the text of the reply or the error. */
const OVER_HTTP = {
  "a batch": [(it) => json(it, `[${envelope({ method: "notifications/message", params: {} })},${reply(it)}]`), "fine"],
  "a batch in an event": [(it) => it.stream().end(`data: [${reply(it)}]\n\n`), "fine"],
  "the wrong media type and a byte order mark": [(it) => json(it, `\ufeff${reply(it)}`, "text/plain"), "fine"],
  "events that are no messages": [
    (it) => it.stream().end(`data: ping\n\nevent: x\ndata: 1\n\ndata: ${reply(it)}\n\n`),
    "fine",
  ],
  "another request's reply first": [
    (it) => it.stream().end(`data: ${reply({ id: 1 }, "no")}\n\ndata: ${reply(it)}\n\n`),
    "fine",
  ],
  "an unfinished last event": [(it) => it.stream().end(`data: ${reply(it)}`), "fine"],
  "an event that is not UTF-8": [(it) => it.stream().end(`data: ${reply(it, "café")}\n\n`, "latin1"), "caf\ufffd"],
  "202, and then on its own stream": [(it, own) => (it.status(202), own.write(`data: ${reply(it)}\n\n`)), "fine"],
  "an empty body": [(it) => it.status(200), /ended before its reply/],
  "a page": [(it) => json(it, "<html>", "text/html"), /ended before its reply/],
};

test("an upstream over HTTP", async (t) => {
  let own;
  const upstream = await scripted(t, (it) => {
    if (it.method === "GET") return (own = it.stream());
    if (it.method === "tools/call") return (OVER_HTTP[it.params.arguments.name][0](it, own), true);
  });
  const client = (await gateway(t, { upstream: upstream.url })).client({ tasks: false });
  for (const [name, [, expected]] of Object.entries(OVER_HTTP)) {
    await t.test(`that answers with ${name} leaves no call waiting`, async () => {
      const call = within("the reply", client.call("work", { name }), 10_000);
      if (expected instanceof RegExp) await assert.rejects(call, expected);
      else assert.equal(text(await call), expected);
    });
  }
});
