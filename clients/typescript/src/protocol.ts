// The protocol's types, generated from schemas/openrpc.json by `npm run generate`.

export const PROTOCOL_VERSION = 1;

export const ERROR_CODES = {
  /** The line is not JSON. */
  parse: -32700,
  /** The JSON is not a JSON-RPC 2.0 message. */
  invalid_request: -32600,
  /** There is no such method. */
  method_not_found: -32601,
  /** A parameter is missing or has a wrong value. */
  invalid_params: -32602,
  /** A fault in the daemon. */
  internal: -32603,
  /** No session, entry or folder matches. */
  not_found: -32001,
  /** Another process has the session open. */
  locked: -32002,
  /** No usable model is configured. */
  no_model: -32003,
  /** A configuration file is broken. */
  config: -32004,
  /** The session file cannot be read or written. */
  storage: -32005,
  /** The dialog was already answered, timed out or was withdrawn. */
  dialog_closed: -32006,
  /** A size or a count is past its limit. */
  limit: -32007,
  /** The daemon speaks another version of the protocol. */
  version: -32008,
  /** The connection is closed, or the daemon is shutting down. */
  closed: -32009,
  /** The session is working. Try again when it is idle. */
  busy: -32010,
  /** The work was started and did not succeed. */
  failed: -32011,
  /** The work was aborted. */
  aborted: -32012,
  /** An extension called it off. */
  cancelled: -32013,
  /** Someone else has changed the same lines or files, which `data.files` names. Nothing was changed. */
  clash: -32014,
} as const;

/** The methods that the daemon serves. */
export interface Methods {
  /** Checks the protocol version and names the daemon. Optional. */
  initialize: {
    params: InitializeParams;
    result: DaemonInfo;
  };
  /** Returns the OpenRPC document of this protocol. */
  "rpc.discover": {
    params: Empty;
    result: {
      [k: string]: unknown;
    };
  };
  /** Reports the daemon and its loaded sessions. */
  "daemon/status": {
    params: Empty;
    result: DaemonState;
  };
  /** As `daemon/status`, and then sends `session/status` or `job/changed` on every change. */
  "daemon/watch": {
    params: Empty;
    result: DaemonState;
  };
  /** Shuts the daemon down in order, as SIGTERM does. */
  "daemon/shutdown": {
    params: Empty;
    result: DaemonInfo;
  };
  /** Hands all work over to the installed program between turns, and returns once that serves. The connection stays open. */
  "daemon/restart": {
    params: RestartParams;
    result: DaemonInfo;
  };
  /** Switches the web UI on, unless it is on, and returns its link. Its sessions get this connection's `cwd` and `env`. */
  "web/start": {
    params: WebParams;
    result: WebLink;
  };
  /** Switches it off, and closes its connections. The next link has a new token. */
  "web/stop": {
    params: Empty;
    result: Empty;
  };
  /** Makes a one-time code that pairs a device with the web UI, which must be on. */
  "web/pair": {
    params: Empty;
    result: Pairing;
  };
  /** Lists the paired devices. */
  "web/devices": {
    params: Empty;
    result: DeviceList;
  };
  /** Unpairs devices, closes their connections and voids unused codes. Returns those that it revoked. */
  "web/revoke": {
    params: RevokeDeviceParams;
    result: DeviceList;
  };
  /** Sends a test message to each URL of the `notify` setting. */
  "notify/test": {
    params: Empty;
    result: NotifyAttempts;
  };
  /** Starts a session in a folder. Does not attach. */
  "session/create": {
    params: CreateParams;
    result: Opened;
  };
  /** Loads a stored session, or finds it loaded. Does not attach. */
  "session/open": {
    params: OpenParams;
    result: Opened;
  };
  /** Changes what a session works with. A new model, level, mode or choice of tools holds at once, even in mid-run. What a run cannot take up, such as a profile or a sandbox, needs an idle session. */
  "session/configure": {
    params: ConfigureParams;
    result: Setup;
  };
  /** Lists stored sessions. */
  "session/list": {
    params: ListParams;
    result: Listing;
  };
  /** Returns a snapshot, and then sends every later event. */
  "session/attach": {
    params: AttachParams;
    result: Snapshot;
  };
  /** Stops the session's events and dialogs on this connection. A run goes on. An idle session with no other frontend is unloaded. */
  "session/detach": {
    params: SessionParams;
    result: Empty;
  };
  /** Pages back through the active branch. */
  "session/entries": {
    params: EntriesParams;
    result: History;
  };
  /** Starts a run, or joins the queue of the one going on. Replies once the prompt is on disk. A text that starts with `/NAME` is a command; `commands/list` has them. */
  "session/prompt": {
    params: PromptParams;
    result: Accepted;
  };
  /** Replies after the `run_end` of the run that takes a prompt, with that end as it concerns the prompt. */
  "prompt/wait": {
    params: WaitParams;
    result: RunEnd;
  };
  /** Stops the run without waiting for it, and hands back the queued prompts. */
  "session/abort": {
    params: AbortParams;
    result: Prompts;
  };
  /** Shows a notice in the session's frontends. */
  "session/notify": {
    params: NotifyParams;
    result: Empty;
  };
  /** Runs a shell command of the user's, and records it in the session. */
  "session/shell": {
    params: ShellParams;
    result: ShellRan;
  };
  /** Replaces old history in the model's context with a summary. No entry is deleted. */
  "session/compact": {
    params: CompactParams;
    result: Compacted;
  };
  /** Shows the session's tree. */
  "session/tree": {
    params: TreeParams;
    result: Tree;
  };
  /** Sets or clears an entry's label. */
  "session/label": {
    params: LabelParams;
    result: Empty;
  };
  /** Continues after another entry, or just before it if it is a user message. */
  "session/goto": {
    params: GotoParams;
    result: Moved;
  };
  /** Takes back the latest move, run, revert or compaction of the active branch, with the session's own changes to files. */
  "session/undo": {
    params: UndoParams;
    result: Moved;
  };
  /** Takes back the latest undo. */
  "session/redo": {
    params: UndoParams;
    result: Moved;
  };
  /** Says which files an undo, a redo or a goto would touch. Nothing changes. */
  "session/preview": {
    params: PreviewParams;
    result: MovePreview;
  };
  /** Shows each attempt of the active branch's latest prompt that had some, with its changes. */
  "session/attempts": {
    params: Selector;
    result: Attempts;
  };
  /** Takes one tool call's changes out of the files, keeps the later ones, and tells the model. */
  "session/revert": {
    params: RevertParams;
    result: Restored;
  };
  /** Shows what the session, or its last run, has changed in files. */
  "session/changes": {
    params: ChangesParams;
    result: Changes;
  };
  /** Shows how the files that the session has changed differ between two points. */
  "session/diff": {
    params: DiffParams;
    result: Diff;
  };
  /** Lists the session's restores, with the files that each replaced. */
  "session/replaced": {
    params: Selector;
    result: Restores;
  };
  /** Brings back what a restore replaced. The conversation stays where it is. */
  "session/recover": {
    params: RecoverParams;
    result: Restored;
  };
  /** Writes the changes of one or more sessions into a new folder, as files before and after. */
  "session/extract": {
    params: ExtractParams;
    result: Extracted;
  };
  /** Takes those changes out of chosen files, as a restore. On a clash nothing changes. */
  "session/withdraw": {
    params: WithdrawParams;
    result: Restored;
  };
  /** Runs a check over the session's steps in a scratch copy, and names the first after which it fails. */
  "session/bisect": {
    params: BisectParams;
    result: Culprit;
  };
  /** Merges the work of the session's worktree with its target branch, checks the result, and only then moves the branch. */
  "session/land": {
    params: LandParams;
    result: Landing;
  };
  /** Takes the session's last landing off the target branch. Its work can then land again. */
  "session/unland": {
    params: UnlandParams;
    result: Landing;
  };
  /** Copies the way to a user message into a new session. */
  "session/fork": {
    params: ForkParams;
    result: Forked;
  };
  /** Copies the active branch into a new session. */
  "session/clone": {
    params: CloneParams;
    result: Opened;
  };
  /** Asks the session's extensions whether a frontend may switch to another. A refusal is the error `cancelled`. */
  "session/leave": {
    params: LeaveParams;
    result: Empty;
  };
  /** Pages through the session's file. */
  "session/log": {
    params: LogParams;
    result: LogPage;
  };
  /** Returns the messages that the active branch gives. */
  "session/context": {
    params: Selector;
    result: Messages;
  };
  /** Counts messages, tokens and cost. */
  "session/stats": {
    params: Selector;
    result: Stats;
  };
  /** Returns the whole session as a file's content, without the daemon's keys. */
  "session/export": {
    params: ExportParams;
    result: Exported;
  };
  /** Sets or clears the session's name. */
  "session/rename": {
    params: RenameParams;
    result: Empty;
  };
  /** Moves an idle session to the trash. */
  "session/delete": {
    params: Selector;
    result: Opened;
  };
  /** Brings a session back from the trash. */
  "session/restore": {
    params: Selector;
    result: Opened;
  };
  /** Lists the prompts that wait. */
  "queue/list": {
    params: SessionParams;
    result: Prompts;
  };
  /** Empties the queue and hands back what it held. */
  "queue/clear": {
    params: SessionParams;
    result: Prompts;
  };
  /** Shows the session's changes by file and hunk, and the comments on them. */
  "review/show": {
    params: Selector;
    result: Review;
  };
  /** Stores a comment on a line. The agent is not told yet. */
  "review/comment": {
    params: CommentParams;
    result: Comment;
  };
  /** Takes a comment back. */
  "review/remove": {
    params: RemoveCommentParams;
    result: Empty;
  };
  /** Gives the agent all comments that it has not had, as one prompt. */
  "review/send": {
    params: SendCommentsParams;
    result: Accepted;
  };
  /** Takes the session's changes to a file, or one hunk of them, out of the files, and tells the model. */
  "review/reject": {
    params: RejectParams;
    result: Restored;
  };
  /** Lists the sessions of all projects that wait for the user, have failed, or have finished unseen. */
  "inbox/list": {
    params: InboxParams;
    result: InboxItems;
  };
  /** As `inbox/list`, and then sends `inbox/changed` on every change. */
  "inbox/watch": {
    params: InboxParams;
    result: InboxItems;
  };
  /** Marks items as seen, and returns those that are left. A blocked session stays. */
  "inbox/clear": {
    params: ClearParams;
    result: InboxItems;
  };
  /** Lists the worktrees of the home, with their sizes. */
  "worktrees/list": {
    params: WorktreesParams;
    result: WorktreeList;
  };
  /** Saves a worktree's unlanded work on its branch, and removes its folder. */
  "worktrees/remove": {
    params: RemoveWorktreeParams;
    result: WorktreeInfo;
  };
  /** Lists the known models, or only the usable ones, and how each provider has been answering. */
  "models/list": {
    params: ModelsParams;
    result: Models;
  };
  /** Says where each provider's key comes from. */
  "auth/list": {
    params: Scope;
    result: Credentials;
  };
  /** Stores a provider's key in `auth.json`. */
  "auth/set": {
    params: SetKeyParams;
    result: Changed;
  };
  /** Takes a provider's key out of `auth.json`. */
  "auth/remove": {
    params: ProviderParams;
    result: Changed;
  };
  /** Starts a login with a provider's subscription. Only `openai` has one. */
  "auth/login": {
    params: ProviderParams;
    result: LoginStarted;
  };
  /** Ends that login, here and at the provider. */
  "auth/logout": {
    params: ProviderParams;
    result: Changed;
  };
  /** Waits until a login that has been started is done. */
  "login/wait": {
    params: LoginWaitParams;
    result: Changed;
  };
  /** Sums tokens and cost over the session files. */
  "usage/report": {
    params: ReportParams;
    result: Report;
  };
  /** Shows each effective setting and the file that it comes from. */
  "config/show": {
    params: Scope;
    result: EffectiveConfig;
  };
  /** Reports what was loaded, what was left out and what is wrong. */
  "config/check": {
    params: CheckParams;
    result: Findings;
  };
  /** Shows the next request by what each part of it costs. */
  "context/show": {
    params: Scope;
    result: Breakdown;
  };
  /** Says what the gate would make of a command or a file, and why. Nothing runs. */
  "permissions/check": {
    params: RulingParams;
    result: Ruling;
  };
  /** Lists what the user has answered "always" to, in the project and in the session if one is named. */
  "permissions/list": {
    params: Scope;
    result: Approvals;
  };
  /** Takes such answers back, and returns them. */
  "permissions/revoke": {
    params: RevokeParams;
    result: Approvals;
  };
  /** Names the check of a folder's project. Nothing runs. */
  "verify/show": {
    params: Scope;
    result: ProjectCheck;
  };
  /** Lists the slash commands that `session/prompt` takes. */
  "commands/list": {
    params: Scope;
    result: Commands;
  };
  /** Completes a path that is being typed. */
  "files/complete": {
    params: CompleteParams;
    result: Completions;
  };
  /** Lists the skills that are in force. */
  "skills/list": {
    params: Scope;
    result: Skills;
  };
  /** Names a skill's path in the settings, or switches a removed skill on again. */
  "skills/add": {
    params: SkillParams;
    result: Changed;
  };
  /** Switches a skill off in the settings. Its files stay. */
  "skills/remove": {
    params: SkillParams;
    result: Changed;
  };
  /** Remembers whether a folder's own configuration may be loaded. */
  "project/trust": {
    params: TrustParams;
    result: Changed;
  };
  /** Lists the MCP servers that are in force. For a loaded session, each has its present state. */
  "mcp/list": {
    params: McpListParams;
    result: McpServers;
  };
  /** Adds a server to `mcp.json`. */
  "mcp/add": {
    params: McpEditParams;
    result: Changed;
  };
  /** Takes a server out of `mcp.json`. */
  "mcp/remove": {
    params: McpEditParams;
    result: Changed;
  };
  /** Starts a login at an MCP server. `login/wait` waits for its end. */
  "mcp/login": {
    params: McpLoginParams;
    result: LoginStarted;
  };
  /** Deletes an MCP server's tokens. */
  "mcp/logout": {
    params: McpLoginParams;
    result: Changed;
  };
  /** Lists or searches what a project's sessions have remembered. */
  "memory/search": {
    params: FactsParams;
    result: Facts;
  };
  /** Deletes a fact for good, and returns it. */
  "memory/forget": {
    params: ForgetParams;
    result: Fact;
  };
  /** Says what each extension has registered. Those that are not running are started and ended for it. */
  "extensions/list": {
    params: Scope;
    result: ExtensionList;
  };
  /** Installs, with npm, the packages that Pi's extensions import. */
  "extensions/setup": {
    params: Scope;
    result: Changed;
  };
  /** Lists the packages that the settings name. */
  "packages/list": {
    params: Scope;
    result: Packages;
  };
  /** Downloads a package and says what it would add. It is kept until this connection's next fetch or its end. */
  "packages/fetch": {
    params: FetchParams;
    result: Package;
  };
  /** Installs what this connection has fetched, in place of any other revision. */
  "packages/install": {
    params: InstallParams;
    result: Changed;
  };
  /** Takes a package out of the settings, and deletes what was downloaded. */
  "packages/remove": {
    params: PackageParams;
    result: Changed;
  };
  /** Starts the job of a file, or resumes it with any tasks that were added. Replies once that is on disk. */
  "job/run": {
    params: JobParams;
    result: Submitted;
  };
  /** Checks a job's text and keeps it as a file in the home, for a frontend that cannot write one. */
  "job/save": {
    params: SaveJobParams;
    result: SavedJob;
  };
  /** Lists the jobs of the home. */
  "job/list": {
    params: Empty;
    result: Jobs;
  };
  /** Returns a job with its tasks. */
  "job/status": {
    params: JobSelector;
    result: Job;
  };
  /** The same with a report for people. */
  "job/report": {
    params: JobSelector;
    result: Reported;
  };
  /** Stops a job for now, and replies when its session has ended. */
  "job/pause": {
    params: JobSelector;
    result: Job;
  };
  /** Lets a job go on, in this connection's environment. Its file is not read. */
  "job/resume": {
    params: ResumeParams;
    result: Job;
  };
  /** As `job/pause`, for good. What it has changed stays. */
  "job/cancel": {
    params: JobSelector;
    result: Job;
  };
  /** Sums up the jobs by project, for dashboards. It asks no tracker. */
  "job/activity": {
    params: Empty;
    result: Activity;
  };
  /** Gives the session tools that this connection serves, until it detaches or closes. */
  "tools/register": {
    params: RegisterParams;
    result: Empty;
  };
  /** Puts a question to the session's frontends, and replies when it is resolved. */
  "dialog/open": {
    params: OpenDialogParams;
    result: Resolution;
  };
  /** Answers an open dialog, as a response to `dialog/ask` does. */
  "dialog/answer": {
    params: AnswerParams;
    result: Empty;
  };
  /** For an extension: replaces what it has registered. It holds from the next request on. */
  "extension/register": {
    params: Registration;
    result: Empty;
  };
  /** For an extension: its session as it stands. */
  "extension/state": {
    params: Empty;
    result: ExtensionState;
  };
  /** For an extension: appends a `custom` entry, which the model never sees. */
  "extension/store": {
    params: StoreParams;
    result: Empty;
  };
  /** For an extension: gives the model a message. */
  "extension/send": {
    params: SendParams;
    result: Accepted;
  };
  /** For an extension: sets or clears a badge. */
  "extension/badge": {
    params: Badge;
    result: Empty;
  };
  /** For an extension: chooses the active tools, from the next request on. */
  "extension/tools": {
    params: ToolChoice;
    result: Empty;
  };
  /** For an extension: shows frontends some of what a call of its tool prints. */
  "extension/output": {
    params: CallOutput;
    result: Empty;
  };
  /** For an extension: asks a model, outside the conversation. The session records the cost. */
  "extension/complete": {
    params: CompletionParams;
    result: AssistantMessage;
  };
  /** For an extension: tells frontends and `config/check` of a fault. */
  "extension/report": {
    params: Trouble;
    result: Empty;
  };
  /** For an extension: starts all of the session's extensions again, once it is idle. */
  "extension/reload": {
    params: Empty;
    result: Empty;
  };
  /** For an extension: sends the event `quit`, once the session is idle. */
  "extension/quit": {
    params: Empty;
    result: Empty;
  };
}

