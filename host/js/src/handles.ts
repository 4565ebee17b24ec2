import type * as wit from "../generated/interfaces/mcp-durable-toolkit-handle-types.js";
import type { Toolkit } from "./bindings.js";
import type { Driver } from "./driver.js";
import type { StoreError } from "./errors.js";
import { flag, optional, text, u64 } from "./lower.js";

/** What a handle is good for. */
export interface Terms {
  /** What it stands for, such as a tool or a payload type. */
  purpose: string;
  /** The only caller who may read it. With none, anyone may. */
  owner?: string;
  lifetimeMs: number;
  /** Whether it is encrypted as well as signed. */
  sealed?: boolean;
  /** Whether it can be read only once, across all nodes. */
  singleUse?: boolean;
  /** The time to count from. By default, this machine's clock. */
  now?: number;
}

/** What a handle is expected to be for, and who presents it. */
export type ReadOptions = Pick<Terms, "purpose" | "owner" | "now">;

/** A key in the database. No handle minted with it outlives `keepUntil`. */
export interface KeyInfo {
  id: string;
  current: boolean;
  createdAt: number;
  keepUntil: number;
}

/** Why there is no handle, or no payload. `wit/handles.wit` describes each. */
export type Refusal = Exclude<wit.Refusal["tag"], "needs-keys">;

const [RESTORE_PAUSE_MS, RESTORE_RETRIES] = [500, 600];
/** Every request that fails in an outage could leave a handle to restore, so their number is bounded. */
const MOST_RESTORING = 256;

const MESSAGES = {
  malformed: "the text is not a handle",
  "not-authentic": "the handle was edited, or was not minted with these keys",
  "wrong-purpose": "the handle was minted for another purpose",
  "wrong-owner": "the handle belongs to another owner",
  expired: "the handle has expired",
  used: "the handle has been used",
};

/** A handle that was refused. A database failure is a `StoreError` instead. */
export class HandleError extends Error {
  override readonly name = "HandleError";
  readonly kind: Refusal;

  /** @internal */
  constructor(refusal: Exclude<wit.Refusal, { tag: "needs-keys" }>) {
    if (refusal.tag === "too-long") super(`the handle would pass the limit of ${refusal.val} bytes`);
    else super(refusal.tag === "invalid" ? refusal.val : MESSAGES[refusal.tag]);
    this.kind = refusal.tag;
  }
}

/** Mints and reads handles. */
export class Handles {
  readonly #driver: Driver;
  #restoring = 0;

  /** @internal */
  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** Makes URL-safe text that carries the payload. A string is stored as UTF-8. */
  async mint(payload: string | Uint8Array, terms: Terms): Promise<string> {
    const bytes = payload instanceof Uint8Array ? payload : Buffer.from(text(payload, "payload"));
    const now = u64(terms.now ?? Date.now(), "now");
    const lowered = {
      purpose: text(terms.purpose, "purpose"),
      owner: optional(text, terms.owner, "owner"),
      lifetimeMs: u64(terms.lifetimeMs, "lifetimeMs"),
      sealed: flag(terms.sealed ?? false, "sealed"),
      singleUse: flag(terms.singleUse ?? false, "singleUse"),
    };
    return await this.#withKeys(({ handles }, keys) => handles.mint(lowered, bytes, now, keys));
  }

  /** Checks a handle, and returns its payload. This uses up a single-use one. */
  async read(handle: string, options: ReadOptions): Promise<Buffer> {
    return (await this.redeem(handle, options)).payload;
  }

  /** Like `read`. `restore` makes a single-use handle good again, for when its request did nothing. */
  async redeem(handle: string, options: ReadOptions): Promise<{ payload: Buffer; restore(): Promise<void> }> {
    if (typeof handle !== "string") throw new HandleError({ tag: "malformed" });
    const purpose = text(options.purpose, "purpose");
    const owner = optional(text, options.owner, "owner");
    const now = u64(options.now ?? Date.now(), "now");
    const { payload, ticket } = await this.#withKeys(({ handles }, keys) =>
      handles.read(handle, purpose, owner, now, keys),
    );
    if (ticket && !(await this.#use(ticket))) throw new HandleError({ tag: "used" });
    return {
      payload: Buffer.from(payload.buffer, payload.byteOffset, payload.byteLength),
      restore: async () => ticket && this.#restore(ticket, RESTORE_RETRIES),
    };
  }

  /** The keys in the database. */
  listKeys(): Promise<KeyInfo[]> {
    return this.#keys("list-keys");
  }

  /** Makes a new current key. Older ones are kept until their handles have expired. */
  rotateKeys(): Promise<KeyInfo[]> {
    return this.#keys("rotate-keys");
  }

  async #use(ticket: wit.Ticket): Promise<boolean> {
    try {
      return await this.#driver.call<boolean>({ tag: "redeem", val: ticket });
    } catch (error) {
      // The write may have happened, and yet the caller gets no payload.
      if ((error as StoreError).kind === "unavailable") void this.#restore(ticket, RESTORE_RETRIES);
      throw error;
    }
  }

  /** Never rejects. While the database is away it goes on in the background. */
  async #restore(ticket: wit.Ticket, retries: number): Promise<void> {
    this.#restoring++;
    await this.#driver.call({ tag: "restore", val: ticket }).catch(({ retryable }: StoreError) => {
      if (retryable && retries > 0 && this.#restoring <= MOST_RESTORING)
        setTimeout(() => this.#restore(ticket, retries - 1), RESTORE_PAUSE_MS).unref();
    });
    this.#restoring--;
  }

  async #keys(tag: "list-keys" | "rotate-keys"): Promise<KeyInfo[]> {
    const keys = await this.#driver.call<wit.KeyInfo[]>({ tag });
    return keys.map((key) => ({ ...key, createdAt: Number(key.createdAt), keepUntil: Number(key.keepUntil) }));
  }

  async #withKeys<T>(call: (toolkit: Toolkit, keys: wit.Key[]) => T, keys: wit.Key[] = []): Promise<T> {
    try {
      return this.#driver.invoke((toolkit) => call(toolkit, keys));
    } catch (thrown) {
      if (thrown instanceof Error) throw thrown;
      const refusal = thrown as wit.Refusal;
      if (refusal.tag !== "needs-keys") throw new HandleError(refusal);
      return this.#withKeys(call, await this.#driver.call({ tag: "load-keys", val: refusal.val }));
    }
  }
}
