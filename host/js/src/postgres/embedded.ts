// Runs the component's statements on PGlite, inside this process.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { PGliteInterface, QueryOptions } from "@electric-sql/pglite";
import { tryLock } from "#lock";
import type { Statement, Value } from "../bindings.js";
import { StoreError } from "../errors.js";
import type { Database, Listener, Rows } from "./database.js";
import { durablePglite } from "./durable-pglite.js";
import { failure, fillNulls, parameter, PARSERS, quoted } from "./wire.js";

const options: QueryOptions = {
  rowMode: "array",
  parsers: PARSERS,
  serializers: Object.fromEntries(Object.keys(PARSERS).map((type) => [type, (encoded: string) => encoded])),
};

export class EmbeddedDatabase implements Database {
  constructor(
    private readonly pglite: PGliteInterface,
    private readonly listens: boolean,
    readonly close: () => Promise<void> = async () => {},
  ) {}

  /** Opens a persistent database that only this user can read. Two writers would corrupt it. */
  static async open(directory: string, listens: boolean): Promise<EmbeddedDatabase> {
    const data = join(directory, "pglite");
    let lock: Awaited<ReturnType<typeof tryLock>>;
    try {
      await mkdir(data, { recursive: true, mode: 0o700 });
      lock = await tryLock(`${data}.lock`);
      if (!lock) {
        throw new Error("another store has it open. Give each its own dataDir, or share a Postgres server");
      }
      const pglite = await durablePglite(data);
      // It holds results and signing keys, and by default lies inside a project.
      await writeFile(join(data, ".gitignore"), "*\n");
      return new EmbeddedDatabase(pglite, listens, () => pglite.close().finally(() => lock?.close()));
    } catch (cause) {
      await lock?.close();
      throw new StoreError("unavailable", `cannot open the database in ${data}: ${failure(cause).message}`, { cause });
    }
  }

  async query({ sql, params }: Statement): Promise<Rows> {
    try {
      const { rows } = await this.pglite.query<(Value | null)[]>(sql, params.map(parameter), options);
      return { tag: "ok", val: fillNulls(rows) };
    } catch (error) {
      return { tag: "err", val: failure(error) };
    }
  }

  listen(channel: string, listener: Listener): (() => void) | undefined {
    if (!this.listens) return;
    let open = true;
    const subscribed = this.pglite.listen(quoted(channel), (payload) => open && listener.notification(payload));
    subscribed.then(
      () => open && listener.listening({ tag: "ok", val: undefined }),
      (error: unknown) => open && listener.listening({ tag: "err", val: failure(error).message }),
    );
    return () => {
      open = false;
      subscribed.then((unlisten) => unlisten()).catch(() => {});
    };
  }
}
