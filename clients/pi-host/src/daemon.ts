// The three ways to call the daemon that Pi's API needs: awaited, blocking and void.
import { AgentdError, fromWire } from "agentd-client/error";
import type { Params, Result } from "agentd-client/link";
import { Peer, type Serve } from "agentd-client/peer";
import type { Error as WireError, Methods } from "agentd-client/protocol";
import { Channel } from "./channel";

const READ_TIMEOUT_MS = 10_000;

interface Response {
  id?: unknown;
  result?: unknown;
  error?: WireError;
}

export class Daemon {
  readonly #peer: Peer;
  readonly #channel: Channel;
  /** For each request being served, what has been sent since it came. */
  readonly #flushes = new Set<Promise<unknown>[]>();
  /** Results that hold until anything else runs or is sent, so a getter in a loop costs one trip. */
  readonly #recent = new Map<string, unknown>();
  #lastRead = 0;

  constructor(serve: Serve) {
    let deliver: (line: string) => void;
    const channel = (this.#channel = new Channel((line) => deliver(line)));
    this.#peer = new Peer(
      (receiver) => {
        deliver = (line) => receiver.message(line);
        return { send: (line) => channel.send(line), close: () => Promise.resolve() };
      },
      serve,
      () => process.exit(1),
    );
  }

  call<M extends keyof Methods>(
    method: M,
    params: Params<M>,
    onResult?: (result: Result<M>) => void,
  ): Promise<Result<M>> {
    this.#recent.clear();
    return this.#peer.call(method, params, onResult);
  }

  /** Blocks. The daemon serves requests in order, so the result reflects what was sent before. */
  read<M extends keyof Methods>(method: M, params: Params<M>): Result<M> {
    const key = JSON.stringify([method, params]);
    if (!this.#recent.has(key)) {
      this.#recent.set(key, this.#roundTrip(method, params));
      queueMicrotask(() => this.#recent.clear());
    }
    return this.#recent.get(key) as Result<M>;
  }

  /** Holds back the answers to the requests being served until `sent` has settled. */
  track(sent: Promise<unknown>): void {
    for (const flush of this.#flushes) flush.push(sent);
  }

  /** Earlier calls are not waited for, since one of them may be what waits for this request. */
  async flushing<T>(work: () => Promise<T>): Promise<T> {
    const flush: Promise<unknown>[] = [];
    this.#flushes.add(flush);
    try {
      return await work();
    } finally {
      this.#flushes.delete(flush);
      await Promise.allSettled(flush);
    }
  }

  #roundTrip(method: string, params: unknown): unknown {
    const id = `read-${++this.#lastRead}`;
    this.#channel.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    const response = this.#channel.take((line) => {
      const message = line.includes(id) ? (JSON.parse(line) as Response) : undefined;
      return message?.id === id ? message : undefined;
    }, READ_TIMEOUT_MS);
    if (!response) throw new AgentdError("limit", `the daemon did not answer ${method} in time`);
    if (response.error) throw fromWire(response.error);
    return response.result;
  }
}
