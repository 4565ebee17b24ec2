import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer as createProxy } from "node:http";
import { createServer } from "node:https";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { certificates } from "../deployments/certificates.js";
import { defer } from "../harness/cleanup.js";
import { handOver, postgresBin, unprivileged } from "../harness/cluster.js";
import { built, start, succeed, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";
import { cli, serve } from "./program.js";

const pidFile = (folder) => join(folder, "postgres/server/data/postmaster.pid");
const postmaster = (folder) => parseInt(readFileSync(pidFile(folder), "utf8"));

/** The flags for a data folder whose server is stopped when `t` ends, even if the test fails. */
function using(t, folder, bin = ["--postgres-bin", postgresBin()]) {
  defer(t, async () => {
    if (!existsSync(pidFile(folder))) return;
    process.kill(postmaster(folder), "SIGQUIT");
    await until("Postgres to stop", () => !existsSync(pidFile(folder)));
  });
  return bin;
}

/** Options that run the program as a user who is not root, with a home of their own. */
const user = (() => {
  const HOME = handOver(tempDir({ after }));
  const program = join(HOME, "mcp-durable");
  copyFileSync(built("mcp-durable"), program);
  return { program, cwd: HOME, env: { HOME, XDG_DATA_HOME: undefined, XDG_CACHE_HOME: undefined }, ...unprivileged() };
})();

describe("the private Postgres", { concurrency: 2 }, () => {
  test("is shared by gateways that start at once, survives kill -9, and stops with the last", async (t) => {
    // Too long for a socket's address, and below a folder that only this user can enter.
    const folder = join(tempDir(t), "a long name, with a comma ".repeat(4));
    const args = ["--demo", "--data-dir", folder, ...using(t, folder)];
    const [one, two] = await Promise.all([serve(t, args), serve(t, args)]);
    const id = await one.start("echo", { text: "kept" });
    assert.equal(await two.text(id), "kept");

    await one.child.stop();
    assert.equal((await two.get(id)).status, "completed");
    process.kill(postmaster(folder), "SIGKILL");
    assert.equal(await until("a new server", () => two.run("echo", { text: "again" })), "again");

    await two.child.stop("SIGKILL");
    const three = await serve(t, args);
    assert.equal(await three.text(id), "kept");

    // As in a power cut, nothing gets to tidy up.
    three.child.signal("SIGSTOP");
    process.kill(postmaster(folder), "SIGKILL");
    await three.child.stop("SIGKILL");
    // After a reboot, the number in the file can be any live process's.
    writeFileSync(
      pidFile(folder),
      readFileSync(pidFile(folder), "utf8").replace(/^\d+/, start(t, "sleep", ["600"]).pid),
    );
    const four = await serve(t, args);
    assert.equal(await four.text(id), "kept");
    await four.child.stop();
    assert.ok(!existsSync(pidFile(folder)));
  });

  test("is in the user's data folder, for that user alone, whatever PG* says", async (t) => {
    const data = process.platform === "darwin" ? "Library/Application Support" : ".local/share";
    const folder = join(user.env.HOME, data, "mcp-durable");
    using(t, folder);
    const env = { ...user.env, PATH: `${postgresBin()}:/usr/bin:/bin`, PGPORT: "1", PGSSLMODE: "verify-full" };
    assert.match((await cli(["tasks", "list"], { ...user, env })).stderr, /there is no database in/);
    const gateway = await serve(t, ["--demo"], { ...user, env });
    const id = await gateway.start("echo", { text: "mine" });

    assert.equal(statSync(join(folder, "postgres")).mode & 0o777, 0o700);
    const tcpAddress = readFileSync(pidFile(folder), "utf8").split("\n")[5];
    assert.equal(tcpAddress, "");
    await gateway.child.stop();
    assert.match((await cli(["tasks", "list"], { ...user, env })).stdout, new RegExp(id));
    assert.ok(!existsSync(pidFile(folder)));
  });

  const major = [18, 14].find(
    (it) => process.env[`TEST_POSTGRES_${it}_BIN`] && !existsSync(`/usr/lib/postgresql/${it}`),
  );
  const skip = (!major || process.platform !== "linux") && "it needs a Postgres that is not installed";
  test("is downloaded when the machine lacks its version, and checked", { skip }, async (t) => {
    const bin = process.env[`TEST_POSTGRES_${major}_BIN`];
    const folder = handOver(tempDir(t));
    const args = ["migrate", "--data-dir", folder];
    assert.equal((await cli([...args, ...using(t, folder, ["--postgres-bin", bin])], user)).code, 0);

    const releases = await mockReleases(t, major, bin);
    const options = { ...user, env: { ...user.env, ...releases.env, PATH: "/usr/bin:/bin" } };
    releases.damaged = true;
    assert.match((await cli(args, options)).stderr, /the download failed.*--database-url.*hash/i);
    releases.damaged = false;
    const fetched = await cli(args, options);
    assert.equal(fetched.code, 0, fetched.stderr);
    assert.match(fetched.stderr, new RegExp(`Downloading Postgres ${major}`));
    assert.deepEqual(await cli(args, options), { ...fetched, stderr: "" });
  });
});

/** A loopback proxy that plays the release site itself, and forwards nothing. */
async function mockReleases(t, major, bin) {
  const folder = tempDir(t);
  mkdirSync(join(folder, "postgresql/bin"), { recursive: true });
  for (const name of ["postgres", "initdb"]) {
    writeFileSync(join(folder, "postgresql/bin", name), `#!/bin/sh\nexec "${bin}/${name}" "$@"\n`, { mode: 0o755 });
  }
  await succeed("tar", ["-czf", "archive", "postgresql"], { cwd: folder });
  const archive = readFileSync(join(folder, "archive"));
  const name = `postgresql-${major}.1.0-${(await succeed("rustc", ["--print", "host-tuple"])).trim()}.tar.gz`;

  const filler = { url: "", id: 1, node_id: "", label: "", content_type: "", state: "", size: 1, download_count: 0 };
  const asset = (name) => ({ ...filler, name, browser_download_url: `https://api.github.com/${name}` });
  const links = { assets_url: "", upload_url: "", html_url: "", name: "", draft: false, prerelease: false };
  const release = { ...filler, ...links, tag_name: `${major}.1.0`, assets: [name, `${name}.sha256`].map(asset) };
  const mock = { damaged: false };
  const content = (path) => {
    if (path.endsWith(".sha256")) return createHash("sha256").update(archive).digest("hex");
    if (path.endsWith(".tar.gz")) return mock.damaged ? archive.subarray(1) : archive;
    return JSON.stringify(/[?&]page=1\b/.test(path) ? [release] : []);
  };

  const authority = await certificates(t);
  const { cert, key } = await authority.issue("site", "DNS:api.github.com");
  const site = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (asked, reply) => {
    reply.setHeader("connection", "close").end(content(asked.url));
  });
  const proxy = createProxy().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    site.emit("connection", socket);
  });
  await new Promise((done) => proxy.listen(0, "127.0.0.1", done));
  defer(t, () => proxy.close());
  const HTTPS_PROXY = `http://127.0.0.1:${proxy.address().port}`;
  const unset = { NO_PROXY: undefined, no_proxy: undefined, SSL_CERT_DIR: undefined, GITHUB_TOKEN: undefined };
  return Object.assign(mock, {
    env: { HTTPS_PROXY, https_proxy: HTTPS_PROXY, SSL_CERT_FILE: authority.root, ...unset },
  });
}
