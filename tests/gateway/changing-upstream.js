// An upstream whose behaviour a test changes while it runs, through files in the folder $CONTROL.
import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { form, say } from "../fixtures/server.js";
import { serve } from "../fixtures/transports.js";

const file = (name) => join(process.env.CONTROL, name);

async function untilExists(name) {
  while (!existsSync(file(name))) await sleep(10);
}

const tools = {
  async deploy() {
    appendFileSync(file("runs"), "start\n");
    await untilExists("finish");
    return say("deployed");
  },

  /** Asks, takes the question back, and asks the same again. */
  async hesitate({ request, notify }) {
    request(form("Go on?"));
    await untilExists("withdraw");
    notify("notifications/cancelled", { requestId: "question-1" });
    await untilExists("ask");
    return say(JSON.stringify(await request(form("Go on?"))));
  },
};

serve({
  capabilities: { tools: {} },
  methods: {
    "tools/list": () => {
      const annotations = { idempotentHint: !existsSync(file("no-hint")) };
      return {
        tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" }, annotations })),
        ttlMs: 100,
        cacheScope: "public",
      };
    },
    "tools/call": ({ name }, context) => tools[name](context),
  },
});
