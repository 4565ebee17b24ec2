import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { testSchema } from "../harness/database.js";
import { root, tempDir } from "../harness/process.js";
import { cli, on, serve, upstream } from "./program.js";

function config(t, text) {
  const path = join(tempDir(t), "gateway.toml");
  writeFileSync(path, text);
  return ["--config", path];
}

const schemaOf = async (args, env) =>
  (await cli(["migrate", "--print", ...args], { env })).stdout.match(/TABLE "(\w+)"/)[1];

test("a flag beats a variable, which beats the file", async (t) => {
  const file = config(t, 'schema = "from_file"');
  const env = { MCP_DURABLE_SCHEMA: "from_variable" };
  assert.equal(await schemaOf([]), "public");
  assert.equal(await schemaOf(file), "from_file");
  assert.equal(await schemaOf([], { MCP_DURABLE_CONFIG: file[1] }), "from_file");
  assert.equal(await schemaOf(file, env), "from_variable");
  assert.equal(await schemaOf([...file, "--schema", "from_flag"], env), "from_flag");
});

test("a file may be saved as Windows saves it, with underscores in its keys", async (t) => {
  assert.equal(await schemaOf(config(t, '\ufeffschema = "saved"\r\ntask_mode = "always"\r\n')), "saved");
});

test("a file sets the command, tables, lists and limits", async (t) => {
  const database = testSchema(t);
  const file = config(
    t,
    `database-url = "${database.url}"
     schema = "${database.schema}"
     command = ${JSON.stringify(upstream.slice(1))}
     ttl = "1h 30m"
     poll-interval = "250ms"
     max-request-bytes = "2 KiB"
     max-running-per-owner = 1
     allow-host = ["one.example", "two.example"]
     [tool]
     reveal = "never"
     [upstream-env]
     GREETING = "a=b, c"`,
  );
  const gateway = (await serve(t, file)).as({ host: "two.example" });
  const direct = await gateway.request("tools/call", { name: "reveal" });
  assert.equal(JSON.parse(direct.content[0].text).env.GREETING, "a=b, c");
  const wait = { file: join(tempDir(t), "go") };
  const { ttlMs, pollIntervalMs } = await gateway.get(await gateway.start("wait", wait));
  assert.deepEqual({ ttlMs, pollIntervalMs }, { ttlMs: 5_400_000, pollIntervalMs: 250 });
  await assert.rejects(gateway.start("wait", wait), /running/);
  await assert.rejects(gateway.start("reveal", { text: "x".repeat(3000) }), /2048/);
});

test("of options that exclude each other, the higher layer wins", async (t) => {
  const file = config(t, 'stdio = true\ncommand = ["false"]\ndata-dir = "unused"');
  const gateway = await serve(t, [...file, ...on(testSchema(t)), "--demo"]);
  assert.equal(await gateway.run("echo", { text: "over HTTP" }), "over HTTP");
});

test("a relative path starts at the file, and beats DATABASE_URL", async (t) => {
  const file = config(t, 'data-dir = "state"');
  const { stderr } = await cli(["tasks", "list", ...file], { env: { DATABASE_URL: testSchema(t).url } });
  assert.ok(stderr.includes(`no database in ${join(file[1], "../state")}`), stderr);
});

test("an error in the file gives the line and key, and never a password", async (t) => {
  for (const [text, expected] of [
    ['\n\nttl = "soon"', /line 3, key `ttl`: give a number and a unit/],
    ["\nttl = 90s", /line 2, key `ttl`: /],
    ['task-mod = "auto"', /line 1, key `task-mod`: .*did you mean `task-mode`/],
    ['[serve]\nttl = "1h"', /line 1: there is no option `serve`/],
    ['[tool]\na = "auto"\nb = "often"', /line 3, key `b`: .*not a task mode/],
    ['command = "node server.js"', /line 1, key `command`: .*array/],
    ['schema = ["a"]', /line 1, key `schema`: .*array/],
    ['\ntable = "tasks."', /line 2, key `table`: .*letters, digits/],
    ['schema\u00a0= "a"', /line 1, key `schema` .*U\+00A0/],
    ['[cache]\n"tools/call" = "5m"', /line 2: .*tools\/call cannot be cached/],
    ['isolate = "maybe"', /line 1, key `isolate`: .*boolean/],
    ['task-mode = "auto"\ntask_mode = "never"', /set twice/],
    ['database-url = "postgres://u:hunter2@127.0.0.1/d', /line 1, key `database-url`: /],
    ['database-url = "postgres://u:hunter2@127.0.0.1/d?sslmode=x"', /line 1, key `database-url`: .*sslmode/],
  ]) {
    const { code, stderr } = await cli(["migrate", "--print", ...config(t, text)]);
    assert.equal(code, 1, text);
    assert.match(stderr, expected);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});

test("an empty variable is refused, rather than turning authentication off", async () => {
  const { stderr } = await cli(["migrate", "--print"], { env: { MCP_DURABLE_AUTH_ISSUER: "" } });
  assert.match(stderr, /MCP_DURABLE_AUTH_ISSUER is empty/);
});

const page = (name) => readFileSync(join(root, "docs", name), "utf8");

test("the reference lists every option of serve, with the default in its help", async () => {
  const help = (await cli(["serve", "--help"])).stdout.replaceAll(/\n {9,}/g, " ");
  const options = [...help.matchAll(/^ {6}--([\w-]+).*?(?:\[default: (.*)\])?$/gm)].map(([, name, value]) => [
    name,
    value ?? "",
  ]);
  const rows = [
    ...page("configuration.md")
      .split("## Options")[1]
      .matchAll(/^\| `--([\w-]+).*?\|(.*?)\|/gm),
  ];
  assert.ok(options.length > 40);
  assert.deepEqual(rows.map(([, name, value]) => [name, value.replaceAll("`", "").trim()]).sort(), options.sort());
});

test("the program accepts every TOML file in the manual", async (t) => {
  const files = ["configuration.md", "authentication.md"].flatMap((name) => [
    ...page(name).matchAll(/```toml\n([^`]*)```/g),
  ]);
  assert.ok(files.length > 1);
  for (const [, text] of files) assert.equal((await cli(["migrate", "--print", ...config(t, text)])).stderr, "");
});
