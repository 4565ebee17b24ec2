// The pieces that the fixtures' replies are made of.
export class RpcError extends Error {
  constructor(code, message, data) {
    super(message);
    Object.assign(this, { code, data });
  }
}

/** Nothing decodes them, so each is only its format's signature. */
export const PNG = Buffer.from("\x89PNG\r\n\x1a\n", "latin1").toString("base64");
export const WAV = Buffer.from("RIFF\x04\0\0\0WAVE", "latin1").toString("base64");

export const text = (text) => ({ type: "text", text });
export const image = { type: "image", mimeType: "image/png", data: PNG };
export const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "An embedded note." },
});

export const form = (field, type = "string") => ({
  method: "elicitation/create",
  params: {
    message: `Please give ${field}`,
    requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
  },
});
export const sampling = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text("Name a city.") }], maxTokens: 20 },
};
export const roots = { method: "roots/list", params: {} };

export const inputRequired = (inputRequests, requestState) => ({
  resultType: "input_required",
  inputRequests,
  requestState,
});

/** A fixture that asks until every key has an object for an answer, and then runs `finish`. */
export function asking(questions, finish, requestState) {
  return {
    run(args, call) {
      const answered = Object.keys(questions).every((key) => call.answers[key] instanceof Object);
      return answered ? finish(args, call) : inputRequired(questions, requestState);
    },
  };
}
