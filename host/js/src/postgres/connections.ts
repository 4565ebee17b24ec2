// Runs the component's statements on a `pg` pool.
import { createHash } from "node:crypto";
import type { Client, CustomTypesConfig, Pool, PoolClient } from "pg";
import type { Row, Statement, Value } from "../bindings.js";
import { callStateless } from "../instance.js";
import type { Rows } from "./database.js";
import { failure, fillNulls, parameter, PARSERS } from "./wire.js";

const types = { getTypeParser: (type: number) => PARSERS[type] } as CustomTypesConfig;

export class Connections {
  readonly #pool: Pool;
  readonly #connections = new WeakMap<PoolClient, { direct: boolean; generation: number }>();
  readonly #names = new Map<string, string>();
  /** Rises when a connection goes silent or read-only, as its fellows then likely have. */
  #generation = 0;

  constructor(pool: Pool) {
    // With no listener, an idle connection that dies would end the process.
    this.#pool = pool.on("error", this.#ignore);
  }

  query(statement: Statement): Promise<Rows> {
    return new Promise((resolve) => {
      let client: PoolClient | undefined;
      let over = false;
      const finish = (rows: Rows) => {
        if (over) return;
        over = true;
        clearTimeout(timer);
        const broken =
          rows.tag === "err" && callStateless(({ recovery }) => recovery.endsConnection(rows.val.sqlstate));
        if (broken && client) this.#generation++;
        client?.off("error", this.#ignore).release(broken);
        resolve(rows);
      };
      // After a blocked event loop the reply may be waiting unread, so it gets one turn.
      const giveUp = () => finish({ tag: "err", val: { message: `no answer in ${statement.timeoutMs} ms` } });
      const timer = setTimeout(() => setImmediate(giveUp), Math.min(Number(statement.timeoutMs), 2 ** 31 - 1));
      const attempt = async () => {
        const connected = await this.#connect();
        if (over) return connected.release();
        client = connected.on("error", this.#ignore);
        finish({ tag: "ok", val: await this.#run(client, statement) });
      };
      attempt().catch((error: unknown) => finish({ tag: "err", val: failure(error) }));
    });
  }

  close(): void {
    this.#pool.off("error", this.#ignore);
  }

  readonly #ignore = (): void => {};

  async #connect(): Promise<PoolClient> {
    for (;;) {
      const client = await this.#pool.connect();
      if ((this.#connections.get(client)?.generation ?? this.#generation) === this.#generation) return client;
      client.release(true);
    }
  }

  async #run(client: PoolClient, { sql: text, params }: Statement): Promise<Row[]> {
    let connection = this.#connections.get(client);
    if (!connection) {
      connection = { generation: this.#generation, direct: await isDirect(client) };
      this.#connections.set(client, connection);
    }
    // `sqlIfPrepared` needs settings that would change how the caller's own statements are planned.
    const name = connection.direct ? this.#nameOf(text) : undefined;
    const { rows } = await client.query<(Value | null)[]>({
      name,
      text,
      values: params.map(parameter),
      rowMode: "array",
      types,
    });
    return fillNulls(rows);
  }

  /** Named by content, since stores with other tables may share the pool. */
  #nameOf(sql: string): string {
    let name = this.#names.get(sql);
    if (!name)
      this.#names.set(sql, (name = `mcp_durable_${createHash("sha256").update(sql).digest("hex").slice(0, 32)}`));
    return name;
  }
}

/** A pooler makes up the process id that it reports at login, and cannot keep named statements. */
export async function isDirect(client: PoolClient | Client): Promise<boolean> {
  const { rows } = await client.query<{ pid: string }>("SELECT pg_backend_pid()::text AS pid");
  return rows[0]?.pid === String((client as unknown as { processID: number }).processID);
}
