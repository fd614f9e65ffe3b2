//! The method table. Dispatch, the Rust client and the schemas all come from it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::*;

pub trait Method: 'static {
    const NAME: &'static str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

/// A handler of `M`. [`route_all`] asks for one of each of the daemon's methods.
#[doc(hidden)]
pub trait Serves<M: Method> {
    /// Whether it goes on beside the messages after it.
    const IS_SLOW: bool;

    fn serve(
        self: Arc<Self>,
        params: M::Params,
    ) -> impl Future<Output = Result<M::Result, Error>> + Send + 'static;
}

/// Takes the handlers that `C` has.
#[doc(hidden)]
pub trait Routes<C> {
    fn serving<M: Method>(self) -> Self
    where
        C: Serves<M>;
}

/// Is told of each method, in the order of the table.
pub(crate) trait Describe {
    fn add<M: Method>(&mut self, served_by: &str, description: &str);
}

macro_rules! methods {
    ("daemon" { $($(#[doc = $doc:literal])+ $method:ident = $name:literal ($params:ty) -> $result:ty;)+ }
     $($others:tt)+) => {
        declare! { "daemon" { $($(#[doc = $doc])+ $method = $name ($params) -> $result;)+ } $($others)+ }

        /// Routes every method of the daemon, so a context that lacks a handler does not compile.
        #[doc(hidden)]
        pub fn route_all<C, R: Routes<C>>(router: R) -> R
        where
            C: Sized $(+ Serves<$method>)+,
        {
            router$(.serving::<$method>())+
        }
    };
}

macro_rules! declare {
    ($($side:literal {
        $($(#[doc = $doc:literal])+ $method:ident = $name:literal ($params:ty) -> $result:ty;)+
    })+) => {
        $($(
            $(#[doc = $doc])+
            pub struct $method;

            impl Method for $method {
                const NAME: &'static str = $name;
                type Params = $params;
                type Result = $result;
            }
        )+)+

        pub(crate) fn describe(document: &mut impl Describe) {
            $($(document.add::<$method>($side, concat!($($doc),+).trim());)+)+
        }
    };
}

methods! {
    "daemon" {
        /// Checks the protocol version and names the daemon. Optional.
        Initialize = "initialize" (InitializeParams) -> DaemonInfo;
        /// Returns the OpenRPC document of this protocol.
        Discover = "rpc.discover" (Empty) -> Object;
        /// Reports the daemon and its loaded sessions.
        DaemonStatus = "daemon/status" (Empty) -> DaemonState;
        /// As `daemon/status`, and then sends `session/status` or `job/changed` on every change.
        DaemonWatch = "daemon/watch" (Empty) -> DaemonState;
        /// Shuts the daemon down in order, as SIGTERM does.
        DaemonShutdown = "daemon/shutdown" (Empty) -> DaemonInfo;
        /// Hands all work over to the installed program between turns, and returns once that serves. The connection stays open.
        DaemonRestart = "daemon/restart" (RestartParams) -> DaemonInfo;
        /// Switches the web UI on, unless it is on, and returns its link. Its sessions get this connection's `cwd` and `env`.
        WebStart = "web/start" (WebParams) -> WebLink;
        /// Switches it off, and closes its connections. The next link has a new token.
        WebStop = "web/stop" (Empty) -> Empty;
        /// Makes a one-time code that pairs a device with the web UI, which must be on.
        WebPair = "web/pair" (Empty) -> Pairing;
        /// Lists the paired devices.
        WebDevices = "web/devices" (Empty) -> DeviceList;
        /// Unpairs devices, closes their connections and voids unused codes. Returns those that it revoked.
        WebRevoke = "web/revoke" (RevokeDeviceParams) -> DeviceList;
        /// Sends a test message to each URL of the `notify` setting.
        NotifyTest = "notify/test" (Empty) -> NotifyAttempts;

        /// Starts a session in a folder. Does not attach.
        SessionCreate = "session/create" (CreateParams) -> Opened;
        /// Loads a stored session, or finds it loaded. Does not attach.
        SessionOpen = "session/open" (OpenParams) -> Opened;
        /// Changes what a session works with. A new model, level, mode or choice of tools holds
        /// at once, even in mid-run. What a run cannot take up, such as a profile or a sandbox, needs an idle session.
        SessionConfigure = "session/configure" (ConfigureParams) -> Setup;
        /// Lists stored sessions.
        SessionList = "session/list" (ListParams) -> Listing;
        /// Returns a snapshot, and then sends every later event.
        SessionAttach = "session/attach" (AttachParams) -> Snapshot;
        /// Stops the session's events and dialogs on this connection. A run goes on. An idle
        /// session with no other frontend is unloaded.
        SessionDetach = "session/detach" (SessionParams) -> Empty;
        /// Pages back through the active branch.
        SessionEntries = "session/entries" (EntriesParams) -> History;
        /// Starts a run, or joins the queue of the one going on. Replies once the prompt is on disk.
        /// A text that starts with `/NAME` is a command; `commands/list` has them.
        SessionPrompt = "session/prompt" (PromptParams) -> Accepted;
        /// Replies after the `run_end` of the run that takes a prompt, with that end as it concerns the prompt.
        PromptWait = "prompt/wait" (WaitParams) -> RunEnd;
        /// Stops the run without waiting for it, and hands back the queued prompts.
        SessionAbort = "session/abort" (AbortParams) -> Prompts;
        /// Shows a notice in the session's frontends.
        SessionNotify = "session/notify" (NotifyParams) -> Empty;
        /// Runs a shell command of the user's, and records it in the session.
        SessionShell = "session/shell" (ShellParams) -> ShellRan;
        /// Replaces old history in the model's context with a summary. No entry is deleted.
        SessionCompact = "session/compact" (CompactParams) -> Compacted;

        /// Shows the session's tree.
        SessionTree = "session/tree" (TreeParams) -> Tree;
        /// Sets or clears an entry's label.
        SessionLabel = "session/label" (LabelParams) -> Empty;
        /// Continues after another entry, or just before it if it is a user message.
        SessionGoto = "session/goto" (GotoParams) -> Moved;
        /// Takes back the latest move, run, revert or compaction of the active branch, with the
        /// session's own changes to files.
        SessionUndo = "session/undo" (UndoParams) -> Moved;
        /// Takes back the latest undo.
        SessionRedo = "session/redo" (UndoParams) -> Moved;
        /// Says which files an undo, a redo or a goto would touch. Nothing changes.
        SessionPreview = "session/preview" (PreviewParams) -> MovePreview;
        /// Shows each attempt of the active branch's latest prompt that had some, with its changes.
        SessionAttempts = "session/attempts" (Selector) -> Attempts;
        /// Takes one tool call's changes out of the files, keeps the later ones, and tells the model.
        SessionRevert = "session/revert" (RevertParams) -> Restored;
        /// Shows what the session, or its last run, has changed in files.
        SessionChanges = "session/changes" (ChangesParams) -> Changes;
        /// Shows how the files that the session has changed differ between two points.
        SessionDiff = "session/diff" (DiffParams) -> Diff;
        /// Lists the session's restores, with the files that each replaced.
        SessionReplaced = "session/replaced" (Selector) -> Restores;
        /// Brings back what a restore replaced. The conversation stays where it is.
        SessionRecover = "session/recover" (RecoverParams) -> Restored;
        /// Writes the changes of one or more sessions into a new folder, as files before and after.
        SessionExtract = "session/extract" (ExtractParams) -> Extracted;
        /// Takes those changes out of chosen files, as a restore. On a clash nothing changes.
        SessionWithdraw = "session/withdraw" (WithdrawParams) -> Restored;
        /// Runs a check over the session's steps in a scratch copy, and names the first after which it fails.
        SessionBisect = "session/bisect" (BisectParams) -> Culprit;
        /// Merges the work of the session's worktree with its target branch, checks the result, and only then moves the branch.
        SessionLand = "session/land" (LandParams) -> Landing;
        /// Takes the session's last landing off the target branch. Its work can then land again.
        SessionUnland = "session/unland" (UnlandParams) -> Landing;
        /// Copies the way to a user message into a new session.
        SessionFork = "session/fork" (ForkParams) -> Forked;
        /// Copies the active branch into a new session.
        SessionClone = "session/clone" (CloneParams) -> Opened;

        /// Asks the session's extensions whether a frontend may switch to another. A refusal is the error `cancelled`.
        SessionLeave = "session/leave" (LeaveParams) -> Empty;

        /// Pages through the session's file.
        SessionLog = "session/log" (LogParams) -> LogPage;
        /// Returns the messages that the active branch gives.
        SessionContext = "session/context" (Selector) -> Messages;
        /// Counts messages, tokens and cost.
        SessionStats = "session/stats" (Selector) -> Stats;
        /// Returns the whole session as a file's content, without the daemon's keys.
        SessionExport = "session/export" (ExportParams) -> Exported;
        /// Sets or clears the session's name.
        SessionRename = "session/rename" (RenameParams) -> Empty;
        /// Moves an idle session to the trash.
        SessionDelete = "session/delete" (Selector) -> Opened;
        /// Brings a session back from the trash.
        SessionRestore = "session/restore" (Selector) -> Opened;

        /// Lists the prompts that wait.
        QueueList = "queue/list" (SessionParams) -> Prompts;
        /// Empties the queue and hands back what it held.
        QueueClear = "queue/clear" (SessionParams) -> Prompts;

        /// Shows the session's changes by file and hunk, and the comments on them.
        ReviewShow = "review/show" (Selector) -> Review;
        /// Stores a comment on a line. The agent is not told yet.
        ReviewComment = "review/comment" (CommentParams) -> Comment;
        /// Takes a comment back.
        ReviewRemove = "review/remove" (RemoveCommentParams) -> Empty;
        /// Gives the agent all comments that it has not had, as one prompt.
        ReviewSend = "review/send" (SendCommentsParams) -> Accepted;
        /// Takes the session's changes to a file, or one hunk of them, out of the files, and tells the model.
        ReviewReject = "review/reject" (RejectParams) -> Restored;
        /// Lists the sessions of all projects that wait for the user, have failed, or have finished unseen.
        InboxList = "inbox/list" (InboxParams) -> InboxItems;
        /// As `inbox/list`, and then sends `inbox/changed` on every change.
        InboxWatch = "inbox/watch" (InboxParams) -> InboxItems;
        /// Marks items as seen, and returns those that are left. A blocked session stays.
        InboxClear = "inbox/clear" (ClearParams) -> InboxItems;
        /// Lists the worktrees of the home, with their sizes.
        WorktreesList = "worktrees/list" (WorktreesParams) -> WorktreeList;
        /// Saves a worktree's unlanded work on its branch, and removes its folder.
        WorktreesRemove = "worktrees/remove" (RemoveWorktreeParams) -> WorktreeInfo;
        /// Lists the known models, or only the usable ones, and how each provider has been answering.
        ModelsList = "models/list" (ModelsParams) -> Models;
        /// Says where each provider's key comes from.
        AuthList = "auth/list" (Scope) -> Credentials;
        /// Stores a provider's key in `auth.json`.
        AuthSet = "auth/set" (SetKeyParams) -> Changed;
        /// Takes a provider's key out of `auth.json`.
        AuthRemove = "auth/remove" (ProviderParams) -> Changed;
        /// Starts a login with a provider's subscription. Only `openai` has one.
        AuthLogin = "auth/login" (ProviderParams) -> LoginStarted;
        /// Ends that login, here and at the provider.
        AuthLogout = "auth/logout" (ProviderParams) -> Changed;
        /// Waits until a login that has been started is done.
        LoginWait = "login/wait" (LoginWaitParams) -> Changed;
        /// Sums tokens and cost over the session files.
        UsageReport = "usage/report" (ReportParams) -> Report;

        /// Shows each effective setting and the file that it comes from.
        ConfigShow = "config/show" (Scope) -> EffectiveConfig;
        /// Reports what was loaded, what was left out and what is wrong.
        ConfigCheck = "config/check" (CheckParams) -> Findings;
        /// Shows the next request by what each part of it costs.
        ContextShow = "context/show" (Scope) -> Breakdown;
        /// Says what the gate would make of a command or a file, and why. Nothing runs.
        PermissionsCheck = "permissions/check" (RulingParams) -> Ruling;
        /// Lists what the user has answered "always" to, in the project and in the session if one is named.
        PermissionsList = "permissions/list" (Scope) -> Approvals;
        /// Takes such answers back, and returns them.
        PermissionsRevoke = "permissions/revoke" (RevokeParams) -> Approvals;
        /// Names the check of a folder's project. Nothing runs.
        VerifyShow = "verify/show" (Scope) -> ProjectCheck;
        /// Lists the slash commands that `session/prompt` takes.
        CommandsList = "commands/list" (Scope) -> Commands;
        /// Completes a path that is being typed.
        FilesComplete = "files/complete" (CompleteParams) -> Completions;
        /// Lists the skills that are in force.
        SkillsList = "skills/list" (Scope) -> Skills;
        /// Names a skill's path in the settings, or switches a removed skill on again.
        SkillsAdd = "skills/add" (SkillParams) -> Changed;
        /// Switches a skill off in the settings. Its files stay.
        SkillsRemove = "skills/remove" (SkillParams) -> Changed;
        /// Remembers whether a folder's own configuration may be loaded.
        ProjectTrust = "project/trust" (TrustParams) -> Changed;

        /// Lists the MCP servers that are in force. For a loaded session, each has its present state.
        McpList = "mcp/list" (McpListParams) -> McpServers;
        /// Adds a server to `mcp.json`.
        McpAdd = "mcp/add" (McpEditParams) -> Changed;
        /// Takes a server out of `mcp.json`.
        McpRemove = "mcp/remove" (McpEditParams) -> Changed;
        /// Starts a login at an MCP server. `login/wait` waits for its end.
        McpLogin = "mcp/login" (McpLoginParams) -> LoginStarted;
        /// Deletes an MCP server's tokens.
        McpLogout = "mcp/logout" (McpLoginParams) -> Changed;
        /// Lists or searches what a project's sessions have remembered.
        MemorySearch = "memory/search" (FactsParams) -> Facts;
        /// Deletes a fact for good, and returns it.
        MemoryForget = "memory/forget" (ForgetParams) -> Fact;

        /// Says what each extension has registered. Those that are not running are started and ended for it.
        ExtensionsList = "extensions/list" (Scope) -> ExtensionList;
        /// Installs, with npm, the packages that Pi's extensions import.
        ExtensionsSetup = "extensions/setup" (Scope) -> Changed;
        /// Lists the packages that the settings name.
        PackagesList = "packages/list" (Scope) -> Packages;
        /// Downloads a package and says what it would add. It is kept until this connection's next fetch or its end.
        PackagesFetch = "packages/fetch" (FetchParams) -> Package;
        /// Installs what this connection has fetched, in place of any other revision.
        PackagesInstall = "packages/install" (InstallParams) -> Changed;
        /// Takes a package out of the settings, and deletes what was downloaded.
        PackagesRemove = "packages/remove" (PackageParams) -> Changed;

        /// Starts the job of a file, or resumes it with any tasks that were added. Replies once that is on disk.
        JobRun = "job/run" (JobParams) -> Submitted;
        /// Checks a job's text and keeps it as a file in the home, for a frontend that cannot write one.
        JobSave = "job/save" (SaveJobParams) -> SavedJob;
        /// Lists the jobs of the home.
        JobList = "job/list" (Empty) -> Jobs;
        /// Returns a job with its tasks.
        JobShow = "job/status" (JobSelector) -> Job;
        /// The same with a report for people.
        JobReport = "job/report" (JobSelector) -> Reported;
        /// Stops a job for now, and replies when its session has ended.
        JobPause = "job/pause" (JobSelector) -> Job;
        /// Lets a job go on, in this connection's environment. Its file is not read.
        JobResume = "job/resume" (ResumeParams) -> Job;
        /// As `job/pause`, for good. What it has changed stays.
        JobCancel = "job/cancel" (JobSelector) -> Job;
        /// Sums up the jobs by project, for dashboards. It asks no tracker.
        JobActivity = "job/activity" (Empty) -> Activity;

        /// Gives the session tools that this connection serves, until it detaches or closes.
        ToolsRegister = "tools/register" (RegisterParams) -> Empty;

        /// Puts a question to the session's frontends, and replies when it is resolved.
        DialogOpen = "dialog/open" (OpenDialogParams) -> Resolution;
        /// Answers an open dialog, as a response to `dialog/ask` does.
        DialogAnswer = "dialog/answer" (AnswerParams) -> Empty;

        /// For an extension: replaces what it has registered. It holds from the next request on.
        ExtensionRegister = "extension/register" (Registration) -> Empty;
        /// For an extension: its session as it stands.
        ExtensionStatus = "extension/state" (Empty) -> ExtensionState;
        /// For an extension: appends a `custom` entry, which the model never sees.
        ExtensionStore = "extension/store" (StoreParams) -> Empty;
        /// For an extension: gives the model a message.
        ExtensionSend = "extension/send" (SendParams) -> Accepted;
        /// For an extension: sets or clears a badge.
        ExtensionBadge = "extension/badge" (Badge) -> Empty;
        /// For an extension: chooses the active tools, from the next request on.
        ExtensionTools = "extension/tools" (ToolChoice) -> Empty;
        /// For an extension: shows frontends some of what a call of its tool prints.
        ExtensionOutput = "extension/output" (CallOutput) -> Empty;
        /// For an extension: asks a model, outside the conversation. The session records the cost.
        ExtensionComplete = "extension/complete" (CompletionParams) -> AssistantMessage;
        /// For an extension: tells frontends and `config/check` of a fault.
        ExtensionReport = "extension/report" (Trouble) -> Empty;
        /// For an extension: starts all of the session's extensions again, once it is idle.
        ExtensionReload = "extension/reload" (Empty) -> Empty;
        /// For an extension: sends the event `quit`, once the session is idle.
        ExtensionQuit = "extension/quit" (Empty) -> Empty;
    }
    "frontend" {
        /// Asks a frontend that attached with `dialogs`. An error leaves the dialog to the others.
        DialogAsk = "dialog/ask" (Dialog) -> Answer;
        /// This frontend's response to `dialog/ask` came too late or does not fit the question.
        DialogRejected = "dialog/rejected" (Rejection) -> ();
        /// Calls a tool that this frontend registered. An error is the call's result.
        ToolInvoke = "tool/call" (Invocation) -> ToolReply;
        /// The call was aborted or timed out, and nobody waits for its response.
        ToolCancel = "tool/cancel" (CallParams) -> ();
        /// Asks a frontend that attached with `buffers` for a file as its user sees it. On an error the disk is used.
        BufferRead = "buffer/read" (BufferParams) -> BufferText;
        /// Has it replace a file's text. An error fails the tool call.
        BufferWrite = "buffer/write" (BufferChange) -> Empty;
        /// An event of an attached session.
        EventSent = "session/event" (SessionEvent) -> ();
        /// The feed that `daemon/watch` starts.
        StatusChanged = "session/status" (SessionState) -> ();
        /// The same feed, for each checkpoint of a job.
        JobChanged = "job/changed" (JobState) -> ();
        /// The feed that `inbox/watch` starts.
        InboxChanged = "inbox/changed" (InboxChange) -> ();
    }
    "extension" {
        /// The first request that an extension gets. Its tools are called as a frontend's are.
        ExtensionStart = "extension/start" (Launch) -> Registration;
        /// Carries out a command that it registered. An error is shown to the user.
        CommandRun = "command/run" (CommandCall) -> CommandReply;
        /// The hook was aborted or timed out, and nobody waits for its response.
        HookCancel = "hook/cancel" (HookCancelled) -> ();

        /// Before the user is asked whether to trust the project. The project's own extensions have no say.
        OnProjectTrust = "hook/projectTrust" (TrustHook) -> TrustDecision;
        /// Once, before any hook below.
        OnSessionStart = "hook/sessionStart" (SessionHook) -> Empty;
        /// Before the extension's input is closed.
        OnSessionEnd = "hook/sessionEnd" (SessionHook) -> Empty;
        /// When a prompt is about to enter the conversation.
        OnInput = "hook/input" (InputHook) -> InputChange;
        /// Before the prompt that opens a run is stored.
        OnBeforeRun = "hook/beforeRun" (RunHook) -> RunChange;
        /// Before each turn.
        OnTurnStart = "hook/turnStart" (TurnHook) -> Empty;
        /// Before each attempt at a reply.
        OnContext = "hook/context" (ContextHook) -> ContextChange;
        /// Before a request goes to the provider.
        OnProviderHeaders = "hook/providerHeaders" (HeadersHook) -> HeadersChange;
        /// The same, for its body.
        OnProviderRequest = "hook/providerRequest" (PayloadHook) -> PayloadChange;
        /// When the provider's response begins.
        OnProviderResponse = "hook/providerResponse" (ResponseHook) -> Empty;
        /// Before the gate judges a call. If this hook fails, the call is blocked.
        OnToolCall = "hook/toolCall" (CallHook) -> CallChange;
        /// Before a call's result is stored.
        OnToolResult = "hook/toolResult" (ResultHook) -> ResultChange;
        /// Once a turn's reply and results are stored.
        OnTurnEnd = "hook/turnEnd" (TurnHook) -> Empty;
        /// When the model has nothing more to do, ahead of any follow-up.
        OnBeforeSettle = "hook/beforeSettle" (Empty) -> Continuation;
        /// However the run ended, just before frontends are told. A prompt sent now starts another.
        OnRunEnd = "hook/runEnd" (RunEnd) -> Empty;
        /// Before a summary replaces old history.
        OnBeforeCompaction = "hook/beforeCompaction" (CompactionHook) -> Intervention;
        /// Before a goto, an undo or a redo.
        OnBeforeMove = "hook/beforeMove" (MoveHook) -> Intervention;
        /// After one.
        OnAfterMove = "hook/afterMove" (MoveHook) -> Empty;
        /// Before a fork or a clone.
        OnBeforeFork = "hook/beforeFork" (ForkHook) -> Intervention;
        /// On `session/leave`.
        OnBeforeLeave = "hook/beforeLeave" (LeaveParams) -> Intervention;
        /// After the model or the thinking level was changed.
        OnModelSelect = "hook/modelSelect" (ModelHook) -> Empty;
    }
}
