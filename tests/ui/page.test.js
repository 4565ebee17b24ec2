import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";
import { cli, on, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { accept, fixture } from "../harness/gateway.js";
import { proxy } from "../harness/proxy.js";
import { until } from "../harness/wait.js";
import { browser, open, ui } from "./browser.js";
import { withSteps } from "./steps.js";

const file = { after };
const database = testSchema(file);
const node = (service) =>
  serve(file, [...on(database), "--auth-header", "x-owner", "--lease", "3s", "--service", service, "--", ...fixture()]);
const [chromium, gateway, retired] = await Promise.all([browser(file), node("reports"), node("retired")]);
const site = await ui(file, database);
const visit = (t, path, options) => open(t, chromium, site.at(path), options);
const ada = gateway.as({ "x-owner": "ada" });
const ended = async (client, status, ...call) => (await client.reach(await client.start(...call), status)).taskId;

await ended(retired.as({ "x-owner": "ada" }), "input_required", "ask");
await retired.child.stop();
const failed = await ended(ada, "failed", "fail", { code: -32000, message: "the disk is full" });
const asked = await ada.start("ask", { questions: ["Name?", "Town?"] });
await ada.answer(asked, accept({ name: "Lovelace" }));

const region = (page, name) => page.getByRole("region", { name, exact: true });
const shows = (place, text) => place.getByText(text).first().waitFor();
const listed = (page, ids) =>
  until(
    `the list to be ${ids}`,
    async () => (assert.deepEqual(await page.locator("tbody td:first-child code").allTextContents(), ids), true),
  );

test("the overview names what needs attention, lists the nodes, and charts work as it is done", async (t) => {
  const page = await visit(t, "/");
  await shows(region(page, "Needs attention"), "1 task of ask in retired");
  await shows(region(page, "Needs attention"), "Error: the disk is full");
  await shows(region(page, "Nodes"), `process ${gateway.child.pid}`);
  assert.equal(page.url(), `${site.origin}/`);

  const throughput = page.getByRole("img", { name: /^Throughput/ });
  await until("the chart to rise", async () => {
    await gateway.as({ "x-owner": "load" }).run("echo", { text: "x" });
    return parseFloat((await throughput.getAttribute("aria-label")).split(" ")[1]) > 2;
  });
  await page.getByRole("link", { name: "1 recent task of fail in reports" }).click();
  assert.equal(page.url(), `${site.origin}/tasks/${failed}`);
});

test("the list's filters and pages live in the address", async (t) => {
  const bob = gateway.as({ "x-owner": "bob & co" });
  const first = await ended(bob, "completed", "echo", { text: "x" });
  const second = await ended(bob, "completed", "raw", { json: { content: [], isError: true } });
  const page = await visit(t, "/tasks");
  await page.getByRole("textbox", { name: "Owner" }).fill("bob & co");
  await page.keyboard.press("Enter");
  await listed(page, [second, first]);
  await page.getByRole("combobox", { name: "Cause" }).selectOption("tool-error");
  await listed(page, [second]);
  assert.equal(new URL(page.url()).search, "?cause=tool-error&owner=bob+%26+co");
  await page.reload();
  await listed(page, [second]);
  await page.goBack();
  await listed(page, [second, first]);
  assert.deepEqual(
    [
      await page.getByRole("combobox", { name: "Cause" }).inputValue(),
      await page.getByRole("textbox", { name: "Owner" }).inputValue(),
    ],
    ["", "bob & co"],
  );

  await page.goto(`${page.url()}&limit=1`);
  await page.getByRole("link", { name: "Older" }).click();
  await listed(page, [first]);
  await page.getByLabel("Tool", { exact: true }).fill("no such tool");
  await page.keyboard.press("Enter");
  await shows(page, "No task matches");
});

test("a task's page shows its questions, answers and steps, and follows it to its outcome", async (t) => {
  const page = await visit(t, `/tasks/${asked}`);
  for (const text of ["Name?", "Lovelace", "Town?", "Open"]) await shows(region(page, "Questions"), text);
  await page.getByRole("button", { name: "Delete" }).focus();
  await ada.answer(asked, accept({ name: "London" }));
  await shows(region(page, "Outcome"), "London");

  const id = await withSteps(t, database);
  await page.goto(site.at(`/tasks/${id}`));
  for (const text of ["reserve", "12345678901234567890", "charge", "Begun, not finished"])
    await shows(region(page, "Steps"), text);
  const { stdout } = await cli(["tasks", "show", id, ...on(database)]);
  assert.match(
    stdout,
    /^step +reserve\n.*\n +result +\{"seat":12345678901234567890\}\nstep +charge\n.*\n +result +begun/m,
  );
});

test("by keyboard alone a task is found, cancelled, retried and deleted, each after a confirmation", async (t) => {
  const id = await ada.start("wait", { ms: 600_000 });
  const page = await visit(t, "/");
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const choose = async (name) => {
    const button = page.getByRole("button", { name, exact: true });
    await button.waitFor();
    await until(
      `the focus to reach ${name}`,
      async () => (await press("Tab"), button.evaluate((it) => it.matches(":focus"))),
    );
    await press("Enter");
    await page.getByRole("dialog", { name: `${name} this task?` }).waitFor();
  };
  await press("/");
  await page.keyboard.type(`${id}\n`);
  for (const refusal of ["Escape", "Enter"]) await choose("Cancel").then(() => press(refusal));
  assert.equal((await ada.get(id)).status, "working");

  await choose("Cancel").then(() => press("Tab", "Enter"));
  await shows(page, "Cancelled by an operator");
  assert.equal((await ada.get(id)).status, "cancelled");
  await choose("Retry").then(() => press("Tab", "Enter"));
  await shows(region(page, "Details"), "Retry of");
  const retry = page.url().split("/").at(-1);
  assert.equal((await ada.get(retry)).status, "working");
  await choose("Delete").then(() => press("Tab", "Enter"));
  await shows(page, "The task is deleted.");
  await assert.rejects(ada.get(retry), /not found/);
  await page.goBack();
  await shows(page, "There is no such task");
  assert.match(
    site.child.stderr,
    new RegExp(`task ended id="${id}".*cancelled-by-operator[^]*task deleted id="${retry}"`),
  );
});

test("users' text stays text", async (t) => {
  const markup = '<b id="user">bold</b>';
  const id = await ended(gateway.as({ "x-owner": markup }), "failed", "fail", {
    code: 1,
    message: `${markup} \u202e\u001b`,
  });
  const page = await visit(t, "/");
  for (const path of ["/", `/tasks?owner=${encodeURIComponent(markup)}`, `/tasks/${id}`]) {
    await page.goto(site.origin + path);
    await shows(page, `${markup} \\u202e\\u001b`);
    assert.equal(await page.locator("#user").count(), 0);
  }
});

test("a large result is shown in part, and downloads whole", async (t) => {
  const bytes = 4 << 20;
  const id = await ended(ada, "completed", "large", { bytes });
  const page = await visit(t, `/tasks/${id}`);
  await shows(region(page, "Outcome"), "Only the first 16 KiB are shown");
  assert.ok((await page.content()).length < 40_000);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).click(),
  ]);
  assert.equal(JSON.parse(readFileSync(await download.path(), "utf8")).outcome.content[0].text.length, bytes);
});

