// The whole suite in one process, with cases side by side: `node --test tests/contract/all.js`.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { describe } from "node:test";
import { hostName } from "./suite/driver.js";

// `require` loads each file inside the suite; `import()` would return too late.
const load = createRequire(import.meta.url);

describe(`the contract on ${hostName}`, { concurrency: 6 }, () => {
  for (const file of readdirSync(import.meta.dirname)) {
    if (file.endsWith(".test.js")) load(`./${file}`);
  }
});
