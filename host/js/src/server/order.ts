// Makes a replay see steps, sleeps and questions end in the order in which they first did.
//
// Endings are stored and given to the tool one at a time. One that was overtaken is stored with the
// name of the ending just before it, and a replay holds it back until that one has been given.

/** How long a replay may take to reach the ending that comes next. */
const REACH_WITHIN_MS = 20_000;

/** A step, sleep or question that the tool has begun. */
export interface Place {
  name: string;
  lastAtBegin?: string;
}

interface Stored {
  place: Place;
  after?: string;
  give(): void;
}

interface Finished {
  place: Place;
  /** The lowest goes first. */
  rank: number;
  /** An ending that nothing ran beside need not be stored. */
  onlyIfShared: boolean;
  write(after: string | undefined): Promise<void>;
}

/** The order of the endings in a tool, or inside one of its steps. */
export class Order {
  readonly #open = new Set<Place>();
  readonly #stored = new Set<Stored>();
  readonly #finished = new Set<Finished & { give(): void; refuse(error: unknown): void }>();
  readonly #ended = new Set<string>();
  #last?: string;
  #advancing = false;
  #deadline?: ReturnType<typeof setTimeout>;

  /** `onAstray` is called if the replay does not reach an ending that others wait for. */
  constructor(private readonly onAstray: (message: string) => void) {}

  /** Gives `act` a place, which it ends with `replay` or `record`. */
  async within<T>(name: string, act: (place: Place) => Promise<T>): Promise<T> {
    const place = { name, lastAtBegin: this.#last };
    this.#open.add(place);
    try {
      return await act(place);
    } finally {
      this.#open.delete(place);
    }
  }

  /** Waits for the turn of an ending that is stored. */
  replay(place: Place, after: string | undefined): Promise<void> {
    return new Promise((give) => {
      this.#stored.add({ place, after, give });
      this.#advance();
    });
  }

  /** Waits for the turn of a new ending, and stores it with the name of the one that it must follow. */
  record(ending: Finished): Promise<void> {
    return new Promise((give, refuse) => {
      this.#finished.add({ ...ending, give, refuse });
      this.#advance();
    });
  }

  /** Gives one ending in each turn of the event loop, so that the tool has acted on the one before. */
  #advance(): void {
    if (this.#advancing) return;
    this.#advancing = true;
    setImmediate(async () => {
      const gave = this.#stored.size > 0 ? this.#giveStored() : this.#finished.size > 0 && (await this.#giveNew());
      this.#advancing = false;
      if (gave && this.#stored.size + this.#finished.size > 0) this.#advance();
    });
  }

  #giveStored(): boolean {
    clearTimeout(this.#deadline);
    const stored = [...this.#stored];
    const next = stored.find(({ after }) => after === undefined || this.#ended.has(after));
    if (!next) {
      this.#deadline = setTimeout(() => this.#reportAstray(stored), REACH_WITHIN_MS);
      return false;
    }
    this.#stored.delete(next);
    this.#end(next.place);
    next.give();
    return true;
  }

  async #giveNew(): Promise<true> {
    const next = [...this.#finished].reduce((first, other) => (other.rank < first.rank ? other : first));
    this.#finished.delete(next);
    const after = this.#last === next.place.lastAtBegin ? undefined : this.#last;
    try {
      if (!next.onlyIfShared || after !== undefined || this.#open.size > 1) await next.write(after);
      this.#end(next.place);
      next.give();
    } catch (error) {
      next.refuse(error);
    }
    return true;
  }

  #end({ name }: Place): void {
    this.#ended.add(name);
    this.#last = name;
  }

  #reportAstray(stored: Stored[]): void {
    const reached = new Set<string | undefined>(stored.map(({ place }) => place.name));
    const { place, after } = stored.find(({ after }) => !reached.has(after)) ?? (stored[0] as Stored);
    const [name, missing] = [JSON.stringify(place.name), JSON.stringify(after)];
    this.onAstray(`the replay went another way: ${name} first ended after ${missing}, which it has not reached`);
  }
}
