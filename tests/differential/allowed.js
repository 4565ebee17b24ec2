// The only differences allowed between a direct connection and one through the gateway. Each key is a
// row of the table in docs/differences.md, which gives its reason; a test keeps the two in step.
//
// A rule gets one difference, `{ path, direct, through }`, and its setting: the `cell`, the `scenario`,
// and the scenario's two records and the two greetings, each as `{ direct, through }`.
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
    if (path === "greeting capabilities tasks") return through === undefined;
    if (path === "greeting capabilities extensions") return direct === undefined && TASKS in through;
    return path === `greeting capabilities extensions ${TASKS}` && direct === undefined;
  },

  "Tools that require a task": ({ path, direct, through }) =>
    /^listed \S+ execution taskSupport$/.test(path) && direct === "required" && through === "forbidden",

  "The client's revision"(difference, setting) {
    const { path, direct, through } = difference;
    if (!isPromoted(setting)) return false;
    // The TypeScript SDK 2 reports the status 404, which this revision gives an unknown method.
    if (
      /^replies \d+ error /.test(path) &&
      setting.records.through.replies[path.split(" ")[1]].error?.data?.status === 404
    )
      return true;
    if (/^replies \d+ error code$/.test(path)) return direct === -32002 && through === -32602;
    if (/^replies \d+ result (resultType|ttlMs|cacheScope)$/.test(path)) return isAdded(difference);
    return path === "greeting current" || (/^listed \S+ execution$/.test(path) && isRemoved(difference));
  },

  "URL elicitation"(difference, setting) {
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

  "Task tools"({ path, through }, { cell, records }) {
    if (!cell.mode.taskTools) return false;
    const withoutThem = ({ replies }) =>
      JSON.stringify(replies.flatMap(({ result }) => result?.tools).filter((name) => !TASK_TOOLS.test(name)));
    if (/^replies \d+ result tools \d+$/.test(path))
      return withoutThem(records.direct) === withoutThem(records.through);
    const [, name, member] = path.match(/^listed (\S+)( outputSchema)?$/) ?? [];
    return member ? through === undefined : TASK_TOOLS.test(name);
  },

  "Ids and progress tokens": (difference) =>
    /^questions \d+ params _meta progressToken$/.test(difference.path) && isRemoved(difference),

  "What fails directly"({ path, direct }, { scenario, records }) {
    if (scenario?.asks) return failed(records.direct) && !failed(records.through);
    return /^changes /.test(path) && direct === undefined;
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
