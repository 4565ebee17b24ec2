// Clients that make tasks on any node, and note everything that a node acknowledges.
import { post } from "../harness/load.js";
import { sleep } from "../harness/wait.js";

const isTerminal = (task) => !["working", "input_required"].includes(task.status);
const ending = ({ status, result, error }) => JSON.stringify({ status, result, error });

export class Clients {
  /** Every acknowledged task. */
  tasks = [];
  lost = [];
  changed = [];
  #marks = 0;

  constructor(members, random) {
    this.members = members;
    this.random = random;
  }

  /** The result, or nothing if the node did not acknowledge. */
  async #send(task, method, params) {
    const options = { timeout: 1000, headers: { "x-owner": task.owner } };
    const reply = await post(this.random.pick(this.members).url, method, params, options).catch(() => ({}));
    if (reply.error?.code === -32602) this.lost.push(`${task.id}: ${reply.error.message}`);
    if (!reply.result) await sleep(20);
    return reply.result;
  }

  /** Makes one task and reads it up to `most` times. `settle` sees to those still unfinished. */
  async lifecycle(most) {
    const { below, pick } = this.random;
    const task = {
      mark: `m${this.#marks++}`,
      owner: `owner-${below(50)}`,
      tool: pick(["once", "again", "again", "ask"]),
    };
    const ms = below(100) === 0 ? below(3000) : pick([0, 0, 5]);
    const created = await this.#send(task, "tools/call", { name: task.tool, arguments: { mark: task.mark, ms } });
    if (!created) return;
    task.id = created.taskId;
    this.tasks.push(task);
    if (below(20) === 0 && (await this.#send(task, "tasks/cancel", { taskId: task.id }))) task.cancelled = true;
    for (let polls = 0; polls < most && !(await this.look(task)); polls++) await sleep(10 * (1 + polls / 5));
  }

  /** Reads a task, checks it against what is known, and answers it. True once it has finished. */
  async look(task) {
    const seen = await this.#send(task, "tasks/get", { taskId: task.id });
    if (!seen) return false;
    if (task.ending && task.ending !== ending(seen)) this.changed.push(`${task.ending} became ${ending(seen)}`);
    if (task.cancelled && !isTerminal(seen)) this.lost.push(`${task.id}: its cancel`);
    if (seen.status === "completed") {
      const expected = task.tool === "ask" ? `${task.mark} word-${task.mark}` : task.mark;
      if (seen.result.content[0].text !== expected) this.lost.push(`${task.id}: its result is ${ending(seen)}`);
    }
    if (seen.status === "input_required") {
      if (task.answered) this.lost.push(`${task.id}: its answer`);
      const answer = { action: "accept", content: { word: `word-${task.mark}` } };
      const inputResponses = { [Object.keys(seen.inputRequests)[0]]: answer };
      if (await this.#send(task, "tasks/update", { taskId: task.id, inputResponses })) task.answered = true;
    }
    if (isTerminal(seen)) task.ending ??= ending(seen);
    return isTerminal(seen);
  }

  /** Looks at each task until it has finished, and gives those that have not by the deadline. */
  async settle(tasks, deadline) {
    let left = tasks;
    while (left.length > 0 && performance.now() < deadline) {
      const queue = [...left];
      left = [];
      const drain = async () => {
        for (let task; (task = queue.pop());) if (!(await this.look(task))) left.push(task);
      };
      await Promise.all(Array.from({ length: 64 }, drain));
      await sleep(100);
    }
    return left;
  }
}
