// A certificate authority for one test.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { handOver } from "../harness/cluster.js";
import { succeed, tempDir } from "../harness/process.js";

export async function certificates(t) {
  const folder = handOver(tempDir(t));
  const openssl = (...args) => succeed("openssl", args, { cwd: folder });
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  const request = (name, ...more) =>
    openssl("req", ...newKey, "-subj", `/CN=${name}`, "-keyout", `${name}.key`, ...more);
  const files = (name) => ({ cert: handOver(join(folder, `${name}.crt`)), key: handOver(join(folder, `${name}.key`)) });

  async function selfSigned(name) {
    await request(
      name,
      "-x509",
      "-days",
      "2",
      "-addext",
      "keyUsage=keyCertSign,digitalSignature",
      "-out",
      `${name}.crt`,
    );
    return files(name);
  }

  /** Without `names`, it has no extensions, as in Postgres's manual. */
  async function issue(name, names) {
    await request(name, "-out", "request");
    writeFileSync(join(folder, "extensions"), `subjectAltName=${names}`);
    const signer = ["-CA", "root.crt", "-CAkey", "root.key", "-CAcreateserial", "-days", "2"];
    await openssl(
      "x509",
      "-req",
      "-in",
      "request",
      ...signer,
      ...(names ? ["-extfile", "extensions"] : []),
      "-out",
      `${name}.crt`,
    );
    return files(name);
  }

  return { root: (await selfSigned("root")).cert, selfSigned, issue };
}
