// Takes standard input and output for the protocol, away from the rest of the process.
import { closeSync, openSync, writeSync } from "node:fs";

export interface Pipes {
  input: number;
  output: number;
}

const PAUSE_MS = 0.2;
const neverSet = new Int32Array(new SharedArrayBuffer(4));

/** From here on, what this process or a child of it prints goes to standard error. */
export function claimStdio(): Pipes {
  const pipes = { input: move(0, "r", "/dev/null"), output: move(1, "a", "/dev/fd/2") };
  if (pipes.output === 1) process.stdout.write = process.stderr.write.bind(process.stderr);
  return pipes;
}

/** It blocks, so that nothing is lost when the process exits next. */
export function writeLine(output: number, line: string): void {
  const bytes = Buffer.from(`${line}\n`);
  for (let written = 0; written < bytes.length;) {
    written += whenReady(() => writeSync(output, bytes, written));
  }
}

/** Repeats a read or a write that would block, since Node has no `poll`. */
export function whenReady<T>(transfer: () => T): T {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      Atomics.wait(neverSet, 0, 0, PAUSE_MS);
    }
  }
}

/** Returns the stream's new descriptor. Node has no `dup2`, but `open` takes the lowest free one. */
function move(descriptor: number, flags: string, substitute: string): number {
  let moved: number;
  try {
    closeSync(openSync(substitute, flags));
    moved = openSync(`/dev/fd/${descriptor}`, flags);
  } catch {
    // A socket cannot be opened again.
    return descriptor;
  }
  closeSync(descriptor);
  openSync(substitute, flags);
  return moved;
}
