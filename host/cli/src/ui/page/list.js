// Tasks, newest first. The filters and the page are in the address.
import { json } from "./api.js";
import { element } from "./dom.js";
import { duration } from "./format.js";
import { badge, CAUSES, empty, hasEnded, listPath, since, stateOf, STATUSES, table, taskPath } from "./parts.js";

const AGES = { "5m": "Last 5 minutes", "1h": "Last hour", "1d": "Last day", "7d": "Last week" };

/** @type {(query: URLSearchParams, signal: AbortSignal) => Promise<import("./main.js").View>} */
export async function list(query, signal) {
  const { tasks, next } = await json(`/tasks?${query}`, { signal });
  const { after, ...filters } = Object.fromEntries(query);
  const isFiltered = Object.keys(filters).length > 0;
  const link = (label, href) => element("a.button", { href }, label);
  const nothing =
    isFiltered || after
      ? empty("No task matches", "Filters match whole names.")
      : empty("No tasks yet", "A call appears here once it has become a task.");
  const content = [
    element("div.heading", {}, element("h1", {}, "Tasks"), isFiltered && link("Clear the filters", "/tasks")),
    filterForm(filters),
    element("section.card", { "aria-label": "Tasks" }, tasks.length > 0 ? rows(tasks) : nothing),
    element(
      "nav.actions",
      { "aria-label": "Pages" },
      after && link("Newest", listPath(filters)),
      next && link("Older", listPath({ ...filters, after: next })),
    ),
  ];
  return { title: "Tasks", content, holdsStill: true };
}

/** @param {Record<string, string>} filters */
function filterForm(filters) {
  const text = (label, name) =>
    element(
      "label",
      {},
      label,
      element("input", {
        name,
        value: filters[name] ?? "",
        placeholder: "Any",
        autocomplete: "off",
        spellcheck: "false",
      }),
    );
  const choice = (label, name, choices) => {
    const chosen = filters[name] ?? "";
    // An address may hold a value that is not on offer, such as `newer-than=90s`.
    const options = Object.entries({ "": "Any", ...choices, ...(chosen && !choices[chosen] && { [chosen]: chosen }) });
    return element(
      "label",
      {},
      label,
      element(
        "select",
        { name },
        options.map(([value, shown]) => element("option", { value, selected: value === chosen }, shown)),
      ),
    );
  };
  return element(
    "form.filters",
    { "aria-label": "Filters" },
    choice("Status", "status", Object.fromEntries(Object.entries(STATUSES).map(([name, [label]]) => [name, label]))),
    choice("Cause", "cause", CAUSES),
    text("Tool", "tool"),
    text("Owner", "owner"),
    text("Service", "service"),
    choice("Created", "newer-than", AGES),
  );
}

/** @param {any[]} tasks */
function rows(tasks) {
  const took = (task) =>
    duration((hasEnded(task) ? Date.parse(task.updatedAt) : Date.now()) - Date.parse(task.createdAt));
  const what = ({ cause, message, callStart }) => [
    [cause !== "tool-error" && CAUSES[cause], message].filter(Boolean).join(": "),
    element("small", {}, element("code", {}, argumentsIn(callStart))),
  ];
  return table(tasks, [
    [
      "Task",
      "wide",
      ({ id, tool }) => [element("a", { href: taskPath(id) }, tool), element("small", {}, element("code", {}, id))],
    ],
    ["Status", "state", (task) => badge(...stateOf(task))],
    ["Owner and service", "", ({ owner, service }) => [owner, element("small", {}, service)]],
    ["Message and arguments", "wide", what],
    ["Created", "number", (task) => since(task.createdAt)],
    ["Took", "number", took],
  ]);
}

/** @param {string} callStart The start of a stored call, in which the arguments come first. */
const argumentsIn = (callStart) => callStart.match(/^\{"arguments":(.*?)(,"mcp-durable\/format":.*)?$/s)?.[1];
