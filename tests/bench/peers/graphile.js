// Prints how many empty jobs a second Graphile Worker drains: `node graphile.js URL JOBS`.
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [connectionString, total] = [process.argv[2], Number(process.argv[3])];
const logger = new Logger(() => () => {});
const utilities = await makeWorkerUtils({ connectionString, logger });
await utilities.migrate();
const sql = (text) => utilities.withPgClient((client) => client.query(text));
await sql(`select graphile_worker.add_jobs(array(
  select ('nothing', '{}', null, null, null, null, null, null)::graphile_worker.job_spec from generate_series(1, ${total})
))`);
await sql("vacuum analyze");
await sql("checkpoint");

let left = total;
const { promise: drained, resolve } = Promise.withResolvers();
const began = performance.now();
const runner = await run({
  connectionString,
  logger,
  taskList: { nothing: () => void (--left || resolve()) },
  // The settings of its own benchmark.
  preset: {
    worker: {
      concurrentJobs: 24,
      maxPoolSize: 25,
      localQueue: { size: 500 },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    },
  },
});
await drained;
console.log(total / ((performance.now() - began) / 1000));
await runner.stop();
await utilities.release();
