// A bounded queue between a producer that cannot wait and an async reader.

export class Backlog<T> {
  /** Read from the end, and refilled from `#arrived`, so that no read moves the rest. */
  #due: T[] = [];
  #arrived: T[] = [];
  #waiting: (() => void)[] = [];
  #overflowed = false;
  #end?: { error?: Error };

  /** Past `limit` it drops everything until `restart`, and a reader then causes `onGap`. */
  constructor(
    private readonly limit: number,
    private readonly onGap: () => void,
  ) {}

  push(item: T): void {
    if (this.#overflowed) return;
    if (this.#due.length + this.#arrived.length < this.limit) this.#arrived.push(item);
    else [this.#due, this.#arrived, this.#overflowed] = [[], [], true];
    this.#wake();
  }

  /** Adds an item that makes up for whatever was dropped. */
  restart(item: T): void {
    this.#overflowed = false;
    this.push(item);
  }

  /** Readers get what is left, and then the error, if there is one. */
  end(error?: Error): void {
    this.#end ??= { error };
    this.#wake();
  }

  async *read(): AsyncGenerator<T, void> {
    for (;;) {
      if (this.#due.length === 0) [this.#due, this.#arrived] = [this.#arrived.reverse(), []];
      if (this.#due.length > 0) {
        yield this.#due.pop() as T;
      } else if (this.#end) {
        if (this.#end.error) throw this.#end.error;
        return;
      } else {
        if (this.#overflowed) this.onGap();
        await new Promise<void>((wake) => this.#waiting.push(wake));
      }
    }
  }

  #wake(): void {
    for (const wake of this.#waiting.splice(0)) wake();
  }
}
