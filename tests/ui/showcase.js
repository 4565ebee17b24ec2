// An upstream with lifelike tools, for the screenshot of the operator's page.
import { setTimeout as sleep } from "node:timers/promises";
import { RpcError, form, say } from "../fixtures/server.js";
import { serve } from "../fixtures/transports.js";

const taking = (ms, text) => () => sleep(ms).then(() => say(text));
const tools = {
  search_docs: taking(300, "12 matches"),
  build_report: taking(9000, "The report is ready."),
  render_video: taking(600_000, "Rendered."),
  sync_calendar: () => Promise.reject(new RpcError(-32000, "the calendar's API answered 502 Bad Gateway")),
  approve_refund: () => ({ resultType: "input_required", inputRequests: { approval: form("Refund order 1042?") } }),
};

serve({
  capabilities: { tools: {} },
  methods: {
    "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": ({ name }) => tools[name](),
  },
});
