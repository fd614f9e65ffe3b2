//! All that passes through Temporal, and so stays in its history. It has no credential, and of a
//! session's text at most a provider's error.

use agentd_jobs::Source;
use agentd_protocol::{Job, JobChoices, JobStatus, Task, TaskStatus, json::is_default};
use serde::{Deserialize, Serialize};

/// The input of a workflow's run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowInput {
    #[serde(rename = "ticket")]
    pub job_step: JobStep,
    pub heartbeat_seconds: u32,
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Submitted(Box<Submission>),
    /// In a run that continues another.
    Begun {
        outline: Box<Job>,
        notices: Vec<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub source: Source,
    pub choices: JobChoices,
    pub update: bool,
    pub fresh: bool,
}

/// One step of one submission of a job.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStep {
    pub job_id: String,
    pub repository: String,
    pub branch: String,
    pub base: Option<String>,
    pub submission: String,
    pub step: u32,
}

#[derive(Serialize, Deserialize)]
pub struct OpenInput {
    #[serde(rename = "ticket")]
    pub job_step: JobStep,
    pub submission: Submission,
}

#[derive(Serialize, Deserialize)]
pub struct StepOutput {
    pub outline: Job,
    /// What was not taken from the job file.
    pub notices: Vec<String>,
}

/// A heartbeat. If its worker dies, the next one adds what it says to the job's spending.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Heartbeat {
    /// The sessions that were begun, and not pushed.
    pub sessions: u32,
    pub cost: f64,
    pub cost_unknown: bool,
    pub seconds: f64,
    /// What the worker keeps trying to get past.
    pub problem: Option<String>,
}

/// A workflow's memo, which can be read while no worker runs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobMemo {
    pub job_id: String,
    pub repository: String,
    pub branch: String,
    pub status: JobStatus,
    pub reason: Option<String>,
    pub done: usize,
    pub total: usize,
    pub cost: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost_unknown: bool,
    /// The id of the current task.
    pub task: Option<String>,
    pub warnings: Vec<String>,
}

impl JobMemo {
    pub const KEY: &str = "standing";

    pub fn of(job_step: &JobStep, job: &Job, notices: &[String]) -> Self {
        Self {
            job_id: job_step.job_id.clone(),
            repository: job_step.repository.clone(),
            branch: job_step.branch.clone(),
            status: job.status,
            reason: job.reason.clone(),
            done: job.count(TaskStatus::Done),
            total: job.tasks.len(),
            cost: job.spent.cost,
            cost_unknown: job.spent.cost_unknown,
            task: None,
            warnings: [notices, &job.warnings].concat(),
        }
    }
}

/// As much of a job as the next step and the exit status depend on.
pub fn outline(job: &Job) -> Job {
    let task = |task: &Task| Task {
        id: task.id.clone(),
        depends_on: task.depends_on.clone(),
        status: task.status,
        failure: task.failure.as_ref().map(|_| String::new()),
        ..Task::default()
    };
    let tasks = job.tasks.iter().map(task).collect();
    Job { goal: String::new(), check: None, tasks, ..job.clone() }
}
