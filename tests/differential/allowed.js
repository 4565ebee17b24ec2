// The only differences allowed between a direct connection and one through the gateway. Each key is a
// row of the table in docs/differences.md, which gives its reason; a test keeps the two in step.
//
// A rule gets one difference, `{ path, direct, through }`, and its setting: the `cell`, the `scenario`,
// and the scenario's two records and the two greetings, each as `{ direct, through }`.
import { isDeepStrictEqual } from "node:util";
import { differences } from "./compare.js";
import { BARE } from "./scenarios.js";

const TASKS = "io.modelcontextprotocol/tasks";
const TASK_TOOLS = /^task_(wait|answer|cancel|list)$/;

const isAdded = ({ direct }) => direct === undefined;
const isRemoved = ({ through }) => through === undefined;
const failed = ({ replies }) => replies.some(({ error, result }) => error || result.isError);
const isPromoted = ({ greetings }) => greetings.through?.current && !greetings.direct.current;

export const ALLOWED = {
  Cursors: ({ path, direct, through }) => /^replies \d+ result nextCursor$/.test(path) && direct && through,

  Capabilities({ path, direct, through }) {
    // An older client is greeted with what the server offers in its newest revision.
    if (/^greeting capabilities \w+ (listChanged|subscribe)$/.test(path)) return through === true;
    if (path === "greeting capabilities tasks") return through === undefined;
    if (path === "greeting capabilities extensions") return direct === undefined;
    return path === `greeting capabilities extensions ${TASKS}` && direct === undefined;
  },

  "Tools that require a task": ({ path, direct, through }) =>
    /^listed \S+ execution taskSupport$/.test(path) && direct === "required" && through === "forbidden",

  "The client's revision"(difference, setting) {
    const { path, direct, through } = difference;
    // The TypeScript SDK 2 reports the status 404, which the current revision gives an unknown method.
    const error = /^replies \d+ error /.test(path) && setting.records.through.replies[path.split(" ")[1]].error;
    if (error?.data?.status === 404) return JSON.parse(error.data.text).error.code === -32601;
    if (!isPromoted(setting)) return false;
    if (/^replies \d+ error code$/.test(path)) return direct === -32002 && through === -32602;
    if (/^replies \d+ result (resultType|ttlMs|cacheScope)$/.test(path)) return isAdded(difference);
    return path === "greeting current" || (/^listed \S+ execution$/.test(path) && isRemoved(difference));
  },

  "URL elicitation"(difference, setting) {
    // Where the server's SDK makes up the id, it is a new one each time.
    if (/^questions \d+ params elicitationId$/.test(difference.path) && /^[\da-f-]{36}$/.test(difference.direct))
      return true;
    if (!isPromoted(setting)) return false;
    if (setting.records.direct.replies?.[0]?.error?.code === -32042)
      return setting.records.through.questions[0]?.params.mode === "url";
    return /^(notifications 0|questions \d+ params elicitationId)$/.test(difference.path) && isRemoved(difference);
  },

  "Log level": (difference, { greetings: { through } }) =>
    difference.path === "logs debug" && isRemoved(difference) && (through.current || through.capabilities.logging),

  Tasks({ path, direct, through }, { records }) {
    if (!records.through.becameTask) return false;
    return (
      path === "becameTask" ||
      /^(progress|logs) /.test(path) ||
      (/^replies \d+ result resultType$/.test(path) && (direct ?? through) === "complete")
    );
  },

  "FastMCP in a task"({ path }, { cell, scenario, records: { direct, through } }) {
    if (cell.client.name !== "FastMCP" || !through.becameTask) return false;
    const [expected, reply] = [direct.replies[0], through.replies[0]];
    if (/in-task input via '(sampling|roots)/.test(reply?.error?.message)) return scenario.needsMoreThanForms;
    if (expected?.error)
      return /^replies 0 (error|result)$/.test(path) && reply.result?.content[0].text === expected.error.message;
    return path === `server ${direct.server.indexOf("cancelled")}`;
  },

  "Task tools"({ path, through }, { cell, records }) {
    if (!cell.mode.taskTools) return false;
    const withoutThem = ({ replies }) =>
      JSON.stringify(replies.flatMap(({ result }) => result?.tools).filter((name) => !TASK_TOOLS.test(name)));
    if (/^replies \d+ result tools \d+$/.test(path))
      return withoutThem(records.direct) === withoutThem(records.through);
    const [, name, member] = path.match(/^listed (\S+)( outputSchema)?$/) ?? [];
    return member ? through === undefined : TASK_TOOLS.test(name);
  },

  "Output that is not an object"({ path, direct, through }, { cell, records, greetings }) {
    if (greetings.through.current) return false;
    // rmcp leaves both out for an older client.
    if (/^listed \S+ outputSchema$/.test(path)) return direct === undefined && through.required?.[0] === "result";
    if (path === "replies 0 result structuredContent" && direct === undefined) return Array.isArray(through.result);
    if (!path.startsWith("replies 0 result structuredContent") || !cell.mode.taskTools) return false;
    const output = ({ replies }) => replies[0].result.structuredContent;
    return isDeepStrictEqual(output(records.direct)?.result, output(records.through) ?? null);
  },

  "A shared command"({ path }, { cell, scenario, records, greetings }) {
    if (cell.route.name !== "http-stdio" || greetings.direct.current) return false;
    return scenario?.configuresServer || (/^server 0 declared /.test(path) && !records.through.server[0].declared.apps);
  },

  "HTTP+SSE"({ path }, { cell, scenario, greetings }) {
    if (cell.route.back !== "sse" || !greetings.direct.current) return false;
    if (scenario?.asks && cell.server.name === "FastMCP") return true;
    return /^(greeting capabilities |changes |replies \d+ result _meta \S+serverInfo$|questions \d+ params requestedSchema title$)/.test(
      path,
    );
  },

  "Ids and progress tokens": (difference) =>
    /^questions \d+ params _meta progressToken$/.test(difference.path) && isRemoved(difference),

  "What fails directly"({ path, direct, through }, { cell, scenario, records }) {
    // A refusal may be worded otherwise, since it may now be the gateway's.
    if (scenario?.asks) return failed(records.direct) && (!failed(records.through) || /^replies /.test(path));
    // A server with no sessions never learns an older client's capabilities, nor which call it cancels.
    if (/^server 0 declared /.test(path))
      return !cell.mode.bare && !Object.values(records.direct.server[0].declared).includes(true);
    return direct === undefined && (/^changes /.test(path) || through === "cancelled");
  },
};

/** The differences between two runs of a cell that no rule allows. `used` collects the rules that did. */
export function unlisted(cell, direct, through, used = new Set()) {
  const greetings = { direct: direct.greeting.greeting, through: through.greeting.greeting };
  if (!greetings.through)
    return [{ scenario: "greeting", path: "connection", direct: "made", through: through.greeting.failed }];
  return Object.keys(direct).flatMap((name) => {
    const scenario = (cell.mode.bare ? BARE : cell.server.scenarios)[name];
    const setting = { cell, scenario, greetings, records: { direct: direct[name], through: through[name] } };
    const isAllowed = (difference) =>
      Object.entries(ALLOWED).some(([row, allows]) => allows(difference, setting) && used.add(row));
    return [...differences(direct[name], through[name])]
      .filter((difference) => !isAllowed(difference))
      .map((difference) => ({ scenario: name, ...difference }));
  });
}
