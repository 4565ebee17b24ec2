// A second implementation of the handle format, from docs/handles.md and node:crypto alone.
import { createCipheriv, createHmac } from "node:crypto";

const hmac = (key, data) => createHmac("sha256", key).update(data).digest();

function bigEndian(value, length) {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

const prefixed = (text, length) => [bigEndian(Buffer.byteLength(text), length), Buffer.from(text)];

export const keyId = (secret) => hmac(secret, "mcp-durable key id").subarray(0, 4);

/** The nonce of a sealed or single-use handle. */
export const nonceOf = (handle) => Buffer.from(handle, "base64url").subarray(11, 27);

export function encodeHandle({ secret, purpose, owner = "", payload, expiresAt, sealed, singleUse, nonce }) {
  const kind = 0x10 + (sealed ? 1 : 0) + (singleUse ? 2 : 0);
  const header = Buffer.concat([
    bigEndian(kind, 1),
    keyId(secret),
    bigEndian(expiresAt, 6),
    ...(sealed || singleUse ? [nonce] : []),
  ]);
  const body = Buffer.concat([...prefixed(purpose, 1), ...prefixed(owner, 2), Buffer.from(payload)]);
  if (!sealed) {
    const tag = hmac(hmac(secret, "mcp-durable signing"), Buffer.concat([header, body]));
    return Buffer.concat([header, body, tag.subarray(0, 16)]).toString("base64url");
  }
  const key = hmac(hmac(secret, "mcp-durable sealing"), header);
  const cipher = createCipheriv("chacha20-poly1305", key, Buffer.alloc(12), { authTagLength: 16 });
  cipher.setAAD(header, { plaintextLength: body.length });
  return Buffer.concat([header, cipher.update(body), cipher.final(), cipher.getAuthTag()]).toString("base64url");
}
