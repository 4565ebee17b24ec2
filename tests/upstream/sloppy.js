// An older upstream on stdio whose `print` tool writes exactly what it is told, and nothing else.
// In that text, ID stands for the call's own id, and HELD for that of the last call to `hold`.
import { createInterface } from "node:readline";
import { say } from "../fixtures/server.js";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const tools = ["print", "hold", "release", "status"].map((name) => ({ name, inputSchema: { type: "object" } }));
const status = { pid: process.pid, lists: 0, responses: [] };
let held;

createInterface(process.stdin).on("line", (line) => {
  const { id, method, params, error } = JSON.parse(line);
  const reply = (result) => send({ id, result });
  if (!method) return status.responses.push(error?.code ?? "result");
  if (id === undefined) return;
  switch (params.name ?? method) {
    case "initialize":
      return reply({ protocolVersion: "2025-03-26", capabilities: { tools: {} }, serverInfo: { name: "sloppy" } });
    case "tools/list":
      status.lists++;
      return reply({ tools, nextCursor: "" });
    case "print": {
      const { text, encoding, padding = 0 } = params.arguments;
      const filled = text.replaceAll("HELD", held).replaceAll("ID", id).replace("PADDING", "x".repeat(padding));
      return process.stdout.write(`${filled}\n`, encoding);
    }
    case "hold":
      return (status.holds = Boolean((held = id)));
    case "release":
      status.holds = false;
      send({ id: held, result: say("released") });
      return reply(say(""));
    case "status":
      return reply(say(JSON.stringify(status)));
    default:
      send({ id, error: { code: -32601, message: "Method not found" } });
  }
});
