//! One line of a session file: a node of the session's tree. Knows nothing of files.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Content, Message, Object, ThinkingLevel, Usage, json::null_as_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Unique in its session.
    pub id: String,
    #[serde(default)]
    pub parent_id: Option<String>,
    /// ISO 8601, UTC.
    #[serde(default)]
    pub timestamp: String,
    #[serde(flatten)]
    pub body: EntryBody,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum EntryBody {
    Message {
        message: Arc<Message>,
    },
    ModelChange {
        provider: String,
        model_id: String,
    },
    ThinkingLevelChange {
        thinking_level: ThinkingLevel,
    },
    /// Replaces everything before `firstKeptEntryId` in the model's context.
    Compaction {
        summary: String,
        #[serde(default)]
        first_kept_entry_id: String,
        #[serde(default)]
        tokens_before: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        system_message: Option<Arc<Message>>,
        #[serde(flatten)]
        summarised: Box<Summarised>,
    },
    BranchSummary {
        from_id: String,
        summary: String,
        #[serde(flatten)]
        summarised: Box<Summarised>,
    },
    /// Changes what the model sees of an earlier entry. A `null` replacement hides it.
    ContextEdit {
        target_id: String,
        replacement: Option<Replacement>,
    },
    /// Data that the model never sees. The daemon's own types start with `agentd.`.
    Custom {
        custom_type: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<Value>,
    },
    CustomMessage {
        custom_type: String,
        #[serde(default, deserialize_with = "null_as_default")]
        content: Content,
        #[serde(default)]
        display: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        details: Option<Value>,
    },
    /// Tokens that were spent outside any message, such as on a summary that was not used.
    Usage {
        kind: String,
        provider: String,
        model: String,
        usage: Box<Usage>,
        #[serde(flatten)]
        other: Object,
    },
    Label {
        target_id: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
    },
    SessionInfo {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    #[serde(untagged)]
    Other(Object),
}

/// How a summary came about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Summarised {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_hook: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replacement {
    pub content: Content,
}

impl Entry {
    /// The `data`, if this is a `custom` entry of that type.
    pub fn custom_data(&self, wanted: &str) -> Option<&Value> {
        match &self.body {
            EntryBody::Custom { custom_type, data } if custom_type == wanted => data.as_ref(),
            _ => None,
        }
    }

    pub fn message(&self) -> Option<&Message> {
        if let EntryBody::Message { message } = &self.body { Some(message) } else { None }
    }
}

impl EntryBody {
    /// What the entry has cost. A session's usage is the sum of these.
    #[doc(hidden)]
    pub fn usage(&self) -> Option<Usage> {
        match self {
            Self::Message { message } => match &**message {
                Message::Assistant(reply) => Some(reply.usage.clone()),
                Message::ToolResult(result) => Usage::deserialize(result.other.get("usage")?).ok(),
                Message::User(_)
                | Message::BashExecution(_)
                | Message::Custom(_)
                | Message::BranchSummary(_)
                | Message::CompactionSummary(_)
                | Message::System(_)
                | Message::Other(_) => None,
            },
            Self::Compaction { summarised, .. } | Self::BranchSummary { summarised, .. } => {
                summarised.usage.clone()
            }
            Self::Usage { usage, .. } => Some(Usage::clone(usage)),
            Self::ModelChange { .. }
            | Self::ThinkingLevelChange { .. }
            | Self::ContextEdit { .. }
            | Self::Custom { .. }
            | Self::CustomMessage { .. }
            | Self::Label { .. }
            | Self::SessionInfo { .. }
            | Self::Other(_) => None,
        }
    }
}

impl From<Message> for EntryBody {
    fn from(message: Message) -> Self {
        Self::Message { message: Arc::new(message) }
    }
}