test("each view is accessible in light and dark, and fits a narrow window", async (t) => {
  const backgrounds = [];
  for (const [colorScheme, width] of [
    ["light", 1280],
    ["dark", 340],
  ]) {
    const page = await visit(t, "/", { colorScheme, viewport: { width, height: 800 } });
    for (const path of ["/", "/tasks?owner=ada", `/tasks/${failed}`]) {
      await page.goto(site.origin + path);
      await page.locator("h1").waitFor();
      const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${path} ${colorScheme}: ${id} ${nodes[0].html}`),
        [],
      );
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, path);
    }
    const background = () => page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    backgrounds.push(await background());
    await page.getByRole("button", { name: "Switch between light and dark" }).click();
    await page.reload();
    backgrounds.push(await background());
  }
  const [light, dark] = backgrounds;
  assert.notEqual(light, dark);
  assert.deepEqual(backgrounds, [light, dark, dark, light]);
});

test("without the secret, the page says where to get it", async (t) => {
  const page = await open(t, chromium, `${site.origin}/tasks`);
  await shows(page, "Open the link that `mcp-durable ui` printed");
  await page.goto(site.at("/tasks"));
  await region(page, "Tasks").waitFor();
});

test("the page is clear when the database is down, has no schema or is empty, and recovers by itself", async (t) => {
  const empty = testSchema(t);
  const link = await proxy(t, empty.url);
  link.refuse();
  const page = await open(t, chromium, (await ui(t, { ...empty, url: link.url }, ["--patience", "100ms"])).link);
  await shows(page.getByRole("alert"), "The database is not answering.");
  link.restore();
  await shows(page.getByRole("alert"), "does not exist");
  await cli(["migrate", ...on(empty)]);
  for (const text of ["All is well", "No node is running"]) await shows(page, text);
  await page.getByRole("link", { name: "Tasks" }).click();
  await shows(page, "No tasks yet");

  link.refuse();
  await shows(page.getByRole("alert"), "What is shown may be out of date.");
  link.restore();
  await page.getByRole("alert").waitFor({ state: "hidden" });
});
