import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { cli, serve } from "../cli/program.js";
import { defer } from "../harness/cleanup.js";
import { cluster } from "../harness/cluster.js";
import { tempDir } from "../harness/process.js";
import { certificates } from "./certificates.js";

const file = { after };
const [authority, stranger] = await Promise.all([certificates(file), certificates(file)]);
const server = await cluster(file, { start: false });
const certificate = ({ cert, key }) => ({ ssl_cert_file: cert, ssl_key_file: key });
server.configure({
  ssl: "on",
  ssl_ca_file: authority.root,
  ...certificate(await authority.issue("db", "DNS:localhost")),
});
writeFileSync(
  join(server.data, "pg_hba.conf"),
  `local all all trust
   host all postgres 127.0.0.1/32 trust
   hostssl all app 127.0.0.1/32 scram-sha-256
   hostssl all holder 127.0.0.1/32 cert
   hostnossl all plain 127.0.0.1/32 trust`,
);
await server.start();
await server.sql(`create role app superuser login password 'p@ss/w:rd'; create role holder superuser login;
                  create role plain superuser login`);

const url = (query, who = "postgres", host = "localhost") =>
  `postgres://${who}@${host}:${server.port}/postgres?${query}`;
const app = `app:${encodeURIComponent("p@ss/w:rd")}`;
const HOME = tempDir(file);
const doctor = async (target, env) =>
  (await cli(["doctor", "--no-listen", "--database-url", target], { env: { HOME, ...env } })).stdout;

const VERIFIED = /^ok +tls +encrypted, and the server is verified/m;
const UNVERIFIED = /^ok +tls +encrypted, but/m;
const PLAIN = /^ok +tls +not encrypted/m;
const refused = (cause) => new RegExp(`^FAIL +connection .*${cause}`, "m");
const [ours, theirs] = [authority, stranger].map(({ root }) => `sslrootcert=${root}`);
const client = await authority.issue("holder", "DNS:holder");

for (const [name, target, expected, env] of [
  ["the default is TLS where the server has it", url(""), UNVERIFIED],
  ["the default falls back where pg_hba.conf forbids TLS", url("", "plain"), PLAIN],
  ["disable is plain", url("sslmode=disable"), PLAIN],
  ["allow moves to TLS where pg_hba.conf demands it", url("sslmode=allow", app), UNVERIFIED],
  ["require never falls back", url("sslmode=require", "plain"), refused("pg_hba.conf")],
  ["require verifies once it has a root", url(`sslmode=require&${theirs}`), refused("sslrootcert")],
  ["no-verify encrypts and checks nothing", url(`sslmode=no-verify&${theirs}`), UNVERIFIED],
  ["prefer with a root does not fall back past a bad certificate", url(theirs), refused("sslrootcert")],
  ["verify-ca ignores the name", url(`sslmode=verify-ca&${ours}`, "postgres", "127.0.0.1"), VERIFIED],
  ["verify-ca refuses another authority", url(`sslmode=verify-ca&${theirs}`), refused("sslrootcert")],
  [
    "verify-full checks the name",
    url(`sslmode=verify-full&${ours}`, "postgres", "127.0.0.1"),
    refused("not valid for name"),
  ],
  [
    "verify-full takes the name from host and the address from hostaddr",
    url(`sslmode=verify-full&${ours}&hostaddr=127.0.0.1`),
    VERIFIED,
  ],
  ["verify-full refuses what the system does not trust", url("sslmode=verify-full"), refused("sslrootcert")],
  [
    "sslrootcert=system uses the system's roots",
    url("sslrootcert=system"),
    VERIFIED,
    { SSL_CERT_FILE: authority.root },
  ],
  [
    "a missing root is named, not passed over",
    url("sslmode=require&sslrootcert=/missing"),
    refused("sslrootcert /missing"),
  ],
  ["channel binding works", url("sslmode=require&channel_binding=require&keepalives_count=3", app), UNVERIFIED],
  ["required channel binding refuses a login without it", url("channel_binding=require"), refused("channel binding")],
  ["a client certificate logs in", url(`sslcert=${client.cert}&sslkey=${client.key}`, "holder"), UNVERIFIED],
  ["a wrong password is named", url("", "app:wrong"), refused("password authentication failed")],
  ["a Unix socket needs no TLS", `host=${server.directory} port=${server.port} user=postgres sslmode=require`, PLAIN],
  [
    "PG* variables name a server",
    "postgres://",
    VERIFIED,
    {
      PGHOST: "localhost",
      PGPORT: server.port,
      PGUSER: "app",
      PGPASSWORD: "p@ss/w:rd",
      PGDATABASE: "postgres",
      PGSSLMODE: "verify-full",
      PGSSLROOTCERT: authority.root,
    },
  ],
]) {
  test(name, async () => assert.match(await doctor(target, env), expected));
}

test("a password comes from ~/.pgpass", async (t) => {
  const HOME = tempDir(t);
  writeFileSync(join(HOME, ".pgpass"), "localhost:*:*:app:p@ss/w\\:rd\n", { mode: 0o600 });
  assert.match(await doctor(url("", "app"), { HOME }), UNVERIFIED);
});

test("tasks and notifications work over verified TLS", async (t) => {
  const target = ["--database-url", url(`sslmode=verify-full&${ours}&channel_binding=require`, app)];
  assert.equal(await (await serve(t, [...target, "--demo"])).run("echo", { text: "private" }), "private");
  assert.match((await cli(["doctor", ...target])).stdout, /^ok +listen/m);
});

test("a host that accepts and says nothing is passed over", async (t) => {
  const silent = createServer((socket) => socket.resume());
  await new Promise((done) => silent.listen(0, "127.0.0.1", done));
  defer(t, () => silent.close());
  const first = `127.0.0.1:${silent.address().port}`;
  assert.match(await doctor(`postgres://u@${first}/d?connect_timeout=1`), refused("connect_timeout"));
  assert.match(await doctor(url("connect_timeout=1", "postgres", `${first},localhost`)), UNVERIFIED);
});

async function restart(settings) {
  await server.stop();
  server.configure(settings);
  await server.start();
}

test("a self-signed certificate with only a common name verifies, as with libpq", async () => {
  const own = await stranger.selfSigned("localhost");
  await restart(certificate(own));
  const query = `sslmode=verify-full&sslrootcert=${own.cert}`;
  assert.match(await doctor(url(query)), VERIFIED);
  assert.match(await doctor(url(query, "postgres", "127.0.0.1")), refused("not valid for name"));
  const other = await authority.selfSigned("localhost");
  assert.match(await doctor(url(`sslmode=verify-full&sslrootcert=${other.cert}`)), refused("sslrootcert"));
});

test("require takes a certificate with no extensions", async () => {
  await restart(certificate(await authority.issue("bare")));
  assert.match(await doctor(url("sslmode=require")), UNVERIFIED);
});

test("require refuses a server without TLS", async () => {
  await restart({ ssl: "off" });
  assert.match(await doctor(url("sslmode=require")), refused("does not support TLS"));
});
