import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
} from "@modelcontextprotocol/sdk/client/auth.js";
import { UnsecuredJWT } from "jose";
import { cli, on, serve, upstream } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { Client, OlderClient, collect, listen } from "../harness/gateway.js";
import { freePort } from "../harness/process.js";
import { within } from "../harness/wait.js";
import { audience, issuer, newKey, now } from "./issuer.js";

const file = { after };
const database = testSchema(file);
const keys = await Promise.all(["ES256", "ES384", "RS256", "PS256", "EdDSA"].map((alg) => newKey(alg, alg)));
const login = await issuer(file, { keys });
const gateway = await serve(file, [...on(database), ...login.flags, ...upstream], { env: { RUST_LOG: "debug" } });
const list = (headers, to = gateway) => to.as(headers).open("tools/list");

test("a token signed with any listed algorithm is accepted", async () => {
  for (const key of keys) assert.equal((await list(await login.bearer({}, key))).status, 200, key.alg);
  assert.equal(
    (await list(await login.bearer({ aud: ["other", audience] }, { ...keys[1], kid: undefined }))).status,
    200,
  );
});

test("a bad token gets 401, with the cause", async () => {
  const unsigned = new UnsecuredJWT({ iss: login.url, aud: audience, sub: "ada", exp: now() + 600 }).encode();
  const publicAsSecret = { kid: "RS256", alg: "HS256", privateKey: Buffer.from(keys[2].jwk.n, "base64url") };
  for (const [headers, cause] of [
    [await login.bearer({ exp: now() - 120 }), "expired"],
    [await login.bearer({ nbf: now() + 120 }), "not valid yet"],
    [await login.bearer({ exp: undefined }), "lacks exp"],
    [await login.bearer({ aud: undefined }), "lacks aud"],
    [await login.bearer({ aud: "https://other.example" }), "another audience"],
    [await login.bearer({ iss: `${login.url}/other` }), "another issuer"],
    [await login.bearer({ sub: "" }), "no subject"],
    [await login.bearer({}, await newKey("ES256")), "not signed by a key of the issuer"],
    [await login.bearer({}, publicAsSecret), "algorithm"],
    [{ authorization: `Bearer ${unsigned}` }, "not a signed JWT"],
  ]) {
    const refusal = await list(headers);
    assert.equal(refusal.status, 401, cause);
    assert.match(
      refusal.headers.get("www-authenticate"),
      new RegExp(`error="invalid_token", error_description=".*${cause}`),
    );
  }
});

test("a token that shows itself to be no plain access token is refused", async () => {
  const typed = (typ) => ({ ...keys[0], typ });
  for (const [headers, cause] of [
    [await login.bearer({ at_hash: "x" }), "an ID token"],
    [await login.bearer({ nonce: "n" }), "an ID token"],
    [await login.bearer({ cnf: { jkt: "thumbprint" } }, typed("at+jwt")), "bound to a key"],
    [await login.bearer({ cnf: { "x5t#S256": "thumbprint" } }), "bound to a key"],
    [await login.bearer({}, typed("logout+jwt")), "not an access token"],
  ]) {
    const refusal = await list(headers);
    assert.equal(refusal.status, 401, cause);
    assert.match(refusal.headers.get("www-authenticate"), new RegExp(cause));
  }
  assert.equal((await list(await login.bearer({ nonce: "n", scope: "tools" }))).status, 200);
  assert.equal((await list(await login.bearer({ nonce: "n" }, typed("application/at+JWT")))).status, 200);
});

test("keys on loopback are never fetched through a proxy", async () => {
  const HTTP_PROXY = `http://127.0.0.1:${await freePort()}`;
  const env = { HTTP_PROXY, http_proxy: HTTP_PROXY, NO_PROXY: undefined, no_proxy: undefined };
  assert.match((await cli(["doctor", ...on(database), ...login.flags], { env })).stdout, /^ok +access/m);
});

test("a task stays its owner's when the token is refreshed, and no other subject's", async (t) => {
  const { id, finish } = await gateway.as(await login.bearer()).waiting(t);
  const bob = gateway.as(await login.bearer({ sub: "bob" }));
  await assert.rejects(bob.get(id), /not found/i);
  await assert.rejects(bob.cancel(id), /not found/i);
  finish();
  assert.equal(await gateway.as(await login.bearer({ exp: now() + 900 }, keys[2])).text(id), "done");
  const { stdout } = await cli(["tasks", "show", id, "--json", ...on(database)]);
  assert.equal(JSON.parse(stdout).owner, `${login.url}#ada`);
});

