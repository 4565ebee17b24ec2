// An OAuth issuer on loopback, whose tokens are made by an independent library.
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { defer } from "../harness/cleanup.js";

export const audience = "https://mcp.example/mcp";

export async function newKey(kid, alg = "ES256") {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return { kid, alg, privateKey, jwk: { ...(await exportJWK(publicKey)), kid, alg, use: "sig" } };
}

/** `keys` and `down` may be changed while it runs. */
export async function issuer(
  t,
  { path = "", discovery = "/.well-known/oauth-authorization-server", keys, keysPath = "/keys" } = {},
) {
  const it = { keys: keys ?? [await newKey("first")], down: false, fetches: 0 };
  const server = createServer((request, response) => {
    const json = (value) => response.setHeader("content-type", "application/json").end(JSON.stringify(value));
    if (it.down) return response.writeHead(500).end();
    if (request.url === discovery) return json({ issuer: it.url, jwks_uri: new URL(keysPath, it.url) });
    if (request.url !== keysPath) return response.writeHead(404).end();
    it.fetches++;
    json({ keys: [{ kty: "unheard-of" }, ...it.keys.map(({ jwk }) => jwk)] });
  });
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  defer(t, () => server.close().closeAllConnections());
  it.url = `http://127.0.0.1:${server.address().port}${path}`;
  it.flags = ["--auth-issuer", it.url, "--auth-audience", audience];

  /** The header that carries a token with these claims. */
  it.bearer = async (claims, { kid, alg, privateKey, typ } = it.keys[0]) => {
    const all = { iss: it.url, aud: audience, sub: "ada", exp: now() + 600, jti: crypto.randomUUID(), ...claims };
    return { authorization: `Bearer ${await new SignJWT(all).setProtectedHeader({ alg, kid, typ }).sign(privateKey)}` };
  };
  return it;
}

export const now = () => Math.floor(Date.now() / 1000);
