// The operator's page, in a real Chromium.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { on } from "../cli/program.js";
import { defer } from "../harness/cleanup.js";
import { built, locate, start } from "../harness/process.js";

/** Starts `mcp-durable ui` on a `testSchema`. */
export async function ui(t, database, flags = []) {
  const child = start(t, built("mcp-durable"), ["ui", "--listen", "0", ...on(database), ...flags]);
  const [link, origin, secret] = await child.waitFor(/(http:\S+)\/#secret=(\w+)/, 60_000);
  return { child, link, origin, secret, at: (path) => `${origin}${path}#secret=${secret}` };
}

export async function browser(t) {
  // No name resolves, so the browser's own background requests stay on this machine.
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"];
  const launched = await chromium.launch({ executablePath: locate("chromium"), args });
  defer(t, () => launched.close());
  return launched;
}

/** Opens a tab. The test fails if a script throws, breaks the page's policy or asks another site. */
export async function open(t, launched, address, options) {
  const page = await launched.newPage({ viewport: { width: 1280, height: 860 }, ...options });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).origin !== new URL(address).origin && faults.push(request.url()),
  );
  defer(t, async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(address);
  return page;
}
