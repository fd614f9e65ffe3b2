//! What an extension's hooks are told, and what they may answer.
//!
//! Every member of an answer is optional, and `{}` or `null` changes nothing. Extensions are asked
//! in turn, so each sees what the one before it has changed.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AssistantMessage, Block, CompactionReason, Delivery, Image, Message, Object, Sender, SkillInfo,
    ThinkingLevel,
};

/// Each stands for the method `hook/NAME`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum HookName {
    ProjectTrust,
    SessionStart,
    SessionEnd,
    Input,
    BeforeRun,
    TurnStart,
    Context,
    ProviderHeaders,
    ProviderRequest,
    ProviderResponse,
    ToolCall,
    ToolResult,
    TurnEnd,
    BeforeSettle,
    RunEnd,
    BeforeCompaction,
    BeforeMove,
    AfterMove,
    BeforeFork,
    BeforeLeave,
    ModelSelect,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookCancelled {
    pub hook: HookName,
    /// The `id` of its request.
    pub request_id: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TrustHook {
    pub folder: PathBuf,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrustDecision {
    /// With none, the next extension or the user decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted: Option<bool>,
    /// It holds for later sessions too.
    pub remember: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionHook {
    /// The session goes on, and the extension is being started again.
    pub is_reload: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InputHook {
    pub text: String,
    pub images: Vec<Image>,
    /// Absent if the prompt opens a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    pub from_extension: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InputChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Vec<Image>>,
    /// The model is not given the prompt.
    pub handled: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunHook {
    pub prompt: String,
    pub images: Vec<Image>,
    pub system_prompt: String,
    /// The parts that it is joined from.
    pub sections: IndexMap<String, String>,
    pub tools: Vec<String>,
    pub skills: Vec<SkillInfo>,
}

/// It holds for this run. The same change on each run keeps the provider's cache.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunChange {
    /// In place of the whole prompt. `sections` are applied after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// Sets sections by name. `null` deletes one.
    pub sections: IndexMap<String, Option<String>>,
    /// Stored after the prompt.
    pub messages: Vec<Injection>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Injection {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(flatten)]
    pub sender: Sender,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TurnHook {
    /// From 1 in each run.
    pub turn: u32,
    /// At the turn's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<AssistantMessage>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ContextHook {
    /// Those with the role `system` record changes of the prompt. Changing them has no effect.
    pub messages: Vec<Arc<Message>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContextChange {
    /// For this request only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Vec<Arc<Message>>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HeadersHook {
    pub model: String,
    /// Without those that hold a key.
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HeadersChange {
    /// Sets headers by name. `null` deletes one.
    pub headers: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PayloadHook {
    pub model: String,
    /// In the provider's own format.
    pub payload: Object,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PayloadChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Object>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ResponseHook {
    pub model: String,
    pub status: u16,
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallHook {
    pub call_id: String,
    pub name: String,
    pub arguments: Object,
    pub by_subagent: bool,
}

/// Any other key is an error, and so blocks the call: it may be a misspelt `block`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallChange {
    /// The call does not run, and the model is given this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<String>,
    /// The gate judges these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Object>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResultHook {
    #[serde(flatten)]
    pub call: CallHook,
    pub content: Vec<Block>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    pub is_error: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ResultChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<Block>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Continuation {
    /// With any, the run goes on and the model answers them.
    pub messages: Vec<Injection>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompactionHook {
    pub reason: CompactionReason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_summary: Option<String>,
    /// Those that the summary is to replace.
    pub messages: Vec<Arc<Message>>,
    pub first_kept_entry_id: String,
    pub tokens_before: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoveHook {
    /// `null` is the very start.
    pub from_id: Option<String>,
    pub to_id: Option<String>,
    /// The user wants a summary of the branch that is left.
    pub summarize: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForkHook {
    /// The user message that a fork ends before, or the leaf of a clone.
    pub entry_id: Option<String>,
    pub is_clone: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaveParams {
    pub session_id: String,
    /// The session that the frontend would open. With none, it would start a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Intervention {
    pub cancel: bool,
    /// For a compaction, or a move with `summarize`: this is used, and no model is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelHook {
    /// `PROVIDER/ID`.
    pub model: String,
    pub thinking: ThinkingLevel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_thinking: Option<ThinkingLevel>,
}
