// Usage: node tests/ui/screenshot.js [FOLDER]
//
// Puts a small fleet under a minute of load and writes docs/ui.png. With FOLDER, it also writes
// every view there: light and dark, wide and narrow.
import { join } from "node:path";
import { test } from "node:test";
import { on, serve } from "../cli/program.js";
import { testSchema } from "../harness/database.js";
import { root } from "../harness/process.js";
import { sleep } from "../harness/wait.js";
import { browser, open, ui } from "./browser.js";

test("screenshots", async (t) => {
  const database = testSchema(t);
  const chromium = await browser(t);
  const upstream = ["--", process.execPath, join(import.meta.dirname, "showcase.js")];
  const node = (service, ...flags) =>
    serve(t, [
      ...on(database),
      "--auth-header",
      "x-owner",
      "--lease",
      "6s",
      "--service",
      service,
      ...flags,
      ...upstream,
    ]);
  const nodes = await Promise.all([
    node("reports"),
    node("reports"),
    node("media", "--concurrency", "2"),
    node("billing-v1"),
  ]);
  const start = (index, tool, args = {}) =>
    nodes[index].as({ "x-owner": `user-${1 + Math.floor(Math.random() * 9)}` }).start(tool, args);
  const site = await ui(t, database);

  for (let i = 0; i < 3; i++) await start(3, "approve_refund", { order: 1042 });
  await sleep(1000);
  await nodes[3].child.stop();
  for (let i = 0; i < 9; i++) await start(2, "render_video");
  let failed;
  for (let tick = 0; tick < 280; tick++) {
    const calls = Math.round(9 + 4 * Math.sin(tick / 22) + tick / 60 + 3 * Math.random());
    const sent = Array.from({ length: calls }, (_, index) => start(index % 2, "search_docs", { query: "leases" }));
    if (tick % 3 === 0) sent.push(start(1, "build_report", { quarter: "Q3" }));
    if (Math.random() < (tick > 150 && tick < 210 ? 0.8 : 0.08))
      failed = await start(0, "sync_calendar", { calendar: "team", days: 30 });
    await Promise.all([...sent, sleep(250)]);
  }
  const asking = await start(0, "approve_refund", { order: 1042, amount: 129.5 });

  const shoot = async (address, path, options, fullPage) => {
    const page = await open(t, chromium, site.at(address), options);
    await page.locator("h1").waitFor();
    await page.screenshot({ path, fullPage });
  };
  await shoot("/", join(root, "docs/ui.png"), { viewport: { width: 1280, height: 968 } });
  const [folder] = process.argv.slice(2);
  const views = folder
    ? { overview: "/", list: "/tasks?limit=12", failed: `/tasks/${failed}`, asking: `/tasks/${asking}` }
    : {};
  for (const [name, address] of Object.entries(views)) {
    for (const [colorScheme, width] of [
      ["light", 1280],
      ["dark", 1280],
      ["dark", 380],
    ]) {
      await shoot(
        address,
        join(folder, `${name}-${colorScheme}-${width}.png`),
        { colorScheme, viewport: { width, height: 720 } },
        true,
      );
    }
  }
});
