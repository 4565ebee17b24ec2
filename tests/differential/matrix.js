// The clients, the servers, the routes between them and the gateway's modes.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { everything } from "../harness/gateway.js";
import { built, root, succeed } from "../harness/process.js";
import { remoteClient } from "./clients/remote.js";
import { TypeScript1, TypeScript2 } from "./clients/typescript.js";
import * as scenarios from "./scenarios.js";

const here = (path) => join(import.meta.dirname, path);
const published = (name) => [
  process.execPath,
  join(root, `tests/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`),
];

function python(variable, ...args) {
  if (!process.env[variable]) throw new Error(`${variable} is not set: run this through scripts/with-tools`);
  return [process.env[variable], "-B", "-W", "ignore", ...args];
}

/** `start(t)` gives a function that makes a session. */
export const CLIENTS = [
  { name: "TypeScript 1.x", start: () => (emit) => new TypeScript1(emit) },
  { name: "TypeScript 2", hasTasks: true, start: () => (emit) => new TypeScript2(emit) },
  { name: "Python 1.x", start: (t) => remoteClient(t, python("TEST_PYTHON_MCP1", here("clients/python1.py"))) },
  { name: "Python 2", probes: true, start: (t) => remoteClient(t, python("TEST_PYTHON", here("clients/python2.py"))) },
  {
    name: "FastMCP",
    hasTasks: true,
    probes: true,
    leavesTasksRunning: true,
    start: (t) => remoteClient(t, python("TEST_PYTHON", here("clients/fastmcp4.py"))),
  },
  { name: "rmcp", hasTasks: true, probes: true, lacks: "sse", start: (t) => remoteClient(t, [built("rmcp-peer")]) },
];

const ALL = ["stdio", "http", "sse"];
const own = (name, transports, program) => ({
  name,
  transports,
  scenarios: scenarios.OWN,
  isOwn: true,
  command: ({ journal }, transport) => [...program(), journal, transport],
});

/** `command(site, transport)` starts one, after `prepare(site)` has filled its folder. */
export const SERVERS = [
  own("TypeScript 1.x", ALL, () => [process.execPath, here("servers/typescript1.js")]),
  own("TypeScript 2", ["stdio", "http"], () => [process.execPath, here("servers/typescript2.js")]),
  own("Python 1.x", ALL, () => python("TEST_PYTHON_MCP1", here("servers/python1.py"))),
  own("Python 2", ALL, () => python("TEST_PYTHON", here("servers/python2.py"))),
  own("FastMCP", ALL, () => python("TEST_PYTHON", here("servers/fastmcp4.py"))),
  own("rmcp", ["stdio", "http"], () => [built("rmcp-peer")]),
  {
    name: "everything",
    transports: ALL,
    scenarios: scenarios.EVERYTHING,
    // It has no option for its address, so a module that is loaded first keeps it on loopback.
    command: (_, transport) =>
      everything({ http: "streamableHttp" }[transport] ?? transport).toSpliced(
        1,
        0,
        "--import",
        here("servers/loopback.js"),
      ),
  },
  {
    name: "filesystem",
    transports: ["stdio"],
    scenarios: scenarios.FILESYSTEM,
    prepare({ folder }) {
      for (const name of ["project", "other"]) mkdirSync(join(folder, name));
      writeFileSync(join(folder, "other/secret.txt"), "secret");
    },
    command: ({ folder }) => [...published("filesystem"), folder],
  },
  {
    name: "memory",
    transports: ["stdio"],
    scenarios: scenarios.MEMORY,
    command: ({ folder }) => ["env", `MEMORY_FILE_PATH=${folder}/memory.jsonl`, ...published("memory")],
  },
  {
    name: "git",
    transports: ["stdio"],
    scenarios: scenarios.GIT,
    async prepare({ folder }) {
      const git = (...args) =>
        succeed("git", ["-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", ...args]);
      await git("init");
      await git("commit", "--allow-empty", "--no-gpg-sign", "--message", "First");
    },
    command: ({ folder }) => python("TEST_PYTHON_SERVERS", "-m", "mcp_server_git", "--repository", folder),
  },
  {
    name: "time",
    transports: ["stdio"],
    scenarios: scenarios.TIME,
    command: () => python("TEST_PYTHON_SERVERS", "-m", "mcp_server_time", "--local-timezone", "UTC"),
  },
];

/** The client's transport to the gateway, and the gateway's to the server, which is also the direct one. */
export const ROUTES = [
  { name: "stdio", front: "stdio", back: "stdio" },
  { name: "http-stdio", front: "http", back: "stdio" },
  { name: "http", front: "http", back: "http" },
  { name: "http-sse", front: "http", back: "sse" },
];

export const MODES = [
  { name: "auto", taskMode: "auto" },
  { name: "always", taskMode: "always" },
  { name: "auto+tools", taskMode: "auto", taskTools: true },
  { name: "always+tools", taskMode: "always", taskTools: true },
  { name: "bare", taskMode: "auto", bare: true },
];

/** Every combination that exists, as `{ server, route, mode, client, name }`. */
export const CELLS = SERVERS.flatMap((server) =>
  ROUTES.filter((route) => server.transports.includes(route.back)).flatMap((route) =>
    MODES.filter((mode) => !mode.bare || server.isOwn).flatMap((mode) =>
      CLIENTS.filter((client) => client.lacks !== route.back).map((client) => {
        return { server, route, mode, client, name: `${client.name} > ${route.name} ${mode.name} > ${server.name}` };
      }),
    ),
  ),
);
