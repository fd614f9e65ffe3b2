//! Params and results of the `job/…` methods.

use std::{num::NonZeroU32, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Check, Denial, SessionOptions, WorktreeChoice, json::is_default};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobParams {
    pub file: PathBuf,
    /// The folder to work in: the connection's unless given. One file is one job in each project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Take what the file now says of known tasks, checks and limits. Otherwise only added tasks count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub update: bool,
    /// Forget the progress and the notes, and start over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fresh: bool,
    #[serde(flatten)]
    pub choices: JobChoices,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SaveJobParams {
    /// What a job file holds.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavedJob {
    /// For `job/run`.
    pub file: PathBuf,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResumeParams {
    /// As in `job/status`.
    pub job: String,
    /// Only hand over `env` to a job that a new daemon has recovered. A job that has stopped for another cause stays so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recover: bool,
    #[serde(flatten)]
    pub choices: JobChoices,
}

/// What is left out stays as it was. The job stores all of it but `env`, so its `overrides` can
/// have only `extensions`, `flags` and `without`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct JobChoices {
    #[serde(skip_serializing_if = "is_default")]
    pub limits: JobLimits,
    /// `deny` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_ask: Option<JobPolicy>,
    /// Make a git commit of each task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<bool>,
    /// Tell the backlog's tracker how each task stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_back: Option<bool>,
    /// Go on this many seconds after a pause for `quota` or `outage`. 0 turns that off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume_after_seconds: Option<u32>,
    /// Work in a worktree of the job's own, which `session/land` lands. Only for a job that is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<WorktreeChoice>,
    /// Work on up to this many tasks at once, from 1 to 8, each in a worktree, and land each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<NonZeroU32>,
    /// Make the blocked tasks pending again.
    #[serde(skip_serializing_if = "is_default")]
    pub retry: bool,
    #[serde(flatten)]
    pub options: SessionOptions,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum JobPolicy {
    #[default]
    Deny,
    Allow,
    /// Leave dialogs to the session's frontends.
    Wait,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct JobLimits {
    /// In a session: 40 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<NonZeroU32>,
    /// Unless given, 20 or twice the number of tasks, whichever is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions: Option<NonZeroU32>,
    /// Sessions that end without finishing a task, before it is blocked: 3 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<NonZeroU32>,
    /// Sessions in a row without progress, those cut off by a crash included: 10 unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts: Option<NonZeroU32>,
    /// US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Of running. Pauses do not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct JobSelector {
    /// An id, the start of one, the job's file, or `.` for the latest of the connection's project.
    pub job: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub job_id: String,
    pub goal: String,
    pub file: PathBuf,
    pub cwd: PathBuf,
    pub status: JobStatus,
    /// Why it is paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<PauseCause>,
    /// Why it has stopped, and after a semicolon what to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// When a pause ends by itself. Like `created` and `updated`, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_at: Option<u64>,
    pub created: u64,
    pub updated: u64,
    pub limits: JobLimits,
    pub spent: JobSpending,
    /// For the tasks that have no `verify`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// The session that is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<JobSession>,
    /// How many tasks it works on at once, if each has a worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<NonZeroU32>,
    /// The open sessions of such a job, in place of `current`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<JobSession>,
    /// If `cwd` is in a worktree of the job's own, the folder that the job was started in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<PathBuf>,
    pub tasks: Vec<Task>,
    /// What the job went on despite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    #[default]
    Running,
    /// Its daemon has stopped. It goes on when the shared daemon next starts.
    Interrupted,
    Paused,
    /// Every task is done.
    Done,
    /// Each task that is left is blocked, or waits for one that is.
    Blocked,
    Limit,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PauseCause {
    User,
    /// The provider's account is out of money or allowance.
    Quota,
    /// The provider kept failing.
    Outage,
    /// It was recovered without its environment, and could not go on in the daemon's.
    Environment,
    Error,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSpending {
    pub sessions: u32,
    /// The sessions since the last progress.
    pub restarts: u32,
    /// How often it was taken up after its daemon had stopped.
    pub recoveries: u32,
    /// US dollars, subagents included.
    pub cost: f64,
    /// Some of its tokens have no known price, so `cost` leaves them out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_unknown: bool,
    pub seconds: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobSession {
    pub task_id: String,
    pub session_id: String,
    /// The part of the job's cost that is this session's.
    pub cost: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    pub status: TaskStatus,
    /// Whether a check passed when it was marked done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked: bool,
    /// Why it is blocked, or what the model said of the finished work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The start and the end of its check's output, while that fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The last 5 calls that were denied in its latest session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<Denial>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// The latest that worked on it. A task that came as done has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The task that it was split from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// Its issue, if it comes from a backlog.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Pending,
    Done,
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub job: Job,
    /// The ids of the tasks that are new.
    pub added: Vec<String>,
    /// What was not taken from the file.
    pub warnings: Vec<String>,
}

/// A job without its tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobState {
    pub job_id: String,
    /// Its first line, as with `task`.
    pub goal: String,
    pub cwd: PathBuf,
    pub status: JobStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why it is paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<PauseCause>,
    pub done: usize,
    pub blocked: usize,
    pub total: usize,
    pub cost: f64,
    /// Some of its tokens have no known price, so `cost` leaves them out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_unknown: bool,
    pub updated: u64,
    /// The description of the task in hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Jobs {
    /// The latest first.
    pub jobs: Vec<JobState>,
    /// One for each checkpoint that cannot be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reported {
    pub job: Job,
    /// Markdown, with the notes at its end.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    /// Those that are being worked on first, and then the latest.
    pub projects: Vec<ProjectActivity>,
}

/// A project's running job, or else its latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProjectActivity {
    /// The backlog's repository or project, or else the name of the project's folder.
    pub repo: String,
    /// Of the task in hand, or the next, or else the last.
    pub title: String,
    pub status: JobStatus,
    /// That task's issue.
    pub url: Option<String>,
    /// A number such as `v1.2` in `milestone`.
    pub version: Option<String>,
    /// The title of the milestone or the epic, or else the job's goal.
    pub milestone: String,
    pub milestone_stats: MilestoneStats,
    /// Whether the job is running.
    pub is_now: bool,
    pub job_id: String,
    pub cwd: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MilestoneStats {
    pub open_issues: usize,
    pub closed_issues: usize,
    pub total_issues: usize,
    /// In whole percent, rounded down.
    pub progress: usize,
}

impl Job {
    pub fn task(&self, id: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.id == id)
    }

    /// Those that are open, whether or not the job is parallel.
    pub fn sessions(&self) -> impl Iterator<Item = &JobSession> {
        self.current.iter().chain(&self.open)
    }

    /// The folder that it was started in.
    pub fn project(&self) -> &PathBuf {
        self.origin.as_ref().unwrap_or(&self.cwd)
    }

    pub fn count(&self, status: TaskStatus) -> usize {
        self.tasks.iter().filter(|task| task.status == status).count()
    }

    /// Whether it will go on with nobody's help.
    pub fn is_live(&self) -> bool {
        self.status == JobStatus::Running || self.resume_at.is_some()
    }
}

impl Task {
    /// How it stands, in a word or two.
    #[doc(hidden)]
    pub fn standing(&self) -> &'static str {
        match self.status {
            TaskStatus::Pending => "pending",
            TaskStatus::Blocked => "blocked",
            TaskStatus::Done if self.checked => "done",
            TaskStatus::Done => "done, unchecked",
        }
    }
}
