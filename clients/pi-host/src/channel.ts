// Lines over stdio, which can also be read without returning to the event loop. It knows no message.
import { readSync } from "node:fs";
import { Socket } from "node:net";
import { StringDecoder } from "node:string_decoder";
import { claimStdio, whenReady, writeLine } from "agentd-client/extension/stdio";

const CHUNK_BYTES = 64 << 10;

export class Channel {
  readonly #pipes = claimStdio();
  readonly #chunk = Buffer.alloc(CHUNK_BYTES);
  readonly #decoder = new StringDecoder();
  readonly #lines: string[] = [];
  readonly #onLine: (line: string) => void;
  #partial = "";

  constructor(onLine: (line: string) => void) {
    this.#onLine = onLine;
    // With `onread` the socket keeps no bytes of its own, which `take` would overtake.
    const onread = { buffer: this.#chunk, callback: (length: number) => this.#receive(length) };
    const options = { fd: this.#pipes.input, writable: false, onread };
    new Socket(options).on("close", () => process.exit()).resume();
  }

  send(line: string): void {
    try {
      writeLine(this.#pipes.output, line);
    } catch {
      process.exit(1);
    }
  }

  /** Blocks until `pick` takes a line, or the time is up. Other lines are delivered later, in order. */
  take<T>(pick: (line: string) => T | undefined, timeoutMs: number): T | undefined {
    const deadline = performance.now() + timeoutMs;
    const read = () =>
      performance.now() < deadline ? readSync(this.#pipes.input, this.#chunk) : undefined;
    for (let index = this.#lines.length; ; index++) {
      while (index === this.#lines.length) {
        const length = whenReady(read);
        if (length === undefined) return undefined;
        if (length === 0) process.exit();
        this.#receive(length);
      }
      const picked = pick(this.#lines[index]!);
      if (picked === undefined) continue;
      this.#lines.splice(index, 1);
      return picked;
    }
  }

  #receive(length: number): boolean {
    const pieces = this.#decoder.write(this.#chunk.subarray(0, length)).split("\n");
    pieces[0] = this.#partial + pieces[0]!;
    this.#partial = pieces.pop()!;
    this.#lines.push(...pieces.filter(Boolean));
    setImmediate(() => {
      while (this.#lines.length > 0) this.#onLine(this.#lines.shift()!);
    });
    return true;
  }
}
