// The parts of the host that handlers, tools and commands share. None of those parts knows this file.
import type { Launch } from "agentd-client/protocol";
import { Clock } from "./budget";
import type { Daemon } from "./daemon";
import { type Deliver, Feed } from "./feed";
import { Members } from "./members";
import { Packages } from "./packages";
import { Log } from "./pi/log";
import { Models } from "./pi/models";
import { Reports } from "./reports";
import { Session } from "./session";

/** How far the run has come, in the terms of Pi's agent. */
interface Progress {
  /** Between `agent_start` and `agent_end`. `start` is where in the branch its messages begin. */
  pass?: { firstTurn: number; start: number };
  hasTurns: boolean;
}

export class Host {
  readonly members: Members;
  readonly packages: Packages;
  readonly clock = new Clock();
  readonly reports: Reports;
  readonly session: Session;
  readonly feed: Feed;
  readonly log: Log;
  readonly models: Models;
  readonly progress: Progress = { hasTurns: false };
  readonly resources = { skills: [] as string[], prompts: [] as string[] };
  /** The tools that `setActiveTools` has ever named. */
  readonly chosenTools = new Set<string>();

  constructor(
    readonly daemon: Daemon,
    readonly launch: Launch,
    deliver: Deliver,
  ) {
    this.members = new Members(launch.paths);
    this.packages = new Packages(launch.home);
    this.reports = new Reports(daemon, launch, this.members);
    this.session = new Session(daemon, launch, this.reports);
    this.feed = new Feed(this.session, this.members, deliver);
    this.log = new Log(this.session, this.packages);
    this.models = new Models(this.session, this.clock);
  }
}
