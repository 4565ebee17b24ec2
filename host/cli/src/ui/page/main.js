// Shows the view that the address names, and keeps it fresh.
import { act } from "./actions.js";
import { Failure, keepSecret } from "./api.js";
import { element, inert, update } from "./dom.js";
import { list } from "./list.js";
import { overview } from "./overview.js";
import { empty, listPath, taskPath } from "./parts.js";
import { task } from "./task.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {import("./dom.js").Content} content
 * @property {boolean} [settled] It is never refreshed.
 * @property {boolean} [holdsStill] It is not refreshed while the pointer or the focus is on one of its rows.
 */

const REFRESH_MS = 2000;
const PROBLEMS = {
  0: "The program is not answering.",
  400: "This address is not valid.",
  401: "This page needs its secret.",
  503: "The database is not answering.",
};

const main = document.querySelector("main");
const problem = document.querySelector("#problem");
let current = new AbortController();

/** @type {(signal: AbortSignal) => Promise<View>} */
function load(signal) {
  const [, section, id] = location.pathname.split("/");
  if (section !== "tasks") return overview(signal);
  return id ? task(decodeURIComponent(id), signal) : list(new URLSearchParams(location.search), signal);
}

/** @param {{ keep?: boolean }} [options] `keep` updates the present elements instead of replacing them. */
async function show({ keep = false } = {}) {
  current.abort();
  const { signal } = (current = new AbortController());
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.pathname.split("/")[1] === location.pathname.split("/")[1] ? "page" : null;
  }
  while (!signal.aborted) {
    const began = performance.now();
    const view = await load(signal).catch((error) => error);
    if (signal.aborted) return;
    const failed = view instanceof Error;
    report(failed ? view : undefined, keep);
    if (!failed) {
      document.title = `${inert(view.title)} · mcp-durable`;
      const content = element("div.stack", {}, view.content);
      if (keep && main.firstElementChild) update(main.firstElementChild, content);
      else main.replaceChildren(content);
      if (view.settled) return;
      keep = true;
    }
    const isPaused = () =>
      document.hidden || (view.holdsStill && main.querySelector("tbody:hover, tbody:focus-within"));
    // A view that is slow to read is refreshed less often, so that an open tab never loads the database.
    const pause = Math.max(REFRESH_MS, failed ? 0 : 10 * (performance.now() - began));
    do await new Promise((resolve) => setTimeout(resolve, pause));
    while (isPaused() && !signal.aborted);
  }
}

/** @type {(error: Error | undefined, hasView: boolean) => void} What was shown before a failure stays, dimmed. */
function report(error, hasView) {
  problem.hidden = !error || !hasView;
  main.classList.toggle("stale", !problem.hidden);
  if (!error) return;
  const title = (error instanceof Failure && PROBLEMS[error.status]) || "The tasks cannot be read.";
  const text = inert(`${title} What is shown may be out of date. ${error.message}`);
  if (!hasView) main.replaceChildren(element("section.card", { role: "alert" }, empty(title, error.message)));
  else if (problem.textContent !== text) problem.textContent = text;
}

/** @type {(address: string, options?: { keep?: boolean }) => void} */
function go(address, options) {
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  if (!options?.keep) {
    main.focus();
    scrollTo(0, 0);
  }
  show(options);
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href^='/']");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    return go(link.getAttribute("href"));
  }
  const { action, task: id } = event.target.closest("[data-action]")?.dataset ?? {};
  const address = action && (await act(action, id));
  if (address) go(address);
});

main.addEventListener("change", ({ target }) => {
  go(listPath([...new FormData(target.form)].filter(([, value]) => value !== "")), { keep: true });
});

document.querySelector("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  const id = new FormData(event.target).get("id").trim();
  event.target.reset();
  if (id) go(taskPath(id));
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  document.querySelector("#find input").focus();
});

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "system";
document.querySelector("#theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (dataset.theme === "system" ? system : dataset.theme) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", (dataset.theme = wanted === system ? "system" : wanted));
});

// Pasting the printed link into an open tab also comes here, since only the fragment changes.
addEventListener("popstate", () => (keepSecret(), show()));
keepSecret();
show();
