// What one owner must never see of another's, and what an upstream must never see of the gateway's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, accept, fixture, gateway, httpUpstream, text } from "../harness/gateway.js";
import { gated } from "./gated.js";

const upstream = fixture("--revision", "2025-11-25");
const flags = ["--auth-header", OWNER_HEADER, "--task-mode", "always"];
const chatty = { progressToken: "same", "io.modelcontextprotocol/logLevel": "debug" };

test("owners who share an older upstream's process", async (t) => {
  const node = await gateway(t, { upstream, flags });
  const [ada, bob] = ["ada", "bob"].map((owner) => node.client({ owner }));
  const [plainAda, plainBob] = ["ada", "bob"].map((owner) => node.client({ owner, tasks: false }));

  const pid = async (client) => JSON.parse(text(await client.call("mirror"))).pid;

  await t.test("get their own progress, and no log line or question that could be another's", async (t) => {
    const [late, running] = [gated(t), gated(t)];
    assert.equal(await pid(plainAda), await pid(plainBob));
    await plainAda.call("linger", late.args);
    const waiting = plainBob.send("tools/call", { name: "wait", arguments: running.args, _meta: chatty });
    await running.noted("start");
    late.open();
    await late.noted("over");
    running.open();
    const { before, result } = await waiting;
    assert.deepEqual([before.map(({ params }) => params.message), text(result)], [["half way"], "waited"]);
    assert.match(late.journal()[0], /names no call/);
  });

  await t.test("each get a process from the first question on, and are asked side by side", async () => {
    const ids = [await ada.start("ask", { questions: ["Ada?"] }), await bob.start("ask", { questions: ["Bob?"] })];
    assert.equal((await bob.answer(ids[1], accept({}))).request.params.message, "Bob?");
    assert.equal((await ada.answer(ids[0], accept({}))).request.params.message, "Ada?");
    await Promise.all([ada.result(ids[0]), bob.result(ids[1])]);
    assert.notEqual(await pid(plainAda), await pid(plainBob));
  });

  await t.test("are not asked what they cannot answer", async () => {
    const unable = node.client({ owner: "ada", tasks: false, capabilities: {} });
    await assert.rejects(unable.call("ask"), /must declare the capability.*elicitation/);
  });
});

test("an owner who is alone in an older upstream's process", async (t) => {
  const node = await gateway(t, { upstream, flags });
  const [ada, plainAda] = [node.client({ owner: "ada" }), node.client({ owner: "ada", tasks: false })];
  const pid = async (client) => JSON.parse(text(await client.call("mirror"))).pid;
  const first = await pid(plainAda);

  await t.test("is asked while other calls are open", async (t) => {
    const tool = gated(t);
    const waiting = await ada.start("wait", tool.args);
    await tool.noted("start");
    const id = await ada.start("ask");
    await ada.answer(id, accept({ name: "Ada" }));
    assert.deepEqual(JSON.parse(text(await ada.result(id))), [accept({ name: "Ada" })]);
    tool.open();
    await ada.result(waiting);
  });

  await t.test("is asked again by the right call if the one that carried the question ends", async (t) => {
    const [asking, carrier] = [gated(t), gated(t)];
    const id = await ada.start("ask_later", asking.args);
    await asking.noted("start");
    const other = await ada.start("wait", carrier.args);
    await carrier.noted("start");
    asking.open();
    await ada.reach(other, "input_required");
    carrier.open();
    await ada.answer(id, accept({ name: "Ada" }));
    assert.deepEqual(JSON.parse(text(await ada.result(id))), accept({ name: "Ada" }));
  });

  await t.test("keeps that process, and its state, when another owner comes", async () => {
    assert.notEqual(await pid(node.client({ owner: "bob", tasks: false })), first);
    assert.equal(await pid(plainAda), first);
  });
});

for (const revision of ["2025-11-25", "2024-11-05"]) {
  test(`each owner has a session of their own at an HTTP upstream of ${revision}`, async (t) => {
    const { url } = await httpUpstream(t, fixture("--revision", revision, "--http", "0"));
    const node = await gateway(t, { upstream: url, flags: ["--auth-header", OWNER_HEADER] });
    const [ada, bob] = ["ada", "bob"].map((owner) => node.client({ owner, tasks: false }));
    const swap = async (client, value) => text(await client.call("swap", { value }));
    assert.deepEqual([await swap(ada, "Ada's"), await swap(bob, "Bob's"), await swap(ada, "")], ["", "", "Ada's"]);
  });
}

test("--isolate gives each concurrent call a process, and no process two owners", async (t) => {
  const node = await gateway(t, { upstream, flags: [...flags, "--isolate", "--max-processes", "2"] });
  const clients = ["ada", "bob"].map((owner) => node.client({ owner }));
  const pid = async (owner) => JSON.parse(text(await node.client({ owner, tasks: false }).call("mirror"))).pid;
  const ids = await Promise.all(clients.map((client, index) => client.start("ask", { questions: [`For ${index}?`] })));
  await Promise.all(clients.map((client, index) => client.reach(ids[index], "input_required")));

  await assert.rejects(pid("ada"), /all 2 upstream processes are busy/);
  const queued = await clients[0].start("echo", { text: "in turn" });
  for (const [index, client] of clients.entries()) {
    assert.equal((await client.answer(ids[index], accept({ index }))).request.params.message, `For ${index}?`);
    assert.deepEqual(JSON.parse(text(await client.result(ids[index]))), [accept({ index })]);
  }
  assert.equal(text(await clients[0].result(queued)), "in turn");

  const pids = [await pid("ada"), await pid("ada"), await pid("bob"), await pid("eve")];
  assert.equal(pids[0], pids[1]);
  assert.equal(new Set(pids).size, 3);
});

test("the upstream's environment holds nothing of the gateway's", async (t) => {
  const db = testSchema(t);
  const hidden = {
    DATABASE_URL: db.url,
    PGPASSWORD: "secret",
    PGAPPNAME: "gateway",
    MCP_DURABLE_TTL: "1h",
    OTEL_EXPORTER_OTLP_HEADERS: "key=secret",
  };
  const env = { ...hidden, ORDINARY: "kept" };
  const node = await gateway(t, { db, upstream, env, flags: ["--upstream-env", "PGDATABASE=theirs"] });
  const seen = JSON.parse(text(await node.client({ tasks: false }).call("mirror"))).env;
  assert.deepEqual(
    Object.keys(hidden).filter((name) => name in seen),
    [],
  );
  assert.ok(!Object.values(seen).includes(db.url));
  assert.deepEqual([seen.ORDINARY, seen.PGDATABASE], ["kept", "theirs"]);
});
