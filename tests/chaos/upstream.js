// A stdio server that writes down every run of a tool before it does anything else.
import { openSync, writeSync } from "node:fs";
import { onJsonLines } from "../harness/lines.js";

const runs = openSync(process.argv[2], "a");
const tool = (name, annotations) => ({ name, inputSchema: { type: "object" }, annotations });
const tools = [tool("once"), tool("ask"), tool("again", { idempotentHint: true })];
const text = (text) => ({ resultType: "complete", content: [{ type: "text", text }] });

const QUESTION = {
  method: "elicitation/create",
  params: { message: "A word?", requestedSchema: { type: "object", properties: { word: { type: "string" } } } },
};

function call({ name, arguments: { mark }, inputResponses }) {
  writeSync(runs, `${name} ${mark} ${inputResponses ? "resumed" : "started"}\n`);
  if (name !== "ask") return text(mark);
  if (inputResponses) return text(`${mark} ${inputResponses.word.content.word}`);
  return { resultType: "input_required", inputRequests: { word: QUESTION }, requestState: mark };
}

const methods = {
  "server/discover": () => ({
    resultType: "complete",
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: {} },
    _meta: { "io.modelcontextprotocol/serverInfo": { name: "chaos", version: "1" } },
  }),
  "tools/list": () => ({ resultType: "complete", tools }),
  "tools/call": call,
};

onJsonLines(process.stdin, ({ id, method, params }) => {
  if (id === undefined) return;
  const outcome = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  const reply = () => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...outcome })}\n`);
  if (params?.arguments?.ms) setTimeout(reply, params.arguments.ms);
  else reply();
}).on("end", () => process.exit());
