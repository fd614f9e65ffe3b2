//! Params and results of the methods that list and remove worktrees, and land their work.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ChangedFile, Policy, Verification, json::is_default};

/// `true` for a worktree with a name of the daemon's choice, or else its name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`worktree` must be a name, or true")]
pub enum WorktreeChoice {
    Wanted(bool),
    Named(String),
}

impl WorktreeChoice {
    pub fn is_wanted(&self) -> bool {
        *self != Self::Wanted(false)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorktreesParams {
    /// Only those of this folder's repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorktreeList {
    /// The last used first.
    pub worktrees: Vec<WorktreeInfo>,
    /// One for each that cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeInfo {
    pub name: String,
    pub path: PathBuf,
    pub branch: String,
    /// The checkout that it was made from.
    pub project: PathBuf,
    /// The branch that it lands on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The latest session to work in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    pub state: WorktreeState,
    pub first_port: u16,
    pub last_port: u16,
    /// What its files take on disk, with those in `kept`.
    pub bytes: u64,
    /// When a run or a landing last used it, in Unix milliseconds.
    pub used: u64,
    /// The folder with its files that no commit could hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorktreeState {
    /// A run or a landing is using it.
    Working,
    /// It has changes that have not landed.
    Unlanded,
    /// All of its changes have landed.
    Landed,
    Unchanged,
    /// Its folder was removed, and its changes are on its branch.
    Saved,
    /// Its folder was removed, and it had no changes to land.
    Removed,
    /// Someone else has deleted its folder, or its repository.
    Missing,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RemoveWorktreeParams {
    /// Its name in the repository of the connection's folder, or its path.
    pub worktree: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LandParams {
    pub session_id: String,
    /// The commit's message. Without one, the session's own commits or its first prompt give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Push the result and open a pull request with `gh`. The target branch stays where it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pr: bool,
    /// A command that has to pass, in place of the project's check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The time limit of that command, in place of the project's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<std::num::NonZeroU32>,
    /// Run neither a check nor git's commit hooks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_verify: bool,
    /// Do not have the agent work on a conflict or a failing check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_repair: bool,
    /// Leave the worktree's folder in place once its work has landed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
    /// Files that land although they would be left out, from the worktree's root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<PathBuf>,
    /// Has the daemon answer the dialogs of the check and of the agent's repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<Policy>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnlandParams {
    pub session_id: String,
    /// Run neither a check nor git's commit hooks on a revert.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_verify: bool,
    /// Has the daemon answer the dialogs of the check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<Policy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub outcome: LandingOutcome,
    /// The branch that it was for.
    pub target: String,
    /// The checkout that the worktree was made from.
    pub project: PathBuf,
    /// What the target, or the pull request's branch, has been moved to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The first 200 files of the commit, or those in conflict.
    pub files: Vec<ChangedFile>,
    /// The first 200 changed files and folders that are not part of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// What came of the check on the result. Absent if none was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// Whether it went back to the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub handed_back: bool,
    /// Why nothing landed, and the next step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LandingOutcome {
    Landed,
    /// The work was on the target already, and nothing was changed.
    AlreadyLanded,
    /// The worktree has no work to land.
    Unchanged,
    PullRequest,
    /// The landing has been taken back.
    Undone,
    Conflict,
    /// The check, or a commit hook, failed on the result, or that holds the value of a secret.
    CheckFailed,
}

impl Landing {
    pub fn new(outcome: LandingOutcome, target: String) -> Self {
        Self {
            outcome,
            target,
            commit: None,
            project: PathBuf::new(),
            files: Vec::new(),
            left_out: Vec::new(),
            verification: None,
            handed_back: false,
            error: None,
            url: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, LandingOutcome::Conflict | LandingOutcome::CheckFailed)
    }
}
