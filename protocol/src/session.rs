//! Params and results of the methods that open, follow, stop and list sessions.

use std::{path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Badges, Buffers, Dialog, Entry, Object, Outcome, QueuedPrompt, Retry, RunEnd, SessionOptions,
    Status, WorktreeChoice, json::is_default,
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateParams {
    /// The folder to work in.
    pub cwd: PathBuf,
    /// Start as a copy of this session, with all its branches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<String>,
    /// In place of a new id: up to 128 letters, digits, `_`, `-` and `.`. Not with `fork`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Its file, which must not exist yet, in place of one in the sessions' folder. Not with `fork`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// A session file to name in the header as the one that this follows. Not with `fork`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<PathBuf>,
    /// Write no file and keep no ledger. The session ends when it is unloaded.
    #[serde(default)]
    pub no_session: bool,
    /// Work in a new git worktree of the folder's repository, on the branch `agentd/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeChoice>,
    /// The worktree starts with the folder's uncommitted changes. They do not land with its work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub with_changes: bool,
    /// The branch that the worktree starts from and lands on, in place of the one that is checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(flatten)]
    pub options: SessionOptions,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenParams {
    /// A path, an id, the start of an id, or a name.
    pub session: String,
    /// Give the session this frontend's environment only if it has none, as after the daemon has stopped.
    #[serde(default)]
    pub keep_env: bool,
    #[serde(flatten)]
    pub options: SessionOptions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Opened {
    pub session_id: String,
    pub cwd: PathBuf,
    /// The session file. It exists from the first prompt on, and never with `noSession`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// What was wrong with the file, such as a line that a crash cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionParams {
    pub session_id: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AbortParams {
    pub session_id: String,
    /// Stop only this, and leave the queue as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Work>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    /// The run, the compaction or the move.
    Run,
    /// The commands of `session/shell`.
    Shell,
    /// The model's background commands, servers included.
    Background,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttachParams {
    pub session_id: String,
    /// The last event that this frontend saw, to get the ones after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_seq: Option<u64>,
    /// Whether to be sent `dialog/ask` requests.
    #[serde(default)]
    pub dialogs: bool,
    /// It takes dialogs, but no person reads along, so the session's runs stay in the inbox.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// It reports how the runs end in its own way, as a job does, so `notify` sends nothing for their ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reports_ends: bool,
    /// For an editor: the file tools go through it. Of several, the latest to attach or prompt counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffers: Option<Buffers>,
    /// The most entries in the snapshot: 200 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

/// The session as of event `seq`. Every later event follows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    #[serde(flatten)]
    pub session: Opened,
    pub seq: u64,
    pub status: Status,
    /// True: the events after `afterSeq` follow, the frontend keeps what it has, and the fields
    /// below are empty. False: the frontend starts over from them.
    pub resumed: bool,
    #[serde(flatten)]
    pub history: History,
    /// The run that is going on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Progress>,
    /// How the latest run ended, if that was since the session was loaded or it had `keepOutcome`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<RunEnd>,
    pub queue: Vec<QueuedPrompt>,
    pub dialogs: Vec<Dialog>,
    #[serde(default, skip_serializing_if = "Badges::is_empty")]
    pub badges: Badges,
    /// The user's own commands, while any is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shell: Option<RunningShell>,
    /// The daemon died during the last run, and no run has followed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunningShell {
    pub commands: Vec<String>,
    /// The end of what they have printed.
    pub output: String,
}

/// What a run has streamed and not yet stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub run_id: String,
    pub turn: u32,
    pub reply: PartialReply,
    pub tools: Vec<RunningTool>,
    /// The retry that is being waited for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartialReply {
    pub thinking: String,
    pub text: String,
    pub tool_calls: Vec<PartialCall>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartialCall {
    pub name: String,
    /// The arguments so far, as JSON text.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunningTool {
    pub call_id: String,
    pub name: String,
    pub arguments: Object,
    /// The end of what it has printed.
    pub output: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EntriesParams {
    pub session_id: String,
    /// Ends the page just before this entry, and not at the leaf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// 200 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

/// The end of a branch, oldest entry first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub entries: Vec<Arc<Entry>>,
    /// Whether `session/entries` has older ones.
    pub has_older: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ListParams {
    /// Only the sessions of this folder, in its repository's checkout and in the worktrees made from that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// If `cwd` is in a worktree, only the sessions of that one.
    #[serde(skip_serializing_if = "is_default")]
    pub same_worktree: bool,
    /// Only those with a name.
    pub named: bool,
    /// Only those with all of these words, in any case, in their name, preview, project or worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// Those in the trash instead.
    pub trash: bool,
    /// 100 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    /// The `nextCursor` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// Stored sessions, the latest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub sessions: Vec<Listed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub session_id: String,
    pub cwd: PathBuf,
    /// For a session in a worktree, the same folder of the checkout that it came from. Otherwise `cwd`.
    #[serde(default)]
    pub project: PathBuf,
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The start of the first prompt.
    pub preview: String,
    /// Unix milliseconds.
    pub modified: u64,
    pub status: Status,
    /// How its last run ended, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The name of the worktree that it works in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
}
