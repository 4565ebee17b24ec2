// Gives each of the component's statements a connection from the caller's `pg` pool, or one like it.
import type { Client, Pool, PoolOptions } from "pg";
import type { Statement } from "../bindings.js";
import { Connections, isDirect } from "./connections.js";
import type { Database, Listener, Rows } from "./database.js";
import { failure, quoted } from "./wire.js";

/** Two heartbeats, and the statement that ends lost ones. */
const MAX_URGENT = 3;

export class PoolDatabase implements Database {
  readonly #ordinary: Connections;
  readonly #urgent: Connections;
  readonly #urgentPool: Pool;
  readonly #listenPool: Pool | false;

  constructor(pool: Pool, listenPool: Pool | false) {
    this.#ordinary = new Connections(pool);
    this.#urgentPool = poolLike(pool);
    this.#urgent = new Connections(this.#urgentPool);
    this.#listenPool = listenPool;
  }

  query(statement: Statement): Promise<Rows> {
    const { tag } = statement.usage;
    return (tag === "heartbeat" || tag === "urgent" ? this.#urgent : this.#ordinary).query(statement);
  }

  listen(channel: string, listener: Listener): (() => void) | undefined {
    if (!this.#listenPool) return;
    // A connection of its own, so that it takes no slot in the pool.
    const { Client, options } = this.#listenPool as Pool & { Client: new (options: PoolOptions) => Client };
    const client = new Client(options);
    let open = true;
    const stop = () => {
      open = false;
      void client.end();
      client.connection.stream.destroy();
    };
    const lost = (error: unknown) => {
      if (!open) return;
      stop();
      listener.listening({ tag: "err", val: failure(error).message });
    };
    client.on("error", lost).on("notification", ({ payload }) => open && listener.notification(payload ?? ""));
    client
      .connect()
      .then(() => subscribe(client, channel))
      .then(() => open && listener.listening({ tag: "ok", val: undefined }), lost);
    return stop;
  }

  async close(): Promise<void> {
    this.#ordinary.close();
    // It is not awaited, since a connection that has gone silent would never end.
    if (!this.#urgentPool.ending) void this.#urgentPool.end();
  }
}

/** A small pool with another's settings, so that heartbeats go on when the caller has used that one up. */
function poolLike(pool: Pool): Pool {
  // `pg` hides the password from a spread.
  const { options } = pool;
  const changes = { password: options.password, max: MAX_URGENT, min: 0, allowExitOnIdle: true };
  const like = new (pool.constructor as new (options: PoolOptions) => Pool)({ ...options, ...changes });
  // The caller may set connections up in this event, as with `SET ROLE`.
  return like.on("connect", (client) => pool.emit("connect", client));
}

async function subscribe(client: Client, channel: string): Promise<void> {
  // A listener is always idle. Behind a pooler, the setting would stay for other clients.
  if (await isDirect(client)) {
    await client.query("SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'");
  }
  await client.query(`LISTEN ${quoted(channel)}`);
}
