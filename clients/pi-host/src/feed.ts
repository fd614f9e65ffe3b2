// The session's events, for those of Pi's that no hook stands for. It attaches only when needed.
import type { Event, Status } from "agentd-client/protocol";
import { WATCHED } from "./hooks/events";
import type { Members } from "./members";
import type { Session } from "./session";
import { type PiEvent, Translator } from "./translator";

/** Calls the handlers of one event. */
export type Deliver = (event: PiEvent) => Promise<void>;

/** Past this many that wait for slow handlers, updates are dropped. */
const MAX_BACKLOG = 1000;

export class Feed {
  /** Settles when the handlers have seen every event so far. */
  handled = Promise.resolve();
  readonly #session: Session;
  readonly #members: Members;
  readonly #deliver: Deliver;
  readonly #translator = new Translator();
  readonly #idlers: (() => void)[] = [];
  #attached?: Promise<unknown>;
  #status?: Status;
  #backlog = 0;

  constructor(session: Session, members: Members, deliver: Deliver) {
    this.#session = session;
    this.#members = members;
    this.#deliver = deliver;
  }

  attachIfWanted(): void {
    const { daemon, reports } = this.#session;
    if (this.#attached || !WATCHED.some((event) => this.#members.want(event))) return;
    daemon.track(this.#attach().catch((error) => reports.fault(undefined, "attaching", error)));
  }

  /** Resolves when no run, compaction or move is under way. */
  async idle(): Promise<void> {
    await this.#attach();
    if (this.#status !== "idle") await new Promise<void>((resolve) => this.#idlers.push(resolve));
  }

  receive(event: Event): void {
    if (event.type === "status") this.#setStatus(event.status);
    for (const translated of this.#translator.translate(event)) this.emit(translated);
  }

  /** Nothing waits for the handlers, which get the events in order. */
  emit([type, event]: PiEvent): void {
    if (!this.#members.want(type)) return;
    if (this.#backlog > MAX_BACKLOG && type.endsWith("_update")) return;
    this.#backlog++;
    this.handled = this.handled.then(async () => {
      await this.#deliver([type, event]);
      this.#backlog--;
    });
  }

  #attach(): Promise<unknown> {
    const { daemon, launch } = this.#session;
    const params = { sessionId: launch.sessionId, limit: 1 };
    this.#attached ??= daemon.call("session/attach", params, ({ status }) =>
      this.#setStatus(status),
    );
    return this.#attached;
  }

  #setStatus(status: Status): void {
    this.#status = status;
    if (status === "idle") for (const resolve of this.#idlers.splice(0)) resolve();
  }
}
