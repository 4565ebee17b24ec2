// The fixture tools. The suite fixes their names, their question keys and a few words.
import { setTimeout as sleep } from "node:timers/promises";
import { asking, embedded, form, image, inputRequired, roots, RpcError, sampling, text, WAV } from "./messages.js";

const say = (words) => ({ content: [text(words)] });
const giving = (...content) => ({ run: () => ({ content }) });
const echoAnswers = (_, { answers }) => say(`got ${JSON.stringify(answers)}`);
const failing = { run: () => ({ ...say("this tool always fails"), isError: true }) };
const changing = (list) => ({ run: (_, call) => (call.listChanged(list), say(`the ${list} have changed`)) });
const string = { type: "string" };

const plain = {
  test_simple_text: giving(text("Some text.")),
  test_image_content: giving(image),
  test_audio_content: giving({ type: "audio", mimeType: "audio/wav", data: WAV }),
  test_embedded_resource: giving(embedded("test://embedded-resource")),
  test_multiple_content_types: giving(text("Three kinds."), image, embedded("test://mixed-content-resource")),
  test_error_handling: failing,
  test_tool_with_progress: {
    async run(_, { progress }) {
      for (const percent of [0, 50, 100]) await sleep(30, progress(percent));
      return say("all the way");
    },
  },
  test_logging_tool: { run: (_, { log }) => (log("a line"), say("logged")) },
  test_missing_capability: {
    run(_, { capabilities }) {
      if (capabilities.sampling) return say("sampling is there");
      throw new RpcError(-32021, "this tool needs sampling", { requiredCapabilities: { sampling: {} } });
    },
  },
  test_trigger_tool_change: changing("tools"),
  test_trigger_prompt_change: changing("prompts"),
  routed_by_header: {
    inputSchema: {
      type: "object",
      properties: { region: { ...string, "x-mcp-header": "Region" } },
      required: ["region"],
    },
    run: ({ region }) => say(`in ${region}`),
  },
  json_schema_2020_12_tool: {
    inputSchema: {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      type: "object",
      $defs: { address: { $anchor: "addressDef", type: "object", properties: { city: string } } },
      properties: { address: { $ref: "#/$defs/address" }, phone: string, email: string },
      allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
      if: { required: ["address"] },
      then: { required: ["phone"] },
      else: { required: ["email"] },
      additionalProperties: false,
    },
    run: () => say("noted"),
  },
};

const name = { user_name: form("name") };

const questioning = {
  test_streaming_elicitation: asking(name, echoAnswers),
  test_input_required_result_elicitation: asking(name, echoAnswers),
  test_input_required_result_sampling: asking({ capital_question: sampling }, echoAnswers),
  test_input_required_result_list_roots: asking({ client_roots: roots }, echoAnswers),
  test_input_required_result_multiple_inputs: asking(
    { ...name, greeting: sampling, client_roots: roots },
    echoAnswers,
    "three",
  ),
  test_input_required_result_tampered_state: asking({ confirm: form("ok", "boolean") }, echoAnswers, "unprotected"),
  test_input_required_result_request_state: asking(
    { confirm: form("ok", "boolean") },
    (_, { state }) => say(state === "mine" ? "state-ok" : "the state was changed"),
    "mine",
  ),
  test_input_required_result_multi_round: {
    run(args, call) {
      if (call.state === undefined) return inputRequired({ step1: form("name") }, "first");
      return call.state === "first" ? inputRequired({ step2: form("color") }, "second") : echoAnswers(args, call);
    },
  },
  test_input_required_result_capabilities: {
    run(args, call) {
      const possible = Object.entries({ elicitation: form("name"), sampling, roots }).filter(
        ([kind]) => call.capabilities[kind],
      );
      return asking(Object.fromEntries(possible), echoAnswers).run(args, call);
    },
  },
};

const forTasks = {
  greet: { run: ({ name }) => say(`Hello, ${name}!`) },
  slow_compute: { run: ({ seconds }, { signal }) => sleep(seconds * 1000, say(`took ${seconds} s`), { signal }) },
  failing_job: failing,
  protocol_error_job: { run: () => Promise.reject(new RpcError(-32603, "this tool cannot run")) },
  confirm_delete: asking({ sure: form("confirm", "boolean") }, echoAnswers),
  multi_input: asking({ ...name, sure: form("confirm", "boolean") }, echoAnswers),
  // In the default mode its question is answered directly, and its slow second round becomes a task.
  test_tool_with_task: asking(name, (args, call) => sleep(1500, echoAnswers(args, call))),
};

export const tools = { ...plain, ...questioning, ...forTasks };
