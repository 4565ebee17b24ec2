// What is done with each server. A scenario is a function of a `Visit` (visit.js), which records what
// the client and the server see. `tool` limits a scenario to the servers that list that tool. `watches`
// names the kind of notification that it waits for and compares; others may be left over from an
// earlier scenario.
import { basename } from "node:path";
import { pathToFileURL } from "node:url";

const calls = (tool, args) => ({ tool, run: (visit) => visit.call(tool, args) });
const asks = (tool, args) => ({ ...calls(tool, args), asks: true });
const sends = (...requests) => ({
  async run(visit) {
    for (const [method, params] of requests) await visit.send(method, params);
  },
});
const completion = (name, argument, value) => [
  "completion/complete",
  { ref: { type: "ref/prompt", name }, argument: { name: argument, value } },
];

export const rootsAt = (folder) => [{ uri: pathToFileURL(folder).href, name: basename(folder) }];

/** A tool sends notifications and holds its call open, so that they cannot race with its result. */
const reports = (tool, watches, hasCome) => ({
  tool,
  watches,
  async run(visit) {
    const calling = visit.call(tool);
    await visit.holding(calling);
    await visit.expect(hasCome);
    await visit.release(calling);
  },
});

const LISTS = {
  "list tools": { run: (visit) => visit.list("tools/list", "tools") },
  "list prompts": { run: (visit) => visit.list("prompts/list", "prompts") },
  "list resources": { run: (visit) => visit.list("resources/list", "resources") },
  "list templates": { run: (visit) => visit.list("resources/templates/list", "resourceTemplates") },
  "unknown tool": { run: (visit) => visit.call("missing") },
  "unknown method": sends(["example/missing", {}]),
};

const SHAPES = ["object", "array", "string", "null", "union", "recursive", "undeclared"];

/** For a client that declares no capabilities. */
export const BARE = {
  "list tools": LISTS["list tools"],
  capabilities: calls("declared"),
  form: asks("form", { message: "Name?" }),
  sampling: asks("sample"),
};

/** For the servers in servers/. */
export const OWN = {
  ...LISTS,
  echo: {
    run: (visit) =>
      visit.call("echo", { text: '\u0000 😀 \u2028 "\\' }, { "example.com/note": { nested: [1.5, "a"] } }),
  },
  "wrong arguments": calls("echo", { text: [] }),
  ...Object.fromEntries(SHAPES.map((shape) => [`structured ${shape}`, calls(`shape_${shape}`)])),
  "content and unknown fields": calls("rich"),
  "tool error": calls("fail"),
  capabilities: calls("declared"),
  resources: sends(
    ...["note://one", "note://blob", "person://Ada", "note://missing"].map((uri) => ["resources/read", { uri }]),
  ),
  prompts: sends(
    ["prompts/get", { name: "greet", arguments: { name: "Tromsø" } }],
    ["prompts/get", { name: "missing" }],
  ),
  completion: sends(completion("greet", "name", "A")),
  "own method": sends(["example/double", { number: 21 }], ["example/double", {}]),
  progress: reports("progress", "progress", ({ progress }) => progress.length === 3),
  logs: reports("log", "logs", ({ logs }) => logs.error),
  "long call": {
    async run(visit) {
      const calling = visit.call("hold");
      await visit.holding(calling);
      await visit.becomesTask();
      await visit.release(calling);
    },
  },
  form: asks("form", { message: "Name?" }),
  "declined form": asks("form", { message: "Decline?" }),
  "two forms": asks("two_forms"),
  "form within the call": asks("form_in_call"),
  "URL elicitation": {
    tool: "url",
    asks: true,
    watches: "notifications",
    async run(visit) {
      await visit.call("url");
      if (!visit.greeting.current) await visit.expect(({ notifications }) => notifications.length > 0);
    },
  },
  "URL elicitation within the call": asks("url_in_call"),
  "URL elicitation as an error": asks("url_error"),
  sampling: { ...asks("sample"), needsMoreThanForms: true },
  roots: {
    tool: "roots",
    asks: true,
    needsMoreThanForms: true,
    async run(visit) {
      await visit.call("roots");
      await visit.setRoots(rootsAt("/other"));
      await visit.call("roots");
    },
  },
  subscriptions: {
    watches: "changes",
    async run(visit) {
      await visit.subscribe("note://one");
      await visit.repeatUntil("changes", () => visit.unrecorded.call("change"));
    },
  },
  events: {
    tool: "ring",
    client: "TypeScript 2",
    async run(visit) {
      const first = visit.firstEvent("bell.rang");
      await visit.noted("subscribed", first);
      await visit.call("ring");
      await first;
    },
  },
  "stray output": calls("print"),
  cancel: {
    async run(visit) {
      const calling = visit.unrecorded.call("hold");
      await visit.holding(calling);
      await visit.becomesTask();
      await visit.cancel();
      if (!(visit.seen.becameTask && visit.client.leavesTasksRunning)) await visit.noted("cancelled");
      await visit.release();
    },
  },
};

