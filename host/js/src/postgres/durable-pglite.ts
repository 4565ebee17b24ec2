// PGlite with commits that reach the disk. As shipped, it turns fsync off and has no way to do one.
import fs from "node:fs";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";

/** The part of Emscripten's file system that its `fsync` calls, if it is there. */
interface WithFiles {
  NODEFS: { stream_ops: { fsync?: (stream: { nfd: number }) => number } };
}

class FlushingFiles extends NodeFS {
  override async init(...given: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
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

export async function durablePglite(data: string): Promise<PGlite> {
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
