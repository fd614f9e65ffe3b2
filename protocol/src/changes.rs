//! Params and results of the methods that show a session's changes to files, and take them back.
//!
//! A file's path is from the project's root, or absolute if it lies outside.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Selector, json::is_default};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangesParams {
    #[serde(flatten)]
    pub selector: Selector,
    /// Only what the last run changed.
    #[serde(default)]
    pub last_run: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The repository that the session works in, or else its folder.
    pub root: PathBuf,
    pub files: Vec<ChangedFile>,
    /// They changed during a call, but someone else may have done it. The patch leaves them out.
    pub unproven: Vec<ChangedFile>,
    /// In git's format.
    pub patch: String,
    /// Whether the patch leaves files out for its length.
    pub truncated: bool,
    /// How many steps are left out because the ledger no longer has them.
    pub missing_steps: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChangedFile {
    pub path: String,
    pub change: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevertParams {
    pub session_id: String,
    /// The id or label of a tool call's result.
    pub entry: String,
    /// Go ahead where that clashes with someone else's changes, and take unproven changes back too.
    #[serde(default)]
    pub force: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecoverParams {
    pub session_id: String,
    /// The id or label of a restore's entry.
    pub entry: String,
    /// Only these files and folders. With none, all that the restore changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// Go ahead where that clashes with later changes. What is replaced is saved.
    #[serde(default)]
    pub force: bool,
}

/// The latest first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restores {
    pub restores: Vec<PastRestore>,
}

/// A restore, and what it did to each file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastRestore {
    pub entry_id: String,
    pub timestamp: String,
    pub kind: RestoreKind,
    pub files: Vec<ChangedFile>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RestoreKind {
    Goto,
    Undo,
    Redo,
    Revert,
    Recover,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    pub checkpoint: Checkpoint,
    /// The restore's entry, which holds what it replaced. `session/recover` brings that back.
    pub saved_as: String,
    pub written: Vec<String>,
    pub deleted: Vec<String>,
    /// Paths that differ and were left alone, each with the reason.
    pub skipped: Vec<String>,
    /// Paths that were already as they were to be, as on a branch that never had the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchanged: Vec<String>,
    /// Those written or deleted although someone else's changes clashed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced: Vec<String>,
}

/// The point of a session that files stand for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub entry_id: String,
    pub timestamp: String,
    pub moment: Moment,
    /// False within a run of version 0.1, for which the files from before that run stand.
    pub exact: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Moment {
    BeforeRun,
    AfterRun,
    BeforeRestore,
    AfterRestore,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffParams {
    #[serde(flatten)]
    pub selector: Selector,
    /// An entry's id or label.
    pub from: String,
    /// Another, or else the files as they are now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// A prompt stands for the files once it was answered, and not for those before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_run: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub from: Checkpoint,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Checkpoint>,
    /// In git's format.
    pub patch: String,
    pub truncated: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BisectParams {
    pub session_id: String,
    /// A command that fails where the work is broken, in place of the project's check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}

/// The first step after which the check fails.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Culprit {
    /// The call's result, as `session/revert` takes it.
    pub entry_id: String,
    /// The call, in a line.
    pub call: String,
    pub files: Vec<ChangedFile>,
    /// The step's place among the session's `steps`, from 1.
    pub step: usize,
    pub steps: usize,
    pub check: String,
    /// An excerpt of what the check prints after that step.
    pub output: String,
}
