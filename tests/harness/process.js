// Child processes that end with their test.
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { defer } from "./cleanup.js";
import { sleep, within } from "./wait.js";

export const root = resolve(import.meta.dirname, "../..");

/** The path of a binary built by cargo. `TEST_PROFILE=release` picks the release build. */
export function built(name) {
  const target = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");
  return join(target, process.env.TEST_PROFILE ?? "debug", name);
}

/** The first `name` in `directories` or on PATH. */
export function locate(name, directories = []) {
  const found = [...directories, ...process.env.PATH.split(delimiter)]
    .map((directory) => join(directory, name))
    .find(existsSync);
  if (!found) throw new Error(`${name} is not on PATH`);
  return found;
}

/** A new folder, removed when `t` ends. */
export function tempDir(t) {
  const path = mkdtempSync(join(tmpdir(), "mcp-durable-"));
  defer(t, () => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** A loopback port that was free a moment ago. */
export async function freePort() {
  const server = createServer();
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

const groups = new Set();

function killGroup(pid) {
  groups.delete(pid);
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH" && error.code !== "EPERM") throw error;
  }
}

process.on("exit", () => groups.forEach(killGroup));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

class Child {
  stdout = "";
  stderr = "";
  /** `{ code, signal }` once it has exited. */
  exit;

  constructor(command, args, { env, capture = true, ...options }) {
    this.command = command;
    this.process = spawn(command, args, { env: { ...process.env, ...env }, detached: true, ...options });
    this.pid = this.process.pid;
    if (this.pid) groups.add(this.pid);
    this.stdin = this.process.stdin?.on("error", () => {});
    if (capture) this.process.stdout?.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.process.stderr?.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.closed = new Promise((done) => this.process.on("close", done));
    this.exited = new Promise((done) => {
      this.process.on("exit", (code, signal) => done((this.exit = { code, signal })));
      this.process.on("error", (error) => {
        this.stderr += error.message;
        done((this.exit = { code: 127, signal: null }));
      });
    });
  }

  /** Waits for `pattern` on either output, and returns the match. */
  async waitFor(pattern, timeout = 30_000) {
    const deadline = performance.now() + timeout;
    for (;;) {
      const over = this.exit || performance.now() > deadline;
      if (over) await Promise.race([this.closed, sleep(200)]);
      const match = this.stderr.match(pattern) ?? this.stdout.match(pattern);
      if (match) return match;
      if (over) throw new Error(`${this.command} never printed ${pattern}:\n${this.stderr}${this.stdout}`);
      await sleep(10);
    }
  }

  /** Signals the process alone, not its children. */
  signal(name) {
    this.process.kill(name);
  }

  /** Signals the process and waits for it to exit. */
  stop(signal = "SIGTERM", timeout = 30_000) {
    this.signal(signal);
    return within(`${this.command} to exit`, this.exited, timeout);
  }

  /** Lets this process end while the child still runs. The child is killed then. */
  unref() {
    const { process } = this;
    for (const handle of [process, process.stdin, process.stdout, process.stderr]) handle.unref();
  }

  /** Kills the process and its whole group. */
  kill() {
    if (groups.has(this.pid)) killGroup(this.pid);
    return this.exited;
  }
}

/**
 * Starts a process in a group of its own, which is killed when `t` ends. `env` adds to the current
 * environment (`undefined` removes a name); `capture: false` leaves `child.process.stdout` unread.
 */
export function start(t, command, args = [], options = {}) {
  const child = new Child(command, args, options);
  defer(t, () => child.kill());
  return child;
}

/** Runs a process to its end: `{ code, signal, stdout, stderr }`. */
export async function run(command, args = [], { input, timeout = 60_000, ...options } = {}) {
  const child = new Child(command, args, options);
  child.stdin?.end(input);
  try {
    await within(`${command} to exit`, child.closed, timeout);
  } catch (error) {
    throw new Error(`${error.message}:\n${child.stderr}${child.stdout}`, { cause: error });
  } finally {
    await child.kill();
  }
  return { ...child.exit, stdout: child.stdout, stderr: child.stderr };
}

/** Like `run`, but a failure throws. Returns standard output. */
export async function succeed(command, args, options) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}
