import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cli, on, send, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { ui } from "./browser.js";

const file = { after };
const database = testSchema(file);
const gateway = await serve(file, [...on(database), "--demo"]);
const id = await gateway.start("greet");
const [page, other] = await Promise.all([ui(file, database), ui(file, database)]);
const authorization = `Bearer ${page.secret}`;
const status = async (path, headers, method) => (await send(page.origin + path, { headers, method })).status;

test("data needs this run's secret", async () => {
  for (const path of ["/api/overview", "/api/tasks", `/api/tasks/${id}`, `/api/tasks/${id}/whole`]) {
    assert.equal(await status(path, { authorization }), 200, path);
    for (const headers of [{}, { authorization: "Bearer " }, { authorization: `Bearer ${other.secret}` }]) {
      assert.equal(await status(path, headers), 401, path);
    }
  }
});

test("Host must name this machine, on any port, and Origin must be the page's own", async () => {
  for (const host of ["localhost:9", "[::1]:9"]) assert.equal(await status("/api/tasks", { authorization, host }), 200);
  for (const host of ["ops.example", "localhost.example", "127.0.0.1.example"]) {
    for (const path of ["/", "/api/tasks"]) assert.equal(await status(path, { authorization, host }), 403, host);
  }
  for (const origin of [other.origin, "https://ops.example", "null"]) {
    assert.equal(await status(`/api/tasks/${id}/delete`, { authorization, origin }, "POST"), 403, origin);
  }
  assert.equal(await status(`/api/tasks/${id}/delete`, {}, "POST"), 401);
  assert.equal(await status(`/api/tasks/${id}/delete`, { authorization }), 404);
  assert.equal((await gateway.get(id)).taskId, id);
});

test("an address beyond loopback is refused", async () => {
  const { code, stderr } = await cli(["ui", "--listen", "0.0.0.0:0", ...on(database)], { timeout: 20_000 });
  assert.equal(code, 1);
  assert.match(stderr, /only on loopback/);
});

test("a filter that is not understood is refused by name, not passed over", async () => {
  for (const [query, cause] of [
    ["onwer=ada", /onwer/],
    ["status=done", /done.*status/],
    ["newer-than=5", /a unit/],
  ]) {
    const response = await send(`${page.origin}/api/tasks?${query}`, { headers: { authorization } });
    assert.equal(response.status, 400);
    assert.match((await response.json()).error, cause);
  }
});
