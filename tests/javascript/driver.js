// Lets the contract suite drive the JavaScript host. docs/hosts.md describes the protocol.
import { once } from "node:events";
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import pg from "pg";
import { cache, schemaSql, Store, trace } from "../../host/js/dist/index.js";
import { onJsonLines } from "../harness/lines.js";

const fromHost = createRequire(new URL("../../host/js/", import.meta.url));
const pglite = process.argv.includes("--pglite") ? await fromHost("@electric-sql/pglite").PGlite.create() : undefined;

const nodes = new Map();
const aborts = new Map();

/** Every worker is kept, since only the one that a node hands out has the stop signal. */
function keep(node, worker) {
  if (worker) node.workers.set(JSON.stringify([worker.claim.task, worker.claim.attempt]), worker);
  return worker?.claim;
}

const operations = {
  hello: () => ({ lacks: pglite ? ["server"] : [] }),
  sql: async ({ text }) => (await pglite.exec(text)).at(-1).rows,
  schemaSql: ({ config }) => schemaSql(config),
  abort: ({ request }) => aborts.get(request)?.abort({ kind: "aborted", message: "the request was aborted" }),
  async open({ node, url, listen, keys, maxHandleBytes, memoryLimit, config }) {
    if (memoryLimit) setFlagsFromString(`--wasm-max-mem-pages=${memoryLimit / 65_536}`);
    const pool = pglite
      ? undefined
      : new pg.Pool({ connectionString: url, connectionTimeoutMillis: 5000 }).on("error", () => {});
    const endings = [];
    const onEnded = (ended) => endings.push(ended);
    const store = await Store.open({
      database: pglite ?? pool,
      listen,
      keys,
      maxHandleBytes,
      onEnded,
      reportEndings: false,
      ...config,
    }).catch((error) => {
      pool?.end();
      throw error;
    });
    nodes.set(node, { store, pool, endings, workers: new Map(), watches: new Map() });
  },
  async close({ node }) {
    await node.store.close();
    if (!node.pool?.ending) node.pool?.end();
  },
  ready: ({ store }) => store.ready(),
  hearing: ({ store }) => store.hearing,

  async create({ node, store, owner, new: fields }) {
    const { task, worker, queued } = await store.create(owner, fields);
    return { task, claim: keep(node, worker), queued };
  },
  get: ({ store, owner, task }) => store.get(owner, task),
  answer: ({ store, owner, task, answers }) => store.answer(owner, task, answers),
  cancel: ({ store, owner, task }) => store.cancel(owner, task),
  delete: ({ store, owner, task }) => store.delete(owner, task),
  async watch({ id, node, store, owner, task, watch }) {
    if (!node.watches.has(watch)) {
      const controller = new AbortController();
      node.watches.set(watch, { controller, changes: store.watch(owner, task, controller) });
    }
    const { controller, changes } = node.watches.get(watch);
    aborts.set(id, controller);
    return (await changes.next()).value;
  },

  setMessage: ({ worker, message }) => worker.setMessage(message),
  ask: ({ id, worker, questions }) => worker.ask(questions, aborts.set(id, new AbortController()).get(id)),
  park: ({ worker, questions, continuation, delayMs }) => worker.park(questions, continuation, delayMs),
  extend: ({ worker, ttl }) => worker.extend(ttl),
  complete: ({ worker, json }) => worker.complete(json),
  fail: ({ worker, json }) => worker.fail(json),
  release: ({ worker, cause }) => worker.release(cause),
  handOver: ({ worker, cause }) => worker.handOver(cause),
  giveUp: ({ worker, message }) => worker.giveUp(message),
  defer: ({ worker, reason, notBeforeMs }) => worker.defer(reason, notBeforeMs),
  checkpoint: ({ worker, continuation }) => worker.checkpoint(continuation),
  saveStep: ({ worker, name, json }) => (json === undefined ? worker.beginStep(name) : worker.finishStep(name, json)),
  async stopped({ worker: { signal } }) {
    if (!signal.aborted) await once(signal, "abort");
    return signal.reason.reason;
  },
  accept: async ({ node, store, tools }) => void (node.runs = await (tools ? store.acceptOnly(tools) : store.accept())),
  stopAccepting: ({ node }) => node.runs.stop(),
  async nextRun({ node }) {
    const { value } = await node.runs.next();
    keep(node, value?.worker);
    return value?.detail;
  },

  list: ({ store, filter, after, limit }) => store.operator.list(filter, { after, limit }),
  listOwn: ({ store, owner, after, limit }) => store.list(owner, { after, limit }),
  cancelAny: ({ store, task }) => store.operator.cancel(task),
  deleteAny: ({ store, task }) => store.operator.delete(task),
  retry: ({ store, task }) => store.operator.retry(task),
  move: ({ store, from, to }) => store.operator.moveTasks(from, to),
  erase: ({ store, owner }) => store.operator.erase(owner),
  nodes: ({ store }) => store.operator.nodes(),
  backlog: ({ store }) => store.operator.backlog(),
  upgrade: ({ store }) => store.operator.upgrade(),
  endings: ({ node }) => node.endings,
  count: ({ store, filter }) => store.operator.count(filter),
  show: ({ store, task }) => store.operator.show(task),
  sweep: ({ store }) => store.operator.sweep(),

  mint: ({ store, payload, ...terms }) => store.handles.mint(payload, terms),
  read: async ({ store, handle, ...options }) => String(await store.handles.read(handle, options)),
  listKeys: ({ store }) => store.handles.listKeys(),
  rotateKeys: ({ store }) => store.handles.rotateKeys(),
  cachePreset: ({ name }) => cache.preset(name),
  cacheStamp: ({ result, ...request }) => cache.stamp(request, result),
  cursorLifetime: ({ ttlMs }) => cache.cursorLifetime(ttlMs),
  traceExtract: ({ meta }) => trace.extract(meta),
  traceInject: ({ meta, context }) => trace.inject(meta, context),
};

async function serve(request) {
  const { id, op, claim } = request;
  const reply = { id };
  try {
    const node = nodes.get(request.node);
    const worker = claim && (node.workers.get(JSON.stringify([claim.task, claim.attempt])) ?? node.store.worker(claim));
    reply.ok = await operations[op](node ? { ...request, node, store: node.store, worker } : request);
  } catch ({ kind = "protocol", message }) {
    reply.error = { kind: kind === "too-long" ? "limit" : kind, message };
  }
  aborts.delete(id);
  process.stdout.write(`${JSON.stringify(reply, (_, value) => value ?? null)}\n`);
}

onJsonLines(process.stdin, (requests) => requests.forEach(serve)).on("end", () => process.exit());
