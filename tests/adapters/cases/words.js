// The values that the cases are written with.

export const form = (message) => ({
  method: "elicitation/create",
  params: { mode: "form", message, requestedSchema: { type: "object", properties: {} } },
});

export const accept = (value) => ({ action: "accept", content: { value } });

export const NO_TASKS = { tasks: false };

export const refused = (code, message = /./, data) => ({ error: { code, message, ...(data && { data }) } });
