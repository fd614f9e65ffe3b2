//! Params and results of the `session/…` and `queue/…` methods.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Badges, Buffers, Dialog, Entry, Image, Mode, Object, Retry, RunEnd, Sandbox, Sender, Status,
    ThinkingLevel, json::is_default,
};

/// What a session works with. On `session/open`, what is left out stays as it was.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SessionOptions {
    /// The whole environment of the session's tools, in place of the daemon's. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    /// `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A server that has the model, such as `http://127.0.0.1:8080/v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The API that `baseUrl` speaks: `openai-completions` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<ThinkingLevel>,
    /// The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Rules that ask, beside those of the `permissions` setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Vec<String>>,
    /// The session keeps it. It holds at once, even in mid-run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The session keeps it. Where it cannot be enforced, it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// Says that a person starts the session, so that the model is given `ask_user`.
    #[serde(skip_serializing_if = "is_default")]
    pub interactive: bool,
    /// One of the `profiles` setting, or `none`. The session keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Whether to load the project's own configuration, whatever `trust.json` says. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Laid over the configuration files, and over earlier overrides. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Box<Overrides>>,
}

/// Configuration for one session.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Overrides {
    /// As in `settings.json`. Relative paths start from the session's folder.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub settings: Object,
    /// As in `mcp.json`. They replace those of earlier overrides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_servers: Option<Object>,
    /// Each provider's key, taken literally.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, String>,
    /// In place of `SYSTEM.md`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// In place of `APPEND_SYSTEM.md`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub append_system_prompt: Option<String>,
    /// The `sections` of an earlier `context/show`, in place of what instructions and skills would give now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<BTreeMap<String, String>>,
    /// Files, folders, or packages' sources. No run starts unless all of them load.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// For the flags that extensions register: a string, or `true`.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub flags: Object,
    /// What is not looked for in files. What the overrides themselves name still counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Resource>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Resource {
    Skills,
    Prompts,
    ContextFiles,
    McpServers,
    Extensions,
}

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
    /// Write no file and take no checkpoints. The session ends when it is unloaded.
    #[serde(default)]
    pub no_session: bool,
    #[serde(flatten)]
    pub options: SessionOptions,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenParams {
    /// A path, an id, the start of an id, or a name.
    pub session: String,
    /// Give the session this frontend's environment only if it has none, as after a restart.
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
#[serde(rename_all = "camelCase")]
pub struct PromptParams {
    pub session_id: String,
    pub text: String,
    /// Texts that go ahead of `text`, such as files. None of them is read as a command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(default)]
    pub delivery: Delivery,
    /// Ends the run with outcome `limit` after this many turns. It applies only to a run that
    /// this prompt starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<NonZeroU32>,
    /// The same for US dollars, in place of the setting `budget.run.cost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost: Option<f64>,
    /// The same for tokens, cached ones included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// A JSON Schema. The run has to end in JSON that fits it, or fails. It needs an idle session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Object>,
    /// Has the daemon answer the dialogs of a run that this prompt starts, so that none opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<Policy>,
    /// Store how the run ends, so that `lastRun` has it even after a restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_outcome: bool,
    /// The project's check does not run in a run that this prompt starts, as the frontend has its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_check: bool,
    /// Start no run: in an idle session it waits, and goes ahead of the next prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: bool,
}

/// An automatic answer to permissions. Other questions are left unanswered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Policy {
    Deny,
    Allow,
}

impl Overrides {
    /// From a command line. A path starts from this process's folder, which may not be the session's.
    #[doc(hidden)]
    pub fn of_extensions(extensions: &[String], flags: &[String]) -> Self {
        let whole = |given: &String| {
            let is_path = !given.contains(':') && !given.starts_with('~')
                || std::path::Path::new(given).exists();
            std::path::absolute(given)
                .ok()
                .filter(|_| is_path)
                .map_or(given.clone(), |path| path.display().to_string())
        };
        let flag = |given: &String| match given.trim_start_matches('-').split_once('=') {
            Some((name, value)) => (name.to_owned(), value.into()),
            None => (given.trim_start_matches('-').to_owned(), true.into()),
        };
        Self {
            extensions: extensions.iter().map(whole).collect(),
            flags: flags.iter().map(flag).collect(),
            ..Self::default()
        }
    }
}

impl PromptParams {
    /// The attachments and the text, as the model is given them.
    pub fn joined(&self) -> String {
        let parts = self.attachments.iter().chain([&self.text]).map(String::as_str);
        parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

/// When a prompt reaches the model, if a run is going on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    /// After the current turn.
    Steer,
    /// When the run would otherwise end.
    #[default]
    FollowUp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accepted {
    /// The run that the prompt started or joined. Empty for a command that was carried out beside one,
    /// and for a prompt that is held.
    pub run_id: String,
    /// Whether the prompt waits in the queue.
    pub queued: bool,
    /// The answer of a command that was carried out at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueuedPrompt {
    pub id: String,
    pub delivery: Delivery,
    pub text: String,
    /// The command that `text` comes from, as it was typed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// If an extension sent it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Sender>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prompts {
    pub prompts: Vec<QueuedPrompt>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ListParams {
    /// Only the sessions of this folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Only those with a name.
    pub named: bool,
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
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The start of the first prompt.
    pub preview: String,
    /// Unix milliseconds.
    pub modified: u64,
    pub status: Status,
}
