// Three real nodes, each behind a proxy of its own to one Postgres, and the faults they can suffer.
import assert from "node:assert/strict";
import { join } from "node:path";
import { cluster } from "../harness/cluster.js";
import { node } from "../harness/load.js";
import { tempDir } from "../harness/process.js";
import { proxy } from "../harness/proxy.js";
import { sleep, until } from "../harness/wait.js";

export const LEASE_MS = 2000;

export async function fleet(t, flags = []) {
  const postgres = await cluster(t, { settings: { shared_buffers: "256MB" } });
  const runLog = join(tempDir(t), "runs");
  const args = [
    ...flags,
    ...["--task-mode", "always", "--auth-header", "x-owner", "--lease", `${LEASE_MS}ms`],
    ...["--statement-timeout", "2s", "--", process.execPath, join(import.meta.dirname, "upstream.js"), runLog],
  ];
  const members = [];
  for (let count = 0; count < 3; count++) {
    const link = await proxy(t, postgres.url);
    members.push({ link, ...(await node(t, link.url, args)) });
  }

  async function replace(member) {
    Object.assign(member, await until("a new node", () => node(t, member.link.url, args), { timeout: 60_000 }));
  }

  const faults = {
    async kill(member) {
      await member.child.kill();
      await replace(member);
    },
    async drain(member) {
      assert.equal((await member.child.stop("SIGTERM", 60_000)).code, 0);
      await replace(member);
    },
    async pause(member, ms) {
      member.child.signal("SIGSTOP");
      await sleep(ms);
      member.child.signal("SIGCONT");
    },
    async crash(_, ms) {
      await postgres.crash();
      await sleep(ms / 2);
      await postgres.start();
    },
    async cut(member) {
      member.link.cut();
    },
    async silence(member, ms) {
      member.link.silence();
      await sleep(ms);
      member.link.restore();
    },
  };
  return { postgres, members, faults, runLog };
}
