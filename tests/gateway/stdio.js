// A gateway on standard input and output, in front of the fixture.
import { testSchema } from "../harness/database.js";
import { fixture, serveArgs } from "../harness/gateway.js";
import { built, start } from "../harness/process.js";
import { until } from "../harness/wait.js";

export function stdio(t, flags = [], upstream = fixture()) {
  const child = start(
    t,
    built("mcp-durable"),
    serveArgs({ db: testSchema(t), upstream, flags: ["--stdio", ...flags] }),
  );
  const seen = () =>
    child.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const find = (matches) => until(`${matches}`, () => seen().find(matches), { timeout: 60_000 });
  let last = 0;
  const request = (method, params, id = ++last) => (send({ id, method, params }), find((it) => it.id === id));
  return { child, seen, send, find, request };
}
