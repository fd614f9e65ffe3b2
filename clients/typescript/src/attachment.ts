// What a client keeps of one attached session, so that it outlasts a connection.
import { Backlog } from "./backlog.js";
import { Callbacks, type DialogCallback, type Tool } from "./callbacks.js";
import { AgentdError, asError } from "./error.js";
import type { Link } from "./link.js";
import type { Event, Opened, Rejection, SessionEvent, Snapshot } from "./protocol.js";
import { Waits } from "./waits.js";

export interface AttachOptions {
  /** Without it, this frontend is not asked. */
  onDialog?: DialogCallback;
  /** The most entries in a snapshot: 200 unless given. */
  limit?: number;
}

/** An event of the daemon's, or one of two items that the library adds. */
export type Update =
  | Event
  | {
      /** Events were missed. Start over from this; the events after it follow. */
      type: "snapshot";
      snapshot: Snapshot;
    }
  | ({
      /** This frontend's answer came too late, or does not fit the question. */
      type: "dialog_rejected";
    } & Rejection);

const MAX_UNREAD = 100_000;

export class Attachment {
  readonly sessionId: string;
  readonly updates = new Backlog<Update>(MAX_UNREAD, () => this.#catchUp());
  readonly waits: Waits;
  readonly callbacks: Callbacks;
  /** Unset until the first snapshot, before which events belong to an earlier attachment. */
  #seq?: number;
  #needsSnapshot = false;
  #unattended?: true;
  #ended?: AgentdError;

  constructor(
    readonly link: Link,
    private readonly opened: Opened,
    private readonly options: AttachOptions,
    private readonly onEnd: () => void,
  ) {
    this.sessionId = opened.sessionId;
    this.waits = new Waits(link, opened.sessionId);
    this.callbacks = new Callbacks(options.onDialog);
  }

  get isAttached(): boolean {
    return this.#seq !== undefined;
  }

  ensureLive(): void {
    if (this.#ended) throw this.#ended;
  }

  attach(): Promise<Snapshot> {
    const afterSeq = this.#needsSnapshot ? undefined : this.#seq;
    const params = { ...this.#role(), limit: this.options.limit, afterSeq };
    return this.link.call("session/attach", params, (snapshot) => {
      if (snapshot.resumed || this.#ended) return;
      const isFirst = !this.isAttached;
      this.#seq = snapshot.seq;
      this.#needsSnapshot = false;
      if (!isFirst) this.updates.restart({ type: "snapshot", snapshot });
    });
  }

  /** The events go on unbroken, so it asks for no replay and has no use for the snapshot. */
  async attend(isAttended: boolean): Promise<void> {
    this.#unattended = isAttended ? undefined : true;
    await this.link.call("session/attach", { ...this.#role(), limit: 0 });
  }

  async register(tools: readonly Tool[]): Promise<void> {
    // JSON leaves each `call` out.
    const params = { sessionId: this.sessionId, tools: [...tools] };
    await this.link.call("tools/register", params, () => (this.callbacks.tools = params.tools));
  }

  /** Sends all its requests at once, so that they go ahead of any call of the user's. */
  async resume(): Promise<void> {
    // Only a path finds a file outside the sessions' folder. If it fails, attaching says why.
    const open = { session: this.opened.path ?? this.sessionId, keepEnv: true };
    this.link.call("session/open", open).catch(() => {});
    const { tools } = this.callbacks;
    const registered = tools.length > 0 ? this.register(tools) : undefined;
    const attached = this.attach();
    this.waits.resume();
    await Promise.all([registered, attached]).catch((error) => this.#lose(error));
  }

  receive({ seq, event }: SessionEvent): void {
    this.#seq = seq;
    if (event.type === "dialog_close") this.callbacks.closeDialog(event.dialogId);
    this.updates.push(event);
    if (event.type === "deleted") this.detach().catch(() => {});
  }

  async detach(error?: AgentdError): Promise<void> {
    if (this.#ended) return;
    this.end(error);
    try {
      await this.link.call("session/detach", { sessionId: this.sessionId });
    } catch (failure) {
      // The end of a connection detaches too.
      if (asError(failure, "failed").kind !== "closed") throw failure;
    }
  }

  /** With no error, the user asked for it. */
  end(error?: AgentdError): void {
    if (this.#ended) return;
    this.#ended =
      error ?? new AgentdError("closed", "the session was detached, or its client closed");
    this.onEnd();
    this.callbacks.abortAll();
    this.waits.fail(this.#ended);
    this.updates.end(error);
  }

  #role() {
    const dialogs = this.options.onDialog !== undefined;
    return { sessionId: this.sessionId, dialogs, unattended: this.#unattended };
  }

  #catchUp(): void {
    if (this.#needsSnapshot) return;
    this.#needsSnapshot = true;
    this.attach().catch((error) => this.#lose(error));
  }

  #lose(thrown: unknown): void {
    const error = asError(thrown, "failed");
    // After a dropped connection, the next one tries again.
    if (error.kind !== "closed") this.detach(error).catch(() => {});
  }
}
