// The session's events, for those of Pi's that no hook stands for. It attaches only when needed.
import type { Event, Status } from "agentd-client/protocol";
import { Dispatch } from "./dispatch";
import { WATCHED } from "./hooks/events";
import type { Host } from "./host";
import { type PiEvent, Translator } from "./translator";

/** Past this many that wait for slow handlers, updates are dropped. */
const MAX_BACKLOG = 1000;

export class Feed {
  /** Settles when the handlers have seen every event so far. */
  handled = Promise.resolve();
  readonly #host: Host;
  readonly #translator = new Translator();
  readonly #idlers: (() => void)[] = [];
  #attached?: Promise<unknown>;
  #status?: Status;
  #backlog = 0;

  constructor(host: Host) {
    this.#host = host;
  }

  attachIfWanted(): void {
    const { daemon, reports } = this.#host;
    if (this.#attached || !WATCHED.some((event) => this.#host.wants(event))) return;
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
    const host = this.#host;
    if (!host.wants(type) || (this.#backlog > MAX_BACKLOG && type.endsWith("_update"))) return;
    this.#backlog++;
    this.handled = this.handled.then(async () => {
      await new Dispatch(host, new AbortController().signal).emit<{ message?: unknown }>(
        type,
        event,
        {
          result({ message }, member) {
            if (message) host.reports.unsupported(member, `replacing the message in ${type}`);
          },
        },
      );
      this.#backlog--;
    });
  }

  #attach(): Promise<unknown> {
    const { daemon, launch } = this.#host;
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
