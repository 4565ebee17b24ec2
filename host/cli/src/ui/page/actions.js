// What the buttons on a task's page do.
import { json, request } from "./api.js";
import { element, inert } from "./dom.js";
import { taskPath } from "./parts.js";

const CHANGES = {
  cancel: {
    verb: "Cancel",
    consequence: "Its tool is stopped, on whichever node it runs. What the tool has already done stays done.",
    next: ({ id, status }) => [`The task is ${status}.`, taskPath(id)],
  },
  retry: {
    verb: "Retry",
    consequence:
      "A new task runs the same call from its start, for the same owner. What the first run did may be done again.",
    next: ({ id }) => ["This is the new task.", taskPath(id)],
  },
  delete: {
    verb: "Delete",
    consequence: "Its call, answers and outcome are removed for good, and its tool is stopped.",
    next: () => ["The task is deleted.", "/tasks"],
  },
};

/** @type {(action: string, id: string) => Promise<string | undefined>} Gives the address to go to. */
export async function act(action, id) {
  try {
    if (action === "download") return await download(id);
    if (!(await isConfirmed(action))) return;
    const [notice, address] = CHANGES[action].next(await json(`${taskPath(id)}/${action}`, { method: "POST" }));
    tell(notice);
    return address;
  } catch (error) {
    tell(`Could not ${action} the task: ${error.message}`);
  }
}

/** @type {(action: string) => Promise<boolean>} */
function isConfirmed(action) {
  const { verb, consequence } = CHANGES[action];
  const dialog = document.querySelector("dialog");
  dialog.querySelector("#question").textContent = `${verb} this task?`;
  dialog.querySelector("#consequence").textContent = consequence;
  Object.assign(dialog.querySelector("#confirm"), {
    textContent: `${verb} the task`,
    className: action === "retry" ? "primary" : "danger",
  });
  // Escape closes the dialog without setting this.
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}

/** @param {string} id */
async function download(id) {
  const href = URL.createObjectURL(await (await request(`${taskPath(id)}/whole`)).blob());
  element("a", { href, download: `task-${id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let hiding;

/** @param {string} text */
function tell(text) {
  const notice = document.querySelector("#notice");
  notice.textContent = inert(text);
  clearTimeout(hiding);
  hiding = setTimeout(() => notice.replaceChildren(), 8000);
}
