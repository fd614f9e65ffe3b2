// All of the session's Pi extensions, in load order.
import { Member } from "./member";

/** The daemon refuses a registration with more, and with it every extension. */
const MAX_OF_A_KIND = 128;

export class Members {
  readonly all: Member[];

  constructor(paths: string[]) {
    this.all = paths.map((path) => new Member(path));
  }

  get loaded(): Member[] {
    return this.all.filter(({ error }) => error === undefined);
  }

  want(event: string): boolean {
    return this.loaded.some(({ events }) => events.includes(event));
  }

  /** Throws if `member` cannot register one more. */
  requireRoom(member: Member, kind: "tools" | "commands" | "flags", name: string): void {
    const taken = this.loaded.reduce((sum, own) => sum + own[kind].size, 0);
    if (taken < MAX_OF_A_KIND || member[kind].has(name)) return;
    throw new Error(`Pi's extensions can have at most ${MAX_OF_A_KIND} ${kind} in all`);
  }
}
