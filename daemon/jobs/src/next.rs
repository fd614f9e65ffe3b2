//! What a job does next. It is one pure function, so that every runner decides alike.

use std::{collections::HashSet, num::NonZeroU32};

use agentd_protocol::{Job, JobLimits, JobStatus, Task, TaskStatus};

const TURNS: NonZeroU32 = NonZeroU32::new(40).unwrap();
const FEWEST_SESSIONS: u32 = 20;
const ATTEMPTS: u32 = 3;
const RESTARTS: u32 = 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// A session is over, and its cost and its changes are still to be recorded.
    Conclude,
    /// Start a session for the task with this id.
    Work(String),
    End(JobStatus, Option<String>),
}

/// It reads no text but ids.
pub fn next(job: &Job) -> Step {
    if job.current.is_some() {
        return Step::Conclude;
    }
    match (ready(job), exceeded(job)) {
        (Some(task), None) => Step::Work(task.id.clone()),
        (Some(_), limit) => Step::End(JobStatus::Limit, limit),
        (None, _) if job.count(TaskStatus::Done) == job.tasks.len() => {
            Step::End(JobStatus::Done, None)
        }
        (None, _) => {
            let (blocked, waiting) =
                (job.count(TaskStatus::Blocked), job.count(TaskStatus::Pending));
            let waiting = if waiting > 0 {
                format!(", and {waiting} more depend on them")
            } else {
                String::new()
            };
            Step::End(
                JobStatus::Blocked,
                Some(format!("{blocked} task(s) are blocked{waiting}; --retry tries them again")),
            )
        }
    }
}

/// The first pending task that waits for no other.
pub(crate) fn ready(job: &Job) -> Option<&Task> {
    let done: HashSet<_> = job
        .tasks
        .iter()
        .filter(|task| task.status == TaskStatus::Done)
        .map(|task| &task.id)
        .collect();
    job.tasks.iter().find(|task| {
        task.status == TaskStatus::Pending && task.depends_on.iter().all(|id| done.contains(id))
    })
}

pub(crate) fn turns(limits: &JobLimits) -> NonZeroU32 {
    limits.turns.unwrap_or(TURNS)
}

pub(crate) fn attempts(limits: &JobLimits) -> u32 {
    limits.attempts.map_or(ATTEMPTS, Into::into)
}

fn exceeded(Job { limits, spent, tasks, .. }: &Job) -> Option<String> {
    let sessions = limits.sessions.map_or(FEWEST_SESSIONS.max(2 * tasks.len() as u32), Into::into);
    let restarts = limits.restarts.map_or(RESTARTS, Into::into);
    if let Some(cost) = limits.cost.filter(|&cost| spent.cost >= cost) {
        Some(format!("the budget of ${cost} is spent; resume with a higher --max-cost"))
    } else if let Some(seconds) = limits.seconds.filter(|limit| spent.seconds >= limit.get().into())
    {
        Some(format!("the time limit of {seconds} s is reached; resume with a higher --max-time"))
    } else if spent.sessions >= sessions {
        Some(format!("all {sessions} session(s) are used; resume with a higher --max-sessions"))
    } else if spent.restarts >= restarts {
        Some(format!(
            "{restarts} session(s) in a row made no progress; look at the last one, and then resume"
        ))
    } else {
        None
    }
}
