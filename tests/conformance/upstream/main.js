// A stdio server of revision 2026-07-28 with the fixtures that the official suite calls. It has no
// tasks, cache hints, header checks or protected state, so those checks judge the gateway alone.
import { onJsonLines } from "../../harness/lines.js";
import { prompts, readResource, resources, resourceTemplates } from "./content.js";
import { RpcError } from "./messages.js";
import { tools } from "./tools.js";

const META = "io.modelcontextprotocol/";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const running = new Map();
const subscriptions = new Map();

function listChanged(list) {
  for (const [id, wanted] of subscriptions) {
    if (wanted[`${list}ListChanged`])
      send({ method: `notifications/${list}/list_changed`, params: { _meta: { [`${META}subscriptionId`]: id } } });
  }
}

function listing(entries, defaults) {
  return Object.entries(entries).map(([name, { run: _run, ...fields }]) => ({
    name,
    description: `The fixture ${name}`,
    ...defaults,
    ...fields,
  }));
}

function invoke(entries, { name, arguments: args = {}, inputResponses = {}, requestState, _meta }, { signal }) {
  if (!Object.hasOwn(entries, name)) throw new RpcError(-32602, `nothing is named ${name}`);
  const notify = (method, params) => send({ method: `notifications/${method}`, params });
  return entries[name].run(args, {
    answers: inputResponses ?? {},
    state: requestState,
    capabilities: _meta[`${META}clientCapabilities`],
    progress: (progress) =>
      "progressToken" in _meta && notify("progress", { progressToken: _meta.progressToken, progress, total: 100 }),
    // Sent whether or not it was asked for, which leaves the filtering to the gateway.
    log: (data) => notify("message", { level: "info", data }),
    listChanged,
    signal,
  });
}

const methods = {
  "server/discover": () => ({
    supportedVersions: ["2026-07-28"],
    capabilities: {
      tools: { listChanged: true },
      prompts: { listChanged: true },
      resources: {},
      completions: {},
      logging: {},
    },
    _meta: { [`${META}serverInfo`]: { name: "conformance-fixture", version: "1.0.0" } },
  }),
  "tools/list": () => ({ tools: listing(tools, { inputSchema: { type: "object" } }) }),
  "tools/call": (params, call) => invoke(tools, params, call),
  "prompts/list": () => ({ prompts: listing(prompts) }),
  "prompts/get": (params, call) => invoke(prompts, params, call),
  "resources/list": () => ({ resources }),
  "resources/templates/list": () => ({ resourceTemplates }),
  "resources/read": ({ uri }) => ({ contents: [readResource(uri)] }),
  "completion/complete": ({ argument }) => ({ completion: { values: [`${argument.value}is`, `${argument.value}k`] } }),
  "subscriptions/listen"({ notifications }, { id, signal }) {
    subscriptions.set(id, notifications);
    signal.onabort = () => subscriptions.delete(id);
    send({
      method: "notifications/subscriptions/acknowledged",
      params: { notifications, _meta: { [`${META}subscriptionId`]: id } },
    });
    return new Promise(() => {});
  },
};

async function serve({ id, method, params = {} }) {
  if (method === "notifications/cancelled") running.get(params.requestId)?.abort();
  if (id === undefined) return;
  const { signal } = running.set(id, new AbortController()).get(id);
  try {
    if (!Object.hasOwn(methods, method)) throw new RpcError(-32601, `no method ${method}`);
    send({ id, result: { resultType: "complete", ...(await methods[method](params, { id, signal })) } });
  } catch (error) {
    if (!signal.aborted) send({ id, error: { code: error.code ?? -32603, message: error.message, data: error.data } });
  }
  running.delete(id);
}

onJsonLines(process.stdin, serve).on("end", () => process.exit());
