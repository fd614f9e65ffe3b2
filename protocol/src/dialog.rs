//! Questions that a session puts to its frontends, and their answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Policy, json::is_default};

/// An open question. It belongs to the session: any frontend may answer, and the first one wins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dialog {
    pub session_id: String,
    pub dialog_id: String,
    /// The prompts whose work asks: the latest to enter the run, with any that steer it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prompt_ids: Vec<String>,
    #[serde(flatten)]
    pub question: Question,
}

impl Dialog {
    /// Whether a frontend may answer by its policy. It may refuse work that it has a share in, but
    /// approves only work that is all its own.
    pub fn falls_under(&self, policy: Policy, is_own_prompt: impl Fn(&String) -> bool) -> bool {
        match policy {
            Policy::Deny => self.prompt_ids.iter().any(is_own_prompt),
            Policy::Allow => {
                !self.prompt_ids.is_empty() && self.prompt_ids.iter().all(is_own_prompt)
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub kind: DialogKind,
    pub title: String,
    /// What the question is about, such as the command that would run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// For `confirm` and `select`. A `confirm` that is opened with none gets `yes` and `no`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<DialogOption>,
    /// For `input` and `editor`: the text to start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefill: Option<String>,
    /// Counted from the opening. With none, the dialog waits for as long as it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// The tool call that waits for this permission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DialogKind {
    #[default]
    Confirm,
    Select,
    /// One line of text.
    Input,
    /// Any number of lines.
    Editor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DialogOption {
    pub id: String,
    pub label: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Answer {
    /// For `confirm` and `select`: the `id` of one of the options.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub option_id: Option<String>,
    /// For `input` and `editor`. Beside a refused permission, a message for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Closes the dialog with no answer, which grants nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// A policy answered, not a person. Such an answer is never remembered.
    #[serde(skip_serializing_if = "is_default")]
    pub automatic: bool,
}

/// How a dialog ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Resolution {
    Answered {
        answer: Answer,
    },
    TimedOut,
    /// Whoever asked no longer needs to know, as after an abort.
    Withdrawn,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenDialogParams {
    pub session_id: String,
    /// In place of a new id, so that the caller can cancel it with `dialog/answer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialog_id: Option<String>,
    #[serde(flatten)]
    pub question: Question,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AnswerParams {
    pub session_id: String,
    pub dialog_id: String,
    #[serde(flatten)]
    pub answer: Answer,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rejection {
    pub session_id: String,
    pub dialog_id: String,
    pub error: Error,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotifyParams {
    pub session_id: String,
    pub message: String,
    #[serde(default)]
    pub level: Level,
}

impl DialogKind {
    /// Whether the answer is an option's id, and not text.
    pub fn has_options(self) -> bool {
        matches!(self, Self::Confirm | Self::Select)
    }
}

impl Question {
    /// Whether it asks if a tool call may run.
    pub fn is_permission(&self) -> bool {
        self.options.iter().any(|option| option.id == "allow")
    }

    /// Whether it asks if a project may be trusted.
    #[doc(hidden)]
    pub fn is_about_trust(&self) -> bool {
        self.options.iter().any(|option| option.id == "trust_once")
    }

    /// Unless it is a permission, that is no answer.
    pub fn answer_by(&self, policy: Policy) -> Answer {
        let wanted = match policy {
            Policy::Allow => "allow",
            Policy::Deny => "deny",
        };
        let option = self.options.iter().find(|option| option.id == wanted && self.is_permission());
        let option_id = option.map(|option| option.id.clone());
        Answer { cancelled: option_id.is_none(), option_id, automatic: true, text: None }
    }
}

impl DialogOption {
    pub fn new(id: &str, label: &str) -> Self {
        Self { id: id.into(), label: label.into() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    #[default]
    Info,
    Warning,
    Error,
}
