// A loopback TCP proxy in front of Postgres, to make the faults that networks make.
import { connect, createServer } from "node:net";
import { defer } from "./cleanup.js";

const READY_WHEN_IDLE = Buffer.from("Z\0\0\0\x05I", "latin1");
const COMMAND_COMPLETE = /C\0\0\0.(SELECT|INSERT|UPDATE|DELETE|DO)/s;

/** One client connection and its server connection. */
class Link {
  /** Whether the client has sent LISTEN. */
  listens = false;
  silent = false;
  /** While set, the server's bytes are held back until a statement has committed. */
  trap;

  constructor(client, server) {
    this.client = client;
    this.server = server;
  }

  cut() {
    this.client.destroy();
    this.server.destroy();
  }

  fromServer(chunk) {
    if (this.silent) return;
    const { trap } = this;
    if (!trap) return void this.client.write(chunk);
    trap.held = Buffer.concat([trap.held, chunk]);
    if (!trap.held.subarray(-READY_WHEN_IDLE.length).equals(READY_WHEN_IDLE)) return;
    if (COMMAND_COMPLETE.test(trap.held.toString("latin1"))) {
      this.cut();
      trap.sprung();
    } else {
      // Only a prepare or an error: the statement is still to come.
      this.client.write(trap.held);
      trap.held = Buffer.alloc(0);
    }
  }
}

class Proxy {
  links = new Set();
  /** Set to `(chunk, link) => chunk` to see or change what clients send. */
  rewrite;
  #refusing = false;
  #silent = false;
  #armed;
  #armedOnReply;

  accept(client, target) {
    if (this.#refusing) return void client.resetAndDestroy();
    const link = new Link(client, connect({ ...target, noDelay: true }));
    link.silent = this.#silent;
    this.links.add(link);
    client.on("data", (chunk) => this.#fromClient(link, chunk));
    link.server.on("data", (chunk) => this.#fromServer(link, chunk));
    for (const socket of [client, link.server]) socket.on("error", () => {});
    link.server.on("close", () => link.silent || client.end());
    client.on("close", () => {
      link.server.end();
      this.links.delete(link);
    });
  }

  #fromClient(link, chunk) {
    if (link.silent) return;
    link.listens ||= /\blisten\s+"/i.test(chunk.toString("latin1", 0, 256));
    if (this.#armed && chunk.includes(this.#armed.marker)) {
      link.trap = this.#armed;
      this.#armed = undefined;
    }
    link.server.write(this.rewrite?.(chunk, link) ?? chunk);
  }

  #fromServer(link, chunk) {
    if (this.#armedOnReply && !link.listens && chunk.includes(this.#armedOnReply.marker)) {
      link.trap = this.#armedOnReply;
      this.#armedOnReply = undefined;
    }
    link.fromServer(chunk);
  }

  /** Closes the open connections that `which(link)` picks, by default all. New ones still work. */
  cut(which = () => true) {
    for (const link of this.links) if (which(link)) link.cut();
  }

  /** Cuts every connection and resets new ones, until `restore`. */
  refuse() {
    this.#refusing = true;
    this.cut();
  }

  /**
   * Discards traffic with no FIN, for good, on the open connections that `which(link)` picks. With
   * no argument: on all of them, and on new ones until `restore`.
   */
  silence(which) {
    this.#silent ||= !which;
    for (const link of this.links) if (!which || which(link)) link.silent = true;
  }

  /** Lets new connections through again. */
  restore() {
    this.#refusing = this.#silent = false;
  }

  /**
   * Lets the next statement that contains `marker` commit, then cuts its connection in place of
   * the reply. Resolves once that has happened.
   */
  dropReply(marker) {
    return new Promise((sprung) => (this.#armed = { marker, sprung, held: Buffer.alloc(0) }));
  }

  /** Like `dropReply`, for the next statement whose rows contain `marker`. */
  dropReplyWith(marker) {
    return new Promise((sprung) => (this.#armedOnReply = { marker, sprung, held: Buffer.alloc(0) }));
  }
}

/** Starts a proxy to the server at `url`. Its own `url` differs only in host and port. */
export async function proxy(t, url) {
  const address = new URL(url);
  const target = { host: address.hostname, port: Number(address.port || 5432) };
  const made = new Proxy();
  const server = createServer({ noDelay: true }, (client) => made.accept(client, target));
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  defer(t, () => {
    server.close();
    made.cut();
  });
  made.port = server.address().port;
  address.host = `127.0.0.1:${made.port}`;
  made.url = address.href;
  return made;
}
