// One owner's traffic, well-behaved or not, from a client light enough to flood with.
import assert from "node:assert/strict";
import { request } from "node:http";
import { connect } from "node:net";
import { defer } from "../harness/cleanup.js";
import { message, post, requestHeaders } from "../harness/load.js";
import { sleep } from "../harness/wait.js";

const PATIENT = 600_000;

export class Owner {
  #connections = new Set();
  #isGone = false;

  /** Whatever it leaves open is closed when `t` ends. */
  constructor(t, url, name) {
    this.url = url;
    this.name = name;
    defer(t, () => {
      this.#isGone = true;
      this.hangUp();
    });
  }

  /** Waits until `probe` gives something truthy. A flood that is cut off stops waiting with its owner. */
  async waitFor(what, probe) {
    for (const deadline = performance.now() + PATIENT; !(await probe()); await sleep(100)) {
      assert.ok(!this.#isGone && performance.now() < deadline, `waited in vain for ${what}`);
    }
  }

  hangUp() {
    for (const connection of this.#connections) connection.destroy();
    this.#connections.clear();
  }

  send(method, params) {
    return post(this.url, method, params, { timeout: PATIENT, headers: { "x-owner": this.name } });
  }

  /** Calls a tool, and gives its text, by way of a task if the node makes one. */
  async call(name, args) {
    let { result, error } = await this.send("tools/call", { name, arguments: args });
    const { taskId } = result ?? {};
    for (let polls = 0; taskId && result && !result.result; polls++) {
      assert.equal(result.status, "working", JSON.stringify(result));
      if (polls > 0) await sleep(Math.min(polls, 100));
      ({ result, error } = await this.send("tasks/get", { taskId }));
    }
    assert.equal(error, undefined);
    return (taskId ? result.result : result).content[0].text;
  }

  /** The ids of some finished tasks with results of this size. */
  async store(db, count, bytes) {
    const ids = [];
    const finished = `SELECT count(*)::int AS n FROM ${db.table} WHERE id = ANY ($1) AND status = 'completed'`;
    while (ids.length < count) {
      const { result, error } = await this.send("tools/call", { name: "large", arguments: { bytes } });
      assert.equal(error, undefined);
      ids.push(result.taskId);
    }
    const stored = async () => (await db.sql(finished, [ids]))[0].n === count;
    await this.waitFor("the results to be stored", stored);
    return ids;
  }

  /** A request on a connection of its own, with nothing of its body sent yet. */
  open(method, name, headers) {
    assert.ok(!this.#isGone, "the owner has gone");
    const all = requestHeaders(method, name, { "x-owner": this.name, ...headers });
    const opened = request(this.url, { method: "POST", agent: false, headers: all }).on("error", () => {});
    this.#connections.add(opened);
    return opened;
  }

  /** Sends a request and gives its response, of which nothing is read. A broken connection gives none. */
  unread(method, params, body = message(method, params)) {
    const opened = this.open(method, params.name ?? params.taskId);
    return new Promise((resolve) => {
      opened.on("response", (response) => resolve(response.on("error", () => {}))).on("close", resolve);
      opened.end(body);
    });
  }

  /** Sends all but the last byte of a body, and gives the request. */
  stall(body, { chunked = false } = {}) {
    const opened = this.open("tools/call", "measure", chunked ? {} : { "content-length": body.length });
    opened.write(body.subarray(0, -1));
    return opened;
  }

  /** Opens a connection, sends `text` and then stays silent. */
  idle(text = "") {
    const { hostname, port } = new URL(this.url);
    const socket = connect(port, hostname).on("error", () => {});
    this.#connections.add(socket);
    return new Promise((resolve) => socket.on("connect", () => socket.write(text, resolve)).on("close", resolve));
  }
}

/** The bytes of a call whose argument `text` has this size. */
export const bulkyCall = (name, bytes, args) =>
  Buffer.from(message("tools/call", { name, arguments: { ...args, text: "x".repeat(bytes) } }));

/** The last message of a response, be it JSON or an event stream. */
export async function lastMessage(response) {
  const text = Buffer.concat(await response.toArray()).toString();
  return JSON.parse(text.slice(text.startsWith("{") ? 0 : text.lastIndexOf("\ndata: ") + 7));
}

/** Makes small calls one after another until `work` ends, and gives how long each took, sorted. */
export async function quietCalls(owner, work, gap = 20) {
  let isOver = false;
  const times = [];
  const calling = async () => {
    do {
      const start = performance.now();
      assert.equal(await owner.call("echo", { text: "small" }), "small");
      times.push(performance.now() - start);
      await sleep(gap);
    } while (!isOver);
  };
  await Promise.all([calling(), work.finally(() => (isOver = true))]);
  return times.sort((a, b) => a - b);
}
