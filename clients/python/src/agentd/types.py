"""The types of the protocol.

Written by generate.py from schemas/openrpc.json. Do not edit.
"""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

PROTOCOL_VERSION = 1


class InitializeParams(TypedDict):
    protocolVersion: NotRequired[int | None]
    """The version that the frontend speaks. Another one than the daemon's is an error."""
    cwd: NotRequired[str | None]
    """The folder that relative paths on this connection start from."""
    sessionDir: NotRequired[str | None]
    """A folder to keep and find sessions in, in place of the `sessionDir` setting."""
    env: NotRequired[dict[str, str] | None]
    """The `env` of each `session/create` and `session/open` on this connection that gives none."""


class DaemonInfo(TypedDict):
    protocolVersion: int
    version: str
    """The daemon's release."""
    pid: int
    outdated: NotRequired[bool | None]
    """Whether its program has been replaced since it started, as by an upgrade. A daemon that
    has no `daemon/restart` leaves it out.
    """


class Empty(TypedDict):
    pass


Status: TypeAlias = Literal["idle", "working", "blocked"]
"""`blocked` exactly while a dialog is open; otherwise `working` during a run, a compaction or a
move.
"""


Outcome: TypeAlias = Literal["done", "failed", "aborted", "limit", "unverified"]


class SessionState(TypedDict):
    sessionId: str
    cwd: str
    name: NotRequired[str | None]
    status: Status
    outcome: NotRequired[Outcome | None]
    """How its last run ended, if that is known."""
    waitingFor: NotRequired[str | None]
    """The title of the oldest open dialog."""
    parentId: NotRequired[str | None]
    """The session that it is a subagent of."""
    loaded: bool
    """False in the feed's last word on a session that was unloaded."""


JobStatus: TypeAlias = Literal[
    "running",
    "paused",
    "limit",
    "cancelled",
    "interrupted",
    "done",
    "blocked",
]


PauseCause: TypeAlias = Literal["user", "error", "quota", "outage", "environment"]


class JobState(TypedDict):
    """A job without its tasks."""

    jobId: str
    goal: str
    """Its first line, as with `task`."""
    cwd: str
    status: JobStatus
    reason: NotRequired[str | None]
    cause: NotRequired[PauseCause | None]
    """Why it is paused."""
    done: int
    blocked: int
    total: int
    cost: float
    costUnknown: NotRequired[bool]
    """Some of its tokens have no known price, so `cost` leaves them out."""
    updated: int
    task: NotRequired[str | None]
    """The description of the task in hand."""
    sessionId: NotRequired[str | None]


class DaemonState(TypedDict):
    protocolVersion: int
    version: str
    """The daemon's release."""
    pid: int
    outdated: NotRequired[bool | None]
    """Whether its program has been replaced since it started, as by an upgrade. A daemon that
    has no `daemon/restart` leaves it out.
    """
    sessions: list[SessionState]
    """The sessions that are loaded."""
    jobs: NotRequired[list[JobState]]
    """The jobs that are running, interrupted or paused."""
    cwd: NotRequired[str | None]
    """This connection's folder, in which a session that is given none starts."""
    restartWaitsFor: NotRequired[list[str]]
    """In words, what a `daemon/restart` is waiting for."""
    backgroundCommands: NotRequired[int]
    """How many commands are running in the background. They end with the daemon."""


class RestartParams(TypedDict):
    program: NotRequired[str | None]
    """The absolute path of the `agentd` to hand over to. Unless given, the one where the
    daemon's own was.
    """


class WebParams(TypedDict):
    address: NotRequired[str | None]
    """`PORT` on loopback, or `IP:PORT`. Unless given, port 7433 or else any that is free."""
    hosts: NotRequired[list[str]]
    """Names beside `localhost` that a browser may use, as behind a proxy."""


class WebLink(TypedDict):
    url: str
    """It holds the token, which gives full control of the daemon."""
    warning: NotRequired[str | None]


class Pairing(TypedDict):
    """An offer to pair one device. Whoever takes it up has full control of the daemon."""

    url: str
    """The page that pairs the device which opens it. It holds the code."""
    code: str
    """For typing into the page. It works once."""
    expires: int
    """Unix milliseconds."""
    reachable: bool
    """Whether `url` is meant for another machine. If not, it is on loopback."""


class Device(TypedDict):
    deviceId: str
    name: str
    """What the device called itself."""
    paired: int
    """When it was paired, in Unix milliseconds."""
    seen: int
    """When it last connected, to the minute."""


class DeviceList(TypedDict):
    devices: list[Device]
    """The first paired first."""


class RevokeDeviceParams(TypedDict):
    device: NotRequired[str | None]
    """An id, or a name that only one device has."""
    all: NotRequired[bool]
    """Every device, in place of `device`."""


class NotifyAttempt(TypedDict):
    setting: str
    """`notify.ntfy` or `notify.webhook`."""
    error: NotRequired[str | None]
    """Absent if the server took the message."""


class NotifyAttempts(TypedDict):
    attempts: list[NotifyAttempt]


WorktreeChoice: TypeAlias = bool | str
"""`true` for a worktree with a name of the daemon's choice, or else its name."""


ThinkingLevel: TypeAlias = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]


Mode: TypeAlias = Literal["default", "ask", "plan", "teacher", "auto"]


Sandbox: TypeAlias = Literal["off", "workspace", "offline"]
"""What the kernel lets the agent's shell commands do."""


Resource: TypeAlias = Literal["skills", "prompts", "contextFiles", "mcpServers", "extensions"]


class Overrides(TypedDict):
    """Configuration for one session."""

    settings: NotRequired[dict[str, Any]]
    """As in `settings.json`. Relative paths start from the session's folder."""
    mcpServers: NotRequired[dict[str, Any] | None]
    """As in `mcp.json`. They replace those of earlier overrides."""
    keys: NotRequired[dict[str, str]]
    """Each provider's key, taken literally."""
    systemPrompt: NotRequired[str | None]
    """In place of `SYSTEM.md`."""
    appendSystemPrompt: NotRequired[str | None]
    """In place of `APPEND_SYSTEM.md`."""
    sections: NotRequired[dict[str, str] | None]
    """The `sections` of an earlier `context/show`, in place of what instructions and skills
    would give now.
    """
    extensions: NotRequired[list[str]]
    """Files, folders, or packages' sources. No run starts unless all of them load."""
    flags: NotRequired[dict[str, Any]]
    """For the flags that extensions register: a string, or `true`."""
    without: NotRequired[list[Resource]]
    """What is not looked for in files. What the overrides themselves name still counts."""


class CreateParams(TypedDict):
    """What a session works with. On `session/open`, what is left out stays as it was."""

    cwd: str
    """The folder to work in."""
    fork: NotRequired[str | None]
    """Start as a copy of this session, with all its branches."""
    id: NotRequired[str | None]
    """In place of a new id: up to 128 letters, digits, `_`, `-` and `.`. Not with `fork`."""
    path: NotRequired[str | None]
    """Its file, which must not exist yet, in place of one in the sessions' folder. Not with
    `fork`.
    """
    parentSession: NotRequired[str | None]
    """A session file to name in the header as the one that this follows. Not with `fork`."""
    noSession: NotRequired[bool]
    """Write no file and keep no ledger. The session ends when it is unloaded."""
    worktree: NotRequired[WorktreeChoice | None]
    """Work in a new git worktree of the folder's repository, on the branch `agentd/NAME`."""
    withChanges: NotRequired[bool]
    """The worktree starts with the folder's uncommitted changes. They do not land with its work."""
    target: NotRequired[str | None]
    """The branch that the worktree starts from and lands on, in place of the one that is checked
    out.
    """
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class Opened(TypedDict):
    sessionId: str
    cwd: str
    path: NotRequired[str | None]
    """The session file. It exists from the first prompt on, and never with `noSession`."""
    warnings: NotRequired[list[str]]
    """What was wrong with the file, such as a line that a crash cut short."""


class OpenParams(TypedDict):
    """What a session works with. On `session/open`, what is left out stays as it was."""

    session: str
    """A path, an id, the start of an id, or a name."""
    keepEnv: NotRequired[bool]
    """Give the session this frontend's environment only if it has none, as after the daemon has
    stopped.
    """
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class ConfigureParams(TypedDict):
    """What a session works with. On `session/open`, what is left out stays as it was."""

    sessionId: str
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class ToolGroup(TypedDict):
    """Tools that are switched on together."""

    name: str
    summary: str
    active: bool


class Setup(TypedDict):
    """What a session's next request goes out with."""

    model: str
    """`PROVIDER/ID`."""
    contextWindow: int
    images: NotRequired[bool]
    """Whether the model takes images."""
    thinking: ThinkingLevel
    thinkingLevels: list[ThinkingLevel]
    """Those that the model has."""
    profile: NotRequired[str | None]
    mode: Mode
    sandbox: Sandbox
    sandboxIsDefault: NotRequired[bool]
    """Nobody chose that level: it is the usual one, or `off` where the machine can enforce none."""
    tools: list[str]
    groups: list[ToolGroup]


class ListParams(TypedDict):
    cwd: NotRequired[str | None]
    """Only the sessions of this folder, in its repository's checkout and in the worktrees made
    from that.
    """
    sameWorktree: NotRequired[bool]
    """If `cwd` is in a worktree, only the sessions of that one."""
    named: NotRequired[bool]
    """Only those with a name."""
    search: NotRequired[str | None]
    """Only those with all of these words, in any case, in their name, preview, project or
    worktree.
    """
    trash: NotRequired[bool]
    """Those in the trash instead."""
    limit: NotRequired[int | None]
    """100 unless given."""
    cursor: NotRequired[str | None]
    """The `nextCursor` of the page before."""


class Listed(TypedDict):
    sessionId: str
    cwd: str
    project: NotRequired[str]
    """For a session in a worktree, the same folder of the checkout that it came from. Otherwise
    `cwd`.
    """
    path: str
    name: NotRequired[str | None]
    preview: str
    """The start of the first prompt."""
    modified: int
    """Unix milliseconds."""
    status: Status
    outcome: NotRequired[Outcome | None]
    """How its last run ended, if that is known."""
    worktree: NotRequired[str | None]
    """The name of the worktree that it works in."""


class Listing(TypedDict):
    """Stored sessions, the latest first."""

    sessions: list[Listed]
    nextCursor: NotRequired[str | None]


Buffers: TypeAlias = Literal["read", "readWrite"]
"""What an editor can do with the files that `read`, `edit` and `write` touch."""


class AttachParams(TypedDict):
    sessionId: str
    afterSeq: NotRequired[int | None]
    """The last event that this frontend saw, to get the ones after it."""
    dialogs: NotRequired[bool]
    """Whether to be sent `dialog/ask` requests."""
    unattended: NotRequired[bool]
    """It takes dialogs, but no person reads along, so the session's runs stay in the inbox."""
    reportsEnds: NotRequired[bool]
    """It reports how the runs end in its own way, as a job does, so `notify` sends nothing for
    their ends.
    """
    buffers: NotRequired[Buffers | None]
    """For an editor: the file tools go through it. Of several, the latest to attach or prompt
    counts.
    """
    limit: NotRequired[int | None]
    """The most entries in the snapshot: 200 unless given."""


class BlockText(TypedDict):
    type: Literal["text"]
    text: str


class BlockImage(TypedDict):
    type: Literal["image"]
    data: str
    """Base64."""
    mimeType: str


class BlockThinking(TypedDict):
    type: Literal["thinking"]
    thinking: str
    thinkingSignature: NotRequired[str | None]
    """What the provider needs in order to take the thinking back."""


class BlockToolCall(TypedDict):
    type: Literal["toolCall"]
    id: NotRequired[str]
    name: NotRequired[str]
    arguments: NotRequired[dict[str, Any]]
    invalidArguments: NotRequired[str | None]
    """What the model sent, when that was not a JSON object. `arguments` is then empty."""


Block: TypeAlias = BlockText | BlockImage | BlockThinking | BlockToolCall


Content: TypeAlias = list[Block] | str
"""We write blocks; older files also have plain strings."""


class ToolDefinition(TypedDict):
    """A tool as the model is told of it."""

    name: NotRequired[str]
    description: NotRequired[str]
    parameters: NotRequired[Any]
    """A JSON Schema."""


class ToolName(TypedDict):
    name: str


class MessageSystem(TypedDict):
    """A change to the system prompt and the tools. Replaying these in order gives the present
    state.
    """

    role: Literal["system"]
    content: NotRequired[Content | None]
    sections: NotRequired[dict[str, str | None] | None]
    """Parts of the prompt by name. `null` deletes one."""
    toolsAdded: NotRequired[list[ToolDefinition] | None]
    toolsRemoved: NotRequired[list[ToolName] | None]
    toolsWithheld: NotRequired[list[str] | None]
    """From here on, the active tools that the mode keeps from the model."""
    timestamp: NotRequired[int]