/** The requests and notifications that the daemon sends. */
export interface FrontendMethods {
  /** Asks a frontend that attached with `dialogs`. An error leaves the dialog to the others. */
  "dialog/ask": {
    params: Dialog;
    result: Answer;
  };
  /** This frontend's response to `dialog/ask` came too late or does not fit the question. */
  "dialog/rejected": {
    params: Rejection;
  };
  /** Calls a tool that this frontend registered. An error is the call's result. */
  "tool/call": {
    params: Invocation;
    result: ToolReply;
  };
  /** The call was aborted or timed out, and nobody waits for its response. */
  "tool/cancel": {
    params: CallParams;
  };
  /** Asks a frontend that attached with `buffers` for a file as its user sees it. On an error the disk is used. */
  "buffer/read": {
    params: BufferParams;
    result: BufferText;
  };
  /** Has it replace a file's text. An error fails the tool call. */
  "buffer/write": {
    params: BufferChange;
    result: Empty;
  };
  /** An event of an attached session. */
  "session/event": {
    params: SessionEvent;
  };
  /** The feed that `daemon/watch` starts. */
  "session/status": {
    params: SessionState;
  };
  /** The same feed, for each checkpoint of a job. */
  "job/changed": {
    params: JobState;
  };
  /** The feed that `inbox/watch` starts. */
  "inbox/changed": {
    params: InboxChange;
  };
}

/** What the daemon sends to extensions only. */
export interface ExtensionMethods {
  /** The first request that an extension gets. Its tools are called as a frontend's are. */
  "extension/start": {
    params: Launch;
    result: Registration;
  };
  /** Carries out a command that it registered. An error is shown to the user. */
  "command/run": {
    params: CommandCall;
    result: CommandReply;
  };
  /** The hook was aborted or timed out, and nobody waits for its response. */
  "hook/cancel": {
    params: HookCancelled;
  };
  /** Before the user is asked whether to trust the project. The project's own extensions have no say. */
  "hook/projectTrust": {
    params: TrustHook;
    result: TrustDecision;
  };
  /** Once, before any hook below. */
  "hook/sessionStart": {
    params: SessionHook;
    result: Empty;
  };
  /** Before the extension's input is closed. */
  "hook/sessionEnd": {
    params: SessionHook;
    result: Empty;
  };
  /** When a prompt is about to enter the conversation. */
  "hook/input": {
    params: InputHook;
    result: InputChange;
  };
  /** Before the prompt that opens a run is stored. */
  "hook/beforeRun": {
    params: RunHook;
    result: RunChange;
  };
  /** Before each turn. */
  "hook/turnStart": {
    params: TurnHook;
    result: Empty;
  };
  /** Before each attempt at a reply. */
  "hook/context": {
    params: ContextHook;
    result: ContextChange;
  };
  /** Before a request goes to the provider. */
  "hook/providerHeaders": {
    params: HeadersHook;
    result: HeadersChange;
  };
  /** The same, for its body. */
  "hook/providerRequest": {
    params: PayloadHook;
    result: PayloadChange;
  };
  /** When the provider's response begins. */
  "hook/providerResponse": {
    params: ResponseHook;
    result: Empty;
  };
  /** Before the gate judges a call. If this hook fails, the call is blocked. */
  "hook/toolCall": {
    params: CallHook;
    result: CallChange;
  };
  /** Before a call's result is stored. */
  "hook/toolResult": {
    params: ResultHook;
    result: ResultChange;
  };
  /** Once a turn's reply and results are stored. */
  "hook/turnEnd": {
    params: TurnHook;
    result: Empty;
  };
  /** When the model has nothing more to do, ahead of any follow-up. */
  "hook/beforeSettle": {
    params: Empty;
    result: Continuation;
  };
  /** However the run ended, just before frontends are told. A prompt sent now starts another. */
  "hook/runEnd": {
    params: RunEnd;
    result: Empty;
  };
  /** Before a summary replaces old history. */
  "hook/beforeCompaction": {
    params: CompactionHook;
    result: Intervention;
  };
  /** Before a goto, an undo or a redo. */
  "hook/beforeMove": {
    params: MoveHook;
    result: Intervention;
  };
  /** After one. */
  "hook/afterMove": {
    params: MoveHook;
    result: Empty;
  };
  /** Before a fork or a clone. */
  "hook/beforeFork": {
    params: ForkHook;
    result: Intervention;
  };
  /** On `session/leave`. */
  "hook/beforeLeave": {
    params: LeaveParams;
    result: Intervention;
  };
  /** After the model or the thinking level was changed. */
  "hook/modelSelect": {
    params: ModelHook;
    result: Empty;
  };
}

export interface InitializeParams {
  /** The version that the frontend speaks. Another one than the daemon's is an error. */
  protocolVersion?: number | null;
  /** The folder that relative paths on this connection start from. */
  cwd?: string | null;
  /** A folder to keep and find sessions in, in place of the `sessionDir` setting. */
  sessionDir?: string | null;
  /** The `env` of each `session/create` and `session/open` on this connection that gives none. */
  env?: {
    [k: string]: string;
  } | null;
}

export interface DaemonInfo {
  protocolVersion: number;
  /** The daemon's release. */
  version: string;
  pid: number;
  /** Whether its program has been replaced since it started, as by an upgrade. A daemon that has no `daemon/restart` leaves it out. */
  outdated?: boolean | null;
}

export type Empty = Record<string, never>;

export interface DaemonState {
  protocolVersion: number;
  /** The daemon's release. */
  version: string;
  pid: number;
  /** Whether its program has been replaced since it started, as by an upgrade. A daemon that has no `daemon/restart` leaves it out. */
  outdated?: boolean | null;
  /** The sessions that are loaded. */
  sessions: SessionState[];
  /** The jobs that are running, interrupted or paused. */
  jobs?: JobState[];
  /** This connection's folder, in which a session that is given none starts. */
  cwd?: string | null;
  /** In words, what a `daemon/restart` is waiting for. */
  restartWaitsFor?: string[];
  /** How many commands are running in the background. They end with the daemon. */
  backgroundCommands?: number;
}

export interface SessionState {
  sessionId: string;
  cwd: string;
  name?: string | null;
  status: Status;
  /** How its last run ended, if that is known. */
  outcome?: Outcome | null;
  /** The title of the oldest open dialog. */
  waitingFor?: string | null;
  /** The session that it is a subagent of. */
  parentId?: string | null;
  /** False in the feed's last word on a session that was unloaded. */
  loaded: boolean;
}

/** `blocked` exactly while a dialog is open; otherwise `working` during a run, a compaction or a move. */
export type Status = "idle" | "working" | "blocked";

export type Outcome = "done" | "failed" | "aborted" | "limit" | "unverified";

/** A job without its tasks. */
export interface JobState {
  jobId: string;
  /** Its first line, as with `task`. */
  goal: string;
  cwd: string;
  status: JobStatus;
  reason?: string | null;
  /** Why it is paused. */
  cause?: PauseCause | null;
  done: number;
  blocked: number;
  total: number;
  cost: number;
  /** Some of its tokens have no known price, so `cost` leaves them out. */
  costUnknown?: boolean;
  updated: number;
  /** The description of the task in hand. */
  task?: string | null;
  sessionId?: string | null;
}

export type JobStatus =
  ("running" | "paused" | "limit" | "cancelled") | "interrupted" | "done" | "blocked";

export type PauseCause = ("user" | "error") | "quota" | "outage" | "environment";

export interface RestartParams {
  /** The absolute path of the `agentd` to hand over to. Unless given, the one where the daemon's own was. */
  program?: string | null;
}

