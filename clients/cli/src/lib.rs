//! What `agentctl`, `agentd` and `agentd-fleet` share on the command line.

mod choices;
pub mod exports;
pub mod far_side;
pub mod flags;
mod job_terms;
pub mod table;
pub mod terminal;

use agentd_protocol::{Job, JobStatus, Outcome, PauseCause, json::to_value};

pub use self::{choices::Choices, job_terms::JobTerms};

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Limit = 3,
    Unverified = 4,
    Interrupted = 130,
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Failed => Self::Failed,
            Outcome::Aborted => Self::Interrupted,
            Outcome::Limit => Self::Limit,
            Outcome::Unverified => Self::Unverified,
        }
    }
}

impl From<&Job> for Exit {
    fn from(Job { status, cause, tasks, .. }: &Job) -> Self {
        match (status, cause) {
            (JobStatus::Done, _) => Self::Done,
            (JobStatus::Blocked, _) if tasks.iter().any(|task| task.failure.is_some()) => {
                Self::Unverified
            }
            (JobStatus::Limit, _) | (_, Some(PauseCause::Quota)) => Self::Limit,
            (JobStatus::Cancelled, _) | (_, Some(PauseCause::User)) => Self::Interrupted,
            (
                JobStatus::Blocked
                | JobStatus::Paused
                | JobStatus::Running
                | JobStatus::Interrupted,
                _,
            ) => Self::Failed,
        }
    }
}

/// A protocol enum's name on the wire.
pub fn word(value: &impl serde::Serialize) -> String {
    to_value(value).as_str().unwrap_or_default().into()
}