class MessageUser(TypedDict):
    role: Literal["user"]
    content: NotRequired[Content]
    command: NotRequired[str | None]
    """What was typed, if a command or an extension has made the content of it."""
    promptId: NotRequired[str | None]
    """The `promptId` that `session/prompt` gave it. Messages of other programs have none."""
    timestamp: NotRequired[int]


class Cost(TypedDict):
    """US dollars."""

    input: NotRequired[float]
    output: NotRequired[float]
    cacheRead: NotRequired[float]
    cacheWrite: NotRequired[float]
    total: NotRequired[float]
    totalFromProvider: NotRequired[bool | None]
    """Whether `total` is the provider's own figure."""
    unknown: NotRequired[bool]
    """Some of these tokens have no known price, so the amounts leave them out."""


class Usage(TypedDict):
    """The tokens of one reply, or the sum over several."""

    input: NotRequired[int]
    """Prompt tokens that were neither read from the cache nor written to it."""
    output: NotRequired[int]
    cacheRead: NotRequired[int]
    cacheWrite: NotRequired[int]
    reasoning: NotRequired[int | None]
    """The part of `output` that was spent on thinking."""
    totalTokens: NotRequired[int | None]
    cost: NotRequired[Cost]


StopReason: TypeAlias = Literal["stop", "length", "toolUse", "error", "aborted", "deferred"]


class MessageAssistant(TypedDict):
    """One reply of a model, whether it succeeded or not."""

    role: Literal["assistant"]
    content: NotRequired[Content]
    api: NotRequired[str]
    provider: NotRequired[str]
    model: NotRequired[str]
    usage: NotRequired[Usage]
    stopReason: NotRequired[StopReason]
    errorMessage: NotRequired[str | None]
    responseId: NotRequired[str | None]
    rawStopReason: NotRequired[str | None]
    """The provider's own word for why the reply ended."""
    thinkingLevel: NotRequired[ThinkingLevel | None]
    durationMs: NotRequired[int | None]
    timestamp: NotRequired[int]


class MessageToolResult(TypedDict):
    role: Literal["toolResult"]
    toolCallId: NotRequired[str]
    toolName: NotRequired[str]
    content: NotRequired[Content]
    details: NotRequired[Any]
    """For frontends, such as an edit's patch. The model does not see it."""
    isError: NotRequired[bool]
    durationMs: NotRequired[int | None]
    timestamp: NotRequired[int]


class MessageBashExecution(TypedDict):
    """A shell command that the user ran."""

    role: Literal["bashExecution"]
    command: NotRequired[str]
    output: NotRequired[str]
    exitCode: NotRequired[int | None]
    cancelled: NotRequired[bool]
    truncated: NotRequired[bool]
    fullOutputPath: NotRequired[str | None]
    excludeFromContext: NotRequired[bool | None]
    timestamp: NotRequired[int]


class MessageCustom(TypedDict):
    """Text from a hook or an extension, which the model reads as the user's."""

    role: Literal["custom"]
    customType: NotRequired[str]
    content: NotRequired[Content]
    display: NotRequired[bool]
    details: NotRequired[Any]
    timestamp: NotRequired[int]


class MessageBranchSummary(TypedDict):
    """Stands in for history that was compacted, or for a branch that was left."""

    role: Literal["branchSummary"]
    summary: NotRequired[str]
    fromId: NotRequired[str | None]
    tokensBefore: NotRequired[int | None]
    timestamp: NotRequired[int]


class MessageCompactionSummary(TypedDict):
    """Stands in for history that was compacted, or for a branch that was left."""

    role: Literal["compactionSummary"]
    summary: NotRequired[str]
    fromId: NotRequired[str | None]
    tokensBefore: NotRequired[int | None]
    timestamp: NotRequired[int]


Message: TypeAlias = (
    MessageSystem
    | MessageUser
    | MessageAssistant
    | MessageToolResult
    | MessageBashExecution
    | MessageCustom
    | MessageBranchSummary
    | MessageCompactionSummary
)


