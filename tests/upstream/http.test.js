// An HTTP upstream behind real infrastructure: sessions that end, balancers, proxies and deploys.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { say } from "../fixtures/server.js";
import { CURRENT, OWNER_HEADER, OlderClient, collect, gateway, text } from "../harness/gateway.js";
import { until, within } from "../harness/wait.js";
import { envelope, introduction, scripted, serveHttp } from "./scripted.js";

const works = (it) => it.method === "tools/call" && it.json({ result: say("done") });
const plain = async (t, { url }, options) => (await gateway(t, { upstream: url, ...options })).client({ tasks: false });
const error = (message, code = -32000) => ({ error: { code, message } });

describe("an HTTP upstream", { concurrency: 3 }, () => {
  test("is not sent a call again, whatever its error says", async (t) => {
    const expired = error("checkout session has expired");
    const upstream = await scripted(t, (it) => {
      if (it.method !== "tools/call") return;
      const { status, anonymous } = it.params.arguments;
      return it.json({ ...expired, ...(anonymous && { id: null }) }, status);
    });
    const client = await plain(t, upstream);
    for (const [index, args] of [{ status: 400 }, { status: 404 }, { status: 400, anonymous: true }].entries()) {
      await assert.rejects(client.call("work", args), expired.error);
      assert.equal(upstream.requests("tools/call").length, index + 1);
    }
  });

  for (const status of [404, 400]) {
    test(`that says ${status} to a session it has forgotten gets the call once, in a new one`, async (t) => {
      const forgotten = new Set();
      let runs = 0;
      const upstream = await scripted(t, (it) => {
        if (forgotten.has(it.headers["mcp-session-id"])) return it.json({ id: null, ...error("Bad Request") }, status);
        return works(it) && ++runs;
      });
      const client = await plain(t, upstream);
      await client.call("work");
      upstream.seen.forEach(({ headers }) => headers["mcp-session-id"] && forgotten.add(headers["mcp-session-id"]));
      assert.deepEqual([text(await client.call("work")), runs], ["done", 2]);
    });
  }

  test("has a session for each older client, told that client's capabilities and ended with it", async (t) => {
    const upstream = await scripted(t, works);
    const node = await gateway(t, { upstream: upstream.url });
    const declared = [{ extensions: { "io.modelcontextprotocol/ui": {} }, sampling: { tools: {} } }, {}];
    for (const capabilities of declared) {
      const client = await OlderClient.connect(node.url, { capabilities });
      await client.call("work");
      assert.deepEqual(upstream.requests("initialize").at(-1).params.capabilities, capabilities);
      const session = upstream.requests("tools/call").at(-1).headers["mcp-session-id"];
      await fetch(node.url, { method: "DELETE", headers: { "mcp-session-id": client.headers["mcp-session-id"] } });
      await until("the end", () => upstream.requests("DELETE").some((it) => it.headers["mcp-session-id"] === session));
    }
  });

  test("behind a balancer gets each session's cookie back, beside the operator's", async (t) => {
    let replicas = 0;
    const upstream = await scripted(t, (it) => {
      if (it.method === "initialize") it.response.setHeader("set-cookie", `replica=${++replicas}; Path=/; HttpOnly`);
      const replica = it.headers["mcp-session-id"]?.split("-")[1];
      return replica && it.headers.cookie !== `key=operator; replica=${replica}` ? it.status(404) : works(it);
    });
    const flags = ["--auth-header", OWNER_HEADER, "--upstream-header", "Cookie: key=operator"];
    const node = await gateway(t, { upstream: upstream.url, flags });
    for (const owner of ["ada", "bob", "ada"]) await node.client({ owner, tasks: false }).call("work");
    assert.equal(replicas, 3);
  });

  test("that is shared learns each owner by --pass-owner, and never gets one's cookie from another", async (t) => {
    const script = (it) => it.method === "tools/call" && it.json({ result: say("") }, 200, { "set-cookie": "login=1" });
    const upstream = await scripted(t, script, { revision: CURRENT });
    const node = await gateway(t, { upstream: upstream.url, flags: ["--auth-header", OWNER_HEADER, "--pass-owner"] });
    for (const owner of ["ada", "bob"]) {
      const client = node.client({ owner, tasks: false, headers: { "mcp-durable-owner": "eve" } });
      await client.call("work", {}, { _meta: { "mcp-durable/owner": "eve" } });
      const { headers, params } = upstream.requests("tools/call").at(-1);
      assert.match(headers["mcp-durable-owner"], new RegExp(`${owner}$`));
      assert.deepEqual([params._meta["mcp-durable/owner"], headers.cookie], [headers["mcp-durable-owner"], undefined]);
    }
  });

  test("on loopback is reached directly, and otherwise an error names the proxy", async (t) => {
    const proxied = [];
    const proxy = new URL(
      await serveHttp(t, ({ url }, response) => (proxied.push(url), response.writeHead(403).end())),
    );
    const env = { HTTP_PROXY: proxy.origin, http_proxy: proxy.origin, NO_PROXY: "", no_proxy: "" };
    assert.equal(text(await (await plain(t, await scripted(t, works), { env })).call("work")), "done");
    assert.deepEqual(proxied, []);
    await assert.rejects(
      gateway(t, { upstream: "http://upstream.invalid/mcp", env }),
      new RegExp(`proxy ${proxy.host}`),
    );
  });

  test("has a broken stream resumed after its retry time, through a failing proxy", async (t) => {
    let [call, resumptions] = [undefined, 0];
    const upstream = await scripted(t, (it) => {
      if (it.method === "tools/call") return (call = it).stream().end("id: first\nretry: 1500\ndata:\n\n");
      if (it.headers["last-event-id"] !== "first") return;
      return ++resumptions === 1
        ? it.status(502)
        : it.stream().end(`data: ${envelope({ id: call.id, result: say("done") })}\n\n`);
    });
    assert.equal(text(await (await plain(t, upstream)).call("work")), "done");
    const [first, second] = upstream.seen.filter(({ headers }) => headers["last-event-id"]);
    assert.ok(first.at - call.at > 1400 && second.at - first.at > 1400);
  });

  test("has its own stream opened after a 503, and opened again where and when it says", async (t) => {
    let [gets, stream] = [0, undefined];
    const script = (it) => {
      if (it.method !== "GET") return;
      if (++gets === 1) return it.status(503);
      return gets === 2 ? it.stream().end("id: seen\nretry: 1500\ndata:\n\n") : (stream = it.stream());
    };
    const upstream = await scripted(t, script, { capabilities: { tools: { listChanged: true } } });
    const node = await gateway(t, { upstream: upstream.url });
    await until("the third try", () => stream, { timeout: 10_000 });
    const [, second, third] = upstream.requests("GET");
    assert.deepEqual([third.headers["last-event-id"], third.at - second.at > 1400], ["seen", true]);

    const { headers } = await OlderClient.connect(node.url);
    const session = { "mcp-session-id": headers["mcp-session-id"], accept: "text/event-stream" };
    const heard = await collect(t, (signal) => fetch(node.url, { headers: session, signal }));
    const notice = `data: ${envelope({ method: "notifications/tools/list_changed" })}\n\n`;
    await until("the change", () => (stream.write(notice), heard.seen.length > 0));
  });

  test("that is upgraded and rolled back in place loses no call", async (t) => {
    const upstream = await scripted(t, (it) => {
      const isCurrent = it.headers["mcp-protocol-version"] === CURRENT;
      if (upstream.revision === CURRENT && !isCurrent) return it.json(error("Unsupported version", -32022), 400);
      if (upstream.revision !== CURRENT && isCurrent) return it.json({ id: null, ...error("Bad Request") }, 400);
      return it.method === "tools/call" && it.json({ result: say(upstream.revision) });
    });
    const client = await plain(t, upstream);
    for (const revision of ["2025-11-25", CURRENT, "2025-06-18"]) {
      upstream.revision = revision;
      assert.equal(text(await client.call("work")), revision);
    }
  });

  test("is not taken for an older one because its first answer is 503", async (t) => {
    const script = (it) => {
      if (upstream.seen.length === 1) return it.status(503);
      return it.method === "initialize" ? it.json(introduction(it, { revision: "2025-11-25" })) : works(it);
    };
    const upstream = await scripted(t, script, { revision: CURRENT });
    await (await plain(t, upstream)).call("work");
    assert.equal(upstream.requests("tools/call")[0].headers["mcp-protocol-version"], CURRENT);
  });

  test("that turns a call away has it marked retryable, but not one that may have failed under it", async (t) => {
    const upstream = await scripted(t, (it) => it.method === "tools/call" && it.status(...it.params.arguments.answer));
    const client = await plain(t, upstream);
    const later = { "retry-after": "2" };
    for (const [answer, retryable] of [
      [[429], true],
      [[429, later], true],
      [[503, later], true],
      [[503], undefined],
    ]) {
      const { error } = await client.send("tools/call", { name: "work", arguments: { answer } });
      assert.deepEqual([error.message.match(/HTTP (\d+)/)[1], error.data?.retryable], [`${answer[0]}`, retryable]);
    }
  });

  test("that begins to mirror an argument has its list loaded again, and the call sent with the header", async (t) => {
    const script = (it) => {
      if (it.method !== "tools/call") return;
      return it.headers["mcp-param-region"] === "eu" ? works(it) : it.json(error("Header mismatch", -32020), 400);
    };
    const upstream = await scripted(t, script, { revision: CURRENT });
    const client = await plain(t, upstream);
    const properties = { region: { type: "string", "x-mcp-header": "Region" } };
    upstream.tools = [{ name: "work", inputSchema: { type: "object", properties } }];
    assert.equal(text(await client.call("work", { region: "eu" })), "done");
  });

  test("has its list loaded again once that has expired", async (t) => {
    const upstream = await scripted(t, works, { revision: CURRENT });
    await (await plain(t, upstream)).call("work");
    await until("a second load", () => upstream.requests("tools/list").length > 1, { timeout: 10_000 });
  });

  test("on HTTP+SSE that holds each POST runs calls side by side, and a 504 costs no result", async (t) => {
    const streams = [];
    const upstream = await scripted(t, (it) => {
      if (it.method === "GET")
        return streams[streams.push(it.stream()) - 1].write(`event: endpoint\ndata: /${streams.length - 1}\n\n`);
      if (it.path === "/mcp") return it.status(405);
      it.push = (message) => streams[it.path.slice(1)].write(`data: ${envelope({ id: it.id, ...message })}\n\n`);
      if (it.method === "tools/call") return true;
      if (it.id !== undefined) it.push(introduction(it, { ...upstream, revision: "2024-11-05" }));
      return it.status(202);
    });
    const client = await plain(t, upstream);
    const calls = ["a", "b"].map((name) => client.send("tools/call", { name: "work", arguments: { name } }));
    await until("both calls", () => upstream.requests("tools/call").length === 2, { timeout: 10_000 });
    const [first, second] = upstream.requests("tools/call");
    first.status(504);
    await client.request("tools/list");
    for (const it of [second, first]) it.push({ result: say(it.params.arguments.name) });
    second.status(202);
    assert.deepEqual(
      (await within("the replies", Promise.all(calls))).map(({ result }) => text(result)),
      ["a", "b"],
    );
  });
});
