// One node of the host under test. A `job` is `{ owner, id, claim }`, as `create` returns it.
import { until, within } from "../../harness/wait.js";

const owned = ({ owner, id }) => ({ owner, task: id });
const pairs = (object, name) => Object.entries(object).map(([key, json]) => ({ key, [name]: json }));
const listed = (items, name) => (Array.isArray(items) ? items : pairs(items, name));

let lastWatch = 0;

export class Node {
  constructor(driver, name, holds) {
    this.driver = driver;
    this.name = name;
    this.holds = holds;
  }

  /** Any operation of the protocol. */
  call(op, args) {
    return this.driver.request(op, { node: this.name, ...args });
  }

  /** A held task, or a detached one on a host that holds none. */
  async create({ owner = "ada", ...options } = {}) {
    const defaults = { tool: "echo", call: "{}", detached: !this.holds, repeatable: false, hidden: false };
    const { task, claim, queued } = await this.call("create", { owner, new: { ...defaults, ...options } });
    return { owner, id: task.id, task, claim, queued };
  }

  createMany(count, options) {
    return Promise.all(Array.from({ length: count }, () => this.create(options)));
  }

  get = (job) => this.call("get", owned(job));
  cancel = (job) => this.call("cancel", owned(job));
  delete = (job) => this.call("delete", owned(job));
  /** Answers, like questions below, are `{ key: json }` or the protocol's list. */
  answer = (job, answers) => this.call("answer", { ...owned(job), answers: listed(answers, "response") });

  setMessage = ({ claim }, message) => this.call("setMessage", { claim, message });
  ask = ({ claim }, questions) => this.call("ask", { claim, questions: listed(questions, "request") });
  extend = ({ claim }, ttl) => this.call("extend", { claim, ttl });
  complete = ({ claim }, json = "{}") => this.call("complete", { claim, json });
  fail = ({ claim }, json = '{"code":-32000,"message":"no"}') => this.call("fail", { claim, json });
  release = ({ claim }, cause = "its tool crashed") => this.call("release", { claim, cause });
  stopped = ({ claim }) => within("a stop signal", this.call("stopped", { claim }));
  park = ({ claim }, questions = {}, continuation = "{}", delayMs = 0) =>
    this.call("park", { claim, questions: listed(questions, "request"), continuation, delayMs });

  handOver = ({ claim }, cause = "its neighbour crashed") => this.call("handOver", { claim, cause });
  giveUp = ({ claim }, message) => this.call("giveUp", { claim, message });
  defer = ({ claim }, reason, notBeforeMs) => this.call("defer", { claim, reason, notBeforeMs });
  checkpoint = ({ claim }, continuation) => this.call("checkpoint", { claim, continuation });
  /** With no `json`, marks a step that is unsafe to repeat as begun. */
  saveStep = ({ claim }, name, json) => this.call("saveStep", { claim, name, json });

  listOwn = (owner, limit = 100, after = null) => this.call("listOwn", { owner, limit, after });
  list = (filter = {}, limit = 100, after = null) => this.call("list", { filter, limit, after });
  count = (filter = {}) => this.call("count", { filter });
  show = ({ id }) => this.call("show", { task: id });
  sweep = () => this.call("sweep");

  accept = (tools) => this.call("accept", { tools });
  stopAccepting = () => this.call("stopAccepting");
  hearing = () => this.call("hearing");
  close = () => this.call("close");

  /** Returns a function that gives the watched task's next state, or null after the last. */
  watch(job) {
    const watch = ++lastWatch;
    return () => this.call("watch", { ...owned(job), watch });
  }

  /** The next task that this node takes, as a job with its `detail`; null once it takes no more. */
  async nextRun() {
    const detail = await this.call("nextRun");
    if (!detail) return null;
    const { id } = detail.task;
    return { owner: detail.owner, id, claim: { task: id, attempt: detail.attempt }, detail };
  }

  /** Polls until the task has this status, and returns it. */
  reaches(job, status, options) {
    const probe = async () => {
      const task = await this.get(job);
      if (task.status !== status) throw new Error(`it is ${JSON.stringify(task).slice(0, 500)}`);
      return task;
    };
    return until(`a task to be ${status}`, probe, { interval: 40, ...options });
  }
}