class EntryMessage(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["message"]
    message: Message


class EntryModelChange(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["model_change"]
    provider: str
    modelId: str


class EntryThinkingLevelChange(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["thinking_level_change"]
    thinkingLevel: ThinkingLevel


class EntryCompaction(TypedDict):
    """Replaces everything before `firstKeptEntryId` in the model's context."""

    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["compaction"]
    summary: str
    firstKeptEntryId: NotRequired[str]
    tokensBefore: NotRequired[int]
    systemMessage: NotRequired[Message | None]
    details: NotRequired[Any]
    usage: NotRequired[Usage | None]
    fromHook: NotRequired[bool | None]


class EntryBranchSummary(TypedDict):
    """How a summary came about."""

    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["branch_summary"]
    fromId: str
    summary: str
    details: NotRequired[Any]
    usage: NotRequired[Usage | None]
    fromHook: NotRequired[bool | None]


class Replacement(TypedDict):
    content: Content


class EntryContextEdit(TypedDict):
    """Changes what the model sees of an earlier entry. A `null` replacement hides it."""

    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["context_edit"]
    targetId: str
    replacement: NotRequired[Replacement | None]


class EntryCustom(TypedDict):
    """Data that the model never sees. The daemon's own types start with `agentd.`."""

    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["custom"]
    customType: str
    data: NotRequired[Any]


class EntryCustomMessage(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["custom_message"]
    customType: str
    content: NotRequired[Content]
    display: NotRequired[bool]
    details: NotRequired[Any]


class EntryUsage(TypedDict):
    """Tokens that were spent outside any message, such as on a summary that was not used."""

    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["usage"]
    kind: str
    provider: str
    model: str
    usage: Usage


class EntryLabel(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["label"]
    targetId: str
    label: NotRequired[str | None]


class EntrySessionInfo(TypedDict):
    id: str
    """Unique in its session."""
    parentId: NotRequired[str | None]
    timestamp: NotRequired[str]
    """ISO 8601, UTC."""
    type: Literal["session_info"]
    name: NotRequired[str | None]


Entry: TypeAlias = (
    EntryMessage
    | EntryModelChange
    | EntryThinkingLevelChange
    | EntryCompaction
    | EntryBranchSummary
    | EntryContextEdit
    | EntryCustom
    | EntryCustomMessage
    | EntryUsage
    | EntryLabel
    | EntrySessionInfo
)


class PartialCall(TypedDict):
    name: str
    text: str
    """The arguments so far, as JSON text."""


class PartialReply(TypedDict):
    thinking: str
    text: str
    toolCalls: list[PartialCall]


class RunningTool(TypedDict):
    callId: str
    name: str
    arguments: dict[str, Any]
    output: str
    """The end of what it has printed."""


class Retry(TypedDict):
    attempt: int
    """Which retry this is, from 1."""
    maxAttempts: int
    delayMs: int
    error: str


class Progress(TypedDict):
    """What a run has streamed and not yet stored."""

    runId: str
    turn: int
    reply: PartialReply
    tools: list[RunningTool]
    retry: NotRequired[Retry | None]
    """The retry that is being waited for."""


ProviderFault: TypeAlias = Literal["quota", "outage", "refusal"]


class Denial(TypedDict):
    callId: str
    tool: str
    reason: str


ChangeKind: TypeAlias = Literal["added", "modified", "deleted"]


class ChangedFile(TypedDict):
    path: str
    change: ChangeKind


class RanCommand(TypedDict):
    command: str
    failed: bool
    """For a background command, only whether it could not start."""


CheckKind: TypeAlias = Literal["tests", "static", "configured"]


CheckResult: TypeAlias = Literal["passed", "failed", "not_run"]


BeforeRun: TypeAlias = Literal["passed", "failed_otherwise", "failed_alike"]


class CheckRun(TypedDict):
    command: str
    kind: CheckKind
    result: CheckResult
    detail: NotRequired[str | None]
    """For a failure, an excerpt of the output. For a check that did not run, why."""
    before: NotRequired[BeforeRun | None]
    """For a failure, what the check says without the run's changes. Absent if that is not known."""
    reused: NotRequired[bool]
    """It had passed on the same files already, and was not run again."""
    earlierScripts: NotRequired[bool]
    """The run has changed scripts that it calls, so `command` has their earlier bodies."""
    changed: NotRequired[list[str]]
    """The first 20 files that changed while it ran."""


class ChangedTest(TypedDict):
    path: str
    name: NotRequired[str | None]
    """Absent if the change is to the file as a whole."""
    change: ChangeKind


class Receipt(TypedDict):
    """What a run did, from the ledger and from its calls. No word of the model's goes into it."""

    files: NotRequired[list[ChangedFile]]
    """The first 200 files that the run and its subagents changed."""
    fileCount: NotRequired[int]
    unproven: NotRequired[list[ChangedFile]]
    """They changed during one of the run's commands, but someone else may have done it."""
    commands: NotRequired[list[RanCommand]]
    """The last 50 commands, each clipped."""
    commandCount: NotRequired[int]
    checks: NotRequired[list[CheckRun]]
    """Those of the last time that the work was checked, with no output."""
    unchecked: NotRequired[str | None]
    """Why no check ran, or what the checks leave out."""
    checkOwed: NotRequired[bool]
    """The session's next run checks what this one left unchecked."""
    changedTests: NotRequired[list[ChangedTest]]
    """The first 50 tests, and parts of checks, that were there before the run and that it
    changed or removed.
    """


class Attempt(TypedDict):
    sessionId: str
    """The session that it ran in."""
    model: str
    outcome: Outcome
    verified: bool
    error: NotRequired[str | None]
    entryId: NotRequired[str | None]
    """Where its branch of the tree ends. `session/goto` with `files` takes it in place of the
    winner.
    """
    fileCount: int
    applied: bool
    """Whether its changes were applied."""


class RunEnd(TypedDict):
    runId: str
    outcome: Outcome
    verified: bool
    """Whether the changed code was checked, and every check passed."""
    text: str
    """The text of the run's last reply, if that was not a failed one."""
    output: NotRequired[Any]
    """With an `outputSchema`, the JSON that fits it."""
    error: NotRequired[str | None]
    """Why the outcome is not `done`."""
    providerFault: NotRequired[ProviderFault | None]
    """If the provider ended the run, of what kind its failure was."""
    turns: int
    usage: Usage
    denied: NotRequired[list[Denial]]
    """The calls that were not allowed to run."""
    receipt: NotRequired[Receipt | None]
    """Absent if the run ended before it could ask the model, as a command's does."""
    attempts: NotRequired[list[Attempt]]
    """For a prompt with `attempts`, what came of each."""


Delivery: TypeAlias = Literal["steer", "followUp"]
"""When a prompt reaches the model, if a run is going on."""


class Image(TypedDict):
    data: str
    """Base64."""
    mimeType: str


class Sender(TypedDict):
    """Marks a prompt as an extension's."""

    customType: NotRequired[str | None]
    """With it the prompt is stored as a custom message, and without as the user's."""
    hidden: NotRequired[bool]
    """Frontends do not show the custom message."""
    details: NotRequired[Any]


class QueuedPrompt(TypedDict):
    id: str
    """Its `promptId`."""
    delivery: Delivery
    text: str
    command: NotRequired[str | None]
    """The command that `text` comes from, as it was typed."""
    images: NotRequired[list[Image]]
    sender: NotRequired[Sender | None]
    """If an extension sent it."""


DialogKind: TypeAlias = Literal["confirm", "select", "input", "editor"]


class DialogOption(TypedDict):
    id: str
    label: str


class Dialog(TypedDict):
    """An open question. It belongs to the session: any frontend may answer, and the first one
    wins.
    """

    sessionId: str
    dialogId: str
    promptIds: NotRequired[list[str]]
    """The prompts whose work asks: the latest to enter the run, with any that steer it."""
    kind: DialogKind
    title: str
    message: NotRequired[str | None]
    """What the question is about, such as the command that would run."""
    options: NotRequired[list[DialogOption]]
    """For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`."""
    prefill: NotRequired[str | None]
    """For `input` and `editor`: the text to start from."""
    timeoutMs: NotRequired[int | None]
    """Counted from the opening. With none, the dialog waits for as long as it takes."""
    callId: NotRequired[str | None]
    """The tool call that waits for this permission."""


class RunningShell(TypedDict):
    commands: list[str]
    output: str
    """The end of what they have printed."""


class Snapshot(TypedDict):
    """The session as of event `seq`. Every later event follows."""

    sessionId: str
    cwd: str
    path: NotRequired[str | None]
    """The session file. It exists from the first prompt on, and never with `noSession`."""
    warnings: NotRequired[list[str]]
    """What was wrong with the file, such as a line that a crash cut short."""
    seq: int
    status: Status
    resumed: bool
    """True: the events after `afterSeq` follow, the frontend keeps what it has, and the fields
    below are empty. False: the frontend starts over from them.
    """
    entries: list[Entry]
    hasOlder: bool
    """Whether `session/entries` has older ones."""
    run: NotRequired[Progress | None]
    """The run that is going on."""
    lastRun: NotRequired[RunEnd | None]
    """How the latest run ended, if that was since the session was loaded or it had
    `keepOutcome`.
    """
    queue: list[QueuedPrompt]
    dialogs: list[Dialog]
    badges: NotRequired[dict[str, str]]
    shell: NotRequired[RunningShell | None]
    """The user's own commands, while any is running."""
    interrupted: NotRequired[bool]
    """The daemon died during the last run, and no run has followed."""


class ToolCall(TypedDict):
    id: NotRequired[str]
    name: NotRequired[str]
    arguments: NotRequired[dict[str, Any]]
    invalidArguments: NotRequired[str | None]
    """What the model sent, when that was not a JSON object. `arguments` is then empty."""


class SystemMessage(TypedDict):
    """A change to the system prompt and the tools. Replaying these in order gives the present
    state.
    """

    content: NotRequired[Content | None]
    sections: NotRequired[dict[str, str | None] | None]
    """Parts of the prompt by name. `null` deletes one."""
    toolsAdded: NotRequired[list[ToolDefinition] | None]
    toolsRemoved: NotRequired[list[ToolName] | None]
    toolsWithheld: NotRequired[list[str] | None]
    """From here on, the active tools that the mode keeps from the model."""
    timestamp: NotRequired[int]


class UserMessage(TypedDict):
    content: NotRequired[Content]
    command: NotRequired[str | None]
    """What was typed, if a command or an extension has made the content of it."""
    promptId: NotRequired[str | None]
    """The `promptId` that `session/prompt` gave it. Messages of other programs have none."""
    timestamp: NotRequired[int]


class AssistantMessage(TypedDict):
    """One reply of a model, whether it succeeded or not."""

    content: NotRequired[Content]
    api: NotRequired[str]
    provider: NotRequired[str]
    model: NotRequired[str]
    usage: NotRequired[Usage]
    stopReason: NotRequired[StopReason]
    errorMessage: NotRequired[str | None]
    responseId: NotRequired[str | None]
    rawStopReason: NotRequired[str | None]
    """The provider's own word for why the reply ended."""
    thinkingLevel: NotRequired[ThinkingLevel | None]
    durationMs: NotRequired[int | None]
    timestamp: NotRequired[int]


class ToolResult(TypedDict):
    toolCallId: NotRequired[str]
    toolName: NotRequired[str]
    content: NotRequired[Content]
    details: NotRequired[Any]
    """For frontends, such as an edit's patch. The model does not see it."""
    isError: NotRequired[bool]
    durationMs: NotRequired[int | None]
    timestamp: NotRequired[int]


class BashExecution(TypedDict):
    """A shell command that the user ran."""

    command: NotRequired[str]
    output: NotRequired[str]
    exitCode: NotRequired[int | None]
    cancelled: NotRequired[bool]
    truncated: NotRequired[bool]
    fullOutputPath: NotRequired[str | None]
    excludeFromContext: NotRequired[bool | None]
    timestamp: NotRequired[int]


class CustomMessage(TypedDict):
    """Text from a hook or an extension, which the model reads as the user's."""

    customType: NotRequired[str]
    content: NotRequired[Content]
    display: NotRequired[bool]
    details: NotRequired[Any]
    timestamp: NotRequired[int]


class Summary(TypedDict):
    """Stands in for history that was compacted, or for a branch that was left."""

    summary: NotRequired[str]
    fromId: NotRequired[str | None]
    tokensBefore: NotRequired[int | None]
    timestamp: NotRequired[int]


class SessionParams(TypedDict):
    sessionId: str


class EntriesParams(TypedDict):
    sessionId: str
    before: NotRequired[str | None]
    """Ends the page just before this entry, and not at the leaf."""
    limit: NotRequired[int | None]
    """200 unless given."""


class History(TypedDict):
    """The end of a branch, oldest entry first."""

    entries: list[Entry]
    hasOlder: bool
    """Whether `session/entries` has older ones."""


Policy: TypeAlias = Literal["deny", "allow"]
"""An automatic answer to permissions. Other questions are left unanswered."""


class AttemptParams(TypedDict):
    count: int
    """From 1 to 8."""
    models: NotRequired[list[str]]
    """The attempts take these in turn. With none, each has the session's model."""
    judge: NotRequired[str | None]
    """The model that chooses among attempts that pass: the session's unless given."""


class PromptParams(TypedDict):
    sessionId: str
    text: str
    promptId: NotRequired[str | None]
    """In place of a new id: up to 64 letters, digits and `-`. A prompt that is sent again under
    the same id, as after a lost reply, is not taken twice.
    """
    attachments: NotRequired[list[str]]
    """Texts that go ahead of `text`, such as files. None of them is read as a command."""
    images: NotRequired[list[Image]]
    delivery: NotRequired[Delivery]
    maxTurns: NotRequired[int | None]
    """Ends the run with outcome `limit` after this many turns. It applies only to a run that
    this prompt starts.
    """
    maxCost: NotRequired[float | None]
    """The same for US dollars, in place of the setting `budget.run.cost`."""
    maxTokens: NotRequired[int | None]
    """The same for tokens, cached ones included."""
    outputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema. The run has to end in JSON that fits it, or fails. It needs an idle
    session.
    """
    onAsk: NotRequired[Policy | None]
    """Has the daemon answer the dialogs of the work on this prompt, so that none opens."""
    keepOutcome: NotRequired[bool]
    """Store how the run ends, so that `lastRun` has it even after the daemon has stopped."""
    skipVerify: NotRequired[bool]
    """The project's check does not run in a run that this prompt starts, as the frontend has its
    own.
    """
    hold: NotRequired[bool]
    """Start no run: in an idle session it waits, and goes ahead of the next prompt."""
    attempts: NotRequired[AttemptParams | None]
    """Try the prompt several times at once, and apply the best attempt. It needs an idle
    session.
    """


class Accepted(TypedDict):
    promptId: NotRequired[str]
    """Names the prompt in the queue, in its message, in dialogs and to `prompt/wait`."""
    runId: str
    """The run that the prompt started or joined. Empty for a command that was carried out beside
    one, and for a prompt that is held.
    """
    queued: bool
    """Whether the prompt waits in the queue."""
    output: NotRequired[str | None]
    """The answer of a command that was carried out at once."""


class WaitParams(TypedDict):
    sessionId: str
    promptId: str


Work: TypeAlias = Literal["run", "shell", "background"]


class AbortParams(TypedDict):
    sessionId: str
    only: NotRequired[Work | None]
    """Stop only this, and leave the queue as it is."""


class Prompts(TypedDict):
    prompts: list[QueuedPrompt]


Level: TypeAlias = Literal["info", "warning", "error"]


class NotifyParams(TypedDict):
    sessionId: str
    message: str
    level: NotRequired[Level]


class ShellParams(TypedDict):
    sessionId: str
    command: str
    hidden: NotRequired[bool]
    """Keep it from the model, as `!!` does."""
    confined: NotRequired[bool]
    """Run it as a check runs: in the session's sandbox, and without the providers' keys."""
    timeoutMs: NotRequired[int | None]
    """After this long it is cancelled: 24 hours unless given."""


class ShellRan(TypedDict):
    execution: BashExecution
    held: bool
    """A run is going on, so it enters the session when the current turn has ended."""


class CompactParams(TypedDict):
    sessionId: str
    instructions: NotRequired[str | None]
    """What the summary should attend to."""
    preview: NotRequired[bool]
    """Return the summary, and leave the context as it is."""
    summary: NotRequired[str | None]
    """Use this text, such as an edited preview, and ask no model."""
    firstKeptEntryId: NotRequired[str | None]
    """Cut where a preview did, whatever has been added since."""


class CompactedNothing(TypedDict):
    """Nothing is old enough to summarise."""

    result: Literal["nothing"]


class CompactedMasked(TypedDict):
    """Hiding old tool output freed enough."""

    result: Literal["masked"]
    results: int
    tokensBefore: int
    tokensAfter: int


class CompactedPreview(TypedDict):
    result: Literal["preview"]
    summary: str
    """The written part. The user's own messages and the lists of files are added to it."""
    unverified: list[str]
    """Paths, identifiers and numbers in it that appear nowhere in what it summarises."""
    firstKeptEntryId: str
    tokensBefore: int
    tokensAfter: int
    """An estimate."""


class CompactedSummarized(TypedDict):
    result: Literal["summarized"]
    summary: str
    """The written part. The user's own messages and the lists of files are added to it."""
    unverified: list[str]
    """Paths, identifiers and numbers in it that appear nowhere in what it summarises."""
    firstKeptEntryId: str
    tokensBefore: int
    tokensAfter: int
    """An estimate."""


Compacted: TypeAlias = CompactedNothing | CompactedMasked | CompactedPreview | CompactedSummarized


class Draft(TypedDict):
    summary: str
    """The written part. The user's own messages and the lists of files are added to it."""
    unverified: list[str]
    """Paths, identifiers and numbers in it that appear nowhere in what it summarises."""
    firstKeptEntryId: str
    tokensBefore: int
    tokensAfter: int
    """An estimate."""


TreeFilter: TypeAlias = Literal["user", "labelled", "default", "noTools", "all"]


class TreeParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    filter: NotRequired[TreeFilter]
    search: NotRequired[str | None]
    """Only entries whose text or label has all of these words, in any case."""
    limit: NotRequired[int | None]
    """1,000 unless given."""
    cursor: NotRequired[str | None]
    """The `nextCursor` of the page before."""


class TreeNode(TypedDict):
    id: str
    parentId: NotRequired[str | None]
    """The nearest ancestor that passes the filter."""
    depth: int
    """How many forks lie above it."""
    startsBranch: bool
    """Whether its parent has other children that pass the filter."""
    kind: str
    """A message's role, or else the entry's type."""
    preview: str
    """The start of its text, on one line."""
    label: NotRequired[str | None]
    timestamp: str
    active: bool
    """Whether it is on the active branch."""


class Tree(TypedDict):
    """The entries that pass the filter, each followed by its descendants, older branches first."""

    nodes: list[TreeNode]
    nextCursor: NotRequired[str | None]


class LabelParams(TypedDict):
    sessionId: str
    entry: str
    """An entry's id or label."""
    label: NotRequired[str]
    """Empty to clear it."""


class GotoParams(TypedDict):
    sessionId: str
    entry: str
    """An entry's id or label."""
    files: NotRequired[bool]
    """Also take the session's own changes out of the files, or put them in, to match."""
    force: NotRequired[bool]
    """Go ahead where that clashes with someone else's changes. What is replaced is saved."""
    summarize: NotRequired[bool]
    """Tell the model, in a summary, of the branch that is left."""
    instructions: NotRequired[str | None]
    """What that summary should attend to. It implies `summarize`."""
    asOf: NotRequired[str | None]
    """As for `session/undo`."""


Moment: TypeAlias = Literal["beforeRun", "afterRun", "beforeRestore", "afterRestore"]


class Checkpoint(TypedDict):
    """The point of a session that files stand for."""

    entryId: str
    timestamp: str
    moment: Moment
    exact: bool
    """False within a run of version 0.1, for which the files from before that run stand."""


class Restored(TypedDict):
    checkpoint: Checkpoint
    savedAs: str
    """The restore's entry, which holds what it replaced. `session/recover` brings that back."""
    written: list[str]
    deleted: list[str]
    skipped: list[str]
    """Paths that differ and were left alone, each with the reason."""
    unchanged: NotRequired[list[str]]
    """Paths that were already as they were to be, as on a branch that never had the change."""
    forced: NotRequired[list[str]]
    """Those written or deleted although someone else's changes clashed."""


class Moved(TypedDict):
    """The user's message that a move or a fork stopped just short of, for editing."""

    entryId: NotRequired[str | None]
    """The entry that the conversation now continues from, or `null` for the very start."""
    leafId: NotRequired[str | None]
    """The last entry that the move has stored, for `asOf`."""
    text: NotRequired[str | None]
    images: NotRequired[list[Image]]
    summary: NotRequired[str | None]
    files: NotRequired[Restored | None]


class UndoParams(TypedDict):
    sessionId: str
    force: NotRequired[bool]
    """Go ahead where that clashes with someone else's changes. What is replaced is saved."""
    asOf: NotRequired[str | None]
    """The `leafId` of a move or a preview. If the session has worked or moved since, nothing
    changes.
    """


MoveKind: TypeAlias = Literal["undo", "redo", "goto"]


class PreviewParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    move: NotRequired[MoveKind]
    entry: NotRequired[str | None]
    """For `goto`: an entry's id or label."""


class MovePreview(TypedDict):
    """What a move would do to the files as they are now."""

    leafId: NotRequired[str | None]
    """For `asOf`."""
    text: NotRequired[str | None]
    """The prompt that it would take back."""
    written: list[str]
    deleted: list[str]
    skipped: list[str]
    """Paths that it would leave alone, each with the reason."""
    clashes: list[str]
    """The files in which someone else's changes clash, so that it needs `force`."""


class Selector(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""


class ReviewedAttempt(TypedDict):
    """`applied` marks the one that the active branch runs through."""

    sessionId: str
    """The session that it ran in."""
    model: str
    outcome: Outcome
    verified: bool
    error: NotRequired[str | None]
    entryId: NotRequired[str | None]
    """Where its branch of the tree ends. `session/goto` with `files` takes it in place of the
    winner.
    """
    fileCount: int
    applied: bool
    """Whether its changes were applied."""
    text: str
    """Its last reply."""
    patch: str
    """In git's format."""
    truncated: bool
    """Whether the patch leaves files out for its length."""


class Attempts(TypedDict):
    """The attempts at one prompt. Empty if the active branch has had none."""

    attempts: list[ReviewedAttempt]


class RevertParams(TypedDict):
    sessionId: str
    entry: str
    """The id or label of a tool call's result."""
    force: NotRequired[bool]
    """Go ahead where that clashes with someone else's changes, and take unproven changes back
    too.
    """


class ChangesParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    lastRun: NotRequired[bool]
    """Only what the last run changed."""


class Changes(TypedDict):
    root: str
    """The repository that the session works in, or else its folder."""
    files: list[ChangedFile]
    unproven: list[ChangedFile]
    """They changed during a call, but someone else may have done it. The patch leaves them out."""
    patch: str
    """In git's format."""
    truncated: bool
    """Whether the patch leaves files out for its length."""
    missingSteps: int
    """How many steps are left out because the ledger no longer has them."""


DiffParams = TypedDict(
    "DiffParams",
    {
        "session": str,
        "from": str,
        "to": NotRequired[str | None],
        "afterRun": NotRequired[bool],
    },
)


Diff = TypedDict(
    "Diff",
    {
        "from": Checkpoint,
        "to": NotRequired[Checkpoint | None],
        "patch": str,
        "truncated": bool,
    },
)


RestoreKind: TypeAlias = Literal["goto", "undo", "redo", "revert", "recover"]


class PastRestore(TypedDict):
    """A restore, and what it did to each file."""

    entryId: str
    timestamp: str
    kind: RestoreKind
    files: list[ChangedFile]


class Restores(TypedDict):
    """The latest first."""

    restores: list[PastRestore]


class RecoverParams(TypedDict):
    sessionId: str
    entry: str
    """The id or label of a restore's entry."""
    paths: NotRequired[list[str]]
    """Only these files and folders. With none, all that the restore changed."""
    force: NotRequired[bool]
    """Go ahead where that clashes with later changes. What is replaced is saved."""


class ExtractParams(TypedDict):
    sessionId: str
    earlier: NotRequired[list[str]]
    """Other sessions of the project whose changes count too, oldest first. One that is gone, or
    whose steps are, is passed over.
    """
    folder: str
    """An absolute path at which nothing is yet."""


class Extracted(TypedDict):
    """The folder has lists of paths, and trees of files. Files outside the project are in
    neither. Each file with a proven change is in one of three lists. `changed`: the sessions'
    changes alone turn `before/PATH`, if it exists, into `after/PATH`. `deleted`: the sessions
    removed it, and `before/PATH` has it unless it is ignored or secret. `inseparable`: their
    changes cannot be told from someone else's. `unsaved` lists those of them that the ledger
    cannot take back, and `unproven` the files with a change that someone else may have made.
    `secret` lists the files that may hold secrets, by their name or that of the file that
    they were copied from. `copied` lists pairs: a file, and the one that it was moved or
    copied from. That was `sources/PATH` before the sessions changed anything, and may have
    held uncommitted work. A file that was changed more than once is also in `steps/N/PATH`,
    as it was before its last N changes. These go back no further than someone else's change.
    """

    root: str
    """The repository that the session works in, or else its folder."""
    steps: int
    """The highest N in `steps/N`."""


class WithdrawParams(TypedDict):
    sessionId: str
    earlier: NotRequired[list[str]]
    """As for `session/extract`."""
    list: str
    """A file that lists what to go back to, as `session/extract` names it: `before/PATH` or
    `steps/N/PATH`. Other files stay as they are.
    """


class BisectParams(TypedDict):
    sessionId: str
    check: NotRequired[str | None]
    """A command that fails where the work is broken, in place of the project's check."""


class Culprit(TypedDict):
    """The first step after which the check fails."""

    entryId: str
    """The call's result, as `session/revert` takes it."""
    call: str
    """The call, in a line."""
    files: list[ChangedFile]
    step: int
    """The step's place among the session's `steps`, from 1."""
    steps: int
    check: str
    output: str
    """An excerpt of what the check prints after that step."""


class LandParams(TypedDict):
    sessionId: str
    message: NotRequired[str | None]
    """The commit's message. Without one, the session's own commits or its first prompt give it."""
    pr: NotRequired[bool]
    """Push the result and open a pull request with `gh`. The target branch stays where it is."""
    check: NotRequired[str | None]
    """A command that has to pass, in place of the project's check."""
    timeoutMs: NotRequired[int | None]
    """The time limit of that command, in place of the project's."""
    skipVerify: NotRequired[bool]
    """Run neither a check nor git's commit hooks."""
    skipRepair: NotRequired[bool]
    """Do not have the agent work on a conflict or a failing check."""
    keep: NotRequired[bool]
    """Leave the worktree's folder in place once its work has landed."""
    include: NotRequired[list[str]]
    """Files that land although they would be left out, from the worktree's root."""
    onAsk: NotRequired[Policy | None]
    """Has the daemon answer the dialogs of the check and of the agent's repair."""


LandingOutcome: TypeAlias = Literal[
    "landed",
    "pull_request",
    "conflict",
    "already_landed",
    "unchanged",
    "undone",
    "check_failed",
]


class Verification(TypedDict):
    """All checks of the work as it stands. The `result` is `failed` if any check failed, and
    `passed` only if the work is verified.
    """

    result: CheckResult
    command: NotRequired[str | None]
    """The checks' commands as one line. Absent if the project has no check."""
    detail: NotRequired[str | None]
    """For a failure, an excerpt of the first one's output. Otherwise, what was not checked and
    why.
    """
    checks: NotRequired[list[CheckRun]]


class Landing(TypedDict):
    outcome: LandingOutcome
    target: str
    """The branch that it was for."""
    project: str
    """The checkout that the worktree was made from."""
    commit: NotRequired[str | None]
    """What the target, or the pull request's branch, has been moved to."""
    files: list[ChangedFile]
    """The first 200 files of the commit, or those in conflict."""
    leftOut: NotRequired[list[str]]
    """The first 200 changed files and folders that are not part of it."""
    verification: NotRequired[Verification | None]
    """What came of the check on the result. Absent if none was asked for."""
    handedBack: NotRequired[bool]
    """Whether it went back to the agent."""
    error: NotRequired[str | None]
    """Why nothing landed, and the next step."""
    url: NotRequired[str | None]
    """The pull request."""


class UnlandParams(TypedDict):
    sessionId: str
    skipVerify: NotRequired[bool]
    """Run neither a check nor git's commit hooks on a revert."""
    onAsk: NotRequired[Policy | None]
    """Has the daemon answer the dialogs of the check."""


class ForkParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    entry: str
    """The id or label of a user message. The copy ends just before it."""
    name: NotRequired[str | None]
    autoName: NotRequired[bool]
    """With no `name`, give it one that no other session of the folder has."""


class Forked(TypedDict):
    """The user's message that a move or a fork stopped just short of, for editing."""

    sessionId: str
    cwd: str
    path: NotRequired[str | None]
    """The session file. It exists from the first prompt on, and never with `noSession`."""
    warnings: NotRequired[list[str]]
    """What was wrong with the file, such as a line that a crash cut short."""
    text: NotRequired[str | None]
    images: NotRequired[list[Image]]


class CloneParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    name: NotRequired[str | None]
    autoName: NotRequired[bool]
    """With no `name`, give it one that no other session of the folder has."""


class LeaveParams(TypedDict):
    sessionId: str
    to: NotRequired[str | None]
    """The session that the frontend would open. With none, it would start a new one."""


LogParams = TypedDict(
    "LogParams",
    {
        "session": str,
        "from": NotRequired[int],
    },
)


class LogPage(TypedDict):
    """The entries of every branch as they are stored, in the order written."""

    header: Any
    leafId: NotRequired[str | None]
    entries: list[Entry]
    hasMore: bool


class Messages(TypedDict):
    messages: list[Message]
    """As they are stored, failed replies and hidden shell commands included."""


class Stats(TypedDict):
    """Counts and sums cover every branch, as that is what was paid for."""

    sessionId: str
    entries: int
    messages: int
    """Of every role."""
    userMessages: int
    assistantMessages: int
    toolCalls: int
    toolResults: int
    compactions: int
    usage: Usage
    cacheHitRate: float
    """The part of all prompt tokens that came from the cache, from 0 to 1."""
    contextTokens: int
    """The size of the active branch's context."""
    contextWindow: NotRequired[int | None]
    """Absent if the session's model is not configured."""


ExportFormat: TypeAlias = Literal["jsonl", "html", "atif"]


class ExportParams(TypedDict):
    """Names a session for a method that only reads. It is not loaded, locked or changed."""

    session: str
    """A path, an id, the start of an id, or a name."""
    format: NotRequired[ExportFormat]
    redact: NotRequired[bool]
    """Also remove whatever looks like a secret, home paths, the user's name, and images."""


class Exported(TypedDict):
    content: str
    images: NotRequired[dict[str, str]]
    """The images of an `atif` export in Base64, by file name. The content expects them in the
    folder `images` beside it.
    """
    source: NotRequired[str | None]
    """The session's own file, which a frontend must not write the content over."""
    removed: dict[str, int]
    """How many of each kind of thing were removed."""


class RenameParams(TypedDict):
    sessionId: str
    name: str
    """Empty to clear it."""


class Hunk(TypedDict):
    id: str
    """It stays the same for as long as the hunk's lines do."""
    oldStart: int
    """Its first line in the file without the session's changes, from 1."""
    newStart: int
    """Its first line in the file as it is."""
    lines: list[str]
    """Each starts with a space, `-` or `+`, and has no line ending."""


class ReviewedFile(TypedDict):
    path: str
    change: ChangeKind
    hunks: list[Hunk]
    """None for a file that is binary, too large or secret."""


CommentAuthor: TypeAlias = Literal["user", "reviewer"]


class Comment(TypedDict):
    id: str
    path: str
    line: int
    """Where its line is now, from 1. For one that is `outdated`, where it was."""
    old: NotRequired[bool]
    """The line is one that the session has removed, and is numbered as before its changes."""
    branch: NotRequired[str | None]
    """The line is in the file as this branch has it."""
    quote: str
    """The line's text when the comment was made."""
    text: str
    author: CommentAuthor
    outdated: NotRequired[bool]
    """Its line has since been changed or removed."""
    sent: NotRequired[bool]
    """The agent has been given it."""


class ReviewedWorktree(TypedDict):
    name: str
    target: NotRequired[str | None]
    """The branch that it lands on."""
    unlanded: bool
    """A run or a restore has changed files in it since its last landing."""
    conflicts: NotRequired[list[str]]
    """The files that still have the markers of a landing's conflict, which the hunks do not
    show.
    """


class Review(TypedDict):
    """A session's changes by file and hunk, and the comments on them."""

    files: list[ReviewedFile]
    comments: list[Comment]
    """By file and line."""
    truncated: bool
    """Whether files are listed without their hunks, for the length."""
    worktree: NotRequired[ReviewedWorktree | None]
    """Absent if the session works in the user's own folder, and so has nothing to land."""


class CommentParams(TypedDict):
    sessionId: str
    path: str
    line: int
    """In the file as it is, from 1."""
    old: NotRequired[bool]
    """`line` is in the file without the session's changes, as for a line that it has removed."""
    quote: NotRequired[str | None]
    """The line as the user saw it, which is then counted as in the hunks. If it now says
    something else, the comment is refused.
    """
    text: str


class RemoveCommentParams(TypedDict):
    sessionId: str
    id: str


class SendCommentsParams(TypedDict):
    sessionId: str
    text: NotRequired[str]
    """Goes after the comments."""
    onAsk: NotRequired[Policy | None]
    """As for `session/prompt`."""


class RejectParams(TypedDict):
    sessionId: str
    path: str
    hunk: NotRequired[str | None]
    """A hunk's `id`. With none, all that the session has changed in the file."""
    force: NotRequired[bool]
    """Go ahead where that clashes with someone else's changes."""


class InboxParams(TypedDict):
    all: NotRequired[bool]
    """Also the sessions that are `unlanded` or `working`, and what each is doing."""


InboxReason: TypeAlias = Literal[
    "finished",
    "blocked",
    "interrupted",
    "failed",
    "conflict",
    "unlanded",
    "working",
]
"""The most pressing of an item's reasons. They are listed in that order."""


ItemStatus: TypeAlias = Literal["pending", "in_progress", "completed"]


class ChecklistItem(TypedDict):
    text: str
    status: ItemStatus


class Checklist(TypedDict):
    items: list[ChecklistItem]


class SessionConflict(TypedDict):
    """Another session that has changed the same lines in another checkout."""

    sessionId: str
    name: str
    files: list[str]


class InboxItem(TypedDict):
    sessionId: str
    name: str
    """The session's name, or else the start of its first prompt."""
    status: Status
    outcome: NotRequired[Outcome | None]
    """How its last run ended. Absent while a run is going on."""
    reason: InboxReason
    cwd: NotRequired[str]
    project: str
    """The session's folder. For one in a worktree, the same folder of the checkout that it came
    from.
    """
    worktree: NotRequired[str | None]
    """The name of its worktree."""
    unlanded: NotRequired[bool]
    """Its worktree has work that has not landed."""
    updated: int
    """Unix milliseconds."""
    waitingFor: NotRequired[str | None]
    """The title of the oldest open dialog."""
    dialog: NotRequired[Dialog | None]
    """That dialog, which `dialog/answer` answers with no attachment."""
    doing: NotRequired[str | None]
    """With `all`: the latest call or check of the run that is going on, in a line."""
    checklist: NotRequired[Checklist | None]
    """With `all`: the plan list that this run keeps."""
    verified: NotRequired[bool]
    text: NotRequired[str]
    """The start and the end of the run's answer."""
    error: NotRequired[str | None]
    receipt: NotRequired[Receipt | None]
    conflicts: NotRequired[list[SessionConflict]]


class InboxItems(TypedDict):
    items: list[InboxItem]
    """By `reason`, and then the latest first."""


class ClearParams(TypedDict):
    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name. With none, every item."""
    all: NotRequired[bool]
    """Also dismiss what is `unlanded`, and return the list as with `all`. The work stays in its
    worktree.
    """


class WorktreesParams(TypedDict):
    cwd: NotRequired[str | None]
    """Only those of this folder's repository."""


WorktreeState: TypeAlias = Literal[
    "unchanged",
    "working",
    "unlanded",
    "landed",
    "saved",
    "removed",
    "missing",
]


class WorktreeInfo(TypedDict):
    name: str
    path: str
    branch: str
    project: str
    """The checkout that it was made from."""
    target: NotRequired[str | None]
    """The branch that it lands on."""
    sessionId: NotRequired[str | None]
    """The latest session to work in it."""
    state: WorktreeState
    firstPort: int
    lastPort: int
    bytes: int
    """What its files take on disk, with those in `kept`."""
    used: int
    """When a run or a landing last used it, in Unix milliseconds."""
    kept: NotRequired[str | None]
    """The folder with its files that no commit could hold."""


class WorktreeList(TypedDict):
    worktrees: list[WorktreeInfo]
    """The last used first."""
    warnings: NotRequired[list[str]]
    """One for each that cannot be read."""


class RemoveWorktreeParams(TypedDict):
    worktree: str
    """Its name in the repository of the connection's folder, or its path."""


class ModelsParams(TypedDict):
    """Which models to list, and by whose configuration."""

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    usable: NotRequired[bool]
    """Leave out the models that have a `problem`, which is much quicker."""


class Prices(TypedDict):
    """US dollars for a million tokens."""

    input: float
    output: float
    cacheRead: float
    cacheWrite: float


class ModelInfo(TypedDict):
    provider: str
    id: str
    api: str
    contextWindow: int
    maxTokens: NotRequired[int | None]
    images: bool
    thinkingLevels: list[ThinkingLevel]
    prices: NotRequired[Prices | None]
    """Absent if unknown."""
    problem: NotRequired[str | None]
    """Why it cannot be used, such as a missing key."""
    needsKey: NotRequired[bool]
    """A stored key would mend the `problem`."""


class Health(TypedDict):
    """How a provider has answered since the daemon started."""

    provider: str
    requests: int
    errors: int
    errorsInARow: int
    """0 once a request has succeeded."""
    lastError: NotRequired[str | None]
    firstTokenMs: NotRequired[int | None]
    """The median time to the first token, over the latest 20 replies."""


class Models(TypedDict):
    models: list[ModelInfo]
    current: NotRequired[str | None]
    """`PROVIDER/ID` of the model that a prompt would go to."""
    health: list[Health]
    """Of the providers that this daemon has sent a request to."""
    catalog: str
    """Where the built-in figures come from, and their date."""


class Scope(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class CredentialInfo(TypedDict):
    """Where a provider's key comes from. It never holds the key."""

    provider: str
    source: str
    """Such as `auth.json (command)` or `$OPENAI_API_KEY`."""
    problem: NotRequired[str | None]


class Credentials(TypedDict):
    credentials: list[CredentialInfo]


class SetKeyParams(TypedDict):
    provider: str
    key: str
    """The key itself, or `$VARIABLE`, or `!command`."""


class Changed(TypedDict):
    """A file that a method changed."""

    path: str
    message: str
    """What was done, for a person."""


class ProviderParams(TypedDict):
    provider: str


class LoginStarted(TypedDict):
    loginId: str
    url: str
    """The page for the user to open. It sends the browser back to a port on the daemon's
    machine.
    """


class LoginWaitParams(TypedDict):
    loginId: str
    redirect: NotRequired[str | None]
    """The address that the browser ended at, where it could not reach that port."""


Dimension: TypeAlias = Literal["day", "project", "model", "session"]


class ReportParams(TypedDict):
    by: NotRequired[list[Dimension]]
    """One row for each combination of these. With none, by day."""
    since: NotRequired[str | None]
    """The first day, as `2026-01-31`. Days are those of the frontend's time zone."""
    until: NotRequired[str | None]
    """The last day."""
    timeZone: NotRequired[str | None]
    """An IANA name such as `Europe/Paris`, in place of the connection's `TZ`."""
    project: NotRequired[str | None]
    """Only the sessions of this folder and those below it."""


class ReportRow(TypedDict):
    """It has the dimensions that were asked for."""

    day: NotRequired[str | None]
    project: NotRequired[str | None]
    model: NotRequired[str | None]
    session: NotRequired[str | None]
    requests: NotRequired[int]
    """Replies and summaries that used any tokens."""
    input: NotRequired[int]
    """Prompt tokens that were neither read from the cache nor written to it."""
    output: NotRequired[int]
    cacheRead: NotRequired[int]
    cacheWrite: NotRequired[int]
    cacheHitRate: NotRequired[float]
    """The part of all prompt tokens that came from the cache, from 0 to 1."""
    cost: NotRequired[float | None]
    """US dollars. `null` if any of the tokens have no known price."""
    knownCost: NotRequired[float]
    """The cost of those that have one."""


class Report(TypedDict):
    rows: list[ReportRow]
    total: ReportRow
    warnings: list[str]
    """The files that could not be read."""


class EffectiveValue(TypedDict):
    key: str
    """Such as `retry.maxRetries`."""
    value: Any
    sources: list[str]
    """The files that it comes from. With none, it is the default."""


FindingStatus: TypeAlias = Literal["ok", "warning", "error", "skipped"]


class Finding(TypedDict):
    """One thing that was loaded, was left out or is wrong."""

    status: FindingStatus
    kind: str
    """Such as `settings`, `skill` or `probe`. Later releases add more."""
    message: str
    path: NotRequired[str | None]
    line: NotRequired[int | None]


class EffectiveConfig(TypedDict):
    values: list[EffectiveValue]
    setup: NotRequired[Setup | None]
    """What comes of them with the session's own choices. Absent if no run could start."""
    findings: list[Finding]
    """What is wrong with the files."""


class CheckParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    probe: NotRequired[bool]
    """Also send the model up to six small requests, which are paid for."""


class Findings(TypedDict):
    findings: list[Finding]


class Part(TypedDict):
    kind: str
    """`section`, `file`, `skill`, `tool` or `history`."""
    name: str
    tokens: int
    text: NotRequired[str | None]
    """What is sent. For the history, see `session/context`."""


class Breakdown(TypedDict):
    """The next request, by what it costs. Tokens are estimates: a quarter of the characters."""

    model: NotRequired[str | None]
    """Absent if no model is usable."""
    contextWindow: NotRequired[int | None]
    tokens: int
    """The sum of the parts."""
    countedTokens: NotRequired[int | None]
    """The provider's count at the last reply, plus an estimate of what has been added since."""
    parts: list[Part]
    sections: NotRequired[dict[str, str]]
    """The system prompt's sections, whole."""
    findings: list[Finding]


class RulingParams(TypedDict):
    """Give exactly one of `command`, `read` and `write`."""

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    command: NotRequired[str | None]
    read: NotRequired[str | None]
    write: NotRequired[str | None]


Permission: TypeAlias = Literal["allow", "ask", "deny"]
"""From the mildest to the strictest."""


class Point(TypedDict):
    """One command or file of a call."""

    verdict: Permission
    subject: str
    reason: str
    """It continues a sentence that starts with the subject."""


class Ruling(TypedDict):
    """What the gate says to a call."""

    verdict: Permission
    """The strictest of the points'."""
    points: list[Point]


Extent: TypeAlias = Literal["session", "project"]


class Approval(TypedDict):
    """Something that the user has answered "always" to."""

    id: str
    holdsFor: Extent
    tool: str
    """`bash`, `read`, `write` or another tool's name. `outside` lets a command leave the
    sandbox, and `destroy` lets a file go unsaved.
    """
    subject: str
    isPrefix: bool
    """Whether it covers every command that starts with the subject and asks for no other
    `reasons`.
    """
    reasons: NotRequired[list[str]]


class Approvals(TypedDict):
    approvals: list[Approval]


class RevokeParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    ids: list[str]


class Check(TypedDict):
    """A command that says whether the project is in order."""

    command: str
    """It runs in the session's folder."""
    detected: NotRequired[bool]
    """It was found by the project's files, and no user wrote it."""
    timeoutMs: NotRequired[int | None]
    speltOut: NotRequired[str | None]
    """If it calls scripts of `package.json`, a line that runs them as they are now, whatever
    becomes of that file.
    """


class ProjectCheck(TypedDict):
    check: NotRequired[Check | None]
    """Absent if there is none, if it is switched off, or if the gate would not let it run."""


class SlashCommand(TypedDict):
    name: str
    """Without the slash."""
    description: NotRequired[str]
    argumentHint: NotRequired[str | None]
    path: NotRequired[str | None]
    """The template, skill or extension. A built-in command has none."""
    fromExtension: NotRequired[bool]


class Commands(TypedDict):
    commands: list[SlashCommand]


class CompleteParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    query: NotRequired[str]
    """The start of a name, or some letters of a path. It may begin with `/`, `~/` or `../`."""
    folders: NotRequired[bool]
    """Only folders, and only one step further."""


class Completions(TypedDict):
    paths: list[str]
    """Up to 50, the best first, each in place of the whole query. A folder ends in `/`."""


class SkillInfo(TypedDict):
    name: str
    description: str
    path: str
    offered: bool
    """Whether the model is told of it. If not, only `/skill:NAME` uses it."""


class Skills(TypedDict):
    skills: list[SkillInfo]
    findings: list[Finding]
    """What was left out, and why."""


SkillParams = TypedDict(
    "SkillParams",
    {
        "session": NotRequired[str | None],
        "cwd": NotRequired[str | None],
        "env": NotRequired[dict[str, str] | None],
        "model": NotRequired[str | None],
        "baseUrl": NotRequired[str | None],
        "api": NotRequired[str | None],
        "thinking": NotRequired[ThinkingLevel | None],
        "tools": NotRequired[list[str] | None],
        "ask": NotRequired[list[str] | None],
        "mode": NotRequired[Mode | None],
        "sandbox": NotRequired[Sandbox | None],
        "interactive": NotRequired[bool],
        "profile": NotRequired[str | None],
        "trust": NotRequired[bool | None],
        "name": NotRequired[str | None],
        "overrides": NotRequired[Overrides | None],
        "skill": str,
        "global": NotRequired[bool],
    },
)


class TrustParams(TypedDict):
    folder: str
    """The decision holds for everything below it too."""
    trusted: NotRequired[bool | None]
    """`null` forgets the decision."""


class McpListParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    connect: NotRequired[bool]
    """Also try each server that is not connected."""


McpState: TypeAlias = Literal["unused", "connecting", "connected", "failed"]


class McpServer(TypedDict):
    name: str
    target: str
    """Its program, or its host."""
    path: str
    """The file that it is in."""
    direct: bool
    """Whether it is on from the first request."""
    state: McpState
    tools: NotRequired[int | None]
    """How many it has, if it is connected."""
    error: NotRequired[str | None]


class McpServers(TypedDict):
    servers: list[McpServer]
    findings: list[Finding]
    """Why any were left out."""


McpEditParams = TypedDict(
    "McpEditParams",
    {
        "session": NotRequired[str | None],
        "cwd": NotRequired[str | None],
        "env": NotRequired[dict[str, str] | None],
        "model": NotRequired[str | None],
        "baseUrl": NotRequired[str | None],
        "api": NotRequired[str | None],
        "thinking": NotRequired[ThinkingLevel | None],
        "tools": NotRequired[list[str] | None],
        "ask": NotRequired[list[str] | None],
        "mode": NotRequired[Mode | None],
        "sandbox": NotRequired[Sandbox | None],
        "interactive": NotRequired[bool],
        "profile": NotRequired[str | None],
        "trust": NotRequired[bool | None],
        "name": str,
        "overrides": NotRequired[Overrides | None],
        "entry": NotRequired[dict[str, Any]],
        "global": NotRequired[bool],
    },
)


class McpLoginParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: str
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class FactsParams(TypedDict):
    cwd: NotRequired[str | None]
    """A folder of the project. The connection's unless given."""
    query: NotRequired[str | None]
    """Plain words. The best matches come first, and with none, the latest facts."""
    all: NotRequired[bool]
    """Also those that were superseded."""
    offset: NotRequired[int]


class Fact(TypedDict):
    """Something that a project's sessions are to know."""

    id: int
    """It is never used again."""
    text: str
    why: NotRequired[str | None]
    where: NotRequired[str | None]
    """Where it lives in the project."""
    open: NotRequired[str | None]
    """What is still to be done or decided."""
    sessionId: str
    """The session that it came from."""
    created: str
    """As in RFC 3339."""
    supersededBy: NotRequired[int | None]


class Facts(TypedDict):
    facts: list[Fact]
    nextOffset: NotRequired[int | None]
    """The `offset` of the next page, if there is one."""


class ForgetParams(TypedDict):
    cwd: NotRequired[str | None]
    id: int


class ExtensionInfo(TypedDict):
    """The names of what an extension has registered, or why it is not at work."""

    path: NotRequired[str]
    isPi: NotRequired[bool]
    """It is written for Pi."""
    hooks: NotRequired[list[str]]
    tools: NotRequired[list[str]]
    commands: NotRequired[list[str]]
    flags: NotRequired[list[str]]
    error: NotRequired[str | None]


class ExtensionList(TypedDict):
    extensions: list[ExtensionInfo]
    findings: list[Finding]
    """What was left out, and why."""


class PackageContents(TypedDict):
    """Paths from the package's folder."""

    extensions: NotRequired[list[str]]
    skills: NotRequired[list[str]]
    prompts: NotRequired[list[str]]
    agents: NotRequired[list[str]]
    profiles: NotRequired[list[str]]


class Package(TypedDict):
    source: NotRequired[str]
    """As it is written in the settings."""
    settings: NotRequired[str]
    """The settings file that names it."""
    local: NotRequired[bool]
    path: NotRequired[str | None]
    """Where it is. Absent if it is not installed."""
    revision: NotRequired[str | None]
    """A commit or a version. A path, which is used where it is, has none."""
    contents: NotRequired[PackageContents]
    scripts: NotRequired[list[str]]
    """After a fetch: the install scripts that it and its dependencies have. None has run."""


class Packages(TypedDict):
    packages: list[Package]
    findings: list[Finding]


class FetchParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    source: str
    """`npm:NAME[@VERSION]`, `git:HOST/REPO[@REF]`, a git URL, a packed tarball, or a path."""
    local: NotRequired[bool]
    """It is for the project, and not for the home."""
    locked: NotRequired[bool]
    """Take the revision that is recorded for this source, if there is one."""


class InstallParams(TypedDict):
    scripts: NotRequired[bool]
    """Run the package's `scripts` first."""


class PackageParams(TypedDict):
    """Whose configuration is meant: a session's, or that of one which would start in a folder.
    The options are tried on, and change nothing.
    """

    session: NotRequired[str | None]
    """A path, an id, the start of an id, or a name."""
    cwd: NotRequired[str | None]
    """The connection's folder unless given."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""
    source: str
    """`npm:NAME[@VERSION]`, `git:HOST/REPO[@REF]`, a git URL, a packed tarball, or a path."""
    local: NotRequired[bool]
    """It is for the project, and not for the home."""


class JobLimits(TypedDict):
    turns: NotRequired[int | None]
    """In a session: 40 unless given."""
    sessions: NotRequired[int | None]
    """Unless given, 20 or twice the number of tasks, whichever is more."""
    attempts: NotRequired[int | None]
    """Sessions that end without finishing a task, before it is blocked: 3 unless given."""
    restarts: NotRequired[int | None]
    """Sessions in a row without progress, those cut off by a crash included: 10 unless given."""
    cost: NotRequired[float | None]
    """US dollars."""
    seconds: NotRequired[int | None]
    """Of running. Pauses do not count."""


JobPolicy: TypeAlias = Literal["deny", "allow", "wait"]


class JobParams(TypedDict):
    """What is left out stays as it was. The job stores all of it but `env`, so its `overrides`
    can have only `extensions`, `flags` and `without`.
    """

    file: str
    cwd: NotRequired[str | None]
    """The folder to work in: the connection's unless given. One file is one job in each project."""
    update: NotRequired[bool]
    """Take what the file now says of known tasks, checks and limits. Otherwise only added tasks
    count.
    """
    fresh: NotRequired[bool]
    """Forget the progress and the notes, and start over."""
    limits: NotRequired[JobLimits]
    onAsk: NotRequired[JobPolicy | None]
    """`deny` unless given."""
    commit: NotRequired[bool | None]
    """Make a git commit of each task."""
    writeBack: NotRequired[bool | None]
    """Tell the backlog's tracker how each task stands."""
    resumeAfterSeconds: NotRequired[int | None]
    """Go on this many seconds after a pause for `quota` or `outage`. 0 turns that off."""
    worktree: NotRequired[WorktreeChoice | None]
    """Work in a worktree of the job's own, which `session/land` lands. Only for a job that is
    new.
    """
    parallel: NotRequired[int | None]
    """Work on up to this many tasks at once, from 1 to 8, each in a worktree, and land each."""
    retry: NotRequired[bool]
    """Make the blocked tasks pending again."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class JobSpending(TypedDict):
    sessions: int
    restarts: int
    """The sessions since the last progress."""
    recoveries: int
    """How often it was taken up after its daemon had stopped."""
    cost: float
    """US dollars, subagents included."""
    costUnknown: NotRequired[bool]
    """Some of its tokens have no known price, so `cost` leaves them out."""
    seconds: float


class JobSession(TypedDict):
    taskId: str
    sessionId: str
    cost: float
    """The part of the job's cost that is this session's."""


TaskStatus: TypeAlias = Literal["pending", "done", "blocked"]


class Task(TypedDict):
    id: str
    description: str
    verify: NotRequired[str | None]
    dependsOn: NotRequired[list[str]]
    status: TaskStatus
    checked: NotRequired[bool]
    """Whether a check passed when it was marked done."""
    reason: NotRequired[str | None]
    """Why it is blocked, or what the model said of the finished work."""
    failure: NotRequired[str | None]
    """The start and the end of its check's output, while that fails."""
    denied: NotRequired[list[Denial]]
    """The last 5 calls that were denied in its latest session."""
    attempts: NotRequired[int]
    sessionId: NotRequired[str | None]
    """The latest that worked on it. A task that came as done has none."""
    commit: NotRequired[str | None]
    parent: NotRequired[str | None]
    """The task that it was split from."""
    url: NotRequired[str | None]
    """Its issue, if it comes from a backlog."""


class Job(TypedDict):
    jobId: str
    goal: str
    file: str
    cwd: str
    status: JobStatus
    cause: NotRequired[PauseCause | None]
    """Why it is paused."""
    reason: NotRequired[str | None]
    """Why it has stopped, and after a semicolon what to do next."""
    resumeAt: NotRequired[int | None]
    """When a pause ends by itself. Like `created` and `updated`, in Unix milliseconds."""
    created: int
    updated: int
    limits: JobLimits
    spent: JobSpending
    check: NotRequired[Check | None]
    """For the tasks that have no `verify`."""
    current: NotRequired[JobSession | None]
    """The session that is open."""
    parallel: NotRequired[int | None]
    """How many tasks it works on at once, if each has a worktree."""
    open: NotRequired[list[JobSession]]
    """The open sessions of such a job, in place of `current`."""
    origin: NotRequired[str | None]
    """If `cwd` is in a worktree of the job's own, the folder that the job was started in."""
    tasks: list[Task]
    warnings: NotRequired[list[str]]
    """What the job went on despite."""


class Submitted(TypedDict):
    job: Job
    added: list[str]
    """The ids of the tasks that are new."""
    warnings: list[str]
    """What was not taken from the file."""


class SaveJobParams(TypedDict):
    text: str
    """What a job file holds."""


class SavedJob(TypedDict):
    file: str
    """For `job/run`."""


class Jobs(TypedDict):
    jobs: list[JobState]
    """The latest first."""
    warnings: NotRequired[list[str]]
    """One for each checkpoint that cannot be read."""


class JobSelector(TypedDict):
    job: str
    """An id, the start of one, the job's file, or `.` for the latest of the connection's
    project.
    """


class Reported(TypedDict):
    job: Job
    text: str
    """Markdown, with the notes at its end."""


class ResumeParams(TypedDict):
    """What is left out stays as it was. The job stores all of it but `env`, so its `overrides`
    can have only `extensions`, `flags` and `without`.
    """

    job: str
    """As in `job/status`."""
    recover: NotRequired[bool]
    """Only hand over `env` to a job that a new daemon has recovered. A job that has stopped for
    another cause stays so.
    """
    limits: NotRequired[JobLimits]
    onAsk: NotRequired[JobPolicy | None]
    """`deny` unless given."""
    commit: NotRequired[bool | None]
    """Make a git commit of each task."""
    writeBack: NotRequired[bool | None]
    """Tell the backlog's tracker how each task stands."""
    resumeAfterSeconds: NotRequired[int | None]
    """Go on this many seconds after a pause for `quota` or `outage`. 0 turns that off."""
    worktree: NotRequired[WorktreeChoice | None]
    """Work in a worktree of the job's own, which `session/land` lands. Only for a job that is
    new.
    """
    parallel: NotRequired[int | None]
    """Work on up to this many tasks at once, from 1 to 8, each in a worktree, and land each."""
    retry: NotRequired[bool]
    """Make the blocked tasks pending again."""
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class MilestoneStats(TypedDict):
    openIssues: int
    closedIssues: int
    totalIssues: int
    progress: int
    """In whole percent, rounded down."""


class ProjectActivity(TypedDict):
    """A project's running job, or else its latest."""

    repo: str
    """The backlog's repository or project, or else the name of the project's folder."""
    title: str
    """Of the task in hand, or the next, or else the last."""
    status: JobStatus
    url: NotRequired[str | None]
    """That task's issue."""
    version: NotRequired[str | None]
    """A number such as `v1.2` in `milestone`."""
    milestone: str
    """The title of the milestone or the epic, or else the job's goal."""
    milestoneStats: MilestoneStats
    isNow: bool
    """Whether the job is running."""
    jobId: str
    cwd: str


class Activity(TypedDict):
    projects: list[ProjectActivity]
    """Those that are being worked on first, and then the latest."""


class FrontendTool(TypedDict):
    name: str
    """Up to 64 letters, digits, `_` and `-`."""
    description: str
    parameters: NotRequired[dict[str, Any] | None]
    """A JSON Schema, which each call's arguments are checked against. With none, it takes none."""
    readOnly: NotRequired[bool]
    """It changes nothing, so every mode offers it and none confirms it."""
    timeoutMs: NotRequired[int | None]
    """How long a call may take: 600,000 unless given."""


class RegisterParams(TypedDict):
    sessionId: str
    tools: list[FrontendTool]
    """In place of those that this connection has registered on the session before."""


class OpenDialogParams(TypedDict):
    sessionId: str
    dialogId: NotRequired[str | None]
    """In place of a new id, so that the caller can cancel it with `dialog/answer`."""
    kind: DialogKind
    title: str
    message: NotRequired[str | None]
    """What the question is about, such as the command that would run."""
    options: NotRequired[list[DialogOption]]
    """For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`."""
    prefill: NotRequired[str | None]
    """For `input` and `editor`: the text to start from."""
    timeoutMs: NotRequired[int | None]
    """Counted from the opening. With none, the dialog waits for as long as it takes."""
    callId: NotRequired[str | None]
    """The tool call that waits for this permission."""


class Answer(TypedDict):
    optionId: NotRequired[str | None]
    """For `confirm` and `select`: the `id` of one of the options."""
    text: NotRequired[str | None]
    """For `input` and `editor`. Beside a refused permission, a message for the model."""
    cancelled: NotRequired[bool]
    """Closes the dialog with no answer, which grants nothing."""
    automatic: NotRequired[bool]
    """A policy answered, not a person. Such an answer is never remembered."""


class ResolutionAnswered(TypedDict):
    """How a dialog ended."""

    reason: Literal["answered"]
    answer: Answer


class ResolutionTimedOut(TypedDict):
    """How a dialog ended."""

    reason: Literal["timed_out"]


class ResolutionWithdrawn(TypedDict):
    """Whoever asked no longer needs to know, as after an abort."""

    reason: Literal["withdrawn"]


Resolution: TypeAlias = ResolutionAnswered | ResolutionTimedOut | ResolutionWithdrawn
"""How a dialog ended."""


class AnswerParams(TypedDict):
    sessionId: str
    dialogId: str
    optionId: NotRequired[str | None]
    """For `confirm` and `select`: the `id` of one of the options."""
    text: NotRequired[str | None]
    """For `input` and `editor`. Beside a refused permission, a message for the model."""
    cancelled: NotRequired[bool]
    """Closes the dialog with no answer, which grants nothing."""
    automatic: NotRequired[bool]
    """A policy answered, not a person. Such an answer is never remembered."""


HookName: TypeAlias = Literal[
    "projectTrust",
    "sessionStart",
    "sessionEnd",
    "input",
    "beforeRun",
    "turnStart",
    "context",
    "providerHeaders",
    "providerRequest",
    "providerResponse",
    "toolCall",
    "toolResult",
    "turnEnd",
    "beforeSettle",
    "runEnd",
    "beforeCompaction",
    "beforeMove",
    "afterMove",
    "beforeFork",
    "beforeLeave",
    "modelSelect",
]
"""Each stands for the method `hook/NAME`."""


class Flag(TypedDict):
    name: str
    description: NotRequired[str]


class Registration(TypedDict):
    hooks: NotRequired[list[HookName]]
    tools: NotRequired[list[FrontendTool]]
    """One with a built-in tool's name replaces it."""
    commands: NotRequired[list[SlashCommand]]
    flags: NotRequired[list[Flag]]
    skills: NotRequired[list[str]]
    """Files or folders, as in the `skills` setting."""
    prompts: NotRequired[list[str]]
    checksArguments: NotRequired[bool]
    """It checks its tools' arguments itself, so the daemon does not."""
    members: NotRequired[list[ExtensionInfo]]
    """For a host: what became of each of the `paths`."""


class ExtensionState(TypedDict):
    sessionId: str
    cwd: str
    path: NotRequired[str | None]
    """The session file. It exists from the first prompt on, and never with `noSession`."""
    warnings: NotRequired[list[str]]
    """What was wrong with the file, such as a line that a crash cut short."""
    name: NotRequired[str | None]
    isIdle: bool
    """No turn is under way. It is true in a command or an `input` hook that opens a run."""
    hasQueued: bool
    canAsk: bool
    """Whether a person could answer a dialog."""
    isTrusted: bool
    """Whether the project's own configuration is in force."""
    contextTokens: int
    systemPrompt: str
    setup: NotRequired[Setup | None]
    """Absent if no run could start."""
    tools: list[ToolDefinition]
    """Every tool, active or not."""


class StoreParams(TypedDict):
    customType: str
    """Any name that does not start with `agentd.`."""
    data: NotRequired[Any]


WhenIdle: TypeAlias = Literal["run", "store", "hold"]


class SendParams(TypedDict):
    """Marks a prompt as an extension's."""

    text: NotRequired[str]
    images: NotRequired[list[Image]]
    customType: NotRequired[str | None]
    """With it the prompt is stored as a custom message, and without as the user's."""
    hidden: NotRequired[bool]
    """Frontends do not show the custom message."""
    details: NotRequired[Any]
    delivery: NotRequired[Delivery]
    whenIdle: NotRequired[WhenIdle]
    """What becomes of it in an idle session."""
    mayBeCommand: NotRequired[bool]
    """A text that starts with `/NAME` is a command."""


class Badge(TypedDict):
    """A few words that frontends keep in view."""

    key: str
    text: NotRequired[str | None]
    """With none, the badge goes."""


class ToolChoice(TypedDict):
    tools: list[str]
    """Tools and groups, those of extensions included. All others are switched off."""


class CallOutput(TypedDict):
    callId: str
    text: str


class CompletionParams(TypedDict):
    model: NotRequired[str | None]
    """The session's unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    """Off unless given."""
    system: NotRequired[str]
    messages: NotRequired[list[Message]]


class Trouble(TypedDict):
    message: str
    path: NotRequired[str | None]
    """For a host: which of the `paths` it is about."""


class Error(TypedDict):
    """A JSON-RPC error. Its message names the cause and the next step."""

    code: int
    message: str
    data: NotRequired[Any]
    """For the daemon's errors, an object with the error's `kind`. It has `needsKey` if a stored
    key would mend the error, and may have `plain`: the message without its advice for a
    command line.
    """


class Rejection(TypedDict):
    sessionId: str
    dialogId: str
    error: Error


class Invocation(TypedDict):
    sessionId: str
    """The session that the tool was registered on."""
    callId: str
    name: str
    arguments: dict[str, Any]


class ToolReply(TypedDict):
    text: NotRequired[str]
    images: NotRequired[list[Image]]
    details: NotRequired[Any]
    """For frontends. The model does not see it."""
    isError: NotRequired[bool]
    isFinal: NotRequired[bool]
    """If every result of the turn says so, the model is not asked again."""


class CallParams(TypedDict):
    sessionId: str
    callId: str


class BufferParams(TypedDict):
    sessionId: str
    path: str


class BufferText(TypedDict):
    text: str


class BufferChange(TypedDict):
    sessionId: str
    path: str
    text: str


class EventRunStart(TypedDict):
    type: Literal["run_start"]
    runId: str


class EventTurnStart(TypedDict):
    """A turn is one reply of the model with its tool calls. They count from 1 in each run."""

    type: Literal["turn_start"]
    turn: int


class EventTextDelta(TypedDict):
    type: Literal["text_delta"]
    text: str


class EventThinkingDelta(TypedDict):
    type: Literal["thinking_delta"]
    text: str


class EventToolCallDelta(TypedDict):
    """A piece of the arguments of the reply's call number `index`."""

    type: Literal["tool_call_delta"]
    index: int
    callId: NotRequired[str]
    """As the provider gave it. The stored call has another if this one is empty or repeated."""
    name: str
    text: str


class EventEntry(TypedDict):
    """The entry is in the session file. An assistant message ends the deltas before it."""

    type: Literal["entry"]
    entry: Entry


class EventToolStart(TypedDict):
    type: Literal["tool_start"]
    callId: str
    name: str
    arguments: dict[str, Any]


class EventToolOutput(TypedDict):
    """A preview of what a running tool prints. It may skip; the result's entry is what counts."""

    type: Literal["tool_output"]
    callId: str
    text: str


class EventToolEnd(TypedDict):
    type: Literal["tool_end"]
    callId: str
    isError: bool


class EventRetry(TypedDict):
    """The reply failed, and is asked for again after a wait."""

    type: Literal["retry"]
    attempt: int
    """Which retry this is, from 1."""
    maxAttempts: int
    delayMs: int
    error: str


EventFallback = TypedDict(
    "EventFallback",
    {
        "type": Literal["fallback"],
        "from": str,
        "to": str,
        "error": str,
    },
)


class EventTurnEnd(TypedDict):
    """`usage` includes the turn's failed attempts."""

    type: Literal["turn_end"]
    turn: int
    usage: Usage


class EventVerifyStart(TypedDict):
    """The project's checks have begun. Their output comes as that of the call `verify`."""

    type: Literal["verify_start"]
    command: str


class EventVerifyEnd(TypedDict):
    """All checks of the work as it stands. The `result` is `failed` if any check failed, and
    `passed` only if the work is verified.
    """

    type: Literal["verify_end"]
    result: CheckResult
    command: NotRequired[str | None]
    """The checks' commands as one line. Absent if the project has no check."""
    detail: NotRequired[str | None]
    """For a failure, an excerpt of the first one's output. Otherwise, what was not checked and
    why.
    """
    checks: NotRequired[list[CheckRun]]


class EventRunEnd(TypedDict):
    """Comes exactly once for each `run_start`, whatever went wrong."""

    type: Literal["run_end"]
    runId: str
    outcome: Outcome
    verified: bool
    """Whether the changed code was checked, and every check passed."""
    text: str
    """The text of the run's last reply, if that was not a failed one."""
    output: NotRequired[Any]
    """With an `outputSchema`, the JSON that fits it."""
    error: NotRequired[str | None]
    """Why the outcome is not `done`."""
    providerFault: NotRequired[ProviderFault | None]
    """If the provider ended the run, of what kind its failure was."""
    turns: int
    usage: Usage
    denied: NotRequired[list[Denial]]
    """The calls that were not allowed to run."""
    receipt: NotRequired[Receipt | None]
    """Absent if the run ended before it could ask the model, as a command's does."""
    attempts: NotRequired[list[Attempt]]
    """For a prompt with `attempts`, what came of each."""


CompactionReason: TypeAlias = Literal["manual", "threshold", "overflow"]


class EventCompactionStart(TypedDict):
    type: Literal["compaction_start"]
    reason: CompactionReason


class EventCompactionEnd(TypedDict):
    """With an `error`, the context is as it was."""

    type: Literal["compaction_end"]
    outcome: NotRequired[Compacted | None]
    error: NotRequired[str | None]
    aborted: NotRequired[bool]
    """Whether the `error` is an abort."""


class EventBranchChanged(TypedDict):
    """The active branch now ends at `leafId`, after a move or another program's writing.
    `session/entries` gives the new branch.
    """

    type: Literal["branch_changed"]
    leafId: NotRequired[str | None]


class EventQueue(TypedDict):
    """The whole queue, after any change."""

    type: Literal["queue"]
    prompts: list[QueuedPrompt]


class EventDialogOpen(TypedDict):
    type: Literal["dialog_open"]
    dialog: Dialog


class EventDialogCloseAnswered(TypedDict):
    """How a dialog ended."""

    type: Literal["dialog_close"]
    dialogId: str
    reason: Literal["answered"]
    answer: Answer


class EventDialogCloseTimedOut(TypedDict):
    """How a dialog ended."""

    type: Literal["dialog_close"]
    dialogId: str
    reason: Literal["timed_out"]


class EventDialogCloseWithdrawn(TypedDict):
    """Whoever asked no longer needs to know, as after an abort."""

    type: Literal["dialog_close"]
    dialogId: str
    reason: Literal["withdrawn"]


class EventNotice(TypedDict):
    type: Literal["notice"]
    level: Level
    message: str


class EventStatus(TypedDict):
    type: Literal["status"]
    status: Status


class EventShell(TypedDict):
    """The user's own commands that are running, after any change. They print as the call
    `shell`.
    """

    type: Literal["shell"]
    commands: list[str]


class EventBadge(TypedDict):
    """A few words that frontends keep in view."""

    type: Literal["badge"]
    key: str
    text: NotRequired[str | None]
    """With none, the badge goes."""


class EventExtensionsChanged(TypedDict):
    """The session's extensions have started or changed, and with them perhaps its commands."""

    type: Literal["extensions_changed"]


class EventQuit(TypedDict):
    """An extension asks the frontends that a person has open to end. The session stays."""

    type: Literal["quit"]


class EventDeleted(TypedDict):
    """The session is in the trash, and no event follows."""

    type: Literal["deleted"]


Event: TypeAlias = (
    EventRunStart
    | EventTurnStart
    | EventTextDelta
    | EventThinkingDelta
    | EventToolCallDelta
    | EventEntry
    | EventToolStart
    | EventToolOutput
    | EventToolEnd
    | EventRetry
    | EventFallback
    | EventTurnEnd
    | EventVerifyStart
    | EventVerifyEnd
    | EventRunEnd
    | EventCompactionStart
    | EventCompactionEnd
    | EventBranchChanged
    | EventQueue
    | EventDialogOpen
    | EventDialogCloseAnswered
    | EventDialogCloseTimedOut
    | EventDialogCloseWithdrawn
    | EventNotice
    | EventStatus
    | EventShell
    | EventBadge
    | EventExtensionsChanged
    | EventQuit
    | EventDeleted
)


class SessionEvent(TypedDict):
    sessionId: str
    seq: int
    """One more than the event before. A merged delta has the last number that it covers."""
    firstSeq: NotRequired[int | None]
    """On a merged delta, the first number that it covers."""
    event: Event


class InboxChange(TypedDict):
    sessionId: str
    item: NotRequired[InboxItem | None]
    """Absent once the session has left the inbox."""


class Launch(TypedDict):
    """One process serves one session."""

    sessionId: str
    cwd: str
    home: str
    """The daemon's home."""
    paths: list[str]
    """The extension's own file, or for a host those that it is to load."""
    flags: dict[str, Any]
    """What the user gave for the flags of all extensions: a string, or `true`."""
    timeoutMs: int
    """How long a hook may take. Time in a dialog or in `extension/complete` does not count."""
    isInspection: bool
    """It is only being listed: no hook follows, and there may be no such session."""


class CommandCall(TypedDict):
    callId: str
    """For `tool/cancel`."""
    name: str
    arguments: str
    """The rest of the line."""


class CommandReply(TypedDict):
    text: NotRequired[str]
    """Shown to the user. The model does not see it."""


class HookCancelled(TypedDict):
    hook: HookName
    requestId: int
    """The `id` of its request."""


class TrustHook(TypedDict):
    folder: str


class TrustDecision(TypedDict):
    trusted: NotRequired[bool | None]
    """With none, the next extension or the user decides."""
    remember: NotRequired[bool]
    """It holds for later sessions too."""


class SessionHook(TypedDict):
    isReload: bool
    """The session goes on, and the extension is being started again."""


class InputHook(TypedDict):
    text: str
    images: list[Image]
    delivery: NotRequired[Delivery | None]
    """Absent if the prompt opens a run."""
    fromExtension: bool


class InputChange(TypedDict):
    text: NotRequired[str | None]
    images: NotRequired[list[Image] | None]
    handled: NotRequired[bool]
    """The model is not given the prompt."""


class RunHook(TypedDict):
    prompt: str
    images: list[Image]
    systemPrompt: str
    sections: dict[str, str]
    """The parts that it is joined from."""
    tools: list[str]
    skills: list[SkillInfo]


class Injection(TypedDict):
    """Marks a prompt as an extension's."""

    text: NotRequired[str]
    images: NotRequired[list[Image]]
    customType: NotRequired[str | None]
    """With it the prompt is stored as a custom message, and without as the user's."""
    hidden: NotRequired[bool]
    """Frontends do not show the custom message."""
    details: NotRequired[Any]


class RunChange(TypedDict):
    """It holds for this run. The same change on each run keeps the provider's cache."""

    systemPrompt: NotRequired[str | None]
    """In place of the whole prompt. `sections` are applied after it."""
    sections: NotRequired[dict[str, str | None]]
    """Sets sections by name. `null` deletes one."""
    messages: NotRequired[list[Injection]]
    """Stored after the prompt."""


class TurnHook(TypedDict):
    turn: int
    """From 1 in each run."""
    reply: NotRequired[AssistantMessage | None]
    """At the turn's end."""


class ContextHook(TypedDict):
    messages: list[Message]
    """Those with the role `system` record changes of the prompt. Changing them has no effect."""


class ContextChange(TypedDict):
    messages: NotRequired[list[Message] | None]
    """For this request only."""


class HeadersHook(TypedDict):
    model: str
    headers: dict[str, str]
    """Without those that hold a key."""


class HeadersChange(TypedDict):
    headers: NotRequired[dict[str, str | None]]
    """Sets headers by name. `null` deletes one."""


class PayloadHook(TypedDict):
    model: str
    payload: dict[str, Any]
    """In the provider's own format."""


class PayloadChange(TypedDict):
    payload: NotRequired[dict[str, Any] | None]


class ResponseHook(TypedDict):
    model: str
    status: int
    headers: dict[str, str]


class CallHook(TypedDict):
    callId: str
    name: str
    arguments: dict[str, Any]
    bySubagent: bool


class CallChange(TypedDict):
    """Any other key is an error, and so blocks the call: it may be a misspelt `block`."""

    block: NotRequired[str | None]
    """The call does not run, and the model is given this reason."""
    arguments: NotRequired[dict[str, Any] | None]
    """The gate judges these."""


class ResultHook(TypedDict):
    callId: str
    name: str
    arguments: dict[str, Any]
    bySubagent: bool
    content: list[Block]
    details: NotRequired[Any]
    isError: bool


class ResultChange(TypedDict):
    content: NotRequired[list[Block] | None]
    details: NotRequired[Any]
    isError: NotRequired[bool | None]


class Continuation(TypedDict):
    messages: NotRequired[list[Injection]]
    """With any, the run goes on and the model answers them."""


class CompactionHook(TypedDict):
    reason: CompactionReason
    instructions: NotRequired[str | None]
    previousSummary: NotRequired[str | None]
    messages: list[Message]
    """Those that the summary is to replace."""
    firstKeptEntryId: str
    tokensBefore: int


class Intervention(TypedDict):
    cancel: NotRequired[bool]
    summary: NotRequired[str | None]
    """For a compaction, or a move with `summarize`: this is used, and no model is asked."""


class MoveHook(TypedDict):
    fromId: NotRequired[str | None]
    """`null` is the very start."""
    toId: NotRequired[str | None]
    summarize: bool
    """The user wants a summary of the branch that is left."""


class ForkHook(TypedDict):
    entryId: NotRequired[str | None]
    """The user message that a fork ends before, or the leaf of a clone."""
    isClone: bool


class ModelHook(TypedDict):
    model: str
    """`PROVIDER/ID`."""
    thinking: ThinkingLevel
    previousModel: NotRequired[str | None]
    previousThinking: NotRequired[ThinkingLevel | None]


class CreateOptions(TypedDict):
    """The keyword arguments that stand for `CreateParams`."""

    fork: NotRequired[str | None]
    """Start as a copy of this session, with all its branches."""
    id: NotRequired[str | None]
    """In place of a new id: up to 128 letters, digits, `_`, `-` and `.`. Not with `fork`."""
    path: NotRequired[str | None]
    """Its file, which must not exist yet, in place of one in the sessions' folder. Not with
    `fork`.
    """
    parentSession: NotRequired[str | None]
    """A session file to name in the header as the one that this follows. Not with `fork`."""
    noSession: NotRequired[bool]
    """Write no file and keep no ledger. The session ends when it is unloaded."""
    worktree: NotRequired[WorktreeChoice | None]
    """Work in a new git worktree of the folder's repository, on the branch `agentd/NAME`."""
    withChanges: NotRequired[bool]
    """The worktree starts with the folder's uncommitted changes. They do not land with its work."""
    target: NotRequired[str | None]
    """The branch that the worktree starts from and lands on, in place of the one that is checked
    out.
    """
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class OpenOptions(TypedDict):
    """The keyword arguments that stand for `OpenParams`."""

    keepEnv: NotRequired[bool]
    """Give the session this frontend's environment only if it has none, as after the daemon has
    stopped.
    """
    env: NotRequired[dict[str, str] | None]
    """The whole environment of the session's tools, in place of the daemon's. Never stored."""
    model: NotRequired[str | None]
    """`PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`."""
    baseUrl: NotRequired[str | None]
    """A server that has the model, such as `http://127.0.0.1:8080/v1`."""
    api: NotRequired[str | None]
    """The API that `baseUrl` speaks: `openai-completions` unless given."""
    thinking: NotRequired[ThinkingLevel | None]
    tools: NotRequired[list[str] | None]
    """The active tools and groups, in place of the default ones. `+name` and `-name` adjust
    them. It holds at once, even in mid-run.
    """
    ask: NotRequired[list[str] | None]
    """Rules that ask, beside those of the `permissions` setting. The session keeps them."""
    mode: NotRequired[Mode | None]
    """The session keeps it. It holds at once, even in mid-run."""
    sandbox: NotRequired[Sandbox | None]
    """The session keeps it. Where it cannot be enforced, it is refused."""
    interactive: NotRequired[bool]
    """Says that a person starts the session, so that the model is given `ask_user`."""
    profile: NotRequired[str | None]
    """One of the `profiles` setting, or `none`. The session keeps it."""
    trust: NotRequired[bool | None]
    """Whether to load the project's own configuration, whatever `trust.json` says. Never stored."""
    name: NotRequired[str | None]
    overrides: NotRequired[Overrides | None]
    """Laid over the configuration files, and over earlier overrides. Never stored."""


class PromptOptions(TypedDict):
    """The keyword arguments that stand for `PromptParams`."""

    promptId: NotRequired[str | None]
    """In place of a new id: up to 64 letters, digits and `-`. A prompt that is sent again under
    the same id, as after a lost reply, is not taken twice.
    """
    attachments: NotRequired[list[str]]
    """Texts that go ahead of `text`, such as files. None of them is read as a command."""
    images: NotRequired[list[Image]]
    delivery: NotRequired[Delivery]
    maxTurns: NotRequired[int | None]
    """Ends the run with outcome `limit` after this many turns. It applies only to a run that
    this prompt starts.
    """
    maxCost: NotRequired[float | None]
    """The same for US dollars, in place of the setting `budget.run.cost`."""
    maxTokens: NotRequired[int | None]
    """The same for tokens, cached ones included."""
    outputSchema: NotRequired[dict[str, Any] | None]
    """A JSON Schema. The run has to end in JSON that fits it, or fails. It needs an idle
    session.
    """
    onAsk: NotRequired[Policy | None]
    """Has the daemon answer the dialogs of the work on this prompt, so that none opens."""
    keepOutcome: NotRequired[bool]
    """Store how the run ends, so that `lastRun` has it even after the daemon has stopped."""
    skipVerify: NotRequired[bool]
    """The project's check does not run in a run that this prompt starts, as the frontend has its
    own.
    """
    hold: NotRequired[bool]
    """Start no run: in an idle session it waits, and goes ahead of the next prompt."""
    attempts: NotRequired[AttemptParams | None]
    """Try the prompt several times at once, and apply the best attempt. It needs an idle
    session.
    """


class AbortOptions(TypedDict):
    """The keyword arguments that stand for `AbortParams`."""

    only: NotRequired[Work | None]
    """Stop only this, and leave the queue as it is."""


class AskOptions(TypedDict):
    """The keyword arguments that stand for `OpenDialogParams`."""

    kind: DialogKind
    title: str
    message: NotRequired[str | None]
    """What the question is about, such as the command that would run."""
    options: NotRequired[list[DialogOption]]
    """For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`."""
    prefill: NotRequired[str | None]
    """For `input` and `editor`: the text to start from."""
    timeoutMs: NotRequired[int | None]
    """Counted from the opening. With none, the dialog waits for as long as it takes."""
    callId: NotRequired[str | None]
    """The tool call that waits for this permission."""


class SendOptions(TypedDict):
    """The keyword arguments that stand for `SendParams`."""

    images: NotRequired[list[Image]]
    customType: NotRequired[str | None]
    """With it the prompt is stored as a custom message, and without as the user's."""
    hidden: NotRequired[bool]
    """Frontends do not show the custom message."""
    details: NotRequired[Any]
    delivery: NotRequired[Delivery]
    whenIdle: NotRequired[WhenIdle]
    """What becomes of it in an idle session."""
    mayBeCommand: NotRequired[bool]
    """A text that starts with `/NAME` is a command."""
