// PGlite with commits that reach the disk. As shipped, it turns fsync off and has no way to do one.
import fs from "node:fs";
import { join } from "node:path";
import type { PGlite } from "@electric-sql/pglite";

// PGlite is optional, and finds its own files at run time, so a bundler must not follow this name.
const PACKAGE = "@electric-sql/pglite";

/** The part of Emscripten's file system that its `fsync` calls, if it is there. */
interface WithFiles {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd: number }) => number } };
}

async function load(): Promise<[typeof import("@electric-sql/pglite"), typeof import("@electric-sql/pglite/nodefs")]> {
  const [main, files] = [PACKAGE, `${PACKAGE}/nodefs`].map((name) => import(name));
  return Promise.all([main, files]).catch((cause: unknown) => {
    throw new Error(`${PACKAGE} cannot be loaded. Install it, or give the store a pg.Pool as its database`, { cause });
  });
}

export async function durablePglite(data: string): Promise<PGlite> {
  const [{ PGlite }, { NodeFS }] = await load();
  class FlushingFiles extends NodeFS {
    override async init(
      ...given: Parameters<InstanceType<typeof NodeFS>["init"]>
    ): ReturnType<InstanceType<typeof NodeFS>["init"]> {
      const made = await super.init(...given);
      made.emscriptenOpts.preRun?.push((module) => {
        (module as unknown as WithFiles).NODEFS.stream_ops.fsync = ({ nfd }) => {
          fs.fsyncSync(nfd);
          return 0;
        };
      });
      return made;
    }
  }

  const isNew = !fs.existsSync(join(data, "PG_VERSION"));
  // Emscripten's fdatasync does nothing at all.
  const startParams = [...PGlite.defaultStartParams.filter((flag) => flag !== "-F"), "-c", "wal_sync_method=fsync"];
  const pglite = await PGlite.create({ fs: new FlushingFiles(data), startParams });
  // A new cluster is unpacked into place, behind Postgres's back.
  for (const name of isNew ? [".", ...fs.readdirSync(data, { recursive: true, encoding: "utf8" })] : []) {
    const file = fs.openSync(join(data, name), "r");
    fs.fsyncSync(file);
    fs.closeSync(file);
  }
  return pglite;
}
