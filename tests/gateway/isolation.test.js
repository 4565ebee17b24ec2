// What one owner must never see of another's, and what an upstream must never see of the gateway's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { OWNER_HEADER, accept, fixture, gateway, text } from "../harness/gateway.js";
import { gated } from "./gated.js";

const upstream = fixture("--revision", "2025-11-25");
const flags = ["--auth-header", OWNER_HEADER, "--task-mode", "always"];
const chatty = { progressToken: "same", "io.modelcontextprotocol/logLevel": "debug" };

test("owners who share an older upstream's process", async (t) => {
  const node = await gateway(t, { upstream, flags });
  const [ada, bob] = ["ada", "bob"].map((owner) => node.client({ owner }));
  const [plainAda, plainBob] = ["ada", "bob"].map((owner) => node.client({ owner, tasks: false }));

  await t.test("get none of each other's progress, log lines or questions", async (t) => {
    const tool = gated(t);
    const waiting = plainAda.send("tools/call", { name: "wait", arguments: tool.args, _meta: chatty });
    await tool.noted("start");
    const bobs = await plainBob.send("tools/call", { name: "flood", arguments: { count: 1 }, _meta: chatty });
    assert.deepEqual(bobs.before.map(({ params }) => params.message), ["step 1"]);
    assert.deepEqual((await plainBob.send("tools/call", { name: "logs", _meta: chatty })).before, []);
    assert.match((await bob.reach(await bob.start("ask"), "failed")).error.message, /several calls.*--isolate/);
    tool.open();
    assert.deepEqual((await waiting).before.map(({ params }) => params.message ?? params.data), ["half way", "waiting"]);
  });

  await t.test("are not asked what they cannot answer", async () => {
    const unable = node.client({ owner: "ada", tasks: false, capabilities: {} });
    await assert.rejects(unable.call("ask"), /must declare the capability.*elicitation/);
  });

  await t.test("are not asked what could be a cancelled call's question, and then get a new process", async (t) => {
    const tool = gated(t);
    const cancelled = await ada.start("wait", tool.args);
    await tool.noted("start");
    await ada.cancel(cancelled);
    await tool.noted("cancelled");
    assert.match((await bob.reach(await bob.start("ask"), "failed")).error.message, /cancelled call/);
    const id = await bob.start("ask");
    await bob.answer(id, accept({}));
    await bob.result(id);
  });
});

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
  const hidden = { DATABASE_URL: db.url, PGPASSWORD: "secret", PGAPPNAME: "gateway", MCP_DURABLE_TTL: "1h", OTEL_EXPORTER_OTLP_HEADERS: "key=secret" };
  const env = { ...hidden, ORDINARY: "kept" };
  const node = await gateway(t, { db, upstream, env, flags: ["--upstream-env", "PGDATABASE=theirs"] });
  const seen = JSON.parse(text(await node.client({ tasks: false }).call("mirror"))).env;
  assert.deepEqual(Object.keys(hidden).filter((name) => name in seen), []);
  assert.ok(!Object.values(seen).includes(db.url));
  assert.deepEqual([seen.ORDINARY, seen.PGDATABASE], ["kept", "theirs"]);
});
