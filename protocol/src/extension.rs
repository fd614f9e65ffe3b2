//! An extension's life, and what it may ask of its session. Its hooks are in `hooks`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Delivery, Finding, FrontendTool, HookName, Image, Message, Object, Opened, Selector, Sender,
    Setup, SlashCommand, ThinkingLevel, ToolDefinition, json::is_default,
};

/// One process serves one session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub session_id: String,
    pub cwd: PathBuf,
    /// The daemon's home.
    pub home: PathBuf,
    /// The extension's own file, or for a host those that it is to load.
    pub paths: Vec<PathBuf>,
    /// What the user gave for the flags of all extensions: a string, or `true`.
    pub flags: Object,
    /// How long a hook may take. Time in a dialog or in `extension/complete` does not count.
    pub timeout_ms: u64,
    /// It is only being listed: no hook follows, and there may be no such session.
    pub is_inspection: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Registration {
    pub hooks: Vec<HookName>,
    /// One with a built-in tool's name replaces it.
    pub tools: Vec<FrontendTool>,
    pub commands: Vec<SlashCommand>,
    pub flags: Vec<Flag>,
    /// Files or folders, as in the `skills` setting.
    pub skills: Vec<PathBuf>,
    pub prompts: Vec<PathBuf>,
    /// It checks its tools' arguments itself, so the daemon does not.
    #[serde(skip_serializing_if = "is_default")]
    pub checks_arguments: bool,
    /// For a host: what became of each of the `paths`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<ExtensionInfo>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// The names of what an extension has registered, or why it is not at work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExtensionInfo {
    pub path: PathBuf,
    /// It is written for Pi.
    pub is_pi: bool,
    pub hooks: Vec<String>,
    pub tools: Vec<String>,
    pub commands: Vec<String>,
    pub flags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExtensionList {
    pub extensions: Vec<ExtensionInfo>,
    /// What was left out, and why.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommandCall {
    /// For `tool/cancel`.
    pub call_id: String,
    pub name: String,
    /// The rest of the line.
    pub arguments: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandReply {
    /// Shown to the user. The model does not see it.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtensionState {
    #[serde(flatten)]
    pub session: Opened,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// No turn is under way. It is true in a command or an `input` hook that opens a run.
    pub is_idle: bool,
    pub has_queued: bool,
    /// Whether a person could answer a dialog.
    pub can_ask: bool,
    /// Whether the project's own configuration is in force.
    pub is_trusted: bool,
    pub context_tokens: u64,
    pub system_prompt: String,
    /// Absent if no run could start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    /// Every tool, active or not.
    pub tools: Vec<ToolDefinition>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoreParams {
    /// Any name that does not start with `agentd.`.
    pub custom_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SendParams {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(flatten)]
    pub sender: Sender,
    pub delivery: Delivery,
    /// What becomes of it in an idle session.
    pub when_idle: WhenIdle,
    /// A text that starts with `/NAME` is a command.
    pub may_be_command: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WhenIdle {
    /// It starts a run.
    #[default]
    Run,
    /// It enters the conversation, and nothing answers it yet.
    Store,
    /// It waits in the queue, and goes ahead of the next prompt.
    Hold,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolChoice {
    /// Tools and groups, those of extensions included. All others are switched off.
    pub tools: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallOutput {
    pub call_id: String,
    pub text: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CompletionParams {
    /// The session's unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Off unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<ThinkingLevel>,
    pub system: String,
    pub messages: Vec<Message>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    pub message: String,
    /// For a host: which of the `paths` it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct LogParams {
    #[serde(flatten)]
    pub selector: Selector,
    /// How many entries to pass over.
    #[serde(default)]
    pub from: usize,
}

/// The entries of every branch as they are stored, in the order written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LogPage {
    pub header: Value,
    pub leaf_id: Option<String>,
    #[schemars(with = "Vec<crate::Entry>")]
    pub entries: Vec<Value>,
    pub has_more: bool,
}
