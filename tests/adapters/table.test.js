// One table of cases, run against the gateway and every adapter.
import { test } from "node:test";
import calls from "./cases/calls.js";
import losses from "./cases/losses.js";
import order from "./cases/order.js";
import questions from "./cases/questions.js";
import steps from "./cases/steps.js";
import stored from "./cases/stored.js";
import { disturbs, openFleet, Player } from "./player.js";
import { TARGETS } from "./targets.js";

const CASES = Object.entries({ ...order, ...losses, ...steps, ...calls, ...questions, ...stored });

for (const [name, target] of Object.entries(TARGETS)) {
  test(name, { concurrency: 4 }, async (t) => {
    const shared = await openFleet(t, target);
    const play = async (t, { steps }) => {
      const own = {
        proxied: steps.some((step) => step.database),
        leaseMs: steps.some((step) => step.kill) ? 2500 : 30_000,
      };
      await new Player(t, disturbs({ steps }) ? await openFleet(t, target, own) : shared).play(steps);
    };
    const cases = CASES.filter(([, { needs }]) => target.has.includes(needs));
    await Promise.all(cases.map(([title, each]) => t.test(title, (t) => play(t, each))));
  });
}
