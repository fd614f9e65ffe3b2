//! The inbox: the sessions of all projects that need the user.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Checklist, Dialog, Outcome, Receipt, Status, json::is_default};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InboxParams {
    /// Also the sessions that are `unlanded` or `working`, and what each is doing.
    #[serde(skip_serializing_if = "is_default")]
    pub all: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InboxItems {
    /// By `reason`, and then the latest first.
    pub items: Vec<InboxItem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InboxItem {
    pub session_id: String,
    /// The session's name, or else the start of its first prompt.
    pub name: String,
    pub status: Status,
    /// How its last run ended. Absent while a run is going on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    pub reason: InboxReason,
    #[serde(default)]
    pub cwd: PathBuf,
    /// The session's folder. For one in a worktree, the same folder of the checkout that it came from.
    pub project: PathBuf,
    /// The name of its worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// Its worktree has work that has not landed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unlanded: bool,
    /// Unix milliseconds.
    pub updated: u64,
    /// The title of the oldest open dialog.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// That dialog, which `dialog/answer` answers with no attachment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialog: Option<Dialog>,
    /// With `all`: the latest call or check of the run that is going on, in a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doing: Option<String>,
    /// With `all`: the plan list that this run keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checklist: Option<Checklist>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verified: bool,
    /// The start and the end of the run's answer.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<SessionConflict>,
}

/// The most pressing of an item's reasons. They are listed in that order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum InboxReason {
    /// A dialog waits for an answer.
    Blocked,
    /// Its daemon died during the run.
    Interrupted,
    /// The run did not end as `done`, or its work did not land.
    Failed,
    /// Its changes would conflict with another session's.
    Conflict,
    Finished,
    /// Only with `all`: the user has seen its worktree's work, which has not landed.
    Unlanded,
    /// Only with `all`.
    Working,
}

/// Another session that has changed the same lines in another checkout.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionConflict {
    pub session_id: String,
    pub name: String,
    pub files: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InboxChange {
    pub session_id: String,
    /// Absent once the session has left the inbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<InboxItem>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClearParams {
    /// A path, an id, the start of an id, or a name. With none, every item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Also dismiss what is `unlanded`, and return the list as with `all`. The work stays in its worktree.
    #[serde(skip_serializing_if = "is_default")]
    pub all: bool,
}
