//! The checks of a run's work, and the receipt that a run ends with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ChangeKind, ChangedFile, json::is_default};

/// The type of the `custom` entry that stores a [`Receipt`].
pub const RECEIPT_ENTRY: &str = "agentd.receipt";

/// What a run did, from the ledger and from its calls. No word of the model's goes into it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Receipt {
    /// The first 200 files that the run and its subagents changed.
    pub files: Vec<ChangedFile>,
    pub file_count: usize,
    /// They changed during one of the run's commands, but someone else may have done it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unproven: Vec<ChangedFile>,
    /// The last 50 commands, each clipped.
    pub commands: Vec<RanCommand>,
    pub command_count: usize,
    /// Those of the last time that the work was checked, with no output.
    pub checks: Vec<CheckRun>,
    /// Why no check ran, or what the checks leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// The session's next run checks what this one left unchecked.
    #[serde(skip_serializing_if = "is_default")]
    pub check_owed: bool,
    /// The first 50 tests, and parts of checks, that were there before the run and that it changed or removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_tests: Vec<ChangedTest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RanCommand {
    pub command: String,
    /// For a background command, only whether it could not start.
    pub failed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedTest {
    pub path: String,
    /// Absent if the change is to the file as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub change: ChangeKind,
}

/// All checks of the work as it stands. The `result` is `failed` if any check failed, and `passed` only
/// if the work is verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub result: CheckResult,
    /// The checks' commands as one line. Absent if the project has no check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// For a failure, an excerpt of the first one's output. Otherwise, what was not checked and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default)]
    pub checks: Vec<CheckRun>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckRun {
    pub command: String,
    pub kind: CheckKind,
    pub result: CheckResult,
    /// For a failure, an excerpt of the output. For a check that did not run, why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// For a failure, what the check says without the run's changes. Absent if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<BeforeRun>,
    /// It had passed on the same files already, and was not run again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: bool,
    /// The run has changed scripts that it calls, so `command` has their earlier bodies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_scripts: bool,
    /// The first 20 files that changed while it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// A compiler, a type checker or a linter.
    Static,
    Tests,
    /// The command of `verify.json`.
    Configured,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Passed,
    Failed,
    NotRun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BeforeRun {
    Passed,
    /// It reports nothing now that it does not report without them.
    FailedAlike,
    FailedOtherwise,
}

impl crate::Entry {
    /// The receipt that this entry stores, if it does.
    pub fn receipt(&self) -> Option<Receipt> {
        Receipt::deserialize(self.custom_data(RECEIPT_ENTRY)?).ok()
    }
}

impl CheckRun {
    /// Whether it has failed, and is not known to fail alike without the run's changes.
    pub fn may_be_the_runs_failure(&self) -> bool {
        self.result == CheckResult::Failed && self.before != Some(BeforeRun::FailedAlike)
    }
}

/// A command that says whether the project is in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// It runs in the session's folder.
    pub command: String,
    /// It was found by the project's files, and no user wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detected: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
    /// If it calls scripts of `package.json`, a line that runs them as they are now, whatever becomes of that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spelt_out: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectCheck {
    /// Absent if there is none, if it is switched off, or if the gate would not let it run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
}
