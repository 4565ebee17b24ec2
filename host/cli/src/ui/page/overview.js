// The first view: how the fleet is doing, and what needs attention.
import { json } from "./api.js";
import { chart, roundUp } from "./chart.js";
import { element } from "./dom.js";
import { counted, duration, number } from "./format.js";
import { badge, card, CAUSES, empty, listPath, since, table, taskPath } from "./parts.js";

const MOST_OF_A_KIND = 5;
const MOST_ROWS = 50;

/** @type {(rows: any[], name: string) => number} */
const sum = (rows, name) => rows.reduce((total, row) => total + row[name], 0);

/** @type {(signal: AbortSignal) => Promise<import("./main.js").View>} */
export async function overview(signal) {
  const { database, nodes, backlog, failures, moreFailures, samples } = await json("/overview", { signal });
  const heading = element(
    "div.heading",
    {},
    element("h1", {}, "Overview"),
    element("span.muted", {}, `Tasks in ${database}`),
  );
  const content = [
    heading,
    figures(nodes, backlog),
    charts(samples),
    attention(backlog, failures, moreFailures),
    fleet(nodes),
    queues(backlog),
  ];
  return { title: "Overview", content };
}

/** @type {(nodes: any[], backlog: any[]) => Element} */
function figures(nodes, backlog) {
  const live = nodes.filter((node) => node.live);
  const figure = (name, value, note) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, number(value), element("small", {}, note)));
  return element(
    "dl.card.figures",
    {},
    figure("Running", sum(backlog, "running"), "held by a node"),
    figure("Waiting", sum(backlog, "waiting"), "for their turn"),
    figure("Parked", sum(backlog, "parked"), "for an answer or a time"),
    figure("Nodes", live.length, `in ${counted(new Set(live.map((node) => node.service)).size, "service")}`),
  );
}

/** @param {any[]} samples */
function charts(samples) {
  const points = (name) => samples.map((sample) => ({ at: sample.at, value: sample[name] }));
  const roundUpTime = (highest) => {
    const unit = [86_400_000, 3_600_000, 60_000].find((length) => highest > length) ?? 1000;
    return roundUp(highest / unit) * unit;
  };
  return element(
    "div.charts",
    {},
    chart({
      title: "Throughput",
      unit: "completed a second",
      tone: "good",
      points: points("completed"),
      format: number,
    }),
    chart({ title: "Failures", unit: "a second", tone: "bad", points: points("failed"), format: number }),
    chart({
      title: "Waiting time",
      unit: "of the oldest task",
      tone: "busy",
      points: points("waitingMs"),
      format: duration,
      topFor: roundUpTime,
    }),
  );
}

/** @type {(backlog: any[], failures: any[], moreFailures: boolean) => Element} */
function attention(backlog, failures, moreFailures) {
  const item = (label, tone, href, title, cause, aside) =>
    element(
      "li",
      {},
      badge(label, tone),
      element("div", {}, element("a", { href }, title), element("p", {}, cause)),
      element("span", {}, aside),
    );
  const listOf = ({ service, tool }, more) => listPath({ service, tool, ...more });

  const stranded = backlog
    .filter((row) => row.stranded > 0)
    .map((row) => {
      const cure = [
        "No live node of this service takes this tool. Start one, or use ",
        element("code", {}, "mcp-durable tasks move"),
        ".",
      ];
      const aside = row.waiting > 0 && `waiting ${duration(row.oldestWaitingMs)}`;
      return item(
        "Stranded",
        "bad",
        listOf(row),
        `${counted(row.stranded, "task")} of ${row.tool} in ${row.service}`,
        cure,
        aside,
      );
    });
  const waiting = backlog
    .filter((row) => row.longWait)
    .map((row) => {
      const cause = `${row.longWait.reason ?? ""} Running now: ${number(row.running)}.`;
      const title = `${counted(row.waiting, "task")} of ${row.tool} in ${row.service}`;
      return item(
        "Long wait",
        "warn",
        listOf(row, { status: "working" }),
        title,
        cause,
        `waiting ${duration(row.oldestWaitingMs)}`,
      );
    });
  const failing = [
    ...Map.groupBy(failures, (task) => JSON.stringify([task.service, task.tool, task.cause])).values(),
  ].map((tasks) => {
    const [latest] = tasks;
    const href =
      tasks.length === 1
        ? taskPath(latest.id)
        : listOf(latest, latest.cause ? { cause: latest.cause } : { status: "failed" });
    const cause = [CAUSES[latest.cause] ?? "Failed", latest.message].filter(Boolean).join(": ");
    return item(
      "Failing",
      "bad",
      href,
      `${moreFailures ? "At least " : ""}${counted(tasks.length, "recent task")} of ${latest.tool} in ${latest.service}`,
      cause,
      since(latest.updatedAt),
    );
  });

  const all = [stranded, waiting, failing];
  const shown = all.flatMap((items) => items.slice(0, MOST_OF_A_KIND));
  const body =
    shown.length > 0
      ? element("ul.attention", {}, shown)
      : empty("All is well", "No task is stranded, waiting long or failing.");
  return card("Needs attention", shown.length < all.flat().length && `${shown.length} of ${all.flat().length}`, body);
}

/** @param {any[]} nodes */
function fleet(nodes) {
  if (nodes.length === 0)
    return card(
      "Nodes",
      "",
      empty("No node is running", "Start one with ", element("code", {}, "mcp-durable serve"), "."),
    );
  const tones = { serving: "good", "not taking": "warn", silent: "bad" };
  const place = ({ id, about }) => (about?.host ? `${about.host}, process ${about.pid}` : id);
  const rows = table(nodes, [
    [
      "Node",
      "wide",
      (node) => [
        place(node),
        element("small", {}, element("code", {}, node.about?.log ?? node.about?.listen ?? node.id)),
      ],
    ],
    ["State", "state", ({ state }) => badge(state[0].toUpperCase() + state.slice(1), tones[state])],
    [
      "Service",
      "",
      ({ service, release }) => [
        element("a", { href: listPath({ service }) }, service),
        element("small", {}, `release ${release}`),
      ],
    ],
    ["Running", "number", (node) => number(node.running)],
    ["Completed", "number", (node) => number(node.completed)],
    ["Failed", "number", (node) => number(node.failed)],
    ["Started", "number", (node) => since(node.startedAt)],
  ]);
  return card("Nodes", "Counts are since each node started", rows);
}

/** @param {any[]} backlog */
function queues(backlog) {
  if (backlog.length === 0) return null;
  const busiest = backlog.toSorted((a, b) => b.waiting - a.waiting).slice(0, MOST_ROWS);
  const rows = table(busiest, [
    ["Tool", "wide", ({ service, tool }) => element("a", { href: listPath({ service, tool }) }, tool)],
    ["Service", "", (row) => row.service],
    ["Running", "number", (row) => number(row.running)],
    ["Waiting", "number", (row) => number(row.waiting)],
    ["Parked", "number", (row) => number(row.parked)],
    ["Oldest", "number", (row) => row.waiting > 0 && duration(row.oldestWaitingMs)],
  ]);
  return card(
    "Unfinished tasks",
    busiest.length < backlog.length && `${busiest.length} of ${backlog.length} tools`,
    rows,
  );
}
