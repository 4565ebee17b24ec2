// The libraries, whose benchmarks are programs of their own.
import { statSync } from "node:fs";
import { join } from "node:path";
import { pgbouncer } from "../../harness/pgbouncer.js";
import { built, root } from "../../harness/process.js";
import { figure, figures, native } from "../measure.js";

export const plain = (_, { url }) => native("plain", url, "1,16,64,256");
export const question = (_, { url }) => native("question", url);
export const pooled = async (t, { url }) =>
  native("pooled", url, (await pgbouncer(t, url, { default_pool_size: 64 })).url);
export const wake = (_, { url }) => native("wake", url);
export const growth = (_, { url }) => native("growth", url);
export const listing = (_, { url }) => native("listing", url);
export const soak = (_, { url }) => native("soak", url, 600);
export const features = (_, { url }) => native("features", url);
export const handles = (_, { url }) => figures(built("bench-handles"), [], { TEST_DATABASE_URL: url });

export const javascript = (_, { url }) =>
  figures(process.execPath, [join(root, "tests/bench/javascript.js")], { TEST_DATABASE_URL: url });

export async function fleet(_, postgres) {
  await postgres.stop();
  postgres.configure({ shared_preload_libraries: "pg_stat_statements" });
  await postgres.start();
  return native("fleet", postgres.url);
}

export async function sizes(_, { url }) {
  const results = [];
  for (const bytes of [1000, 1e6, 1e7]) results.push(...(await native("payload", url, bytes)));
  // glibc keeps large freed blocks for each thread. With this it gives them back.
  const [, held] = await figures(built("bench"), ["payload", url, "10000000"], { MALLOC_MMAP_THRESHOLD_: "131072" });
  results.push({ ...held, measure: `${held.measure}, freed blocks left out` });
  return [...results, figure("The component", "KB", statSync(join(root, "component/built/toolkit.wasm")).size / 1000)];
}
