// One task, with all that is stored about it.
import { json } from "./api.js";
import { element } from "./dom.js";
import { duration, moment } from "./format.js";
import { badge, card, CAUSES, empty, hasEnded, listPath, stateOf, taskPath } from "./parts.js";
import { stored } from "./stored.js";

/** @type {(id: string, signal: AbortSignal) => Promise<import("./main.js").View>} */
export async function task(id, signal) {
  const it = await json(taskPath(id), { signal }).catch((error) =>
    error.status === 404 ? null : Promise.reject(error),
  );
  if (!it) {
    const advice = [
      "It may have been deleted, or have passed its retention. ",
      element("a", { href: "/tasks" }, "See all tasks."),
    ];
    return {
      title: "Not found",
      content: element("section.card", {}, empty("There is no such task", advice)),
      settled: true,
    };
  }
  const value = (title, json) => json && card(title, "", stored(title, json));
  const story = [value("Outcome", it.outcome), questions(it), steps(it), value("Call", it.call)];
  const sides = element(
    "div.columns",
    {},
    element("div.stack", {}, story),
    element("div.stack", {}, times(it), origin(it)),
  );
  return { title: it.tool, content: [heading(it), message(it), sides], settled: hasEnded(it) };
}

/** @param {any} it */
function heading(it) {
  const button = (action, label, kind = "") =>
    element(`button.${kind}`, { "data-action": action, "data-task": it.id }, label);
  const title = element("div.title", {}, element("h1", {}, it.tool), badge(...stateOf(it)));
  const actions = [
    button("download", "Download"),
    !hasEnded(it) && button("cancel", "Cancel"),
    it.cause && !it.retriedAs && button("retry", "Retry", "primary"),
    button("delete", "Delete", "danger"),
  ];
  return element(
    "div.heading",
    {},
    element("div", {}, title, element("code.muted", {}, it.id)),
    element("div.actions", {}, actions),
  );
}

/** @param {any} it */
function message(it) {
  if (!it.cause && !it.statusMessage) return null;
  return element(
    `p.message.${stateOf(it)[1]}`,
    {},
    it.cause && element("strong", {}, CAUSES[it.cause]),
    it.statusMessage,
  );
}

/** @type {(title: string, rows: [string, import("./dom.js").Content][]) => Element} */
function facts(title, rows) {
  const known = rows.filter(([, value]) => value != null && value !== false);
  return card(
    title,
    "",
    element(
      "dl.facts",
      {},
      known.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
    ),
  );
}

/** @param {any} it */
function times(it) {
  const ended = hasEnded(it);
  return facts("Times and attempts", [
    ["Created", moment(it.createdAt)],
    [ended ? "Ended" : "Last change", moment(it.updatedAt)],
    [ended ? "Took" : "Age", duration((ended ? Date.parse(it.updatedAt) : Date.now()) - Date.parse(it.createdAt))],
    ["Time to live", it.ttlMs == null ? "Unlimited" : duration(it.ttlMs)],
    ["Attempt", it.attempt],
    ["Reruns", it.reruns],
    ["Safe to repeat", it.repeatable ? "Yes" : "No"],
  ]);
}

/** @param {any} it */
function origin(it) {
  const filter = (name) => element("a", { href: listPath({ [name]: it[name] }) }, it[name]);
  const other = (id) => id && element("a", { href: taskPath(id) }, element("code", {}, id));
  return facts("Details", [
    ["Owner", filter("owner")],
    ["Service", filter("service")],
    ["Tool", filter("tool")],
    ["Node", it.node && element("code", {}, it.node)],
    ["Retry of", other(it.retryOf)],
    ["Retried as", other(it.retriedAs)],
  ]);
}

/** @type {(name: string, aside: import("./dom.js").Content, ...body: import("./dom.js").Content[]) => Element} */
const entry = (name, aside, ...body) =>
  element("li", {}, element("div.heading", {}, element("h3", {}, name), aside), body);

/** @type {(shown: unknown[], total: number) => string} */
const howMany = (shown, total) => (shown.length < total ? `The last ${shown.length} of ${total}` : String(total));

/** @param {any} it */
function questions({ questions, questionCount, ...it }) {
  const entries = questions.map(({ key, request, answer }) => {
    const state = answer
      ? badge("Answered", "good")
      : hasEnded(it)
        ? badge("Never answered", "idle")
        : badge("Open", "ask");
    return entry(
      key,
      state,
      stored("Question", request),
      answer && [element("span.muted", {}, "Answer"), stored("Answer", answer)],
    );
  });
  return entries.length > 0 && card("Questions", howMany(entries, questionCount), element("ol.entries", {}, entries));
}

/** @param {any} it */
function steps({ steps, stepCount, createdAt }) {
  const entries = steps.map(({ name, result, at }) => {
    const when = element(
      "span.muted",
      { title: moment(at) },
      `after ${duration(Date.parse(at) - Date.parse(createdAt))}`,
    );
    return entry(name, result ? when : badge("Begun, not finished", "warn"), result && stored("Result", result));
  });
  return entries.length > 0 && card("Steps", howMany(entries, stepCount), element("ol.entries", {}, entries));
}
