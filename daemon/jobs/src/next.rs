//! What a job does next. It is one pure function, so that every runner decides alike.

use std::{collections::HashSet, num::NonZeroU32};

use agentd_protocol::{Job, JobLimits, JobStatus, Task, TaskStatus, text::counted};

use crate::tasks::whole;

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
    if job.sessions().next().is_some() {
        return Step::Conclude;
    }
    match (ready(job), exceeded(job)) {
        (Some(task), None) => Step::Work(task.id.clone()),
        (Some(_), limit) => Step::End(JobStatus::Limit, limit),
        (None, _) if job.count(TaskStatus::Done) == job.tasks.len() => {
            Step::End(JobStatus::Done, None)
        }
        (None, _) => {
            let blocked = job.count(TaskStatus::Blocked);
            let waiting = job.count(TaskStatus::Pending);
            let blocked = match blocked {
                1 => "1 task is blocked".into(),
                _ => format!("{blocked} tasks are blocked"),
            };
            let waiting = match waiting {
                0 => String::new(),
                1 => ", and 1 more has to wait".into(),
                _ => format!(", and {waiting} more have to wait"),
            };
            Step::End(JobStatus::Blocked, Some(format!("{blocked}{waiting}; --retry tries again")))
        }
    }
}

/// The first pending task that waits for no other. In a parallel job, a task with an open session
/// has yet to land, and its worktree is in use.
pub(crate) fn ready(job: &Job) -> Option<&Task> {
    let open = job.open.iter().filter_map(|session| job.task(&session.task_id));
    let open: HashSet<_> = open.map(|task| &whole(job, task).id).collect();
    let done: HashSet<_> = job
        .tasks
        .iter()
        .filter(|task| task.status == TaskStatus::Done && !open.contains(&task.id))
        .map(|task| &task.id)
        .collect();
    job.tasks.iter().find(|task| {
        task.status == TaskStatus::Pending
            && task.depends_on.iter().all(|id| done.contains(id))
            && !open.contains(&whole(job, task).id)
    })
}

/// The same, if the limits allow another session.
pub(crate) fn startable(job: &Job) -> Option<&Task> {
    if exceeded(job).is_some() { None } else { ready(job) }
}

pub(crate) fn turns(limits: &JobLimits) -> NonZeroU32 {
    limits.turns.unwrap_or(TURNS)
}

pub(crate) fn attempts(limits: &JobLimits) -> u32 {
    limits.attempts.map_or(ATTEMPTS, Into::into)
}

