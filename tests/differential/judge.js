// Runs cells of the matrix. Each scenario is played directly and through a gateway, and the two
// records are compared. The direct run, the client processes and the HTTP servers serve many cells.
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { testSchema } from "../harness/database.js";
import { gateway, httpUpstream, serveArgs } from "../harness/gateway.js";
import { built, tempDir } from "../harness/process.js";
import { unlisted } from "./allowed.js";
import { BARE } from "./scenarios.js";
import { Visit } from "./visit.js";

/** Runs `work` with a scope of its own for clean-up, in place of a test's context. */
async function scoped(work) {
  const actions = [];
  try {
    return await work({ after: (action) => actions.push(action) });
  } finally {
    for (const action of actions) await action();
  }
}

function remember(cache, key, make) {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key);
}

/** One server on one transport. Its cells run one after another, because they share its journal. */
class Bench {
  records = new Map();

  static async open(t, server, transport) {
    const base = realpathSync(tempDir(t));
    const site = { folder: join(base, "files"), journal: join(base, "journal") };
    mkdirSync(site.folder);
    await server.prepare?.(site);
    const command = server.command(site, transport);
    const upstream = transport === "stdio" ? command : (await httpUpstream(t, command)).url;
    return Object.assign(new Bench(), { server, transport, site, upstream, db: testSchema(t), log: join(base, "log") });
  }

  /** Each SDK does something else with a child's standard error, so a shell sends it to a file. */
  spawned(command) {
    writeFileSync(this.log, "");
    return { transport: "stdio", command: ["sh", "-c", 'exec "$@" 2>>"$0"', this.log, ...command] };
  }

  async visit(client, target, { bare = false, mode, direct }) {
    const visit = new Visit(client, this.site, mode);
    const records = {};
    try {
      await visit.connect({ ...target, bare });
      records.greeting = { greeting: visit.greeting };
      for (const [name, scenario] of Object.entries(bare ? BARE : this.server.scenarios)) {
        const { listed } = (direct ?? records)["list tools"] ?? {};
        if ((scenario.tool && !listed?.[scenario.tool]) || (scenario.client && scenario.client !== client.name))
          continue;
        records[name] = await visit.play(scenario, direct?.[name]);
      }
    } finally {
      await visit.close();
    }
    return records;
  }

  direct(client, bare) {
    const { transport, upstream } = this;
    return remember(this.records, `${client.name} ${bare}`, () =>
      this.visit(client, transport === "stdio" ? this.spawned(upstream) : { transport, url: upstream }, { bare }),
    );
  }

  /** Runs cells that have the same route and mode. Over HTTP their clients take turns on one gateway. */
  async run(cells, clientOf, report) {
    const [{ route, mode }] = cells;
    const { db, upstream } = this;
    const flags = [
      "--task-mode",
      mode.taskMode,
      "--task-after",
      "300ms",
      "--poll-interval",
      "20ms",
      ...(mode.taskTools ? ["--task-tools"] : []),
    ];
    await scoped(async (t) => {
      const node = route.front === "http" && (await gateway(t, { db, upstream, flags }));
      const command = [
        "env",
        "MCP_DURABLE_NO_DETACH=true",
        built("mcp-durable"),
        ...serveArgs({ db, upstream, flags: ["--stdio", ...flags] }),
      ];
      for (const cell of cells) {
        const client = clientOf(cell.client);
        const direct = await this.direct(client, mode.bare);
        const logged = node.child?.stderr.length;
        const through = await this.visit(client, node ? { transport: "http", url: node.url } : this.spawned(command), {
          bare: mode.bare,
          mode,
          direct,
        }).catch((error) => ({ greeting: { failed: error.message } }));
        const log = node ? node.child.stderr.slice(logged) : readFileSync(this.log, "utf8");
        report({
          cell,
          log,
          direct,
          through,
          scenarios: Object.keys(direct).length,
          differences: unlisted(cell, direct, through),
        });
      }
    });
  }
}

/**
 * Runs the cells, `lanes` servers at a time. `report` gets `{ cell, scenarios, differences, log }` for
 * each, where `differences` are those that allowed.js does not list.
 */
export async function judge(t, cells, report, lanes = 4) {
  const started = new Map();
  const clientOf = (client) => remember(started, client, () => ({ ...client, session: client.start(t) }));
  const benches = Map.groupBy(cells, ({ server, route }) => `${server.name} ${route.back}`).values();
  async function lane() {
    for (const group of benches) {
      await scoped(async (t) => {
        const bench = await Bench.open(t, group[0].server, group[0].route.back);
        for (const alike of Map.groupBy(group, ({ route, mode }) => `${route.name} ${mode.name}`).values())
          await bench.run(alike, clientOf, report);
      });
    }
  }
  await Promise.all(Array.from({ length: lanes }, lane));
}