export interface WebParams {
  /** `PORT` on loopback, or `IP:PORT`. Unless given, port 7433 or else any that is free. */
  address?: string | null;
  /** Names beside `localhost` that a browser may use, as behind a proxy. */
  hosts?: string[];
}

export interface WebLink {
  /** It holds the token, which gives full control of the daemon. */
  url: string;
  warning?: string | null;
}

/** An offer to pair one device. Whoever takes it up has full control of the daemon. */
export interface Pairing {
  /** The page that pairs the device which opens it. It holds the code. */
  url: string;
  /** For typing into the page. It works once. */
  code: string;
  /** Unix milliseconds. */
  expires: number;
  /** Whether `url` is meant for another machine. If not, it is on loopback. */
  reachable: boolean;
}

export interface DeviceList {
  /** The first paired first. */
  devices: Device[];
}

export interface Device {
  deviceId: string;
  /** What the device called itself. */
  name: string;
  /** When it was paired, in Unix milliseconds. */
  paired: number;
  /** When it last connected, to the minute. */
  seen: number;
}

export interface RevokeDeviceParams {
  /** An id, or a name that only one device has. */
  device?: string | null;
  /** Every device, in place of `device`. */
  all?: boolean;
}

export interface NotifyAttempts {
  attempts: NotifyAttempt[];
}

export interface NotifyAttempt {
  /** `notify.ntfy` or `notify.webhook`. */
  setting: string;
  /** Absent if the server took the message. */
  error?: string | null;
}

