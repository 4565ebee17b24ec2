// The component never refuses a held task's outcome for lack of room, so large ones wait out here.
const LARGE = 1 << 20;
const ROOM = 256 << 20;

export class Room {
  #used = 0;
  #resting = false;
  readonly #waiting: { length: number; admit(): void }[] = [];

  /** Calls `send` once there is room for this much text. Small texts never wait. */
  enter(length: number, send: () => Promise<void>): Promise<void> {
    return length < LARGE ? send() : this.enterInTurn(length, send);
  }

  /** Calls `send` after everything that is already waiting. */
  enterInTurn(length: number, send: () => Promise<void>): Promise<void> {
    const leave = () => {
      this.#used -= length;
      this.#admit();
    };
    return new Promise((resolve) => {
      this.#waiting.push({ length, admit: () => resolve(send().finally(leave)) });
      this.#admit();
    });
  }

  /** Checking a large text blocks the event loop, so each gets a turn of its own, with heartbeats between. */
  #admit(): void {
    const next = this.#waiting[0];
    if (!next || this.#resting || (this.#used > 0 && this.#used + next.length > ROOM)) return;
    this.#waiting.shift();
    this.#used += next.length;
    next.admit();
    this.#resting = true;
    setImmediate(() => {
      this.#resting = false;
      this.#admit();
    });
  }
}
