// What the parts of the host share, and the registration that follows from it.
import type { Params } from "agentd-client/link";
import type { ExtensionState, Launch, Methods, Registration } from "agentd-client/protocol";
import { Clock } from "./budget";
import { declareCommands } from "./commands";
import type { Daemon } from "./daemon";
import { Feed } from "./feed";
import { hooksFor } from "./hooks/events";
import { Progress } from "./hooks/turns";
import { Member } from "./member";
import { Packages } from "./packages";
import { Log } from "./pi/log";
import { Models } from "./pi/models";
import { Reports } from "./reports";
import { declareTools, toolsOf } from "./tools";

/** The daemon refuses a registration with more, and with it every extension. */
const MAX_OF_A_KIND = 128;

export class Host {
  readonly members: Member[];
  readonly packages: Packages;
  readonly clock = new Clock();
  readonly reports: Reports = new Reports(this);
  readonly feed: Feed = new Feed(this);
  readonly log: Log = new Log(this);
  readonly models: Models = new Models(this);
  readonly progress = new Progress();
  readonly resources = { skills: [] as string[], prompts: [] as string[] };
  /** The tools that `setActiveTools` has ever named. */
  readonly chosenTools = new Set<string>();
  /** The latest registration, as JSON. There is none while the extensions load. */
  #registered?: string;

  constructor(
    readonly daemon: Daemon,
    readonly launch: Launch,
  ) {
    this.members = launch.paths.map((path) => new Member(path));
    this.packages = new Packages(launch.home);
  }

  get loaded(): Member[] {
    return this.members.filter(({ error }) => error === undefined);
  }

  wants(event: string): boolean {
    return this.loaded.some(({ events }) => events.includes(event));
  }

  /** Throws if `member` cannot register one more. */
  requireRoom(member: Member, kind: "tools" | "commands" | "flags", name: string): void {
    const taken = this.loaded.reduce((sum, own) => sum + own[kind].size, 0);
    if (taken < MAX_OF_A_KIND || member[kind].has(name)) return;
    throw new Error(`Pi's extensions can have at most ${MAX_OF_A_KIND} ${kind} in all`);
  }

  start(): Registration {
    const registration = this.#registration();
    this.#registered = JSON.stringify(registration);
    setImmediate(() => this.reports.open());
    return registration;
  }

  /** Registers again, if that would change anything. */
  changed(): void {
    if (!this.#hasSession) return;
    const registration = this.#registration();
    const text = JSON.stringify(registration);
    if (text === this.#registered) return;
    this.#registered = text;
    this.tell(undefined, "extension/register", registration);
    this.feed.attachIfWanted();
  }

  state(): ExtensionState {
    this.requireSession();
    return this.daemon.read("extension/state", {});
  }

  /** For a void setter, whose caller cannot be told of a failure. */
  tell<M extends keyof Methods>(member: Member | undefined, method: M, params: Params<M>): void {
    this.requireSession();
    const sent = this.daemon.call(method, params);
    this.daemon.track(sent.catch((error) => this.reports.fault(member, method, error)));
  }

  requireSession(): void {
    if (this.#hasSession) return;
    throw new Error("there is no session while an extension loads; do this in `session_start`");
  }

  get #hasSession(): boolean {
    return this.#registered !== undefined && !this.launch.isInspection;
  }

  #registration(): Registration {
    const events = this.loaded.flatMap(({ events }) => events);
    // The gate must judge the arguments as the tool will get them.
    if ([...toolsOf(this).values()].some(({ tool }) => "prepareArguments" in tool)) {
      events.push("tool_call");
    }
    const flags = new Map(this.loaded.flatMap(({ flags }) => [...flags]));
    return {
      hooks: hooksFor(events),
      tools: declareTools(this),
      commands: declareCommands(this),
      flags: [...flags].map(([name, flag]) => ({
        name,
        description: String(flag.description ?? ""),
      })),
      ...this.resources,
      checksArguments: true,
      members: this.members.map((member) => member.info()),
    };
  }
}
