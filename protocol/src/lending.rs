//! What a frontend lends to a session: tools of its own, and an editor's buffers.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Image, Object, json::is_default};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegisterParams {
    pub session_id: String,
    /// In place of those that this connection has registered on the session before.
    pub tools: Vec<FrontendTool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FrontendTool {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    pub description: String,
    /// A JSON Schema, which each call's arguments are checked against. With none, it takes none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Object>,
    /// It changes nothing, so every mode offers it and none confirms it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// How long a call may take: 600,000 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invocation {
    /// The session that the tool was registered on.
    pub session_id: String,
    pub call_id: String,
    pub name: String,
    pub arguments: Object,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolReply {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// For frontends. The model does not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    /// If every result of the turn says so, the model is not asked again.
    #[serde(skip_serializing_if = "is_default")]
    pub is_final: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallParams {
    pub session_id: String,
    pub call_id: String,
}

/// What an editor can do with the files that `read`, `edit` and `write` touch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Buffers {
    /// It serves `buffer/read`.
    Read,
    /// And `buffer/write`.
    ReadWrite,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BufferParams {
    pub session_id: String,
    pub path: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BufferText {
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BufferChange {
    pub session_id: String,
    pub path: PathBuf,
    pub text: String,
}

impl From<String> for ToolReply {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}
