// Cuts a byte stream into messages. Only LF ends one: `readline` would also cut at U+2028.
import type { Readable } from "node:stream";
import { AgentdError } from "../error.js";
import type { Receiver } from "../peer.js";

/** A snapshot can hold the largest prompt several times over. */
const MAX_LINE_LENGTH = 256 << 20;

export function readLines(stream: Readable, receiver: Receiver): void {
  let line = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) {
        if (line) receiver.message(line);
        line = "";
      }
      line += piece;
    }
    if (line.length > MAX_LINE_LENGTH) {
      stream.destroy();
      const problem = `the daemon sent a line of over ${MAX_LINE_LENGTH} characters; ask for less`;
      receiver.closed(new AgentdError("limit", problem));
    }
  });
}
