// The fixture prompts and resources.
import { asking, embedded, form, image, PNG, RpcError, text } from "./messages.js";

const messages = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });
const required = (...names) => names.map((name) => ({ name, required: true }));

export const prompts = {
  test_simple_prompt: { run: () => messages(text("Say something.")) },
  test_prompt_with_arguments: {
    arguments: required("arg1", "arg2"),
    run: ({ arg1, arg2 }) => messages(text(`Compare ${arg1} with ${arg2}.`)),
  },
  test_prompt_with_embedded_resource: {
    arguments: required("resourceUri"),
    run: ({ resourceUri }) => messages(embedded(resourceUri), text("Read it.")),
  },
  test_prompt_with_image: { run: () => messages(image, text("Describe it.")) },
  test_input_required_result_prompt: asking({ user_context: form("context") }, (_, { answers }) =>
    messages(text(JSON.stringify(answers))),
  ),
};

const contents = {
  "test://static-text": { mimeType: "text/plain", text: "A fixed note." },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
};

export const resources = Object.entries(contents).map(([uri, { mimeType }]) => ({
  uri,
  name: new URL(uri).host,
  description: `The fixture ${uri}`,
  mimeType,
}));
export const resourceTemplates = [
  { uriTemplate: "test://template/{id}/data", name: "record", mimeType: "application/json" },
];

export function readResource(uri) {
  const id = /^test:\/\/template\/([^/]+)\/data$/.exec(uri)?.[1];
  if (id) return { uri, mimeType: "application/json", text: JSON.stringify({ id }) };
  if (Object.hasOwn(contents, uri)) return { uri, ...contents[uri] };
  throw new RpcError(-32602, "no such resource", { uri });
}
