// Tells the session of faults, and of calls that do nothing here.
import { basename, dirname } from "node:path";
import { inspect } from "node:util";
import type { Launch } from "agentd-client/protocol";
import type { Daemon } from "./daemon";
import type { Member } from "./member";
import type { Members } from "./members";

const MAX_MESSAGE_LENGTH = 2000;
/** A timer that throws would otherwise fill the session with notices. */
const MAX_STRAYS = 20;

export class Reports {
  readonly #daemon: Daemon;
  readonly #launch: Launch;
  readonly #members: Members;
  readonly #told = new Set<string>();
  #strays = 0;
  /** What came up while the extensions were loading. */
  #held?: (() => void)[] = [];

  constructor(daemon: Daemon, launch: Launch, members: Members) {
    this.#daemon = daemon;
    this.#launch = launch;
    this.#members = members;
  }

  /** The daemon has the registration, and takes requests. */
  open(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const send of held) send();
  }

  fault(member: Member | undefined, during: string, thrown: unknown): void {
    const message = `${during}: ${describe(thrown)}`;
    this.#send(() => this.#daemon.call("extension/report", { message, path: member?.path }));
  }

  /** An exception or a rejection that nothing caught. Only its stack can say whose it is. */
  stray(thrown: unknown): void {
    if (++this.#strays > MAX_STRAYS) return;
    const stack = thrown instanceof Error ? String(thrown.stack) : "";
    const member = this.#members.all.find(({ path }) => stack.includes(path));
    this.fault(member, "uncaught error", thrown);
  }

  unsupported(member: Member, what: string): void {
    const { sessionId } = this.#launch;
    const key = `${member.path} ${what}`;
    if (this.#told.has(key)) return;
    this.#told.add(key);
    const message = `${nameOf(member.path)}: ${what} is unsupported in agentd, and has no effect`;
    this.#send(() => this.#daemon.call("session/notify", { sessionId, message, level: "warning" }));
  }

  /** Functions that report themselves as unsupported, and return what those in `results` do. */
  stubs(member: Member, owner: string, results: Record<string, () => unknown>): object {
    const stub = (name: string, result: () => unknown) => () => {
      this.unsupported(member, `${owner}.${name}`);
      return result();
    };
    return Object.fromEntries(Object.entries(results).map(([k, result]) => [k, stub(k, result)]));
  }

  #send(call: () => Promise<unknown>): void {
    if (this.#launch.isInspection) return;
    // A failure to report has nowhere left to go.
    const send = () => this.#daemon.track(call().catch(() => {}));
    if (this.#held) this.#held.push(send);
    else send();
  }
}

export const nothing = (): void => {};

export function describe(thrown: unknown): string {
  const text = thrown instanceof Error ? thrown.message : thrown;
  return (typeof text === "string" && text ? text : inspect(thrown)).slice(0, MAX_MESSAGE_LENGTH);
}

export function nameOf(path: string): string {
  return /^index\.\w+$/.test(basename(path)) ? basename(dirname(path)) : basename(path);
}
