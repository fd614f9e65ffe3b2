//! The method table. Dispatch, the Rust client and the schemas all come from it.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{schema::Document, *};

pub trait Method: 'static {
    const NAME: &'static str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

macro_rules! methods {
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

        pub(crate) fn describe(document: &mut Document) {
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
        /// As `daemon/status`, and then sends `session/status` on every change.
        DaemonWatch = "daemon/watch" (Empty) -> DaemonState;
        /// Shuts the daemon down in order, as SIGTERM does.
        DaemonShutdown = "daemon/shutdown" (Empty) -> DaemonInfo;
        /// Switches the web UI on, unless it is on, and returns its link. Its sessions get this connection's `cwd` and `env`.
        WebStart = "web/start" (WebParams) -> WebLink;
        /// Switches it off, and closes its connections. The next link has a new token.
        WebStop = "web/stop" (Empty) -> Empty;

        /// Starts a session in a folder. Does not attach.
        SessionCreate = "session/create" (CreateParams) -> Opened;
        /// Loads a stored session, or finds it loaded. Does not attach.
        SessionOpen = "session/open" (OpenParams) -> Opened;
        /// Changes what a session works with. A new model, level or mode takes effect
        /// at the next request, even in mid-run, and tools at the next run. A profile or a sandbox needs an idle session.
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
        /// Takes back the latest move or run of the active branch, files included.
        SessionUndo = "session/undo" (SessionParams) -> Moved;
        /// Takes back the latest undo.
        SessionRedo = "session/redo" (SessionParams) -> Moved;
        /// Shows how the workspace differs between two points.
        SessionDiff = "session/diff" (DiffParams) -> Diff;
        /// Copies the way to a user message into a new session.
        SessionFork = "session/fork" (ForkParams) -> Forked;
        /// Copies the active branch into a new session.
        SessionClone = "session/clone" (CloneParams) -> Opened;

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

        /// Lists every known model, and how its provider has been answering.
        ModelsList = "models/list" (Scope) -> Models;
        /// Says where each provider's key comes from.
        AuthList = "auth/list" (Scope) -> Credentials;
        /// Stores a provider's key in `auth.json`.
        AuthSet = "auth/set" (SetKeyParams) -> Changed;
        /// Takes a provider's key out of `auth.json`.
        AuthRemove = "auth/remove" (ProviderParams) -> Changed;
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
        /// Lists or searches what a project's sessions have remembered.
        MemorySearch = "memory/search" (FactsParams) -> Facts;
        /// Deletes a fact for good, and returns it.
        MemoryForget = "memory/forget" (ForgetParams) -> Fact;

        /// Gives the session tools that this connection serves, until it detaches or closes.
        ToolsRegister = "tools/register" (RegisterParams) -> Empty;

        /// Puts a question to the session's frontends, and replies when it is resolved.
        DialogOpen = "dialog/open" (OpenDialogParams) -> Resolution;
        /// Answers an open dialog, as a response to `dialog/ask` does.
        DialogAnswer = "dialog/answer" (AnswerParams) -> Empty;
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
    }
}
