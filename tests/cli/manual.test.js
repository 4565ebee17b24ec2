// What the README and the manual tell a newcomer to paste.
import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { defer } from "../harness/cleanup.js";
import { testSchema } from "../harness/database.js";
import { everything, gateway } from "../harness/gateway.js";
import { built, root, succeed } from "../harness/process.js";

const page = (path) => readFileSync(join(root, path), "utf8");
const block = (path, language) => page(path).match(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``))[1];

test("the README's client configuration gives a client with no task support a task", async (t) => {
  const { url, schema } = testSchema(t);
  const { args } = JSON.parse(block("README.md", "json")).mcpServers.everything;
  // The installed copy stands in for `npx`, which would fetch one.
  const local = [...args.slice(0, args.indexOf("--") + 1), ...everything()];
  const env = { MCP_DURABLE_DATABASE_URL: url, MCP_DURABLE_SCHEMA: schema };
  const client = new Client({ name: "newcomer", version: "1" });
  await client.connect(new StdioClientTransport({ command: built("mcp-durable"), args: local, env, stderr: "ignore" }));
  defer(t, () => client.close());

  const slow = { name: "trigger-long-running-operation", arguments: { duration: 2, steps: 2 } };
  const [taskId] = (await client.callTool(slow)).content[0].text.match(/[0-9a-v]{37}/);
  const { content } = await client.callTool({ name: "task_wait", arguments: { taskId } });
  assert.match(content[0].text, /completed/);
});

test("the server page's request returns a task, and the pg_cron statement sweeps it", async (t) => {
  const { url, db } = await gateway(t, { flags: ["--no-sweep"] });
  const curl = block("docs/server.md", "sh").replace("http://127.0.0.1:5320/mcp", url);
  assert.equal(JSON.parse(await succeed("sh", ["-c", curl])).result.resultType, "task");

  await db.sql(`UPDATE ${db.table} SET discard_after = now()`);
  const [, sweep] = block("docs/tasks.md", "sql").match(/'(SELECT .*)'\);/);
  assert.deepEqual(Object.values((await db.sql(sweep.replace("public", db.schema)))[0]), ["1"]);
});

test("every link between pages leads somewhere", () => {
  const broken = globSync(["*.md", "docs/*.md"], { cwd: root }).flatMap((path) =>
    [...page(path).matchAll(/\]\((?!https?:)([^)#]+)/g)]
      .filter(([, target]) => !existsSync(join(root, dirname(path), target)))
      .map(([, target]) => `${path}: ${target}`),
  );
  assert.deepEqual(broken, []);
});
