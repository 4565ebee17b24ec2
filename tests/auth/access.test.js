import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cli, on, send, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { freePort } from "../harness/process.js";

const file = { after };
const database = [...on(testSchema(file)), "--demo"];
const status = async (gateway, headers, how) => (await gateway.as(headers, how).open("tools/list")).status;
const [open, proxied] = await Promise.all([
  serve(file, database),
  serve(file, [
    ...database,
    "--auth-header",
    "X-Owner",
    "--allow-host",
    "MCP.example:443",
    "--allow-origin",
    "https://app.example/",
  ]),
]);

test("by default the address is loopback", async () => {
  assert.match((await cli(["doctor", ...database])).stdout, /^ok +access +127\.0\.0\.1:5320, with one local owner/m);
});

test("an unsafe or half-made set-up is refused", async () => {
  const exposed = ["--listen", "0.0.0.0:0"];
  const header = ["--auth-header", "x-owner"];
  for (const [args, cause] of [
    [[...database, ...exposed], /needs authentication/],
    [[...database, ...exposed, ...header], /--trusted-proxy/],
    [["--demo", ...exposed, ...header, "--trusted-proxy", "127.0.0.1"], /--database-url, or --data-dir/],
    [[...database, "--auth-audience", "a"], /need --auth-issuer/],
    [[...database, "--auth-issuer", "http://127.0.0.1:1"], /needs --auth-audience/],
    [[...database, "--trusted-proxy", "127.0.0.1"], /needs --auth-header/],
    [[...database, ...header, "--auth-issuer", "http://127.0.0.1:1"], /not both/],
    [[...database, "--allow-origin", "app.example"], /not an origin/],
  ]) {
    const { code, stderr } = await cli(["serve", ...args]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
  }
});

test("without authentication there is one owner, whom no header can name", async () => {
  const id = await open.start("echo", { text: "local" });
  assert.equal(await open.as({ "x-owner": "bob" }).text(id), "local");
  await assert.rejects(proxied.as({ "x-owner": "local" }).get(id), /not found/i);
  assert.equal(await status(proxied, { "x-owner": "(local)" }), 403);
});

test("the header must name exactly one owner", async () => {
  assert.equal(await status(proxied, { "x-owner": "ada" }), 200);
  assert.equal(await status(proxied, {}), 401);
  assert.equal(await status(proxied, { "x-owner": "" }), 401);
  assert.equal(await status(proxied, { "x-owner": ["ada", "bob"] }), 400);
});

test("only a trusted proxy may send it", { skip: process.platform !== "linux" }, async (t) => {
  const gateway = await serve(t, [...database, "--auth-header", "x-owner", "--trusted-proxy", "127.0.0.2/31"]);
  assert.equal(await status(gateway, { "x-owner": "ada" }, { localAddress: "127.0.0.3" }), 200);
  assert.equal(await status(gateway, { "x-owner": "ada", "x-forwarded-for": "127.0.0.3" }), 403);
});

test(
  "with authentication, the metrics are only for the addresses named",
  { skip: process.platform !== "linux" },
  async (t) => {
    const scrape = async ({ url }, how) => (await send(new URL("/metrics", url), how)).status;
    const relayed = { "x-forwarded-for": "127.0.0.9" };
    assert.equal(await scrape(open, {}), 200);
    assert.equal(await scrape(open, { headers: relayed }), 403);
    // This is how a request looks after nginx's plain `proxy_pass` on the same machine.
    assert.equal(await scrape(proxied, {}), 403);
    const scraped = await serve(t, [...database, "--auth-header", "x-owner", "--allow-metrics", "127.0.0.2/31"]);
    assert.equal(await scrape(scraped, { localAddress: "127.0.0.3" }), 200);
    assert.equal(await scrape(scraped, { localAddress: "127.0.0.3", headers: relayed }), 403);
    assert.equal(await scrape(scraped, {}), 403);
  },
);

test("--metrics-listen serves this machine on a port of its own, and leaves the clients' port closed", async (t) => {
  const port = await freePort();
  const flags = ["--auth-header", "x-owner", "--metrics-listen", `${port}`];
  const gateway = await serve(t, [...database, ...flags]);
  const url = `http://127.0.0.1:${port}/metrics`;
  assert.match(await (await send(url)).text(), /^mcp_durable_listener_up/m);
  assert.equal((await send(url, { headers: { host: "mcp.example" } })).status, 403);
  const refused = await send(new URL("/metrics", gateway.url));
  assert.equal(refused.status, 403);
  assert.match(await refused.text(), /--metrics-listen/);
});

test("Host must be localhost, an address or an allowed name", async () => {
  for (const host of ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:5320"])
    assert.equal(await status(open, { host }), 200, host);
  for (const host of ["mcp.example", "localhost.example", "127.0.0.1.example:80"])
    assert.equal(await status(open, { host }), 403, host);
  assert.equal(await status(proxied, { host: "mcp.example:8443", "x-owner": "ada" }), 200);
  assert.equal((await send(new URL("/metrics", open.url), { headers: { host: "mcp.example" } })).status, 403);
});

test("Origin must be the gateway's own or an allowed one", async () => {
  assert.equal(await status(open, { origin: new URL(open.url).origin }), 200);
  for (const origin of ["https://app.example", "http://localhost:1", "null"])
    assert.equal(await status(open, { origin }), 403, origin);
});

test("a page of an allowed origin can make its call and read the reply", async () => {
  const origin = "https://app.example";
  const preflight = (origin) =>
    send(proxied.url, { method: "OPTIONS", headers: { origin, "access-control-request-headers": "mcp-method" } });
  const { status, headers } = await preflight(origin);
  assert.deepEqual(
    [status, headers.get("access-control-allow-origin"), headers.get("access-control-allow-headers")],
    [204, origin, "mcp-method"],
  );
  const reply = await proxied.as({ origin, "x-owner": "ada" }).open("tools/list");
  assert.deepEqual([reply.status, reply.headers.get("access-control-allow-origin")], [200, origin]);
  const refused = await preflight("https://other.example");
  assert.deepEqual([refused.status, refused.headers.get("access-control-allow-origin")], [403, null]);
});
