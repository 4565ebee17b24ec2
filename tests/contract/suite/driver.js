// The suite's end of the driver protocol, which docs/hosts.md describes.
import { join } from "node:path";
import { onJsonLines } from "../../harness/lines.js";
import { built, root, start } from "../../harness/process.js";

const javascript = [process.env.TEST_NODE_20 ?? process.execPath, join(root, "tests/javascript/driver.js")];

const HOSTS = {
  wasmtime: [built("contract-driver")],
  direct: [built("direct-driver")],
  javascript,
  pglite: [...javascript, "--pglite"],
};

export const hostName = process.env.CONTRACT_HOST ?? "wasmtime";

/** A refusal by the host, with the contract's `kind`. */
export class HostError extends Error {
  constructor(operation, { kind, message }) {
    super(message);
    this.name = `HostError(${operation})`;
    this.kind = kind;
  }
}

export class Driver {
  #lastId = 0;
  #pending = new Map();
  #outbox = [];

  /** Starts a host that is named in the table above, or else the program at that path. */
  constructor(t, host = hostName, { env, wrapper = [] } = {}) {
    const [command, ...args] = [...wrapper, ...(HOSTS[host] ?? [host])];
    this.child = start(t, command, args, { env, capture: false });
    onJsonLines(this.child.process.stdout, (reply) => this.#receive(reply));
    this.child.closed.then(() => {
      this.gone = new Error(`the ${host} driver exited:\n${this.child.stderr}`);
      for (const { reject } of this.#pending.values()) reject(this.gone);
    });
  }

  /** Requests made in one turn go on one line, so they reach the host together and in order. */
  request(op, args = {}) {
    const id = ++this.#lastId;
    const reply = new Promise((resolve, reject) => {
      if (this.gone) return reject(this.gone);
      this.#pending.set(id, { op, resolve, reject });
      if (this.#outbox.push({ id, op, ...args }) === 1) queueMicrotask(() => this.#flush());
    });
    // A case may leave a wait unanswered, and closing the node then refuses it.
    reply.catch(() => {});
    return Object.assign(reply, { abort: () => this.request("abort", { request: id }) });
  }

  #flush() {
    this.child.stdin.write(`${JSON.stringify(this.#outbox.splice(0))}\n`);
  }

  #receive({ id, ok, error }) {
    const { op, resolve, reject } = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) reject(new HostError(op, error));
    else resolve(ok ?? null);
  }
}
