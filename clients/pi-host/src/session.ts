// The session that the host serves. It can be read and changed only once the extensions have loaded.
import type { Params } from "agentd-client/link";
import type { ExtensionState, Launch, Methods } from "agentd-client/protocol";
import type { Daemon } from "./daemon";
import type { Member } from "./member";
import type { Reports } from "./reports";

export class Session {
  /** The latest registration, as JSON. There is none while the extensions load. */
  registered?: string;

  constructor(
    readonly daemon: Daemon,
    readonly launch: Launch,
    readonly reports: Reports,
  ) {}

  get isOpen(): boolean {
    return this.registered !== undefined && !this.launch.isInspection;
  }

  requireOpen(): void {
    if (this.isOpen) return;
    throw new Error("there is no session while an extension loads; do this in `session_start`");
  }

  state(): ExtensionState {
    this.requireOpen();
    return this.daemon.read("extension/state", {});
  }

  /** For a void setter, whose caller cannot be told of a failure. */
  tell<M extends keyof Methods>(member: Member | undefined, method: M, params: Params<M>): void {
    this.requireOpen();
    const sent = this.daemon.call(method, params);
    this.daemon.track(sent.catch((error) => this.reports.fault(member, method, error)));
  }
}
