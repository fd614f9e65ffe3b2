// A client of one daemon: its calls, its sessions and the status feed. It knows no transport.
import { Attachment, type AttachOptions } from "./attachment.js";
import { AgentdError, asError } from "./error.js";
import { InboxFeed, type InboxWatcher } from "./inbox.js";
import {
  type ConnectionOptions,
  type ConnectionState,
  Link,
  type Params,
  type Result,
} from "./link.js";
import type { Dial } from "./peer.js";
import type {
  CreateParams,
  DaemonInfo,
  FrontendMethods,
  InboxParams,
  InitializeParams,
  JobState,
  Methods,
  Opened,
  OpenParams,
  SessionState,
} from "./protocol.js";
import { Session } from "./session.js";

/** Gets every loaded session, and the one that changed unless the whole list is fresh. */
export type Watcher = (sessions: SessionState[], changed?: SessionState) => void;

type JobWatcher = (changed?: JobState) => void;

type Incoming = {
  [M in keyof FrontendMethods]: { method: M; params: FrontendMethods[M]["params"] };
}[keyof FrontendMethods];

export class Client {
  readonly #link: Link;
  readonly #attachments = new Map<string, Attachment>();
  readonly #watchers = new Set<Watcher>();
  readonly #jobWatchers = new Set<JobWatcher>();
  readonly #inbox: InboxFeed;
  #statuses = new Map<string, SessionState>();

  /** @internal */
  static async over(dial: Dial, greeting: InitializeParams, options: ConnectionOptions) {
    const client = new Client(dial, greeting, options);
    await client.#link.connect();
    return client;
  }

  private constructor(dial: Dial, greeting: InitializeParams, options: ConnectionOptions) {
    this.#link = new Link(dial, greeting, options, {
      serve: (method, params) => this.#serve({ method, params } as Incoming),
      resume: () => this.#resume(),
      dropped: () => this.#attachments.forEach(({ callbacks }) => callbacks.abortAll()),
      closed: (error) => this.#attachments.forEach((attachment) => attachment.end(error)),
    });
    this.#inbox = new InboxFeed(this.#link);
  }

  /** The daemon of the latest connection. */
  get daemon(): DaemonInfo {
    return this.#link.daemon;
  }

  get state(): ConnectionState {
    return this.#link.state;
  }

  /** Fails with the kind `closed` if the connection is down or drops, and is never repeated. */
  call<M extends keyof Methods>(
    method: M,
    ...[params]: Record<string, never> extends Params<M>
      ? [params?: Params<M>]
      : [params: Params<M>]
  ): Promise<Result<M>> {
    return this.#link.call(method, params ?? {});
  }

  /** Starts a session and attaches to it. */
  async create(params: CreateParams, options: AttachOptions = {}): Promise<Session> {
    return this.#attach(await this.#link.call("session/create", params), options);
  }

  /** Loads a session and attaches to it. A client has one handle on a session at a time. */
  async open(params: OpenParams, options: AttachOptions = {}): Promise<Session> {
    return this.#attach(await this.#link.call("session/open", params), options);
  }

  /** Calls `watcher` now, on each change and after each reconnection. Returns how to stop it. */
  async watch(watcher: Watcher): Promise<() => void> {
    const own: Watcher = (sessions, changed) => watcher(sessions, changed);
    await this.#subscribe([own], () => this.#watchers.add(own));
    return () => void this.#watchers.delete(own);
  }

  /**
   * Calls `watcher` with each job that changes. It gets none now and after each reconnection, when
   * `job/list` has what it missed. Returns how to stop it.
   */
  async watchJobs(watcher: JobWatcher): Promise<() => void> {
    const own: JobWatcher = (changed) => watcher(changed);
    await this.#subscribe([], () => {
      this.#jobWatchers.add(own);
      this.#tellOfJob([own]);
    });
    return () => void this.#jobWatchers.delete(own);
  }

  /**
   * Calls `watcher` with the whole inbox now, on each change and after each reconnection. Returns
   * how to stop it. The latest `params` hold for all of a client's watchers.
   */
  watchInbox(watcher: InboxWatcher, params: InboxParams = {}): Promise<() => void> {
    return this.#inbox.watch(watcher, params);
  }

  /** Hangs up, and waits for a spawned program to exit. Runs in a shared daemon go on. */
  close(): Promise<void> {
    return this.#link.close();
  }

  async #attach(opened: Opened, options: AttachOptions): Promise<Session> {
    const id = opened.sessionId;
    if (this.#attachments.has(id)) {
      throw new AgentdError("busy", `this client is attached to session ${id}; detach it first`);
    }
    const attachment = new Attachment(this.#link, opened, options, () =>
      this.#attachments.delete(id),
    );
    this.#attachments.set(id, attachment);
    try {
      return new Session(attachment, await attachment.attach());
    } catch (error) {
      attachment.end(asError(error, "failed"));
      throw error;
    }
  }

  #resume(): Promise<unknown> {
    const resumed = [...this.#attachments.values()].map((attachment) => attachment.resume());
    if (this.#watchers.size + this.#jobWatchers.size > 0) {
      resumed.push(this.#subscribe([...this.#watchers], () => this.#tellOfJob(this.#jobWatchers)));
    }
    return Promise.allSettled([...resumed, this.#inbox.resume()]);
  }

  async #subscribe(watchers: Watcher[], onSubscribed?: () => void): Promise<void> {
    await this.#link.call("daemon/watch", {}, ({ sessions }) => {
      this.#statuses = new Map(sessions.map((session) => [session.sessionId, session]));
      onSubscribed?.();
      this.#tell(watchers);
    });
  }

  #changeStatus(session: SessionState): void {
    if (session.loaded) this.#statuses.set(session.sessionId, session);
    else this.#statuses.delete(session.sessionId);
    this.#tell(this.#watchers, session);
  }

  #tell(watchers: Iterable<Watcher>, changed?: SessionState): void {
    for (const watcher of watchers) {
      const sessions = [...this.#statuses.values()];
      queueMicrotask(() => this.#watchers.has(watcher) && watcher(sessions, changed));
    }
  }

  #tellOfJob(watchers: Iterable<JobWatcher>, changed?: JobState): void {
    for (const watcher of watchers) {
      queueMicrotask(() => this.#jobWatchers.has(watcher) && watcher(changed));
    }
  }

  #serve({ method, params }: Incoming): unknown {
    switch (method) {
      case "session/status":
        return this.#changeStatus(params);
      case "job/changed":
        return this.#tellOfJob(this.#jobWatchers, params);
      case "inbox/changed":
        return this.#inbox.change(params);
      case "session/event":
        return this.#attached(params)?.receive(params);
      case "dialog/rejected":
        return this.#attached(params)?.updates.push({ ...params, type: "dialog_rejected" });
      case "tool/cancel":
        return this.#attached(params)?.callbacks.cancelCall(params.callId);
      case "dialog/ask":
        return this.#attached(params)?.callbacks.ask(params) ?? refuse(method);
      case "tool/call":
        return this.#attached(params)?.callbacks.invoke(params) ?? refuse(method);
      default:
        return refuse(method);
    }
  }

  #attached({ sessionId }: { sessionId: string }): Attachment | undefined {
    const attachment = this.#attachments.get(sessionId);
    return attachment?.isAttached ? attachment : undefined;
  }
}

function refuse(method: string): never {
  throw new AgentdError("method_not_found", `this frontend does not serve ${method}`);
}
