//! Params and results of `session/prompt`, `prompt/wait` and the `queue/…` methods.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Image, Object, json::is_default};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PromptParams {
    pub session_id: String,
    pub text: String,
    /// In place of a new id: up to 64 letters, digits and `-`. A prompt that is sent again under the
    /// same id, as after a lost reply, is not taken twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_id: Option<String>,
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
    /// Has the daemon answer the dialogs of the work on this prompt, so that none opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<Policy>,
    /// Store how the run ends, so that `lastRun` has it even after the daemon has stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_outcome: bool,
    /// The project's check does not run in a run that this prompt starts, as the frontend has its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_verify: bool,
    /// Start no run: in an idle session it waits, and goes ahead of the next prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: bool,
    /// Try the prompt several times at once, and apply the best attempt. It needs an idle session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempts: Option<AttemptParams>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AttemptParams {
    /// From 1 to 8.
    pub count: usize,
    /// The attempts take these in turn. With none, each has the session's model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The model that chooses among attempts that pass: the session's unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
}

/// An automatic answer to permissions. Other questions are left unanswered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Policy {
    Deny,
    Allow,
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
    /// Names the prompt in the queue, in its message, in dialogs and to `prompt/wait`.
    #[serde(default)]
    pub prompt_id: String,
    /// The run that the prompt started or joined. Empty for a command that was carried out beside one,
    /// and for a prompt that is held.
    pub run_id: String,
    /// Whether the prompt waits in the queue.
    pub queued: bool,
    /// The answer of a command that was carried out at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitParams {
    pub session_id: String,
    pub prompt_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueuedPrompt {
    /// Its `promptId`.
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

/// Marks a prompt as an extension's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sender {
    /// With it the prompt is stored as a custom message, and without as the user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_type: Option<String>,
    /// Frontends do not show the custom message.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
}
