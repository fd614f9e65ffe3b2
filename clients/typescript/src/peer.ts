// JSON-RPC 2.0 in both directions on one connection. It knows no transport and no method.
import { AgentdError, asError, fromWire, toWire } from "./error.js";
import type { Error as WireError } from "./protocol.js";

/** Carries whole messages. What is sent before it is open waits. */
export interface Transport {
  send(message: string): void;
  /** Resolves once nothing of it is left running. */
  close(): Promise<void>;
}

export interface Receiver {
  message(message: string): void;
  closed(reason: AgentdError): void;
}

/** Begins a connection. The receiver hears nothing before it returns. */
export type Dial = (receiver: Receiver) => Transport;

/** Serves a request or a notification. */
export type Serve = (method: string, params: unknown, id?: Id | null) => unknown;

/** The daemon skips a longer message, and cannot say whose it was. */
const MAX_SENT_BYTES = 32 << 20;

type Id = number | string;

interface Message {
  id?: Id | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: WireError;
}

interface Pending {
  resolve(result: unknown): void;
  reject(error: AgentdError): void;
}

export class Peer {
  readonly #transport: Transport;
  readonly #serve: Serve;
  readonly #onEnd: (reason: AgentdError) => void;
  readonly #pending = new Map<Id, Pending>();
  #lastId = 0;
  #ended?: AgentdError;
  #closing?: Promise<void>;
  /** An error with no id, which comes just before the other side hangs up. */
  #complaint?: string;

  constructor(dial: Dial, serve: Serve, onEnd: (reason: AgentdError) => void) {
    this.#serve = serve;
    this.#onEnd = onEnd;
    this.#transport = dial({
      message: (message) => this.#receive(message),
      closed: (reason) => {
        const complaint = this.#complaint && new AgentdError("closed", this.#complaint);
        void this.close(complaint || reason);
      },
    });
  }

  /** `onResult` runs before the next message is looked at, which a promise cannot assure. */
  call<R>(method: string, params: unknown, onResult?: (result: R) => void): Promise<R> {
    return new Promise((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      const id = ++this.#lastId;
      this.#send({ id, method, params });
      this.#pending.set(id, {
        resolve(result) {
          onResult?.(result as R);
          resolve(result as R);
        },
        reject,
      });
    });
  }

  /** Fails the calls under way with `reason`. */
  close(reason: AgentdError): Promise<void> {
    this.#closing ??= this.#transport.close();
    if (!this.#ended) {
      this.#ended = reason;
      for (const pending of this.#pending.values()) pending.reject(reason);
      this.#pending.clear();
      this.#onEnd(reason);
    }
    return this.#closing;
  }

  #receive(text: string): void {
    if (this.#ended) return;
    const message = decode(text);
    if (!message) {
      const problem = `the other side does not speak JSON-RPC; it sent: ${text.slice(0, 80)}`;
      return void this.close(new AgentdError("parse", problem));
    }
    const { id, method, params, result, error } = message;
    this.#complaint = id === null ? error?.message : undefined;
    if (method !== undefined) return void this.#answer(id, method, params);
    if (id === undefined || id === null) return;
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) pending?.reject(fromWire(error));
    else pending?.resolve(result);
  }

  async #answer(id: Message["id"], method: string, params: unknown): Promise<void> {
    try {
      const result = await this.#serve(method, params, id);
      if (id !== undefined) this.#send({ id, result: result ?? null });
    } catch (thrown) {
      const error = toWire(asError(thrown, "failed"));
      // Cut, so that the error itself is never too long to send.
      error.message = error.message.slice(0, MAX_SENT_BYTES / 8);
      if (id !== undefined) this.#send({ id, error });
    }
  }

  #send(message: Message): void {
    if (!this.#ended) this.#transport.send(encode(message));
  }
}

function decode(text: string): Message | undefined {
  try {
    const message = JSON.parse(text) as Message & { jsonrpc?: unknown };
    return message.jsonrpc === "2.0" ? message : undefined;
  } catch {
    return undefined;
  }
}

function encode(message: Message): string {
  // Half a surrogate pair, as `slice` can leave, is no text to the daemon.
  const text = JSON.stringify({ jsonrpc: "2.0", ...message }).replace(
    /\\(?:\\|ud[89a-f]..)/g,
    (escape) => (escape === "\\\\" ? escape : "\ufffd"),
  );
  if (text.length * 3 > MAX_SENT_BYTES && new TextEncoder().encode(text).length > MAX_SENT_BYTES) {
    throw new AgentdError("limit", `a message has at most ${MAX_SENT_BYTES} bytes; send less`);
  }
  return text;
}