fn exceeded(Job { limits, spent, tasks, parallel, .. }: &Job) -> Option<String> {
    let sessions = limits.sessions.map_or(FEWEST_SESSIONS.max(2 * tasks.len() as u32), Into::into);
    // A session counts from its start, and a crash cuts off those of all lanes.
    let lanes = parallel.map_or(1, Into::into);
    let restarts = limits.restarts.map_or(RESTARTS, Into::into).saturating_mul(lanes);
    if let Some(cost) = limits.cost.filter(|&cost| spent.cost >= cost) {
        Some(format!("the budget of ${cost} is spent; resume with a higher --max-cost"))
    } else if let Some(seconds) = limits.seconds.filter(|limit| spent.seconds >= limit.get().into())
    {
        Some(format!("the time limit of {seconds} s is reached; resume with a higher --max-time"))
    } else if spent.sessions >= sessions {
        let sessions = counted(sessions, "session");
        Some(format!("the limit of {sessions} is reached; resume with a higher --max-sessions"))
    } else if spent.restarts >= restarts {
        let sessions = counted(restarts, "session");
        Some(format!("{sessions} in a row made no progress; look at the last one, and then resume"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use agentd_protocol::{
        JobSession, JobSpending,
        TaskStatus::{Blocked, Done, Pending},
    };

    use super::*;

    fn task(id: &str, status: TaskStatus, depends_on: &[&str]) -> Task {
        let depends_on = depends_on.iter().map(|&id| id.into()).collect();
        Task { id: id.into(), status, depends_on, ..Task::default() }
    }

    fn job(tasks: impl Into<Vec<Task>>) -> Job {
        Job { tasks: tasks.into(), ..Job::default() }
    }

    /// The next step of a job with one pending task, `a`.
    fn next_within(limits: JobLimits, spent: JobSpending) -> Step {
        next(&Job { limits, spent, ..job([task("a", Pending, &[])]) })
    }

    fn work(id: &str) -> Step {
        Step::Work(id.into())
    }

    fn end(status: JobStatus, reason: &str) -> Step {
        Step::End(status, Some(reason.into()))
    }

    fn out_of_money(limit: &str) -> Step {
        end(
            JobStatus::Limit,
            &format!("the budget of {limit} is spent; resume with a higher --max-cost"),
        )
    }

    fn out_of_time(seconds: u32) -> Step {
        let reason =
            format!("the time limit of {seconds} s is reached; resume with a higher --max-time");
        end(JobStatus::Limit, &reason)
    }

    fn out_of_sessions(count: u32) -> Step {
        let reason = format!(
            "the limit of {count} sessions is reached; resume with a higher --max-sessions"
        );
        end(JobStatus::Limit, &reason)
    }

    fn out_of_restarts(count: u32) -> Step {
        let advice = "look at the last one, and then resume";
        end(JobStatus::Limit, &format!("{count} sessions in a row made no progress; {advice}"))
    }

    #[test]
    fn an_open_session_is_concluded_before_anything_else() {
        for status in [Pending, Done, Blocked] {
            let mut job = job([task("a", status, &[])]);
            job.current = Some(JobSession::default());
            job.limits.cost = Some(0.0);
            assert_eq!(next(&job), Step::Conclude);
        }
    }

    #[test]
    fn the_first_pending_task_is_worked_on() {
        let tasks = [
            task("a", Done, &[]),
            task("b", Blocked, &[]),
            task("c", Pending, &[]),
            task("d", Pending, &[]),
        ];
        assert_eq!(next(&job(tasks)), work("c"));
    }

    #[test]
    fn a_task_waits_until_all_that_it_depends_on_is_done() {
        let with = |status| {
            job([task("a", Pending, &["b", "c"]), task("b", Done, &[]), task("c", status, &[])])
        };
        assert_eq!(next(&with(Pending)), work("c"));
        assert_eq!(next(&with(Done)), work("a"));
    }

    #[test]
    fn a_job_is_done_when_no_task_is_left() {
        assert_eq!(next(&job([task("a", Done, &[])])), Step::End(JobStatus::Done, None));
        assert_eq!(next(&job([])), Step::End(JobStatus::Done, None));
    }

    #[test]
    fn a_blocked_job_counts_its_blocked_tasks_and_those_that_wait_for_them() {
        let mut job = job([task("a", Done, &[]), task("b", Blocked, &[]), task("c", Blocked, &[])]);
        let reason = "2 tasks are blocked; --retry tries again";
        assert_eq!(next(&job), end(JobStatus::Blocked, reason));

        job.tasks.push(task("d", Pending, &["b"]));
        let reason = "2 tasks are blocked, and 1 more has to wait; --retry tries again";
        assert_eq!(next(&job), end(JobStatus::Blocked, reason));
    }

    #[test]
    fn a_limit_does_not_matter_once_nothing_can_be_worked_on() {
        for status in [Done, Blocked] {
            let unlimited = job([task("a", status, &[])]);
            let mut limited = unlimited.clone();
            limited.limits.cost = Some(0.0);
            assert_eq!(next(&limited), next(&unlimited));
        }
    }

    #[test]
    fn cost_and_time_have_no_limit_unless_one_is_given() {
        let spent = JobSpending { cost: 1e9, seconds: 1e9, ..JobSpending::default() };
        assert_eq!(next_within(JobLimits::default(), spent), work("a"));
    }

    #[test]
    fn a_job_stops_when_its_cost_reaches_the_budget() {
        let limits = JobLimits { cost: Some(1.5), ..JobLimits::default() };
        let at = |cost| next_within(limits, JobSpending { cost, ..JobSpending::default() });
        assert_eq!(
            [1.49, 1.5, 2.0].map(at),
            [work("a"), out_of_money("$1.5"), out_of_money("$1.5")]
        );
    }

    #[test]
    fn a_job_stops_when_its_time_reaches_the_limit() {
        let limits = JobLimits { seconds: NonZeroU32::new(60), ..JobLimits::default() };
        let at = |seconds| next_within(limits, JobSpending { seconds, ..JobSpending::default() });
        assert_eq!([59.9, 60.0].map(at), [work("a"), out_of_time(60)]);
    }

    #[test]
    fn a_job_gets_20_sessions_or_two_for_each_task_unless_told_otherwise() {
        for (tasks, given, allowed) in
            [(1, 0, 20), (10, 0, 20), (11, 0, 22), (11, 3, 3), (1, 30, 30)]
        {
            let mut job = job(vec![task("a", Pending, &[]); tasks]);
            job.limits.sessions = NonZeroU32::new(given);
            job.spent.sessions = allowed - 1;
            assert_eq!(next(&job), work("a"));
            job.spent.sessions = allowed;
            assert_eq!(next(&job), out_of_sessions(allowed));
        }
    }

    #[test]
    fn a_job_gets_10_sessions_without_progress_unless_told_otherwise() {
        for (given, allowed) in [(0, 10), (2, 2), (15, 15)] {
            let limits = JobLimits { restarts: NonZeroU32::new(given), ..JobLimits::default() };
            let at =
                |restarts| next_within(limits, JobSpending { restarts, ..JobSpending::default() });
            assert_eq!([allowed - 1, allowed].map(at), [work("a"), out_of_restarts(allowed)]);
        }
    }

    #[test]
    fn of_several_limits_cost_is_named_first_then_time_then_sessions() {
        let spent = JobSpending {
            cost: 1.0,
            seconds: 1.0,
            sessions: 20,
            restarts: 10,
            ..JobSpending::default()
        };
        let mut limits =
            JobLimits { cost: Some(1.0), seconds: NonZeroU32::new(1), ..JobLimits::default() };
        assert_eq!(next_within(limits, spent), out_of_money("$1"));
        limits.cost = None;
        assert_eq!(next_within(limits, spent), out_of_time(1));
        limits.seconds = None;
        assert_eq!(next_within(limits, spent), out_of_sessions(20));
    }
}
