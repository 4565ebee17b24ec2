// Each recipe in docs/authentication.md, run against an issuer on loopback that makes that
// provider's kind of token.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/sdk/client/auth.js";
import { on, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { freePort, root, tempDir } from "../harness/process.js";
import { issuer, newKey } from "./issuer.js";

const database = testSchema({ after });
const manual = readFileSync(join(root, "docs/authentication.md"), "utf8");
const key = await newKey("rsa", "RS256");

/** Follows the recipe under `heading`. Every host but the gateway's own becomes a loopback address. */
async function follow(t, heading, { path = "", keysPath, hosts = {} } = {}) {
  const discovery = `${path.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const login = await issuer(t, { path, discovery, keysPath, keys: [key] });
  const [, recipe] = manual.split(`### ${heading}\n`)[1].match(/```toml\n([^`]*)```/);
  const local = (origin) =>
    origin === "https://mcp.example.com" ? origin : (hosts[origin] ?? new URL(login.url).origin);
  const file = join(tempDir(t), "gateway.toml");
  writeFileSync(file, recipe.replaceAll(/https?:\/\/[^/"]+/g, local));
  const gateway = await serve(t, [...on(database), "--config", file, "--demo"]);
  const as = async (claims) => gateway.as(await login.bearer(claims));
  /** "accepted", or the cause of the refusal. */
  const verdict = async (claims) => {
    const response = await (await as(claims)).open("tools/list");
    return response.ok ? "accepted" : (await response.json()).error.message;
  };
  return { login, as, verdict, metadata: await discoverOAuthProtectedResourceMetadata(gateway.url) };
}

describe("the recipe for", { concurrency: 2 }, () => {
  test("Microsoft Entra ID takes both versions of its tokens, from users and services", async (t) => {
    const { login, as, verdict, metadata } = await follow(t, "Microsoft Entra ID", { path: "/TENANT/v2.0" });
    assert.deepEqual(
      [metadata.scopes_supported, metadata.authorization_servers],
      [["api://APP_ID/tools"], [login.url]],
    );
    const v2 = { ver: "2.0", tid: "TENANT", aud: "APP_ID", azp: "client", scp: "profile tools" };
    const v1 = {
      ver: "1.0",
      tid: "TENANT",
      aud: "api://APP_ID",
      appid: "client",
      scp: "tools",
      iss: new URL("/TENANT/", login.url).href,
    };
    const id = await (await as(v1)).start("echo", { text: "one owner" });
    assert.equal(await (await as(v2)).text(id), "one owner");

    assert.equal(await verdict({ ...v2, scp: undefined, roles: ["tools"] }), "accepted");
    assert.match(await verdict({ ...v2, scp: undefined }), /lacks a scope/);
    assert.match(await verdict({ ...v2, scp: "profile", roles: ["tools"] }), /lacks a scope/);
    assert.match(await verdict({ ...v2, scp: undefined, azp: undefined, roles: ["tools"] }), /ID token/);
    assert.match(await verdict({ ...v1, iss: new URL("/OTHER/", login.url).href }), /another issuer/);
    assert.match(await verdict({ ...v2, aud: "OTHER_APP" }), /another audience/);
  });

  test("Amazon Cognito takes the access tokens of one app client", async (t) => {
    const { verdict } = await follow(t, "Amazon Cognito", { path: "/POOL_ID" });
    const access = { aud: undefined, token_use: "access", client_id: "APP_CLIENT_ID", scope: "openid mcp/tools" };
    assert.equal(await verdict(access), "accepted");
    assert.equal(await verdict({ ...access, aud: "https://mcp.example.com/mcp" }), "accepted");
    assert.match(await verdict({ ...access, aud: "https://other.example.com" }), /another audience/);
    assert.match(await verdict({ ...access, client_id: "OTHER" }), /another audience/);
    assert.match(await verdict({ ...access, token_use: undefined }), /lacks aud/);
    assert.match(await verdict({ ...access, scope: "tools" }), /lacks a scope/);
    assert.match(await verdict({ aud: "APP_CLIENT_ID", token_use: "id" }), /ID token/);
  });

  test("Keycloak works when only its inner address can be reached", async (t) => {
    const unreachable = `https://127.0.0.1:${await freePort()}`;
    const { verdict, metadata } = await follow(t, "Keycloak", {
      keysPath: "/realms/acme/protocol/openid-connect/certs",
      hosts: { "https://login.example.com": unreachable },
    });
    const access = {
      iss: `${unreachable}/realms/acme`,
      aud: ["account", "https://mcp.example.com/mcp"],
      typ: "Bearer",
      nonce: "n",
    };
    assert.deepEqual(metadata.authorization_servers, [access.iss]);
    assert.equal(await verdict(access), "accepted");
    assert.match(await verdict({ ...access, typ: "ID" }), /ID token/);
    assert.match(await verdict({ ...access, typ: "DPoP", cnf: { jkt: "thumbprint" } }), /bound to a key/);
    assert.match(await verdict({ ...access, typ: "Refresh" }), /not an access token/);
  });

  test("Auth0 takes an audience with or without its final slash", async (t) => {
    const { verdict, metadata } = await follow(t, "Auth0", { path: "/" });
    assert.equal(metadata.resource, "https://mcp.example.com/");
    for (const aud of ["https://mcp.example.com/", "https://mcp.example.com"])
      assert.equal(await verdict({ aud }), "accepted");
    assert.match(await verdict({ aud: "https://mcp.example.com/other" }), /another audience/);
  });

  test("Okta finds the scopes in an array", async (t) => {
    const { verdict } = await follow(t, "Okta", { path: "/oauth2/default" });
    assert.equal(await verdict({ ver: 1, aud: "api://default", scp: ["openid", "tools"] }), "accepted");
    assert.match(await verdict({ ver: 1, aud: "api://default", scp: ["openid"], roles: ["tools"] }), /lacks a scope/);
  });

  test("Dex takes access tokens that look like ID tokens", async (t) => {
    const { verdict } = await follow(t, "Dex", { path: "/dex" });
    assert.equal(await verdict({ aud: "CLIENT_ID", at_hash: "x" }), "accepted");
    assert.match(await verdict({ aud: "CLIENT_ID", at_hash: "x", cnf: { jkt: "thumbprint" } }), /bound to a key/);
  });
});
