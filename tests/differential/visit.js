// One client's connection to one server, directly or through a gateway, and a record of what the code
// on both ends sees in each scenario.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { until, within } from "../harness/wait.js";
import { rootsAt } from "./scenarios.js";

/** How long to wait for something that may never come, and for something that came directly. */
const [BRIEFLY, PATIENTLY] = [
  { timeout: 1500, interval: 5 },
  { timeout: 10_000, interval: 5 },
];
/** How long rmcp and the Python SDKs wait for an answer to `server/discover`. */
const PROBE_TIMEOUT = 10_000;
const CHANGES = /list_changed$|updated$/;

const outcome = (work) =>
  within("a reply", work, 30_000).then(
    (result) => ({ result }),
    // No two timeouts are equal, so that a call that hangs both ways is not taken for a match.
    ({ code, message, data }) => ({
      error: { code, message, data, at: /^waited \d+ ms/.test(message) ? Date.now() : undefined },
    }),
  );

export class Visit {
  /** `site` is the server's `{ folder, journal }`, and `mode` is the gateway's, if there is one. */
  constructor(client, site, mode) {
    Object.assign(this, site, { client, mode });
    this.begin();
  }

  /** A client takes a server that is slow to start for an older one, so on a busy machine it tries again. */
  async connect(target, triesLeft = 3) {
    const began = performance.now();
    this.session = this.client.session((event) => this.see(event));
    const connecting = this.session.connect({ ...target, roots: rootsAt(`${this.folder}/project`) });
    this.greeting = await within("a connection", connecting, 90_000);
    if (this.greeting.current || !this.client.probes || performance.now() - began < PROBE_TIMEOUT || triesLeft === 0)
      return;
    await this.close();
    await this.connect(target, triesLeft - 1);
  }

  /** Runs a scenario, and gives its record. `direct` is the record without a gateway, if this has one. */
  async play(scenario, direct) {
    this.begin(direct);
    await scenario.run(this);
    this.seen.server = this.notes();
    // A model's null and a missing member are the same thing in the SDKs that have models.
    const dropped = (_, value) => (value === null ? undefined : value);
    const { replies, listed, server, becameTask, questions } = this.seen;
    const watched = scenario.watches && { [scenario.watches]: this.seen[scenario.watches] };
    const events = JSON.parse(JSON.stringify({ questions, ...watched }, dropped));
    return JSON.parse(JSON.stringify({ replies, listed, server, becameTask, ...events }));
  }

  begin(direct) {
    this.direct = direct;
    this.seen = {
      replies: [],
      questions: [],
      progress: [],
      logs: {},
      changes: {},
      notifications: [],
      becameTask: false,
    };
    this.taskId = undefined;
    writeFileSync(this.journal, "");
    rmSync(`${this.journal}.release`, { force: true });
  }

  see({ question, notification, params, progress, task }) {
    const { seen } = this;
    if (task) seen.becameTask = true;
    else if (progress) seen.progress.push(progress);
    // A server may ask for roots at any time, so what is compared is the answer that it ends up with.
    else if (question === "roots/list") return;
    else if (question) seen.questions.push({ method: question, params: params ?? {} });
    else if (notification === "notifications/message") (seen.logs[params.level] ??= []).push(params);
    else if (CHANGES.test(notification)) seen.changes[notification] = params?.uri ?? true;
    else if (notification !== "notifications/subscriptions/acknowledged")
      seen.notifications.push({ method: notification, params });
  }

  notes() {
    return readFileSync(this.journal, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  /** Waits for a condition. Whether it came shows in the record, so this never fails. */
  wait(condition, cameDirectly) {
    return until("", condition, cameDirectly ? PATIENTLY : BRIEFLY).catch(() => {});
  }

  async record(work) {
    const place = this.seen.replies.push({ error: "unanswered" }) - 1;
    const { replies } = this.seen;
    return (replies[place] = await work);
  }

  unrecorded = { call: (name, args = {}, _meta) => outcome(this.callAsModel({ name, arguments: args, _meta })) };

  /** Calls a tool, and waits for its task with the task tools as a model would. */
  async callAsModel(params) {
    let result = await this.session.call({ params });
    while (this.mode?.taskTools && result.structuredContent?.status === "working") {
      this.taskId = result.structuredContent.taskId;
      this.see({ task: true });
      result = await this.session.call({ params: { name: "task_wait", arguments: { taskId: this.taskId } } });
    }
    return result;
  }

  call(name, args, meta) {
    return this.record(this.unrecorded.call(name, args, meta));
  }

  send(method, params) {
    return this.record(outcome(this.session.send({ method, params })));
  }

  /** Records each page. The entries are also kept by name, so that a difference names its entry. */
  async list(method, member) {
    this.seen.listed = {};
    let cursor;
    do {
      const { result } = await this.send(method, { cursor });
      if (!result) return;
      const nameOf = ({ name }) => name;
      for (const entry of result[member]) this.seen.listed[nameOf(entry)] = entry;
      result[member] = result[member].map(nameOf);
      cursor = result.nextCursor;
    } while (cursor && this.seen.replies.length < 50);
  }

  subscribe(uri) {
    return outcome(this.session.subscribe({ uri }));
  }

  setRoots(roots) {
    return outcome(this.session.setRoots({ roots }));
  }

  firstEvent(name) {
    return this.record(outcome(this.session.firstEvent({ name })));
  }

  cancel() {
    const params = { name: "task_cancel", arguments: { taskId: this.taskId } };
    return this.taskId ? this.session.call({ params }) : this.session.cancel();
  }

  /** Waits for the server to note something, unless `work` ends first. */
  noted(entry, work) {
    let ended = false;
    work?.then(() => (ended = true));
    return this.wait(() => ended || this.notes().includes(entry), work || this.direct?.server.includes(entry));
  }

  holding(calling) {
    return this.noted("holding", calling);
  }

  release(calling) {
    writeFileSync(`${this.journal}.release`, "");
    return calling;
  }

  /** Waits for a notification that passes a test of the record, unless it did not come directly. */
  async expect(hasCome) {
    if (this.direct && !hasCome(this.direct)) return;
    await this.wait(() => hasCome(this.seen) || this.seen.becameTask, this.direct);
  }

  /** Waits for a task if there should be one. Without this check, no cell might ever store a task. */
  async becomesTask() {
    if (!this.mode?.taskTools && !(this.mode && this.client.hasTasks && this.greeting.current)) return;
    await until("the call to become a task", () => this.seen.becameTask, PATIENTLY);
  }

  /**
   * Repeats `work` until its outcome passes a test or, for "changes", until the notifications have
   * come. Servers take up subscriptions and roots in the background, after they have replied.
   */
  repeatUntil(goal, work) {
    const expected = Object.keys(this.direct?.changes ?? { tools: true, resource: true });
    const arrived = () =>
      this.direct ? expected.every((name) => this.seen.changes[name]) : Object.keys(this.seen.changes).length === 2;
    const reached = async () => (goal === "changes" ? (await work(), arrived()) : goal(await work()));
    return until("", reached, { timeout: goal === "changes" && !this.direct ? 500 : 4000, interval: 100 }).catch(
      () => {},
    );
  }

  close() {
    return outcome(this.session.close());
  }
}
