// One of Pi's extensions, and what it has registered.
import type { ExtensionInfo } from "agentd-client/protocol";
import type { Command, Flag, Handler, Tool } from "./pi/types";

export class Member {
  /** In the order of their registration. */
  readonly handlers = new Set<{ event: string; handler: Handler }>();
  readonly tools = new Map<string, Tool>();
  readonly commands = new Map<string, Command>();
  readonly flags = new Map<string, Flag>();
  /** Why it did not load. Nothing that it has registered counts then. */
  error?: string;

  constructor(readonly path: string) {}

  get events(): string[] {
    return [...new Set([...this.handlers].map(({ event }) => event))];
  }

  info(): ExtensionInfo {
    const { path, error } = this;
    if (error !== undefined) return { path, isPi: true, error };
    return {
      path,
      isPi: true,
      hooks: this.events,
      tools: [...this.tools.keys()],
      commands: [...this.commands.keys()],
      flags: [...this.flags.keys()],
    };
  }
}
