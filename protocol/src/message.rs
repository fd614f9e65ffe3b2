//! The messages of a conversation, in the shape that Pi's session files give them.
//!
//! Fields and variants that we do not know are kept in `other`, so a message survives being read
//! and written again.

use std::time::{SystemTime, UNIX_EPOCH};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Object, Usage, json::null_as_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Message {
    System(SystemMessage),
    User(UserMessage),
    Assistant(Box<AssistantMessage>),
    ToolResult(ToolResult),
    BashExecution(BashExecution),
    Custom(CustomMessage),
    BranchSummary(Summary),
    CompactionSummary(Summary),
    #[serde(untagged)]
    Other(Object),
}

/// A change to the system prompt and the tools. Replaying these in order gives the present state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SystemMessage {
    pub content: Option<Content>,
    /// Parts of the prompt by name. `null` deletes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<IndexMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_added: Option<Vec<ToolDefinition>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_removed: Option<Vec<ToolName>>,
    /// From here on, the active tools that the mode keeps from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_withheld: Option<Vec<String>>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

/// A tool as the model is told of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolName {
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UserMessage {
    #[serde(deserialize_with = "null_as_default")]
    pub content: Content,
    /// What was typed, if a command or an extension has made the content of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The `promptId` that `session/prompt` gave it. Messages of other programs have none.
    #[serde(rename = "promptId", skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<String>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

/// One reply of a model, whether it succeeded or not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AssistantMessage {
    #[serde(deserialize_with = "null_as_default")]
    pub content: Content,
    pub api: String,
    pub provider: String,
    pub model: String,
    #[serde(deserialize_with = "null_as_default")]
    pub usage: Usage,
    pub stop_reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    /// The provider's own word for why the reply ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking_level: Option<ThinkingLevel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    #[default]
    Stop,
    Length,
    ToolUse,
    Error,
    Aborted,
    Deferred,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolResult {
    pub tool_call_id: String,
    pub tool_name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub content: Content,
    /// For frontends, such as an edit's patch. The model does not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    pub is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

/// A shell command that the user ran.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BashExecution {
    pub command: String,
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub cancelled: bool,
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_output_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude_from_context: Option<bool>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

/// Text from a hook or an extension, which the model reads as the user's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CustomMessage {
    pub custom_type: String,
    #[serde(deserialize_with = "null_as_default")]
    pub content: Content,
    pub display: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    pub timestamp: u64,
    #[serde(flatten)]
    pub other: Object,
}

/// Stands in for history that was compacted, or for a branch that was left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Summary {
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_before: Option<u64>,
    pub timestamp: u64,
}

/// We write blocks; older files also have plain strings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Content {
    Blocks(Vec<Block>),
    Plain(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(flatten)]
        other: Object,
    },
    Image(Image),
    Thinking {
        thinking: String,
        /// What the provider needs in order to take the thinking back.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thinking_signature: Option<String>,
        #[serde(flatten)]
        other: Object,
    },
    ToolCall(ToolCall),
    #[serde(untagged)]
    Other(Object),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Base64.
    pub data: String,
    pub mime_type: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub arguments: Object,
    /// What the model sent, when that was not a JSON object. `arguments` is then empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_arguments: Option<String>,
    #[serde(flatten)]
    pub other: Object,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl AssistantMessage {
    /// Whether the reply broke off. The model is never shown such a reply again.
    pub fn failed(&self) -> bool {
        matches!(self.stop_reason, StopReason::Error | StopReason::Aborted)
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Blocks(vec![Block::text(text)])
    }
}

impl Content {
    /// The text, with a line break between blocks.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Plain(text) => text.into(),
            Self::Blocks(blocks) => {
                let mut texts = blocks.iter().filter_map(Block::as_text).filter(|t| !t.is_empty());
                let first = texts.next().unwrap_or_default().into();
                texts.fold(first, |joined, text| joined + "\n" + text)
            }
        }
    }

    pub fn blocks(&self) -> &[Block] {
        match self {
            Self::Blocks(blocks) => blocks,
            Self::Plain(_) => &[],
        }
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.blocks().iter().filter_map(|b| if let Block::Image(i) = b { Some(i) } else { None })
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.blocks().iter().filter_map(|b| if let Block::ToolCall(c) = b { Some(c) } else { None })
    }
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), other: Object::new() }
    }

    fn as_text(&self) -> Option<&str> {
        if let Self::Text { text, .. } = self { Some(text) } else { None }
    }
}

/// What a tool call is about, for a heading: its command, or else its first path.
#[doc(hidden)]
pub fn subject_of(arguments: &Object) -> Option<&str> {
    let named = ["command", "path", "cmd", "file_path"]
        .iter()
        .find_map(|key| arguments.get(*key)?.as_str());
    named.or_else(|| crate::patch::paths(arguments).first().copied())
}

/// The present as a message's `timestamp`: Unix milliseconds.
#[doc(hidden)]
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
