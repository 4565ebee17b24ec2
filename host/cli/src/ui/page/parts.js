// The pieces that several views are made of.
import { element, inert } from "./dom.js";
import { ago, moment } from "./format.js";

/** @typedef {import("./dom.js").Content} Content */

export const STATUSES = {
  working: ["Working", "busy"],
  input_required: ["Needs input", "ask"],
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "idle"],
};

export const CAUSES = {
  error: "Error",
  "tool-error": "Tool error",
  interrupted: "Interrupted",
  expired: "Expired",
  unstorable: "Could not be stored",
  "never-started": "Never started",
  "cancelled-by-owner": "Cancelled by its owner",
  "cancelled-by-operator": "Cancelled by an operator",
};

/** @type {(task: { status: string, cause?: string }) => [label: string, tone: string]} */
export const stateOf = ({ status, cause }) => (cause === "tool-error" ? ["Tool error", "warn"] : STATUSES[status]);

/** @param {{ status: string }} task */
export const hasEnded = ({ status }) => status !== "working" && status !== "input_required";

/** @type {(label: string, tone: string) => Element} */
export const badge = (label, tone) => element(`span.badge.${tone}`, {}, label);

/** @param {string} at */
export const since = (at) => element("time", { datetime: at, title: moment(at) }, ago(at));

/** @param {string} id */
export const taskPath = (id) => `/tasks/${encodeURIComponent(id)}`;

/** @param {Record<string, string>} filters */
export const listPath = (filters) => `/tasks?${new URLSearchParams(filters)}`.replace(/\?$/, "");

/** @type {(title: string, aside: Content, ...body: Content[]) => Element} */
export const card = (title, aside, ...body) =>
  element(
    "section.card",
    { "aria-label": title },
    element("header", {}, element("h2", {}, title), element("span.muted", {}, aside)),
    body,
  );

/** @type {(title: string, ...advice: Content[]) => Element} */
export const empty = (title, ...advice) => element("p.empty", {}, element("strong", {}, title), advice);

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[label: string, kind: string, cell: (row: Row) => Content][]} columns `kind` is a class.
 */
export function table(rows, columns) {
  const cell = (row, [label, kind, content]) => {
    const made = element(`td.${kind}`, { "data-label": label }, content(row));
    // A cell cuts long text short, so its tooltip has all of it.
    made.title = inert([...made.childNodes].map((node) => node.textContent).join("\n"));
    return made;
  };
  const head = element(
    "tr",
    {},
    columns.map(([label, kind]) => element(`th.${kind}`, { scope: "col" }, label)),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      {},
      columns.map((column) => cell(row, column)),
    ),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, body));
}
