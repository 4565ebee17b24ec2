import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { defer } from "../harness/cleanup.js";
import { accept, gateway, text } from "../harness/gateway.js";
import { built, run } from "../harness/process.js";
import { until } from "../harness/wait.js";

const upstream = [process.execPath, join(import.meta.dirname, "upstream.js")];
const flags = ["--task-mode", "always", "--log-format", "json"];
const [traceId, clientSpan] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const context = { traceparent: `00-${traceId}-${clientSpan}-01`, tracestate: "vendor=1", baggage: "tier=gold" };
const [SERVER, CLIENT] = [2, 3];

const attributes = (list) => Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));

/** An OTLP receiver on loopback. */
async function receiver(t) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, type: request.headers["content-type"], body: await buffer(request) });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
    OTEL_BSP_SCHEDULE_DELAY: "50",
  };
  const spansOf = ({ resource, scopeSpans }) =>
    scopeSpans.flatMap(({ spans }) =>
      spans.map((span) => ({ ...span, ...attributes(resource.attributes), ...attributes(span.attributes) })),
    );
  return {
    requests,
    env,
    jsonEnv: { ...env, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" },
    spans: () => requests.flatMap(({ body }) => JSON.parse(body).resourceSpans.flatMap(spansOf)),
  };
}

test("one trace spans client, gateway, upstream and SQL, and goes on where the task resumes", async (t) => {
  const otlp = await receiver(t);
  const node = (name, db) =>
    gateway(t, {
      db,
      upstream,
      flags,
      env: { ...otlp.jsonEnv, OTEL_SERVICE_NAME: name, RUST_LOG: "mcp_durable=debug" },
    });
  const a = await node("a");
  const id = await a.client().start("ask", { note: "private-argument" }, { _meta: context });
  await a.client().reach(id, "input_required");
  await a.child.stop();

  const b = await node("b", a.db);
  await b.client().answer(id, accept({ name: "private-answer" }));
  const seen = JSON.parse(text(await b.client().result(id)));
  await b.child.stop();

  const trace = otlp.spans().filter((span) => span.traceId === traceId);
  const byId = new Map(trace.map((span) => [span.spanId, span]));
  const path = (span) => (span.parentSpanId === clientSpan ? [span] : [...path(byId.get(span.parentSpanId)), span]);
  const describe = (span) => path(span).map((step) => `${step["service.name"]}: ${step.name}`);
  for (const span of trace)
    assert.ok(span.parentSpanId === clientSpan || byId.has(span.parentSpanId), `${span.name} is an orphan`);

  const [root, ...otherRoots] = trace.filter((span) => span.parentSpanId === clientSpan);
  assert.deepEqual(
    [root.kind, root["mcp.method.name"], root["gen_ai.tool.name"], otherRoots],
    [SERVER, "tools/call", "ask", []],
  );
  for (const [name, sent] of [
    ["a", seen.first],
    ["b", seen.last],
  ]) {
    const span = byId.get(sent.traceparent.split("-")[2]);
    assert.deepEqual(sent, { ...context, traceparent: `00-${traceId}-${span.spanId}-01` });
    assert.deepEqual(
      [span.kind, describe(span)],
      [CLIENT, ["a: tools/call ask", `${name}: task ask`, `${name}: tools/call ask`]],
    );
  }
  const statements = trace
    .filter((span) => span["db.system.name"] === "postgresql")
    .map((span) => describe(span).join(" > "));
  for (const expected of ["a: tools/call ask > a: create", "a: tools/call ask > b: task ask > b: finish"]) {
    assert.ok(statements.includes(expected), `${expected} is not among\n${statements.join("\n")}`);
  }

  assert.doesNotMatch(JSON.stringify(otlp.spans()) + a.child.stderr + b.child.stderr, /private-/);
  for (const line of a.child.stderr.trim().split("\n")) assert.ok(JSON.parse(line).level);
});

test("a batched statement links to each call it served, and errors are marked", async (t) => {
  const otlp = await receiver(t);
  const node = await gateway(t, { upstream, flags, env: otlp.jsonEnv });
  const client = node.client();
  const id = await client.start("broken");
  await client.result(id);
  await assert.rejects(client.get("missing"));
  const batch = await until("calls to share a statement", async () => {
    await Promise.all(Array.from({ length: 32 }, () => client.get(id)));
    return otlp.spans().find((span) => span.name === "read" && span["db.operation.batch.size"] > 1);
  });
  await node.child.stop();

  const spans = otlp.spans();
  const served = batch.links.map(({ spanId }) => spans.find((span) => span.spanId === spanId));
  assert.equal(new Set(served.map((span) => span.traceId)).size, Number(batch["db.operation.batch.size"]));
  for (const span of served) assert.deepEqual([span.name, span["service.name"]], ["tasks/get", "mcp-durable"]);
  const failed = (name, type) =>
    spans.find((span) => span.name === name && span["error.type"] === type && span.status.code === 2);
  assert.equal(failed("tasks/get", "-32602")["rpc.response.status_code"], "-32602");
  assert.ok(failed("task broken", "tool_error"));
});

test("spans go out as protobuf by default, and not for a trace that the client does not sample", async (t) => {
  const otlp = await receiver(t);
  const node = await gateway(t, { upstream, env: otlp.env });
  const unsampled = "ab".repeat(16);
  await node.client().call("tell", {}, { _meta: { traceparent: `00-${unsampled}-${clientSpan}-00` } });
  await node.client().call("tell", {}, { _meta: context });
  await node.child.stop();
  for (const { path, type } of otlp.requests) assert.deepEqual([path, type], ["/v1/traces", "application/x-protobuf"]);
  const exported = Buffer.concat(otlp.requests.map(({ body }) => body));
  assert.deepEqual(
    [traceId, unsampled].map((id) => exported.includes(id, 0, "hex")),
    [true, false],
  );
});

test("with tracing off the client's context reaches the upstream as it is, and a malformed one is dropped", async (t) => {
  const client = (await gateway(t, { upstream, flags })).client();
  const told = async (_meta) => JSON.parse(text(await client.result(await client.start("tell", {}, { _meta })))).last;
  assert.deepEqual(await told(context), context);
  assert.deepEqual(await told({ ...context, traceparent: "nonsense" }), { baggage: context.baggage });
});

test("an exporter that cannot be had gets a warning, and the others still export", async (t) => {
  const otlp = await receiver(t);
  for (const [name, value] of [
    ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
    ["OTEL_TRACES_EXPORTER", "zipkin"],
  ]) {
    const { code, stderr } = await run(built("mcp-durable"), ["migrate", "--print"], {
      env: { ...otlp.env, [name]: value },
    });
    assert.equal(code, 0);
    assert.match(stderr, new RegExp(`WARN ${name} \\w+ "${value}"`));
  }
  const node = await gateway(t, { env: { ...otlp.jsonEnv, OTEL_TRACES_EXPORTER: "otlp, console" } });
  await node.client().request("tools/list");
  await until("a span", () => otlp.spans().some(({ name }) => name === "tools/list"));
  assert.match(node.child.stderr, /OTEL_TRACES_EXPORTER names "console"/);
});
