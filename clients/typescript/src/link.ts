// One connection after another: the greeting, the backoff and the state. It knows no session.
import { AgentdError, asError } from "./error.js";
import { type Dial, Peer, type Serve } from "./peer.js";
import {
  type DaemonInfo,
  type InitializeParams,
  type Methods,
  PROTOCOL_VERSION,
} from "./protocol.js";

export type Params<M extends keyof Methods> = Methods[M]["params"];
export type Result<M extends keyof Methods> = Methods[M]["result"];

export type ConnectionState = "connected" | "reconnecting" | "closed";

export interface ConnectionOptions {
  /**
   * After a dropped connection, `"briefly"` (the default) tries for about 3 seconds, and
   * `"forever"` goes on, at most 5 seconds apart. Neither starts a daemon.
   */
  reconnect?: "briefly" | "forever" | "never";
  /** Told of each change, the first `connected` included. `close()` gives no error. */
  onState?: (state: ConnectionState, error?: AgentdError) => void;
}

export interface Owner {
  serve: Serve;
  /** Says all that a new connection has to be told, and resolves when that is answered. */
  resume(): Promise<unknown>;
  dropped(): void;
  closed(error?: AgentdError): void;
}

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 5000;
const ATTEMPTS = { never: 0, briefly: 6, forever: Infinity };
/** Longer than a bridge may take to start the daemon. */
const GREETING_TIMEOUT_MS = 30_000;

export class Link {
  state: ConnectionState = "reconnecting";
  daemon!: DaemonInfo;
  #peer?: Peer;
  #attempts = 0;
  #timer?: ReturnType<typeof setTimeout>;
  #reason = new AgentdError("closed", "the client was closed");

  constructor(
    private readonly dial: Dial,
    private readonly greeting: InitializeParams,
    private readonly options: ConnectionOptions,
    private readonly owner: Owner,
  ) {}

  /** Makes one attempt. */
  async connect(): Promise<void> {
    const peer = new Peer(this.dial, this.owner.serve, (reason) => this.#dropped(reason));
    this.#peer = peer;
    const silence = new AgentdError("closed", "the daemon did not answer `initialize`");
    const timer = setTimeout(() => void peer.close(silence), GREETING_TIMEOUT_MS);
    try {
      const params = { ...this.greeting, protocolVersion: PROTOCOL_VERSION };
      await peer.call<DaemonInfo>("initialize", params, (daemon) => this.#greeted(peer, daemon));
    } catch (error) {
      await peer.close(asError(error, "closed"));
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Nothing waits for a connection: a prompt that was sent minutes late would be a surprise. */
  async call<M extends keyof Methods>(
    method: M,
    params: Params<M>,
    onResult?: (result: Result<M>) => void,
  ): Promise<Result<M>> {
    if (this.state === "connected" && this.#peer) return this.#peer.call(method, params, onResult);
    if (this.state === "closed") throw this.#reason;
    throw new AgentdError("closed", `${method} was not sent; try again once reconnected`);
  }

  async close(error?: AgentdError): Promise<void> {
    if (this.state !== "closed") {
      clearTimeout(this.#timer);
      this.#reason = error ?? this.#reason;
      this.#enter("closed", error);
      this.owner.closed(error);
    }
    await this.#peer?.close(this.#reason);
  }

  #greeted(peer: Peer, daemon: DaemonInfo): void {
    this.daemon = daemon;
    this.#enter("connected");
    // Only now, since a connection that always drops while resuming would be retried without end.
    void this.owner.resume().then(() => {
      if (this.#peer === peer && this.state === "connected") this.#attempts = 0;
    });
  }

  #dropped(reason: AgentdError): void {
    if (this.state !== "connected") return;
    this.owner.dropped();
    this.#retry(reason);
  }

  #retry(reason: AgentdError): void {
    if (this.state === "closed") return;
    const isHopeless = reason.kind !== "closed";
    if (isHopeless || this.#attempts >= ATTEMPTS[this.options.reconnect ?? "briefly"]) {
      return void this.close(reason);
    }
    if (this.state === "connected") this.#enter("reconnecting", reason);
    const delay = Math.min(FIRST_DELAY_MS * 2 ** this.#attempts++, MAX_DELAY_MS);
    this.#timer = setTimeout(() => {
      this.connect().catch((error) => this.#retry(asError(error, "closed")));
    }, delay);
  }

  #enter(state: ConnectionState, error?: AgentdError): void {
    this.state = state;
    // Outside our own stack, so that a callback may throw or close the client.
    queueMicrotask(() => this.options.onState?.(state, error));
  }
}
