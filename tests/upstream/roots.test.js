// A client's roots limit a file server through the gateway exactly as they do directly.
import assert from "node:assert/strict";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { defer } from "../harness/cleanup.js";
import { testSchema } from "../harness/database.js";
import { OlderClient, gateway, serveArgs, text } from "../harness/gateway.js";
import { built, root, succeed, tempDir } from "../harness/process.js";
import { until } from "../harness/wait.js";

const FILES = ["home/project/notes.txt", "home/private.txt", "other/plans.txt"];
const server = join(root, "tests/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const filesystem = (...folders) => [process.execPath, server, ...folders];

function tree(t) {
  const top = realpathSync(tempDir(t));
  for (const folder of ["home/project", "other"]) mkdirSync(join(top, folder), { recursive: true });
  for (const file of FILES) writeFileSync(join(top, file), file);
  const read = (client, file) => client.callTool({ name: "read_text_file", arguments: { path: join(top, file) } });
  return {
    path: (folder) => join(top, folder),
    roots: (folder) => ({ roots: [{ uri: pathToFileURL(join(top, folder)).href }] }),
    readAll: (client) => Promise.all(FILES.map((file) => read(client, file))),
  };
}

const allowed = (results) => results.filter(({ isError }) => !isError).map(text);

/** The README's desktop entry around a command. A slow machine must not turn these calls into tasks. */
function desktop(t, upstream, flags = []) {
  const all = ["--stdio", "--task-tools", "--task-after", "1m", ...flags];
  return [built("mcp-durable"), ...serveArgs({ db: testSchema(t), upstream, flags: all })];
}

/** A client on the SDK 1.x. `roots()` gives its roots; without that it declares none. */
async function connect(t, [command, ...args], roots) {
  const capabilities = roots ? { roots: { listChanged: true } } : {};
  const client = Object.assign(new Client({ name: "desktop", version: "1" }, { capabilities }), { log: "" });
  if (roots) client.setRequestHandler(ListRootsRequestSchema, roots);
  const transport = new StdioClientTransport({ command, args, stderr: "pipe" });
  transport.stderr.on("data", (text) => (client.log += text));
  defer(t, () => client.close());
  await client.connect(transport);
  return client;
}

describe("the desktop set-up over a file server", { concurrency: 2 }, () => {
  for (const [name, folders, flags] of [
    ["a folder argument", ["home"]],
    ["no folder argument", []],
    ["--isolate", ["home"], ["--isolate"]],
  ]) {
    test(`with ${name} allows and denies what a direct connection does`, async (t) => {
      const files = tree(t);
      const command = filesystem(...folders.map(files.path));
      let folder = "home/project";
      const roots = () => files.roots(folder);
      const [direct, through] = await Promise.all(
        [command, desktop(t, command, flags)].map((it) => connect(t, it, roots)),
      );

      for (const [round, expected] of [FILES[0], FILES[2]].entries()) {
        // The gateway is asked at once: no call may slip in before the roots apply.
        const results = await files.readAll(through);
        await until("the roots to apply", () => direct.log.split("Updated allowed").length > round + 1);
        assert.deepEqual(results, await files.readAll(direct));
        assert.deepEqual(allowed(results), [expected]);
        folder = "other";
        await Promise.all([direct, through].map((client) => client.sendRootsListChanged()));
      }
    });
  }

  test("leaves the folder argument in force for a client with no roots", async (t) => {
    const files = tree(t);
    const client = await connect(t, desktop(t, filesystem(files.path("home"))));
    assert.deepEqual(allowed(await files.readAll(client)), FILES.slice(0, 2));
  });

  test("holds a restarted server to the same roots", async (t) => {
    const files = tree(t);
    const home = files.path("home");
    const client = await connect(t, desktop(t, filesystem(home)), () => files.roots("home/project"));
    await files.readAll(client);
    const processes = (await succeed("ps", ["-A", "-ww", "-o", "pid=,args="]))
      .split("\n")
      .map((it) => it.trim().split(" "));
    const servers = processes.filter(([, ...command]) => `${command}` === `${filesystem(home)}`);
    assert.equal(servers.length, 1);
    process.kill(Number(servers[0][0]), "SIGKILL");
    assert.deepEqual(allowed(await until("the restart", () => files.readAll(client))), [FILES[0]]);
  });

  test("asks a client of the current revision for its roots before each call", async (t) => {
    const files = tree(t);
    const [command, ...args] = desktop(t, filesystem(files.path("home")));
    const options = { capabilities: { roots: {} }, versionNegotiation: { mode: { pin: "2026-07-28" } } };
    const client = new Client2({ name: "desktop", version: "1" }, options);
    let folder = "home/project";
    client.setRequestHandler("roots/list", () => files.roots(folder));
    defer(t, () => client.close());
    await client.connect(new Stdio2({ command, args, stderr: "ignore" }));
    assert.deepEqual(allowed(await files.readAll(client)), [FILES[0]]);
    folder = "other";
    assert.deepEqual(allowed(await files.readAll(client)), [FILES[2]]);
  });
});

test("a remote client's roots never widen the folders that the operator gave a command", async (t) => {
  const files = tree(t);
  const node = await gateway(t, { upstream: filesystem(files.path("home")), flags: ["--isolate"] });
  const client = await OlderClient.connect(node.url, { capabilities: { roots: { listChanged: true } } });
  const onMessage = ({ id }) => id && client.post({ id, result: files.roots("other") });
  client.callTool = ({ name, arguments: args }) => client.call(name, args, {}, { onMessage });
  for (let round = 0; round < 2; round++) {
    assert.deepEqual(allowed(await files.readAll(client)), FILES.slice(0, 2));
    await client.post({ method: "notifications/roots/list_changed" });
  }
});