export const EVERYTHING = {
  ...LISTS,
  echo: calls("echo", { message: "Tromsø" }),
  numbers: calls("get-sum", { a: 1.1, b: 1e21 }),
  "wrong arguments": calls("get-sum", { a: "one" }),
  image: calls("get-tiny-image"),
  annotations: calls("get-annotated-message", { messageType: "error", includeImage: true }),
  "structured object": calls("get-structured-content", { location: "Chicago" }),
  links: calls("get-resource-links", { count: 3 }),
  "long call": calls("trigger-long-running-operation", { duration: 0.4, steps: 1 }),
  resources: sends(
    ["resources/read", { uri: "demo://resource/static/document/architecture.md" }],
    ["resources/read", { uri: "demo://missing" }],
  ),
  prompts: sends(
    ["prompts/get", { name: "args-prompt", arguments: { city: "Tromsø" } }],
    ["prompts/get", { name: "missing" }],
  ),
  completion: sends(completion("completable-prompt", "department", "E")),
  form: asks("trigger-elicitation-request"),
  roots: { ...asks("get-roots-list"), needsMoreThanForms: true },
  sampling: { ...asks("trigger-sampling-request", { prompt: "A colour?" }), needsMoreThanForms: true },
};

export const FILESYSTEM = {
  ...LISTS,
  files: {
    async run(visit) {
      const path = `${visit.folder}/project/note.txt`;
      await visit.call("write_file", { path, content: "Tromsø\n" });
      await visit.call("edit_file", { path, edits: [{ oldText: "Tromsø", newText: "Bodø" }] });
      await visit.call("read_text_file", { path });
      await visit.call("read_text_file", { path: `${path}.missing` });
      await visit.call("directory_tree", { path: `${visit.folder}/project` });
    },
  },
  // The server is started on the whole folder, and narrows that to the client's roots.
  roots: {
    configuresServer: true,
    needsMoreThanForms: true,
    async run(visit) {
      for (const name of ["project", "other"]) {
        await visit.setRoots(rootsAt(`${visit.folder}/${name}`));
        await visit.repeatUntil(
          (result) => JSON.stringify(result).includes(`/${name}`),
          () => visit.unrecorded.call("list_allowed_directories"),
        );
        await visit.call("read_text_file", { path: `${visit.folder}/other/secret.txt` });
      }
    },
  },
};

export const MEMORY = {
  ...LISTS,
  graph: {
    async run(visit) {
      await visit.call("create_entities", {
        entities: [{ name: "Ada", entityType: "person", observations: ["writes"] }],
      });
      await visit.call("search_nodes", { query: "writes" });
      await visit.call("add_observations", { observations: [{ entityName: "nobody", contents: [] }] });
      await visit.call("delete_entities", { entityNames: ["Ada"] });
      await visit.call("read_graph");
    },
  },
};

export const GIT = {
  ...LISTS,
  repository: {
    async run(visit) {
      for (const tool of ["git_status", "git_log", "git_diff_unstaged"])
        await visit.call(tool, { repo_path: visit.folder });
      await visit.call("git_show", { repo_path: visit.folder, revision: "missing" });
    },
  },
};

export const TIME = {
  ...LISTS,
  conversion: calls("convert_time", { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Kathmandu" }),
  "wrong arguments": calls("get_current_time", { timezone: "Nowhere/Atall" }),
};
