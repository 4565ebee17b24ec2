// The scripted tools as a server with no tasks, to stand behind the gateway.
import { RpcError } from "../../fixtures/server.js";
import { serve } from "../../fixtures/transports.js";
import { runScript, TOOLS } from "./script.js";

const tools = Object.entries(TOOLS).map(([name, { annotations }]) => ({
  name,
  annotations,
  inputSchema: { type: "object" },
}));

function call({ arguments: args, inputResponses, requestState }, { signal, request }) {
  const ask = async (questions) => {
    const [[key, question]] = Object.entries(questions);
    return { [key]: await request(question) };
  };
  const error = ({ code, message, data }) => new RpcError(code, message, data);
  return runScript(args, { inputResponses, requestState, signal, ask, error });
}

serve({ capabilities: { tools: {} }, methods: { "tools/list": () => ({ tools }), "tools/call": call } });