test("a stream of notifications closes when its token expires, and no sooner", async (t) => {
  const lasting = await login.bearer({ exp: Number.MAX_SAFE_INTEGER });
  const { id, finish } = await gateway.as(lasting).waiting(t);
  const subscribe = (headers) => listen(t, new Client(gateway.url, { headers }), { taskIds: [id] });
  const staying = await subscribe(lasting);
  const session = (await OlderClient.connect(gateway.url, { headers: lasting })).headers["mcp-session-id"];

  // Five seconds of the leeway are left.
  const brief = await login.bearer({ exp: now() - 25 });
  const older = collect(t, async (signal) => {
    const response = await fetch(gateway.url, {
      headers: { ...brief, "mcp-session-id": session, accept: "text/event-stream" },
      signal,
    });
    assert.equal(response.status, 200);
    return response;
  });
  const streams = await Promise.all([subscribe(brief), older]);
  await within("the streams to close", Promise.all(streams.map(({ ended }) => ended)));

  finish();
  await staying.find("the result", ({ params }) => params.status === "completed");
});

test("the token reaches neither the upstream, the database nor the log", async () => {
  const headers = await login.bearer();
  const id = await gateway.as(headers).start("reveal");
  await gateway.as(headers).reach(id, "completed");
  const { stdout } = await cli(["tasks", "show", id, "--json", ...on(database)]);
  assert.match(stdout, /received.*tools\/call/);
  assert.ok(!(stdout + gateway.child.stderr).includes(headers.authorization.split(".")[2]));
});

test("the challenge leads to the metadata at the public address, whose name is an allowed host", async () => {
  const { status, headers } = await list({ host: "mcp.example" });
  assert.equal(status, 401);
  assert.equal(
    headers.get("www-authenticate"),
    'Bearer resource_metadata="https://mcp.example/.well-known/oauth-protected-resource/mcp"',
  );
  const metadata = await discoverOAuthProtectedResourceMetadata(gateway.url);
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [audience, [login.url]]);
});

test("the official client finds the issuer and scopes, and a token needs them all", async (t) => {
  const tenant = await issuer(t, { path: "/tenant/", discovery: "/tenant/.well-known/openid-configuration" });
  const flags = ["--auth-issuer", tenant.url, "--auth-audience", "api://tasks", "--auth-scope", "read,run"];
  const scoped = await serve(t, [...on(database), ...flags, "--demo"]);
  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(await fetch(scoped.url, { method: "POST" }));
  const metadata = await discoverOAuthProtectedResourceMetadata(scoped.url, { resourceMetadataUrl });
  assert.deepEqual([scope, metadata.resource, metadata.authorization_servers], ["read run", scoped.url, [tenant.url]]);

  const attempt = async (claims) => list(await tenant.bearer({ aud: "api://tasks", ...claims }), scoped);
  assert.equal((await attempt({ scope: "run other read" })).status, 200);
  assert.equal((await attempt({ scp: ["read", "run"] })).status, 200);
  const lacking = await attempt({ scope: "read running" });
  assert.equal(lacking.status, 403);
  assert.match(lacking.headers.get("www-authenticate"), /error="insufficient_scope"/);
});

test("a new key works at once, a withdrawn one stops, and an outage of the issuer is ridden out", async (t) => {
  const rotating = await issuer(t);
  const node = await serve(t, [...on(database), ...rotating.flags, "--demo"]);
  const status = async (headers) => (await list(headers, node)).status;
  const old = await rotating.bearer();
  assert.equal(await status(old), 200);

  rotating.keys = [await newKey("second")];
  const tokens = await Promise.all(Array.from({ length: 10 }, () => rotating.bearer()));
  assert.deepEqual(
    await Promise.all(tokens.map(status)),
    tokens.map(() => 200),
  );
  assert.ok(rotating.fetches <= 3, `${rotating.fetches} fetches`);
  assert.equal(await status(old), 401);

  rotating.down = true;
  assert.equal(await status(await rotating.bearer({}, await newKey("third"))), 503);
  assert.equal(await status(await rotating.bearer()), 200);
});

test("an issuer that is misspelt, or has no metadata, stops the start", async () => {
  const start = async (url) =>
    (await cli(["serve", ...on(database), "--demo", "--auth-issuer", url, "--auth-audience", "a"])).stderr;
  assert.match(await start(`${login.url}/`), new RegExp(`calls itself "${login.url}"`));
  assert.match(await start(`${login.url}/missing`), /no metadata.*404/);
});
