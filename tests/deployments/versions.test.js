// A smoke test. `just postgres-versions` runs the whole contract suite on each.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, serve } from "../cli/program.js";
import { cluster } from "../harness/cluster.js";

for (const major of [14, 18]) {
  const bin = process.env[`TEST_POSTGRES_${major}_BIN`];
  test(`a task runs on Postgres ${major}`, { skip: !bin && `TEST_POSTGRES_${major}_BIN is not set` }, async (t) => {
    const args = ["--database-url", (await cluster(t, { bin })).url];
    assert.equal(await (await serve(t, ["--demo", ...args])).run("echo", { text: "stored" }), "stored");
    const { code, stdout } = await cli(["doctor", ...args]);
    assert.equal(code, 0, stdout);
    assert.match(stdout, new RegExp(`Postgres ${major}[^]*ok +listen`));
  });
}