/** What a session works with. On `session/open`, what is left out stays as it was. */
export interface CreateParams {
  /** The folder to work in. */
  cwd: string;
  /** Start as a copy of this session, with all its branches. */
  fork?: string | null;
  /** In place of a new id: up to 128 letters, digits, `_`, `-` and `.`. Not with `fork`. */
  id?: string | null;
  /** Its file, which must not exist yet, in place of one in the sessions' folder. Not with `fork`. */
  path?: string | null;
  /** A session file to name in the header as the one that this follows. Not with `fork`. */
  parentSession?: string | null;
  /** Write no file and keep no ledger. The session ends when it is unloaded. */
  noSession?: boolean;
  /** Work in a new git worktree of the folder's repository, on the branch `agentd/NAME`. */
  worktree?: WorktreeChoice | null;
  /** The worktree starts with the folder's uncommitted changes. They do not land with its work. */
  withChanges?: boolean;
  /** The branch that the worktree starts from and lands on, in place of the one that is checked out. */
  target?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

/** `true` for a worktree with a name of the daemon's choice, or else its name. */
export type WorktreeChoice = boolean | string;

export type ThinkingLevel = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

export type Mode = "default" | "ask" | "plan" | "teacher" | "auto";

/** What the kernel lets the agent's shell commands do. */
export type Sandbox = "off" | "workspace" | "offline";

/** Configuration for one session. */
export interface Overrides {
  /** As in `settings.json`. Relative paths start from the session's folder. */
  settings?: {
    [k: string]: unknown;
  };
  /** As in `mcp.json`. They replace those of earlier overrides. */
  mcpServers?: {
    [k: string]: unknown;
  } | null;
  /** Each provider's key, taken literally. */
  keys?: {
    [k: string]: string;
  };
  /** In place of `SYSTEM.md`. */
  systemPrompt?: string | null;
  /** In place of `APPEND_SYSTEM.md`. */
  appendSystemPrompt?: string | null;
  /** The `sections` of an earlier `context/show`, in place of what instructions and skills would give now. */
  sections?: {
    [k: string]: string;
  } | null;
  /** Files, folders, or packages' sources. No run starts unless all of them load. */
  extensions?: string[];
  /** For the flags that extensions register: a string, or `true`. */
  flags?: {
    [k: string]: unknown;
  };
  /** What is not looked for in files. What the overrides themselves name still counts. */
  without?: Resource[];
}

export type Resource = "skills" | "prompts" | "contextFiles" | "mcpServers" | "extensions";

export interface Opened {
  sessionId: string;
  cwd: string;
  /** The session file. It exists from the first prompt on, and never with `noSession`. */
  path?: string | null;
  /** What was wrong with the file, such as a line that a crash cut short. */
  warnings?: string[];
}

/** What a session works with. On `session/open`, what is left out stays as it was. */
export interface OpenParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  /** Give the session this frontend's environment only if it has none, as after the daemon has stopped. */
  keepEnv?: boolean;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

/** What a session works with. On `session/open`, what is left out stays as it was. */
export interface ConfigureParams {
  sessionId: string;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

/** What a session's next request goes out with. */
export interface Setup {
  /** `PROVIDER/ID`. */
  model: string;
  contextWindow: number;
  /** Whether the model takes images. */
  images?: boolean;
  thinking: ThinkingLevel;
  /** Those that the model has. */
  thinkingLevels: ThinkingLevel[];
  profile?: string | null;
  mode: Mode;
  sandbox: Sandbox;
  /** Nobody chose that level: it is the usual one, or `off` where the machine can enforce none. */
  sandboxIsDefault?: boolean;
  tools: string[];
  groups: ToolGroup[];
}

/** Tools that are switched on together. */
export interface ToolGroup {
  name: string;
  summary: string;
  active: boolean;
}

export interface ListParams {
  /** Only the sessions of this folder, in its repository's checkout and in the worktrees made from that. */
  cwd?: string | null;
  /** If `cwd` is in a worktree, only the sessions of that one. */
  sameWorktree?: boolean;
  /** Only those with a name. */
  named?: boolean;
  /** Only those with all of these words, in any case, in their name, preview, project or worktree. */
  search?: string | null;
  /** Those in the trash instead. */
  trash?: boolean;
  /** 100 unless given. */
  limit?: number | null;
  /** The `nextCursor` of the page before. */
  cursor?: string | null;
}

/** Stored sessions, the latest first. */
export interface Listing {
  sessions: Listed[];
  nextCursor?: string | null;
}

export interface Listed {
  sessionId: string;
  cwd: string;
  /** For a session in a worktree, the same folder of the checkout that it came from. Otherwise `cwd`. */
  project?: string;
  path: string;
  name?: string | null;
  /** The start of the first prompt. */
  preview: string;
  /** Unix milliseconds. */
  modified: number;
  status: Status;
  /** How its last run ended, if that is known. */
  outcome?: Outcome | null;
  /** The name of the worktree that it works in. */
  worktree?: string | null;
}

export interface AttachParams {
  sessionId: string;
  /** The last event that this frontend saw, to get the ones after it. */
  afterSeq?: number | null;
  /** Whether to be sent `dialog/ask` requests. */
  dialogs?: boolean;
  /** It takes dialogs, but no person reads along, so the session's runs stay in the inbox. */
  unattended?: boolean;
  /** It reports how the runs end in its own way, as a job does, so `notify` sends nothing for their ends. */
  reportsEnds?: boolean;
  /** For an editor: the file tools go through it. Of several, the latest to attach or prompt counts. */
  buffers?: Buffers | null;
  /** The most entries in the snapshot: 200 unless given. */
  limit?: number | null;
}

/** What an editor can do with the files that `read`, `edit` and `write` touch. */
export type Buffers = "read" | "readWrite";

/** The session as of event `seq`. Every later event follows. */
export interface Snapshot {
  sessionId: string;
  cwd: string;
  /** The session file. It exists from the first prompt on, and never with `noSession`. */
  path?: string | null;
  /** What was wrong with the file, such as a line that a crash cut short. */
  warnings?: string[];
  seq: number;
  status: Status;
  /**
   * True: the events after `afterSeq` follow, the frontend keeps what it has, and the fields
   * below are empty. False: the frontend starts over from them.
   */
  resumed: boolean;
  entries: Entry[];
  /** Whether `session/entries` has older ones. */
  hasOlder: boolean;
  /** The run that is going on. */
  run?: Progress | null;
  /** How the latest run ended, if that was since the session was loaded or it had `keepOutcome`. */
  lastRun?: RunEnd | null;
  queue: QueuedPrompt[];
  dialogs: Dialog[];
  badges?: {
    [k: string]: string;
  };
  /** The user's own commands, while any is running. */
  shell?: RunningShell | null;
  /** The daemon died during the last run, and no run has followed. */
  interrupted?: boolean;
}

export type Entry = {
  /** Unique in its session. */
  id: string;
  parentId?: string | null;
  /** ISO 8601, UTC. */
  timestamp?: string;
} & (
  | {
      type: "message";
      message: Message;
    }
  | {
      type: "model_change";
      provider: string;
      modelId: string;
    }
  | {
      type: "thinking_level_change";
      thinkingLevel: ThinkingLevel;
    }
  | {
      /** Replaces everything before `firstKeptEntryId` in the model's context. */
      type: "compaction";
      summary: string;
      firstKeptEntryId?: string;
      tokensBefore?: number;
      systemMessage?: Message | null;
      details?: unknown;
      usage?: Usage | null;
      fromHook?: boolean | null;
    }
  | {
      /** How a summary came about. */
      type: "branch_summary";
      fromId: string;
      summary: string;
      details?: unknown;
      usage?: Usage | null;
      fromHook?: boolean | null;
    }
  | {
      /** Changes what the model sees of an earlier entry. A `null` replacement hides it. */
      type: "context_edit";
      targetId: string;
      replacement?: Replacement | null;
    }
  | {
      /** Data that the model never sees. The daemon's own types start with `agentd.`. */
      type: "custom";
      customType: string;
      data?: unknown;
    }
  | {
      type: "custom_message";
      customType: string;
      content?: Content;
      display?: boolean;
      details?: unknown;
    }
  | {
      /** Tokens that were spent outside any message, such as on a summary that was not used. */
      type: "usage";
      kind: string;
      provider: string;
      model: string;
      usage: Usage;
    }
  | {
      type: "label";
      targetId: string;
      label?: string | null;
    }
  | {
      type: "session_info";
      name?: string | null;
    }
);

export type Message =
  | ({
      role: "system";
    } & SystemMessage)
  | ({
      role: "user";
    } & UserMessage)
  | ({
      role: "assistant";
    } & AssistantMessage)
  | ({
      role: "toolResult";
    } & ToolResult)
  | ({
      role: "bashExecution";
    } & BashExecution)
  | ({
      role: "custom";
    } & CustomMessage)
  | ({
      role: "branchSummary";
    } & Summary)
  | ({
      role: "compactionSummary";
    } & Summary);

/** We write blocks; older files also have plain strings. */
export type Content = Block[] | string;

export type Block =
  | {
      type: "text";
      text: string;
    }
  | ({
      type: "image";
    } & Image)
  | {
      type: "thinking";
      thinking: string;
      /** What the provider needs in order to take the thinking back. */
      thinkingSignature?: string | null;
    }
  | ({
      type: "toolCall";
    } & ToolCall);

export interface Image {
  /** Base64. */
  data: string;
  mimeType: string;
}

export interface ToolCall {
  id?: string;
  name?: string;
  arguments?: {
    [k: string]: unknown;
  };
  /** What the model sent, when that was not a JSON object. `arguments` is then empty. */
  invalidArguments?: string | null;
}

/** A tool as the model is told of it. */
export interface ToolDefinition {
  name?: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: unknown;
}

export interface ToolName {
  name: string;
}

/** A change to the system prompt and the tools. Replaying these in order gives the present state. */
export interface SystemMessage {
  content?: Content | null;
  /** Parts of the prompt by name. `null` deletes one. */
  sections?: {
    [k: string]: string | null;
  } | null;
  toolsAdded?: ToolDefinition[] | null;
  toolsRemoved?: ToolName[] | null;
  /** From here on, the active tools that the mode keeps from the model. */
  toolsWithheld?: string[] | null;
  timestamp?: number;
}

export interface UserMessage {
  content?: Content;
  /** What was typed, if a command or an extension has made the content of it. */
  command?: string | null;
  /** The `promptId` that `session/prompt` gave it. Messages of other programs have none. */
  promptId?: string | null;
  timestamp?: number;
}

/** The tokens of one reply, or the sum over several. */
export interface Usage {
  /** Prompt tokens that were neither read from the cache nor written to it. */
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** The part of `output` that was spent on thinking. */
  reasoning?: number | null;
  totalTokens?: number | null;
  cost?: Cost;
}

/** US dollars. */
export interface Cost {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  total?: number;
  /** Whether `total` is the provider's own figure. */
  totalFromProvider?: boolean | null;
  /** Some of these tokens have no known price, so the amounts leave them out. */
  unknown?: boolean;
}

export type StopReason = "stop" | "length" | "toolUse" | "error" | "aborted" | "deferred";

/** One reply of a model, whether it succeeded or not. */
export interface AssistantMessage {
  content?: Content;
  api?: string;
  provider?: string;
  model?: string;
  usage?: Usage;
  stopReason?: StopReason;
  errorMessage?: string | null;
  responseId?: string | null;
  /** The provider's own word for why the reply ended. */
  rawStopReason?: string | null;
  thinkingLevel?: ThinkingLevel | null;
  durationMs?: number | null;
  timestamp?: number;
}

export interface ToolResult {
  toolCallId?: string;
  toolName?: string;
  content?: Content;
  /** For frontends, such as an edit's patch. The model does not see it. */
  details?: unknown;
  isError?: boolean;
  durationMs?: number | null;
  timestamp?: number;
}

/** A shell command that the user ran. */
export interface BashExecution {
  command?: string;
  output?: string;
  exitCode?: number | null;
  cancelled?: boolean;
  truncated?: boolean;
  fullOutputPath?: string | null;
  excludeFromContext?: boolean | null;
  timestamp?: number;
}

/** Text from a hook or an extension, which the model reads as the user's. */
export interface CustomMessage {
  customType?: string;
  content?: Content;
  display?: boolean;
  details?: unknown;
  timestamp?: number;
}

/** Stands in for history that was compacted, or for a branch that was left. */
export interface Summary {
  summary?: string;
  fromId?: string | null;
  tokensBefore?: number | null;
  timestamp?: number;
}

export interface Replacement {
  content: Content;
}

/** What a run has streamed and not yet stored. */
export interface Progress {
  runId: string;
  turn: number;
  reply: PartialReply;
  tools: RunningTool[];
  /** The retry that is being waited for. */
  retry?: Retry | null;
}

export interface PartialReply {
  thinking: string;
  text: string;
  toolCalls: PartialCall[];
}

export interface PartialCall {
  name: string;
  /** The arguments so far, as JSON text. */
  text: string;
}

export interface RunningTool {
  callId: string;
  name: string;
  arguments: {
    [k: string]: unknown;
  };
  /** The end of what it has printed. */
  output: string;
}

export interface Retry {
  /** Which retry this is, from 1. */
  attempt: number;
  maxAttempts: number;
  delayMs: number;
  error: string;
}

export interface RunEnd {
  runId: string;
  outcome: Outcome;
  /** Whether the changed code was checked, and every check passed. */
  verified: boolean;
  /** The text of the run's last reply, if that was not a failed one. */
  text: string;
  /** With an `outputSchema`, the JSON that fits it. */
  output?: unknown;
  /** Why the outcome is not `done`. */
  error?: string | null;
  /** If the provider ended the run, of what kind its failure was. */
  providerFault?: ProviderFault | null;
  turns: number;
  usage: Usage;
  /** The calls that were not allowed to run. */
  denied?: Denial[];
  /** Absent if the run ended before it could ask the model, as a command's does. */
  receipt?: Receipt | null;
  /** For a prompt with `attempts`, what came of each. */
  attempts?: Attempt[];
}

export type ProviderFault = "quota" | "outage" | "refusal";

export interface Denial {
  callId: string;
  tool: string;
  reason: string;
}

/** What a run did, from the ledger and from its calls. No word of the model's goes into it. */
export interface Receipt {
  /** The first 200 files that the run and its subagents changed. */
  files?: ChangedFile[];
  fileCount?: number;
  /** They changed during one of the run's commands, but someone else may have done it. */
  unproven?: ChangedFile[];
  /** The last 50 commands, each clipped. */
  commands?: RanCommand[];
  commandCount?: number;
  /** Those of the last time that the work was checked, with no output. */
  checks?: CheckRun[];
  /** Why no check ran, or what the checks leave out. */
  unchecked?: string | null;
  /** The session's next run checks what this one left unchecked. */
  checkOwed?: boolean;
  /** The first 50 tests, and parts of checks, that were there before the run and that it changed or removed. */
  changedTests?: ChangedTest[];
}

export interface ChangedFile {
  path: string;
  change: ChangeKind;
}

export type ChangeKind = "added" | "modified" | "deleted";

export interface RanCommand {
  command: string;
  /** For a background command, only whether it could not start. */
  failed: boolean;
}

export interface CheckRun {
  command: string;
  kind: CheckKind;
  result: CheckResult;
  /** For a failure, an excerpt of the output. For a check that did not run, why. */
  detail?: string | null;
  /** For a failure, what the check says without the run's changes. Absent if that is not known. */
  before?: BeforeRun | null;
  /** It had passed on the same files already, and was not run again. */
  reused?: boolean;
  /** The run has changed scripts that it calls, so `command` has their earlier bodies. */
  earlierScripts?: boolean;
  /** The first 20 files that changed while it ran. */
  changed?: string[];
}

export type CheckKind = "tests" | "static" | "configured";

export type CheckResult = "passed" | "failed" | "not_run";

export type BeforeRun = ("passed" | "failed_otherwise") | "failed_alike";

export interface ChangedTest {
  path: string;
  /** Absent if the change is to the file as a whole. */
  name?: string | null;
  change: ChangeKind;
}

export interface Attempt {
  /** The session that it ran in. */
  sessionId: string;
  model: string;
  outcome: Outcome;
  verified: boolean;
  error?: string | null;
  /** Where its branch of the tree ends. `session/goto` with `files` takes it in place of the winner. */
  entryId?: string | null;
  fileCount: number;
  /** Whether its changes were applied. */
  applied: boolean;
}

export interface QueuedPrompt {
  /** Its `promptId`. */
  id: string;
  delivery: Delivery;
  text: string;
  /** The command that `text` comes from, as it was typed. */
  command?: string | null;
  images?: Image[];
  /** If an extension sent it. */
  sender?: Sender | null;
}

/** When a prompt reaches the model, if a run is going on. */
export type Delivery = "steer" | "followUp";

/** Marks a prompt as an extension's. */
export interface Sender {
  /** With it the prompt is stored as a custom message, and without as the user's. */
  customType?: string | null;
  /** Frontends do not show the custom message. */
  hidden?: boolean;
  details?: unknown;
}

/** An open question. It belongs to the session: any frontend may answer, and the first one wins. */
export interface Dialog {
  sessionId: string;
  dialogId: string;
  /** The prompts whose work asks: the latest to enter the run, with any that steer it. */
  promptIds?: string[];
  kind: DialogKind;
  title: string;
  /** What the question is about, such as the command that would run. */
  message?: string | null;
  /** For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`. */
  options?: DialogOption[];
  /** For `input` and `editor`: the text to start from. */
  prefill?: string | null;
  /** Counted from the opening. With none, the dialog waits for as long as it takes. */
  timeoutMs?: number | null;
  /** The tool call that waits for this permission. */
  callId?: string | null;
}

export type DialogKind = ("confirm" | "select") | "input" | "editor";

export interface DialogOption {
  id: string;
  label: string;
}

export interface RunningShell {
  commands: string[];
  /** The end of what they have printed. */
  output: string;
}

export interface SessionParams {
  sessionId: string;
}

export interface EntriesParams {
  sessionId: string;
  /** Ends the page just before this entry, and not at the leaf. */
  before?: string | null;
  /** 200 unless given. */
  limit?: number | null;
}

/** The end of a branch, oldest entry first. */
export interface History {
  entries: Entry[];
  /** Whether `session/entries` has older ones. */
  hasOlder: boolean;
}

export interface PromptParams {
  sessionId: string;
  text: string;
  /**
   * In place of a new id: up to 64 letters, digits and `-`. A prompt that is sent again under the
   * same id, as after a lost reply, is not taken twice.
   */
  promptId?: string | null;
  /** Texts that go ahead of `text`, such as files. None of them is read as a command. */
  attachments?: string[];
  images?: Image[];
  delivery?: Delivery;
  /**
   * Ends the run with outcome `limit` after this many turns. It applies only to a run that
   * this prompt starts.
   */
  maxTurns?: number | null;
  /** The same for US dollars, in place of the setting `budget.run.cost`. */
  maxCost?: number | null;
  /** The same for tokens, cached ones included. */
  maxTokens?: number | null;
  /** A JSON Schema. The run has to end in JSON that fits it, or fails. It needs an idle session. */
  outputSchema?: {
    [k: string]: unknown;
  } | null;
  /** Has the daemon answer the dialogs of the work on this prompt, so that none opens. */
  onAsk?: Policy | null;
  /** Store how the run ends, so that `lastRun` has it even after the daemon has stopped. */
  keepOutcome?: boolean;
  /** The project's check does not run in a run that this prompt starts, as the frontend has its own. */
  skipVerify?: boolean;
  /** Start no run: in an idle session it waits, and goes ahead of the next prompt. */
  hold?: boolean;
  /** Try the prompt several times at once, and apply the best attempt. It needs an idle session. */
  attempts?: AttemptParams | null;
}

/** An automatic answer to permissions. Other questions are left unanswered. */
export type Policy = "deny" | "allow";

export interface AttemptParams {
  /** From 1 to 8. */
  count: number;
  /** The attempts take these in turn. With none, each has the session's model. */
  models?: string[];
  /** The model that chooses among attempts that pass: the session's unless given. */
  judge?: string | null;
}

export interface Accepted {
  /** Names the prompt in the queue, in its message, in dialogs and to `prompt/wait`. */
  promptId?: string;
  /**
   * The run that the prompt started or joined. Empty for a command that was carried out beside one,
   * and for a prompt that is held.
   */
  runId: string;
  /** Whether the prompt waits in the queue. */
  queued: boolean;
  /** The answer of a command that was carried out at once. */
  output?: string | null;
}

export interface WaitParams {
  sessionId: string;
  promptId: string;
}

export interface AbortParams {
  sessionId: string;
  /** Stop only this, and leave the queue as it is. */
  only?: Work | null;
}

export type Work = "run" | "shell" | "background";

export interface Prompts {
  prompts: QueuedPrompt[];
}

export interface NotifyParams {
  sessionId: string;
  message: string;
  level?: Level;
}

export type Level = "info" | "warning" | "error";

export interface ShellParams {
  sessionId: string;
  command: string;
  /** Keep it from the model, as `!!` does. */
  hidden?: boolean;
  /** Run it as a check runs: in the session's sandbox, and without the providers' keys. */
  confined?: boolean;
  /** After this long it is cancelled: 24 hours unless given. */
  timeoutMs?: number | null;
}

export interface ShellRan {
  execution: BashExecution;
  /** A run is going on, so it enters the session when the current turn has ended. */
  held: boolean;
}

export interface CompactParams {
  sessionId: string;
  /** What the summary should attend to. */
  instructions?: string | null;
  /** Return the summary, and leave the context as it is. */
  preview?: boolean;
  /** Use this text, such as an edited preview, and ask no model. */
  summary?: string | null;
  /** Cut where a preview did, whatever has been added since. */
  firstKeptEntryId?: string | null;
}

export type Compacted =
  | {
      /** Nothing is old enough to summarise. */
      result: "nothing";
    }
  | {
      /** Hiding old tool output freed enough. */
      result: "masked";
      results: number;
      tokensBefore: number;
      tokensAfter: number;
    }
  | ({
      result: "preview";
    } & Draft)
  | ({
      result: "summarized";
    } & Draft);

export interface Draft {
  /** The written part. The user's own messages and the lists of files are added to it. */
  summary: string;
  /** Paths, identifiers and numbers in it that appear nowhere in what it summarises. */
  unverified: string[];
  firstKeptEntryId: string;
  tokensBefore: number;
  /** An estimate. */
  tokensAfter: number;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface TreeParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  filter?: TreeFilter;
  /** Only entries whose text or label has all of these words, in any case. */
  search?: string | null;
  /** 1,000 unless given. */
  limit?: number | null;
  /** The `nextCursor` of the page before. */
  cursor?: string | null;
}

export type TreeFilter = ("user" | "labelled") | "default" | "noTools" | "all";

/** The entries that pass the filter, each followed by its descendants, older branches first. */
export interface Tree {
  nodes: TreeNode[];
  nextCursor?: string | null;
}

export interface TreeNode {
  id: string;
  /** The nearest ancestor that passes the filter. */
  parentId?: string | null;
  /** How many forks lie above it. */
  depth: number;
  /** Whether its parent has other children that pass the filter. */
  startsBranch: boolean;
  /** A message's role, or else the entry's type. */
  kind: string;
  /** The start of its text, on one line. */
  preview: string;
  label?: string | null;
  timestamp: string;
  /** Whether it is on the active branch. */
  active: boolean;
}

export interface LabelParams {
  sessionId: string;
  /** An entry's id or label. */
  entry: string;
  /** Empty to clear it. */
  label?: string;
}

export interface GotoParams {
  sessionId: string;
  /** An entry's id or label. */
  entry: string;
  /** Also take the session's own changes out of the files, or put them in, to match. */
  files?: boolean;
  /** Go ahead where that clashes with someone else's changes. What is replaced is saved. */
  force?: boolean;
  /** Tell the model, in a summary, of the branch that is left. */
  summarize?: boolean;
  /** What that summary should attend to. It implies `summarize`. */
  instructions?: string | null;
  /** As for `session/undo`. */
  asOf?: string | null;
}

/** The user's message that a move or a fork stopped just short of, for editing. */
export interface Moved {
  /** The entry that the conversation now continues from, or `null` for the very start. */
  entryId?: string | null;
  /** The last entry that the move has stored, for `asOf`. */
  leafId?: string | null;
  text?: string | null;
  images?: Image[];
  summary?: string | null;
  files?: Restored | null;
}

export interface Restored {
  checkpoint: Checkpoint;
  /** The restore's entry, which holds what it replaced. `session/recover` brings that back. */
  savedAs: string;
  written: string[];
  deleted: string[];
  /** Paths that differ and were left alone, each with the reason. */
  skipped: string[];
  /** Paths that were already as they were to be, as on a branch that never had the change. */
  unchanged?: string[];
  /** Those written or deleted although someone else's changes clashed. */
  forced?: string[];
}

/** The point of a session that files stand for. */
export interface Checkpoint {
  entryId: string;
  timestamp: string;
  moment: Moment;
  /** False within a run of version 0.1, for which the files from before that run stand. */
  exact: boolean;
}

export type Moment = "beforeRun" | "afterRun" | "beforeRestore" | "afterRestore";

export interface UndoParams {
  sessionId: string;
  /** Go ahead where that clashes with someone else's changes. What is replaced is saved. */
  force?: boolean;
  /** The `leafId` of a move or a preview. If the session has worked or moved since, nothing changes. */
  asOf?: string | null;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface PreviewParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  move?: MoveKind;
  /** For `goto`: an entry's id or label. */
  entry?: string | null;
}

export type MoveKind = ("undo" | "redo") | "goto";

/** What a move would do to the files as they are now. */
export interface MovePreview {
  /** For `asOf`. */
  leafId?: string | null;
  /** The prompt that it would take back. */
  text?: string | null;
  written: string[];
  deleted: string[];
  /** Paths that it would leave alone, each with the reason. */
  skipped: string[];
  /** The files in which someone else's changes clash, so that it needs `force`. */
  clashes: string[];
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface Selector {
  /** A path, an id, the start of an id, or a name. */
  session: string;
}

/** The attempts at one prompt. Empty if the active branch has had none. */
export interface Attempts {
  attempts: ReviewedAttempt[];
}

/** `applied` marks the one that the active branch runs through. */
export interface ReviewedAttempt {
  /** The session that it ran in. */
  sessionId: string;
  model: string;
  outcome: Outcome;
  verified: boolean;
  error?: string | null;
  /** Where its branch of the tree ends. `session/goto` with `files` takes it in place of the winner. */
  entryId?: string | null;
  fileCount: number;
  /** Whether its changes were applied. */
  applied: boolean;
  /** Its last reply. */
  text: string;
  /** In git's format. */
  patch: string;
  /** Whether the patch leaves files out for its length. */
  truncated: boolean;
}

export interface RevertParams {
  sessionId: string;
  /** The id or label of a tool call's result. */
  entry: string;
  /** Go ahead where that clashes with someone else's changes, and take unproven changes back too. */
  force?: boolean;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface ChangesParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  /** Only what the last run changed. */
  lastRun?: boolean;
}

export interface Changes {
  /** The repository that the session works in, or else its folder. */
  root: string;
  files: ChangedFile[];
  /** They changed during a call, but someone else may have done it. The patch leaves them out. */
  unproven: ChangedFile[];
  /** In git's format. */
  patch: string;
  /** Whether the patch leaves files out for its length. */
  truncated: boolean;
  /** How many steps are left out because the ledger no longer has them. */
  missingSteps: number;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface DiffParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  /** An entry's id or label. */
  from: string;
  /** Another, or else the files as they are now. */
  to?: string | null;
  /** A prompt stands for the files once it was answered, and not for those before it. */
  afterRun?: boolean;
}

export interface Diff {
  from: Checkpoint;
  to?: Checkpoint | null;
  /** In git's format. */
  patch: string;
  truncated: boolean;
}

/** The latest first. */
export interface Restores {
  restores: PastRestore[];
}

/** A restore, and what it did to each file. */
export interface PastRestore {
  entryId: string;
  timestamp: string;
  kind: RestoreKind;
  files: ChangedFile[];
}

export type RestoreKind = "goto" | "undo" | "redo" | "revert" | "recover";

export interface RecoverParams {
  sessionId: string;
  /** The id or label of a restore's entry. */
  entry: string;
  /** Only these files and folders. With none, all that the restore changed. */
  paths?: string[];
  /** Go ahead where that clashes with later changes. What is replaced is saved. */
  force?: boolean;
}

export interface ExtractParams {
  sessionId: string;
  /**
   * Other sessions of the project whose changes count too, oldest first. One that is gone, or
   * whose steps are, is passed over.
   */
  earlier?: string[];
  /** An absolute path at which nothing is yet. */
  folder: string;
}

/**
 * The folder has lists of paths, and trees of files. Files outside the project are in neither.
 *
 * Each file with a proven change is in one of three lists. `changed`: the sessions' changes alone
 * turn `before/PATH`, if it exists, into `after/PATH`. `deleted`: the sessions removed it,
 * and `before/PATH` has it unless it is ignored or secret.
 * `inseparable`: their changes cannot be told from someone else's.
 *
 * `unsaved` lists those of them that the ledger cannot take back, and `unproven` the files with a
 * change that someone else may have made.
 *
 * `secret` lists the files that may hold secrets, by their name or that of the file that they were
 * copied from. `copied` lists pairs: a file, and the one that it was moved or copied from. That was
 * `sources/PATH` before the sessions changed anything, and may have held uncommitted work.
 *
 * A file that was changed more than once is also in `steps/N/PATH`, as it was before its last N
 * changes. These go back no further than someone else's change.
 */
export interface Extracted {
  /** The repository that the session works in, or else its folder. */
  root: string;
  /** The highest N in `steps/N`. */
  steps: number;
}

export interface WithdrawParams {
  sessionId: string;
  /** As for `session/extract`. */
  earlier?: string[];
  /**
   * A file that lists what to go back to, as `session/extract` names it: `before/PATH` or
   * `steps/N/PATH`. Other files stay as they are.
   */
  list: string;
}

export interface BisectParams {
  sessionId: string;
  /** A command that fails where the work is broken, in place of the project's check. */
  check?: string | null;
}

/** The first step after which the check fails. */
export interface Culprit {
  /** The call's result, as `session/revert` takes it. */
  entryId: string;
  /** The call, in a line. */
  call: string;
  files: ChangedFile[];
  /** The step's place among the session's `steps`, from 1. */
  step: number;
  steps: number;
  check: string;
  /** An excerpt of what the check prints after that step. */
  output: string;
}

export interface LandParams {
  sessionId: string;
  /** The commit's message. Without one, the session's own commits or its first prompt give it. */
  message?: string | null;
  /** Push the result and open a pull request with `gh`. The target branch stays where it is. */
  pr?: boolean;
  /** A command that has to pass, in place of the project's check. */
  check?: string | null;
  /** The time limit of that command, in place of the project's. */
  timeoutMs?: number | null;
  /** Run neither a check nor git's commit hooks. */
  skipVerify?: boolean;
  /** Do not have the agent work on a conflict or a failing check. */
  skipRepair?: boolean;
  /** Leave the worktree's folder in place once its work has landed. */
  keep?: boolean;
  /** Files that land although they would be left out, from the worktree's root. */
  include?: string[];
  /** Has the daemon answer the dialogs of the check and of the agent's repair. */
  onAsk?: Policy | null;
}

export interface Landing {
  outcome: LandingOutcome;
  /** The branch that it was for. */
  target: string;
  /** The checkout that the worktree was made from. */
  project: string;
  /** What the target, or the pull request's branch, has been moved to. */
  commit?: string | null;
  /** The first 200 files of the commit, or those in conflict. */
  files: ChangedFile[];
  /** The first 200 changed files and folders that are not part of it. */
  leftOut?: string[];
  /** What came of the check on the result. Absent if none was asked for. */
  verification?: Verification | null;
  /** Whether it went back to the agent. */
  handedBack?: boolean;
  /** Why nothing landed, and the next step. */
  error?: string | null;
  /** The pull request. */
  url?: string | null;
}

export type LandingOutcome =
  | ("landed" | "pull_request" | "conflict")
  | "already_landed"
  | "unchanged"
  | "undone"
  | "check_failed";

/**
 * All checks of the work as it stands. The `result` is `failed` if any check failed, and `passed` only
 * if the work is verified.
 */
export interface Verification {
  result: CheckResult;
  /** The checks' commands as one line. Absent if the project has no check. */
  command?: string | null;
  /** For a failure, an excerpt of the first one's output. Otherwise, what was not checked and why. */
  detail?: string | null;
  checks?: CheckRun[];
}

export interface UnlandParams {
  sessionId: string;
  /** Run neither a check nor git's commit hooks on a revert. */
  skipVerify?: boolean;
  /** Has the daemon answer the dialogs of the check. */
  onAsk?: Policy | null;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface ForkParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  /** The id or label of a user message. The copy ends just before it. */
  entry: string;
  name?: string | null;
  /** With no `name`, give it one that no other session of the folder has. */
  autoName?: boolean;
}

/** The user's message that a move or a fork stopped just short of, for editing. */
export interface Forked {
  sessionId: string;
  cwd: string;
  /** The session file. It exists from the first prompt on, and never with `noSession`. */
  path?: string | null;
  /** What was wrong with the file, such as a line that a crash cut short. */
  warnings?: string[];
  text?: string | null;
  images?: Image[];
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface CloneParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  name?: string | null;
  /** With no `name`, give it one that no other session of the folder has. */
  autoName?: boolean;
}

export interface LeaveParams {
  sessionId: string;
  /** The session that the frontend would open. With none, it would start a new one. */
  to?: string | null;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface LogParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  /** How many entries to pass over. */
  from?: number;
}

/** The entries of every branch as they are stored, in the order written. */
export interface LogPage {
  header: unknown;
  leafId?: string | null;
  entries: Entry[];
  hasMore: boolean;
}

export interface Messages {
  /** As they are stored, failed replies and hidden shell commands included. */
  messages: Message[];
}

/** Counts and sums cover every branch, as that is what was paid for. */
export interface Stats {
  sessionId: string;
  entries: number;
  /** Of every role. */
  messages: number;
  userMessages: number;
  assistantMessages: number;
  toolCalls: number;
  toolResults: number;
  compactions: number;
  usage: Usage;
  /** The part of all prompt tokens that came from the cache, from 0 to 1. */
  cacheHitRate: number;
  /** The size of the active branch's context. */
  contextTokens: number;
  /** Absent if the session's model is not configured. */
  contextWindow?: number | null;
}

/** Names a session for a method that only reads. It is not loaded, locked or changed. */
export interface ExportParams {
  /** A path, an id, the start of an id, or a name. */
  session: string;
  format?: ExportFormat;
  /** Also remove whatever looks like a secret, home paths, the user's name, and images. */
  redact?: boolean;
}

export type ExportFormat = "jsonl" | "html" | "atif";

export interface Exported {
  content: string;
  /**
   * The images of an `atif` export in Base64, by file name. The content expects them in the
   * folder `images` beside it.
   */
  images?: {
    [k: string]: string;
  };
  /** The session's own file, which a frontend must not write the content over. */
  source?: string | null;
  /** How many of each kind of thing were removed. */
  removed: {
    [k: string]: number;
  };
}

export interface RenameParams {
  sessionId: string;
  /** Empty to clear it. */
  name: string;
}

/** A session's changes by file and hunk, and the comments on them. */
export interface Review {
  files: ReviewedFile[];
  /** By file and line. */
  comments: Comment[];
  /** Whether files are listed without their hunks, for the length. */
  truncated: boolean;
  /** Absent if the session works in the user's own folder, and so has nothing to land. */
  worktree?: ReviewedWorktree | null;
}

export interface ReviewedFile {
  path: string;
  change: ChangeKind;
  /** None for a file that is binary, too large or secret. */
  hunks: Hunk[];
}

export interface Hunk {
  /** It stays the same for as long as the hunk's lines do. */
  id: string;
  /** Its first line in the file without the session's changes, from 1. */
  oldStart: number;
  /** Its first line in the file as it is. */
  newStart: number;
  /** Each starts with a space, `-` or `+`, and has no line ending. */
  lines: string[];
}

export interface Comment {
  id: string;
  path: string;
  /** Where its line is now, from 1. For one that is `outdated`, where it was. */
  line: number;
  /** The line is one that the session has removed, and is numbered as before its changes. */
  old?: boolean;
  /** The line is in the file as this branch has it. */
  branch?: string | null;
  /** The line's text when the comment was made. */
  quote: string;
  text: string;
  author: CommentAuthor;
  /** Its line has since been changed or removed. */
  outdated?: boolean;
  /** The agent has been given it. */
  sent?: boolean;
}

export type CommentAuthor = "user" | "reviewer";

export interface ReviewedWorktree {
  name: string;
  /** The branch that it lands on. */
  target?: string | null;
  /** A run or a restore has changed files in it since its last landing. */
  unlanded: boolean;
  /** The files that still have the markers of a landing's conflict, which the hunks do not show. */
  conflicts?: string[];
}

export interface CommentParams {
  sessionId: string;
  path: string;
  /** In the file as it is, from 1. */
  line: number;
  /** `line` is in the file without the session's changes, as for a line that it has removed. */
  old?: boolean;
  /** The line as the user saw it, which is then counted as in the hunks. If it now says something else, the comment is refused. */
  quote?: string | null;
  text: string;
}

export interface RemoveCommentParams {
  sessionId: string;
  id: string;
}

export interface SendCommentsParams {
  sessionId: string;
  /** Goes after the comments. */
  text?: string;
  /** As for `session/prompt`. */
  onAsk?: Policy | null;
}

export interface RejectParams {
  sessionId: string;
  path: string;
  /** A hunk's `id`. With none, all that the session has changed in the file. */
  hunk?: string | null;
  /** Go ahead where that clashes with someone else's changes. */
  force?: boolean;
}

export interface InboxParams {
  /** Also the sessions that are `unlanded` or `working`, and what each is doing. */
  all?: boolean;
}

export interface InboxItems {
  /** By `reason`, and then the latest first. */
  items: InboxItem[];
}

export interface InboxItem {
  sessionId: string;
  /** The session's name, or else the start of its first prompt. */
  name: string;
  status: Status;
  /** How its last run ended. Absent while a run is going on. */
  outcome?: Outcome | null;
  reason: InboxReason;
  cwd?: string;
  /** The session's folder. For one in a worktree, the same folder of the checkout that it came from. */
  project: string;
  /** The name of its worktree. */
  worktree?: string | null;
  /** Its worktree has work that has not landed. */
  unlanded?: boolean;
  /** Unix milliseconds. */
  updated: number;
  /** The title of the oldest open dialog. */
  waitingFor?: string | null;
  /** That dialog, which `dialog/answer` answers with no attachment. */
  dialog?: Dialog | null;
  /** With `all`: the latest call or check of the run that is going on, in a line. */
  doing?: string | null;
  /** With `all`: the plan list that this run keeps. */
  checklist?: Checklist | null;
  verified?: boolean;
  /** The start and the end of the run's answer. */
  text?: string;
  error?: string | null;
  receipt?: Receipt | null;
  conflicts?: SessionConflict[];
}

/** The most pressing of an item's reasons. They are listed in that order. */
export type InboxReason =
  "finished" | "blocked" | "interrupted" | "failed" | "conflict" | "unlanded" | "working";

export interface Checklist {
  items: ChecklistItem[];
}

export interface ChecklistItem {
  text: string;
  status: ItemStatus;
}

export type ItemStatus = "pending" | "in_progress" | "completed";

/** Another session that has changed the same lines in another checkout. */
export interface SessionConflict {
  sessionId: string;
  name: string;
  files: string[];
}

export interface ClearParams {
  /** A path, an id, the start of an id, or a name. With none, every item. */
  session?: string | null;
  /** Also dismiss what is `unlanded`, and return the list as with `all`. The work stays in its worktree. */
  all?: boolean;
}

export interface WorktreesParams {
  /** Only those of this folder's repository. */
  cwd?: string | null;
}

export interface WorktreeList {
  /** The last used first. */
  worktrees: WorktreeInfo[];
  /** One for each that cannot be read. */
  warnings?: string[];
}

export interface WorktreeInfo {
  name: string;
  path: string;
  branch: string;
  /** The checkout that it was made from. */
  project: string;
  /** The branch that it lands on. */
  target?: string | null;
  /** The latest session to work in it. */
  sessionId?: string | null;
  state: WorktreeState;
  firstPort: number;
  lastPort: number;
  /** What its files take on disk, with those in `kept`. */
  bytes: number;
  /** When a run or a landing last used it, in Unix milliseconds. */
  used: number;
  /** The folder with its files that no commit could hold. */
  kept?: string | null;
}

export type WorktreeState =
  "unchanged" | "working" | "unlanded" | "landed" | "saved" | "removed" | "missing";

export interface RemoveWorktreeParams {
  /** Its name in the repository of the connection's folder, or its path. */
  worktree: string;
}

/** Which models to list, and by whose configuration. */
export interface ModelsParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** Leave out the models that have a `problem`, which is much quicker. */
  usable?: boolean;
}

export interface Models {
  models: ModelInfo[];
  /** `PROVIDER/ID` of the model that a prompt would go to. */
  current?: string | null;
  /** Of the providers that this daemon has sent a request to. */
  health: Health[];
  /** Where the built-in figures come from, and their date. */
  catalog: string;
}

export interface ModelInfo {
  provider: string;
  id: string;
  api: string;
  contextWindow: number;
  maxTokens?: number | null;
  images: boolean;
  thinkingLevels: ThinkingLevel[];
  /** Absent if unknown. */
  prices?: Prices | null;
  /** Why it cannot be used, such as a missing key. */
  problem?: string | null;
  /** A stored key would mend the `problem`. */
  needsKey?: boolean;
}

/** US dollars for a million tokens. */
export interface Prices {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

/** How a provider has answered since the daemon started. */
export interface Health {
  provider: string;
  requests: number;
  errors: number;
  /** 0 once a request has succeeded. */
  errorsInARow: number;
  lastError?: string | null;
  /** The median time to the first token, over the latest 20 replies. */
  firstTokenMs?: number | null;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface Scope {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

export interface Credentials {
  credentials: CredentialInfo[];
}

/** Where a provider's key comes from. It never holds the key. */
export interface CredentialInfo {
  provider: string;
  /** Such as `auth.json (command)` or `$OPENAI_API_KEY`. */
  source: string;
  problem?: string | null;
}

export interface SetKeyParams {
  provider: string;
  /** The key itself, or `$VARIABLE`, or `!command`. */
  key: string;
}

/** A file that a method changed. */
export interface Changed {
  path: string;
  /** What was done, for a person. */
  message: string;
}

export interface ProviderParams {
  provider: string;
}

export interface LoginStarted {
  loginId: string;
  /** The page for the user to open. It sends the browser back to a port on the daemon's machine. */
  url: string;
}

export interface LoginWaitParams {
  loginId: string;
  /** The address that the browser ended at, where it could not reach that port. */
  redirect?: string | null;
}

export interface ReportParams {
  /** One row for each combination of these. With none, by day. */
  by?: Dimension[];
  /** The first day, as `2026-01-31`. Days are those of the frontend's time zone. */
  since?: string | null;
  /** The last day. */
  until?: string | null;
  /** An IANA name such as `Europe/Paris`, in place of the connection's `TZ`. */
  timeZone?: string | null;
  /** Only the sessions of this folder and those below it. */
  project?: string | null;
}

export type Dimension = "day" | "project" | "model" | "session";

export interface Report {
  rows: ReportRow[];
  total: ReportRow;
  /** The files that could not be read. */
  warnings: string[];
}

/** It has the dimensions that were asked for. */
export interface ReportRow {
  day?: string | null;
  project?: string | null;
  model?: string | null;
  session?: string | null;
  /** Replies and summaries that used any tokens. */
  requests?: number;
  /** Prompt tokens that were neither read from the cache nor written to it. */
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
  /** The part of all prompt tokens that came from the cache, from 0 to 1. */
  cacheHitRate?: number;
  /** US dollars. `null` if any of the tokens have no known price. */
  cost?: number | null;
  /** The cost of those that have one. */
  knownCost?: number;
}

export interface EffectiveConfig {
  values: EffectiveValue[];
  /** What comes of them with the session's own choices. Absent if no run could start. */
  setup?: Setup | null;
  /** What is wrong with the files. */
  findings: Finding[];
}

export interface EffectiveValue {
  /** Such as `retry.maxRetries`. */
  key: string;
  value: unknown;
  /** The files that it comes from. With none, it is the default. */
  sources: string[];
}

/** One thing that was loaded, was left out or is wrong. */
export interface Finding {
  status: FindingStatus;
  /** Such as `settings`, `skill` or `probe`. Later releases add more. */
  kind: string;
  message: string;
  path?: string | null;
  line?: number | null;
}

export type FindingStatus = ("ok" | "warning" | "error") | "skipped";

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface CheckParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** Also send the model up to six small requests, which are paid for. */
  probe?: boolean;
}

export interface Findings {
  findings: Finding[];
}

/** The next request, by what it costs. Tokens are estimates: a quarter of the characters. */
export interface Breakdown {
  /** Absent if no model is usable. */
  model?: string | null;
  contextWindow?: number | null;
  /** The sum of the parts. */
  tokens: number;
  /** The provider's count at the last reply, plus an estimate of what has been added since. */
  countedTokens?: number | null;
  parts: Part[];
  /** The system prompt's sections, whole. */
  sections?: {
    [k: string]: string;
  };
  findings: Finding[];
}

export interface Part {
  /** `section`, `file`, `skill`, `tool` or `history`. */
  kind: string;
  name: string;
  tokens: number;
  /** What is sent. For the history, see `session/context`. */
  text?: string | null;
}

/** Give exactly one of `command`, `read` and `write`. */
export interface RulingParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  command?: string | null;
  read?: string | null;
  write?: string | null;
}

/** What the gate says to a call. */
export interface Ruling {
  /** The strictest of the points'. */
  verdict: Permission;
  points: Point[];
}

/** From the mildest to the strictest. */
export type Permission = "allow" | "ask" | "deny";

/** One command or file of a call. */
export interface Point {
  verdict: Permission;
  subject: string;
  /** It continues a sentence that starts with the subject. */
  reason: string;
}

export interface Approvals {
  approvals: Approval[];
}

/** Something that the user has answered "always" to. */
export interface Approval {
  id: string;
  holdsFor: Extent;
  /**
   * `bash`, `read`, `write` or another tool's name. `outside` lets a command leave the sandbox, and
   * `destroy` lets a file go unsaved.
   */
  tool: string;
  subject: string;
  /** Whether it covers every command that starts with the subject and asks for no other `reasons`. */
  isPrefix: boolean;
  reasons?: string[];
}

export type Extent = "session" | "project";

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface RevokeParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  ids: string[];
}

export interface ProjectCheck {
  /** Absent if there is none, if it is switched off, or if the gate would not let it run. */
  check?: Check | null;
}

/** A command that says whether the project is in order. */
export interface Check {
  /** It runs in the session's folder. */
  command: string;
  /** It was found by the project's files, and no user wrote it. */
  detected?: boolean;
  timeoutMs?: number | null;
  /** If it calls scripts of `package.json`, a line that runs them as they are now, whatever becomes of that file. */
  speltOut?: string | null;
}

export interface Commands {
  commands: SlashCommand[];
}

export interface SlashCommand {
  /** Without the slash. */
  name: string;
  description?: string;
  argumentHint?: string | null;
  /** The template, skill or extension. A built-in command has none. */
  path?: string | null;
  fromExtension?: boolean;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface CompleteParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** The start of a name, or some letters of a path. It may begin with `/`, `~/` or `../`. */
  query?: string;
  /** Only folders, and only one step further. */
  folders?: boolean;
}

export interface Completions {
  /** Up to 50, the best first, each in place of the whole query. A folder ends in `/`. */
  paths: string[];
}

export interface Skills {
  skills: SkillInfo[];
  /** What was left out, and why. */
  findings: Finding[];
}

export interface SkillInfo {
  name: string;
  description: string;
  path: string;
  /** Whether the model is told of it. If not, only `/skill:NAME` uses it. */
  offered: boolean;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface SkillParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** A skill's name. `skills/add` also takes the path of a skill, or of a folder of them. */
  skill: string;
  /** Change the home's settings, and not the project's. */
  global?: boolean;
}

export interface TrustParams {
  /** The decision holds for everything below it too. */
  folder: string;
  /** `null` forgets the decision. */
  trusted?: boolean | null;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface McpListParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** Also try each server that is not connected. */
  connect?: boolean;
}

export interface McpServers {
  servers: McpServer[];
  /** Why any were left out. */
  findings: Finding[];
}

export interface McpServer {
  name: string;
  /** Its program, or its host. */
  target: string;
  /** The file that it is in. */
  path: string;
  /** Whether it is on from the first request. */
  direct: boolean;
  state: McpState;
  /** How many it has, if it is connected. */
  tools?: number | null;
  error?: string | null;
}

export type McpState = "unused" | "connecting" | "connected" | "failed";

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface McpEditParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name: string;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** For `mcp/add`: the server as `mcp.json` has it. */
  entry?: {
    [k: string]: unknown;
  };
  /** Change the home's file, and not the project's. */
  global?: boolean;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface McpLoginParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name: string;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

export interface FactsParams {
  /** A folder of the project. The connection's unless given. */
  cwd?: string | null;
  /** Plain words. The best matches come first, and with none, the latest facts. */
  query?: string | null;
  /** Also those that were superseded. */
  all?: boolean;
  offset?: number;
}

export interface Facts {
  facts: Fact[];
  /** The `offset` of the next page, if there is one. */
  nextOffset?: number | null;
}

/** Something that a project's sessions are to know. */
export interface Fact {
  /** It is never used again. */
  id: number;
  text: string;
  why?: string | null;
  /** Where it lives in the project. */
  where?: string | null;
  /** What is still to be done or decided. */
  open?: string | null;
  /** The session that it came from. */
  sessionId: string;
  /** As in RFC 3339. */
  created: string;
  supersededBy?: number | null;
}

export interface ForgetParams {
  cwd?: string | null;
  id: number;
}

export interface ExtensionList {
  extensions: ExtensionInfo[];
  /** What was left out, and why. */
  findings: Finding[];
}

/** The names of what an extension has registered, or why it is not at work. */
export interface ExtensionInfo {
  path?: string;
  /** It is written for Pi. */
  isPi?: boolean;
  hooks?: string[];
  tools?: string[];
  commands?: string[];
  flags?: string[];
  error?: string | null;
}

export interface Packages {
  packages: Package[];
  findings: Finding[];
}

export interface Package {
  /** As it is written in the settings. */
  source?: string;
  /** The settings file that names it. */
  settings?: string;
  local?: boolean;
  /** Where it is. Absent if it is not installed. */
  path?: string | null;
  /** A commit or a version. A path, which is used where it is, has none. */
  revision?: string | null;
  contents?: PackageContents;
  /** After a fetch: the install scripts that it and its dependencies have. None has run. */
  scripts?: string[];
}

/** Paths from the package's folder. */
export interface PackageContents {
  extensions?: string[];
  skills?: string[];
  prompts?: string[];
  agents?: string[];
  profiles?: string[];
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface FetchParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** `npm:NAME[@VERSION]`, `git:HOST/REPO[@REF]`, a git URL, a packed tarball, or a path. */
  source: string;
  /** It is for the project, and not for the home. */
  local?: boolean;
  /** Take the revision that is recorded for this source, if there is one. */
  locked?: boolean;
}

export interface InstallParams {
  /** Run the package's `scripts` first. */
  scripts?: boolean;
}

/**
 * Whose configuration is meant: a session's, or that of one which would start in a folder.
 * The options are tried on, and change nothing.
 */
export interface PackageParams {
  /** A path, an id, the start of an id, or a name. */
  session?: string | null;
  /** The connection's folder unless given. */
  cwd?: string | null;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
  /** `npm:NAME[@VERSION]`, `git:HOST/REPO[@REF]`, a git URL, a packed tarball, or a path. */
  source: string;
  /** It is for the project, and not for the home. */
  local?: boolean;
}

/**
 * What is left out stays as it was. The job stores all of it but `env`, so its `overrides` can
 * have only `extensions`, `flags` and `without`.
 */
export interface JobParams {
  file: string;
  /** The folder to work in: the connection's unless given. One file is one job in each project. */
  cwd?: string | null;
  /** Take what the file now says of known tasks, checks and limits. Otherwise only added tasks count. */
  update?: boolean;
  /** Forget the progress and the notes, and start over. */
  fresh?: boolean;
  limits?: JobLimits;
  /** `deny` unless given. */
  onAsk?: JobPolicy | null;
  /** Make a git commit of each task. */
  commit?: boolean | null;
  /** Tell the backlog's tracker how each task stands. */
  writeBack?: boolean | null;
  /** Go on this many seconds after a pause for `quota` or `outage`. 0 turns that off. */
  resumeAfterSeconds?: number | null;
  /** Work in a worktree of the job's own, which `session/land` lands. Only for a job that is new. */
  worktree?: WorktreeChoice | null;
  /** Work on up to this many tasks at once, from 1 to 8, each in a worktree, and land each. */
  parallel?: number | null;
  /** Make the blocked tasks pending again. */
  retry?: boolean;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

export interface JobLimits {
  /** In a session: 40 unless given. */
  turns?: number | null;
  /** Unless given, 20 or twice the number of tasks, whichever is more. */
  sessions?: number | null;
  /** Sessions that end without finishing a task, before it is blocked: 3 unless given. */
  attempts?: number | null;
  /** Sessions in a row without progress, those cut off by a crash included: 10 unless given. */
  restarts?: number | null;
  /** US dollars. */
  cost?: number | null;
  /** Of running. Pauses do not count. */
  seconds?: number | null;
}

export type JobPolicy = ("deny" | "allow") | "wait";

export interface Submitted {
  job: Job;
  /** The ids of the tasks that are new. */
  added: string[];
  /** What was not taken from the file. */
  warnings: string[];
}

export interface Job {
  jobId: string;
  goal: string;
  file: string;
  cwd: string;
  status: JobStatus;
  /** Why it is paused. */
  cause?: PauseCause | null;
  /** Why it has stopped, and after a semicolon what to do next. */
  reason?: string | null;
  /** When a pause ends by itself. Like `created` and `updated`, in Unix milliseconds. */
  resumeAt?: number | null;
  created: number;
  updated: number;
  limits: JobLimits;
  spent: JobSpending;
  /** For the tasks that have no `verify`. */
  check?: Check | null;
  /** The session that is open. */
  current?: JobSession | null;
  /** How many tasks it works on at once, if each has a worktree. */
  parallel?: number | null;
  /** The open sessions of such a job, in place of `current`. */
  open?: JobSession[];
  /** If `cwd` is in a worktree of the job's own, the folder that the job was started in. */
  origin?: string | null;
  tasks: Task[];
  /** What the job went on despite. */
  warnings?: string[];
}

export interface JobSpending {
  sessions: number;
  /** The sessions since the last progress. */
  restarts: number;
  /** How often it was taken up after its daemon had stopped. */
  recoveries: number;
  /** US dollars, subagents included. */
  cost: number;
  /** Some of its tokens have no known price, so `cost` leaves them out. */
  costUnknown?: boolean;
  seconds: number;
}

export interface JobSession {
  taskId: string;
  sessionId: string;
  /** The part of the job's cost that is this session's. */
  cost: number;
}

export interface Task {
  id: string;
  description: string;
  verify?: string | null;
  dependsOn?: string[];
  status: TaskStatus;
  /** Whether a check passed when it was marked done. */
  checked?: boolean;
  /** Why it is blocked, or what the model said of the finished work. */
  reason?: string | null;
  /** The start and the end of its check's output, while that fails. */
  failure?: string | null;
  /** The last 5 calls that were denied in its latest session. */
  denied?: Denial[];
  attempts?: number;
  /** The latest that worked on it. A task that came as done has none. */
  sessionId?: string | null;
  commit?: string | null;
  /** The task that it was split from. */
  parent?: string | null;
  /** Its issue, if it comes from a backlog. */
  url?: string | null;
}

export type TaskStatus = "pending" | "done" | "blocked";

export interface SaveJobParams {
  /** What a job file holds. */
  text: string;
}

export interface SavedJob {
  /** For `job/run`. */
  file: string;
}

export interface Jobs {
  /** The latest first. */
  jobs: JobState[];
  /** One for each checkpoint that cannot be read. */
  warnings?: string[];
}

export interface JobSelector {
  /** An id, the start of one, the job's file, or `.` for the latest of the connection's project. */
  job: string;
}

export interface Reported {
  job: Job;
  /** Markdown, with the notes at its end. */
  text: string;
}

/**
 * What is left out stays as it was. The job stores all of it but `env`, so its `overrides` can
 * have only `extensions`, `flags` and `without`.
 */
export interface ResumeParams {
  /** As in `job/status`. */
  job: string;
  /** Only hand over `env` to a job that a new daemon has recovered. A job that has stopped for another cause stays so. */
  recover?: boolean;
  limits?: JobLimits;
  /** `deny` unless given. */
  onAsk?: JobPolicy | null;
  /** Make a git commit of each task. */
  commit?: boolean | null;
  /** Tell the backlog's tracker how each task stands. */
  writeBack?: boolean | null;
  /** Go on this many seconds after a pause for `quota` or `outage`. 0 turns that off. */
  resumeAfterSeconds?: number | null;
  /** Work in a worktree of the job's own, which `session/land` lands. Only for a job that is new. */
  worktree?: WorktreeChoice | null;
  /** Work on up to this many tasks at once, from 1 to 8, each in a worktree, and land each. */
  parallel?: number | null;
  /** Make the blocked tasks pending again. */
  retry?: boolean;
  /** The whole environment of the session's tools, in place of the daemon's. Never stored. */
  env?: {
    [k: string]: string;
  } | null;
  /** `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`. */
  model?: string | null;
  /** A server that has the model, such as `http://127.0.0.1:8080/v1`. */
  baseUrl?: string | null;
  /** The API that `baseUrl` speaks: `openai-completions` unless given. */
  api?: string | null;
  thinking?: ThinkingLevel | null;
  /**
   * The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
   * It holds at once, even in mid-run.
   */
  tools?: string[] | null;
  /** Rules that ask, beside those of the `permissions` setting. The session keeps them. */
  ask?: string[] | null;
  /** The session keeps it. It holds at once, even in mid-run. */
  mode?: Mode | null;
  /** The session keeps it. Where it cannot be enforced, it is refused. */
  sandbox?: Sandbox | null;
  /** Says that a person starts the session, so that the model is given `ask_user`. */
  interactive?: boolean;
  /** One of the `profiles` setting, or `none`. The session keeps it. */
  profile?: string | null;
  /** Whether to load the project's own configuration, whatever `trust.json` says. Never stored. */
  trust?: boolean | null;
  name?: string | null;
  /** Laid over the configuration files, and over earlier overrides. Never stored. */
  overrides?: Overrides | null;
}

export interface Activity {
  /** Those that are being worked on first, and then the latest. */
  projects: ProjectActivity[];
}

/** A project's running job, or else its latest. */
export interface ProjectActivity {
  /** The backlog's repository or project, or else the name of the project's folder. */
  repo: string;
  /** Of the task in hand, or the next, or else the last. */
  title: string;
  status: JobStatus;
  /** That task's issue. */
  url?: string | null;
  /** A number such as `v1.2` in `milestone`. */
  version?: string | null;
  /** The title of the milestone or the epic, or else the job's goal. */
  milestone: string;
  milestoneStats: MilestoneStats;
  /** Whether the job is running. */
  isNow: boolean;
  jobId: string;
  cwd: string;
}

export interface MilestoneStats {
  openIssues: number;
  closedIssues: number;
  totalIssues: number;
  /** In whole percent, rounded down. */
  progress: number;
}

export interface RegisterParams {
  sessionId: string;
  /** In place of those that this connection has registered on the session before. */
  tools: FrontendTool[];
}

export interface FrontendTool {
  /** Up to 64 letters, digits, `_` and `-`. */
  name: string;
  description: string;
  /** A JSON Schema, which each call's arguments are checked against. With none, it takes none. */
  parameters?: {
    [k: string]: unknown;
  } | null;
  /** It changes nothing, so every mode offers it and none confirms it. */
  readOnly?: boolean;
  /** How long a call may take: 600,000 unless given. */
  timeoutMs?: number | null;
}

export interface OpenDialogParams {
  sessionId: string;
  /** In place of a new id, so that the caller can cancel it with `dialog/answer`. */
  dialogId?: string | null;
  kind: DialogKind;
  title: string;
  /** What the question is about, such as the command that would run. */
  message?: string | null;
  /** For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`. */
  options?: DialogOption[];
  /** For `input` and `editor`: the text to start from. */
  prefill?: string | null;
  /** Counted from the opening. With none, the dialog waits for as long as it takes. */
  timeoutMs?: number | null;
  /** The tool call that waits for this permission. */
  callId?: string | null;
}

/** How a dialog ended. */
export type Resolution =
  | {
      reason: "answered";
      answer: Answer;
    }
  | {
      reason: "timed_out";
    }
  | {
      /** Whoever asked no longer needs to know, as after an abort. */
      reason: "withdrawn";
    };

export interface Answer {
  /** For `confirm` and `select`: the `id` of one of the options. */
  optionId?: string | null;
  /** For `input` and `editor`. Beside a refused permission, a message for the model. */
  text?: string | null;
  /** Closes the dialog with no answer, which grants nothing. */
  cancelled?: boolean;
  /** A policy answered, not a person. Such an answer is never remembered. */
  automatic?: boolean;
}

export interface AnswerParams {
  sessionId: string;
  dialogId: string;
  /** For `confirm` and `select`: the `id` of one of the options. */
  optionId?: string | null;
  /** For `input` and `editor`. Beside a refused permission, a message for the model. */
  text?: string | null;
  /** Closes the dialog with no answer, which grants nothing. */
  cancelled?: boolean;
  /** A policy answered, not a person. Such an answer is never remembered. */
  automatic?: boolean;
}

export interface Registration {
  hooks?: HookName[];
  /** One with a built-in tool's name replaces it. */
  tools?: FrontendTool[];
  commands?: SlashCommand[];
  flags?: Flag[];
  /** Files or folders, as in the `skills` setting. */
  skills?: string[];
  prompts?: string[];
  /** It checks its tools' arguments itself, so the daemon does not. */
  checksArguments?: boolean;
  /** For a host: what became of each of the `paths`. */
  members?: ExtensionInfo[];
}

/** Each stands for the method `hook/NAME`. */
export type HookName =
  | "projectTrust"
  | "sessionStart"
  | "sessionEnd"
  | "input"
  | "beforeRun"
  | "turnStart"
  | "context"
  | "providerHeaders"
  | "providerRequest"
  | "providerResponse"
  | "toolCall"
  | "toolResult"
  | "turnEnd"
  | "beforeSettle"
  | "runEnd"
  | "beforeCompaction"
  | "beforeMove"
  | "afterMove"
  | "beforeFork"
  | "beforeLeave"
  | "modelSelect";

export interface Flag {
  name: string;
  description?: string;
}

export interface ExtensionState {
  sessionId: string;
  cwd: string;
  /** The session file. It exists from the first prompt on, and never with `noSession`. */
  path?: string | null;
  /** What was wrong with the file, such as a line that a crash cut short. */
  warnings?: string[];
  name?: string | null;
  /** No turn is under way. It is true in a command or an `input` hook that opens a run. */
  isIdle: boolean;
  hasQueued: boolean;
  /** Whether a person could answer a dialog. */
  canAsk: boolean;
  /** Whether the project's own configuration is in force. */
  isTrusted: boolean;
  contextTokens: number;
  systemPrompt: string;
  /** Absent if no run could start. */
  setup?: Setup | null;
  /** Every tool, active or not. */
  tools: ToolDefinition[];
}

export interface StoreParams {
  /** Any name that does not start with `agentd.`. */
  customType: string;
  data?: unknown;
}

/** Marks a prompt as an extension's. */
export interface SendParams {
  text?: string;
  images?: Image[];
  /** With it the prompt is stored as a custom message, and without as the user's. */
  customType?: string | null;
  /** Frontends do not show the custom message. */
  hidden?: boolean;
  details?: unknown;
  delivery?: Delivery;
  /** What becomes of it in an idle session. */
  whenIdle?: WhenIdle;
  /** A text that starts with `/NAME` is a command. */
  mayBeCommand?: boolean;
}

export type WhenIdle = "run" | "store" | "hold";

/** A few words that frontends keep in view. */
export interface Badge {
  key: string;
  /** With none, the badge goes. */
  text?: string | null;
}

export interface ToolChoice {
  /** Tools and groups, those of extensions included. All others are switched off. */
  tools: string[];
}

export interface CallOutput {
  callId: string;
  text: string;
}

export interface CompletionParams {
  /** The session's unless given. */
  model?: string | null;
  /** Off unless given. */
  thinking?: ThinkingLevel | null;
  system?: string;
  messages?: Message[];
}

export interface Trouble {
  message: string;
  /** For a host: which of the `paths` it is about. */
  path?: string | null;
}

export interface Rejection {
  sessionId: string;
  dialogId: string;
  error: Error;
}

/** A JSON-RPC error. Its message names the cause and the next step. */
export interface Error {
  code: number;
  message: string;
  /**
   * For the daemon's errors, an object with the error's `kind`. It has `needsKey` if a stored key would
   * mend the error, and may have `plain`: the message without its advice for a command line.
   */
  data?: unknown;
}

export interface Invocation {
  /** The session that the tool was registered on. */
  sessionId: string;
  callId: string;
  name: string;
  arguments: {
    [k: string]: unknown;
  };
}

export interface ToolReply {
  text?: string;
  images?: Image[];
  /** For frontends. The model does not see it. */
  details?: unknown;
  isError?: boolean;
  /** If every result of the turn says so, the model is not asked again. */
  isFinal?: boolean;
}

export interface CallParams {
  sessionId: string;
  callId: string;
}

export interface BufferParams {
  sessionId: string;
  path: string;
}

export interface BufferText {
  text: string;
}

export interface BufferChange {
  sessionId: string;
  path: string;
  text: string;
}

export interface SessionEvent {
  sessionId: string;
  /** One more than the event before. A merged delta has the last number that it covers. */
  seq: number;
  /** On a merged delta, the first number that it covers. */
  firstSeq?: number | null;
  event: Event;
}

export type Event =
  | {
      type: "run_start";
      runId: string;
    }
  | {
      /** A turn is one reply of the model with its tool calls. They count from 1 in each run. */
      type: "turn_start";
      turn: number;
    }
  | {
      type: "text_delta";
      text: string;
    }
  | {
      type: "thinking_delta";
      text: string;
    }
  | {
      /** A piece of the arguments of the reply's call number `index`. */
      type: "tool_call_delta";
      index: number;
      /** As the provider gave it. The stored call has another if this one is empty or repeated. */
      callId?: string;
      name: string;
      text: string;
    }
  | {
      /** The entry is in the session file. An assistant message ends the deltas before it. */
      type: "entry";
      entry: Entry;
    }
  | {
      type: "tool_start";
      callId: string;
      name: string;
      arguments: {
        [k: string]: unknown;
      };
    }
  | {
      /** A preview of what a running tool prints. It may skip; the result's entry is what counts. */
      type: "tool_output";
      callId: string;
      text: string;
    }
  | {
      type: "tool_end";
      callId: string;
      isError: boolean;
    }
  | ({
      /** The reply failed, and is asked for again after a wait. */
      type: "retry";
    } & Retry)
  | {
      /** The model is down or out of quota, and another takes over for the rest of the run. */
      type: "fallback";
      from: string;
      to: string;
      error: string;
    }
  | {
      /** `usage` includes the turn's failed attempts. */
      type: "turn_end";
      turn: number;
      usage: Usage;
    }
  | {
      /** The project's checks have begun. Their output comes as that of the call `verify`. */
      type: "verify_start";
      command: string;
    }
  | ({
      /** Files were changed, and this is what came of checking them. It also comes with no start. */
      type: "verify_end";
    } & Verification)
  | ({
      /** Comes exactly once for each `run_start`, whatever went wrong. */
      type: "run_end";
    } & RunEnd)
  | {
      type: "compaction_start";
      reason: CompactionReason;
    }
  | {
      /** With an `error`, the context is as it was. */
      type: "compaction_end";
      outcome?: Compacted | null;
      error?: string | null;
      /** Whether the `error` is an abort. */
      aborted?: boolean;
    }
  | {
      /**
       * The active branch now ends at `leafId`, after a move or another program's writing.
       * `session/entries` gives the new branch.
       */
      type: "branch_changed";
      leafId?: string | null;
    }
  | {
      /** The whole queue, after any change. */
      type: "queue";
      prompts: QueuedPrompt[];
    }
  | {
      type: "dialog_open";
      dialog: Dialog;
    }
  | ({
      /** How a dialog ended. */
      type: "dialog_close";
      dialogId: string;
    } & (
      | {
          reason: "answered";
          answer: Answer;
        }
      | {
          reason: "timed_out";
        }
      | {
          /** Whoever asked no longer needs to know, as after an abort. */
          reason: "withdrawn";
        }
    ))
  | {
      type: "notice";
      level: Level;
      message: string;
    }
  | {
      type: "status";
      status: Status;
    }
  | {
      /** The user's own commands that are running, after any change. They print as the call `shell`. */
      type: "shell";
      commands: string[];
    }
  | ({
      /** An extension has set or cleared a badge. */
      type: "badge";
    } & Badge)
  | {
      /** The session's extensions have started or changed, and with them perhaps its commands. */
      type: "extensions_changed";
    }
  | {
      /** An extension asks the frontends that a person has open to end. The session stays. */
      type: "quit";
    }
  | {
      /** The session is in the trash, and no event follows. */
      type: "deleted";
    };

export type CompactionReason = ("manual" | "threshold") | "overflow";

export interface InboxChange {
  sessionId: string;
  /** Absent once the session has left the inbox. */
  item?: InboxItem | null;
}

/** One process serves one session. */
export interface Launch {
  sessionId: string;
  cwd: string;
  /** The daemon's home. */
  home: string;
  /** The extension's own file, or for a host those that it is to load. */
  paths: string[];
  /** What the user gave for the flags of all extensions: a string, or `true`. */
  flags: {
    [k: string]: unknown;
  };
  /** How long a hook may take. Time in a dialog or in `extension/complete` does not count. */
  timeoutMs: number;
  /** It is only being listed: no hook follows, and there may be no such session. */
  isInspection: boolean;
}

export interface CommandCall {
  /** For `tool/cancel`. */
  callId: string;
  name: string;
  /** The rest of the line. */
  arguments: string;
}

export interface CommandReply {
  /** Shown to the user. The model does not see it. */
  text?: string;
}

export interface HookCancelled {
  hook: HookName;
  /** The `id` of its request. */
  requestId: number;
}

export interface TrustHook {
  folder: string;
}

export interface TrustDecision {
  /** With none, the next extension or the user decides. */
  trusted?: boolean | null;
  /** It holds for later sessions too. */
  remember?: boolean;
}

export interface SessionHook {
  /** The session goes on, and the extension is being started again. */
  isReload: boolean;
}

export interface InputHook {
  text: string;
  images: Image[];
  /** Absent if the prompt opens a run. */
  delivery?: Delivery | null;
  fromExtension: boolean;
}

export interface InputChange {
  text?: string | null;
  images?: Image[] | null;
  /** The model is not given the prompt. */
  handled?: boolean;
}

export interface RunHook {
  prompt: string;
  images: Image[];
  systemPrompt: string;
  /** The parts that it is joined from. */
  sections: {
    [k: string]: string;
  };
  tools: string[];
  skills: SkillInfo[];
}

/** It holds for this run. The same change on each run keeps the provider's cache. */
export interface RunChange {
  /** In place of the whole prompt. `sections` are applied after it. */
  systemPrompt?: string | null;
  /** Sets sections by name. `null` deletes one. */
  sections?: {
    [k: string]: string | null;
  };
  /** Stored after the prompt. */
  messages?: Injection[];
}

/** Marks a prompt as an extension's. */
export interface Injection {
  text?: string;
  images?: Image[];
  /** With it the prompt is stored as a custom message, and without as the user's. */
  customType?: string | null;
  /** Frontends do not show the custom message. */
  hidden?: boolean;
  details?: unknown;
}

export interface TurnHook {
  /** From 1 in each run. */
  turn: number;
  /** At the turn's end. */
  reply?: AssistantMessage | null;
}

export interface ContextHook {
  /** Those with the role `system` record changes of the prompt. Changing them has no effect. */
  messages: Message[];
}

export interface ContextChange {
  /** For this request only. */
  messages?: Message[] | null;
}

export interface HeadersHook {
  model: string;
  /** Without those that hold a key. */
  headers: {
    [k: string]: string;
  };
}

export interface HeadersChange {
  /** Sets headers by name. `null` deletes one. */
  headers?: {
    [k: string]: string | null;
  };
}

export interface PayloadHook {
  model: string;
  /** In the provider's own format. */
  payload: {
    [k: string]: unknown;
  };
}

export interface PayloadChange {
  payload?: {
    [k: string]: unknown;
  } | null;
}

export interface ResponseHook {
  model: string;
  status: number;
  headers: {
    [k: string]: string;
  };
}

export interface CallHook {
  callId: string;
  name: string;
  arguments: {
    [k: string]: unknown;
  };
  bySubagent: boolean;
}

/** Any other key is an error, and so blocks the call: it may be a misspelt `block`. */
export interface CallChange {
  /** The call does not run, and the model is given this reason. */
  block?: string | null;
  /** The gate judges these. */
  arguments?: {
    [k: string]: unknown;
  } | null;
}

export interface ResultHook {
  callId: string;
  name: string;
  arguments: {
    [k: string]: unknown;
  };
  bySubagent: boolean;
  content: Block[];
  details?: unknown;
  isError: boolean;
}

export interface ResultChange {
  content?: Block[] | null;
  details?: unknown;
  isError?: boolean | null;
}

export interface Continuation {
  /** With any, the run goes on and the model answers them. */
  messages?: Injection[];
}

export interface CompactionHook {
  reason: CompactionReason;
  instructions?: string | null;
  previousSummary?: string | null;
  /** Those that the summary is to replace. */
  messages: Message[];
  firstKeptEntryId: string;
  tokensBefore: number;
}

export interface Intervention {
  cancel?: boolean;
  /** For a compaction, or a move with `summarize`: this is used, and no model is asked. */
  summary?: string | null;
}

export interface MoveHook {
  /** `null` is the very start. */
  fromId?: string | null;
  toId?: string | null;
  /** The user wants a summary of the branch that is left. */
  summarize: boolean;
}

export interface ForkHook {
  /** The user message that a fork ends before, or the leaf of a clone. */
  entryId?: string | null;
  isClone: boolean;
}

export interface ModelHook {
  /** `PROVIDER/ID`. */
  model: string;
  thinking: ThinkingLevel;
  previousModel?: string | null;
  previousThinking?: ThinkingLevel | null;
}
