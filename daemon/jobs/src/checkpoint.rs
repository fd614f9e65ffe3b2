//! `progress.json`, and each change that work makes to it. Touches no file and no session.

use std::{collections::BTreeMap, path::PathBuf};

use agentd_protocol::{json::is_default, *};
use serde::{Deserialize, Serialize};

use crate::{
    Head,
    backlog::Backlog,
    headline,
    next::attempts,
    tasks::MAX_TASKS,
    warning::{Warning, WarningKind},
};

pub(crate) const VERSION: u32 = 1;
pub(crate) const LOST_ENV: &str = "The job's environment was lost in a restart: resume it from a shell that has its credentials and its PATH";
const MAX_WARNINGS: usize = 50;
const MAX_SPLIT_DEPTH: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub version: u32,
    #[serde(flatten)]
    pub job: Job,
    /// The options of every session, without the environment.
    pub options: SessionOptions,
    /// The default model when the job was last started, as another environment may have another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_model: Option<String>,
    pub on_ask: JobPolicy,
    pub commit: bool,
    /// Where the commits go. A job that commits and has none waits until it is resumed by hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<Head>,
    /// The time limit of every check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify_timeout_ms: Option<u32>,
    /// How long a pause for a quota or an outage lasts. With 0, it needs a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resume_after_seconds: u32,
    /// The current task has passed its check, but its session may have changed files since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unconfirmed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) backlog: Option<Backlog>,
    /// The sessions whose work is neither committed nor stashed, oldest first.
    #[serde(default)]
    pub(crate) uncommitted: Vec<TaskSession>,
    /// The branch that a parallel job's tasks land on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
    /// Those of a parallel job, by the task's id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) worktrees: BTreeMap<String, TaskWorktree>,
    /// The ids of its tasks in the order that they have landed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) landed: Vec<String>,
    /// The kinds of those of the job's warnings that have one, by their text.
    #[serde(default)]
    warning_kinds: BTreeMap<String, WarningKind>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskSession {
    pub task_id: String,
    pub session_id: String,
    /// The commit that was checked out when it began, if the job made commits then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
}

/// Where a task and its parts are worked on, until the task has landed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskWorktree {
    pub cwd: PathBuf,
    /// How many of the job's tasks had landed when it was made.
    pub landed_before: usize,
    /// Why its work last failed to land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// How a session's run ended, as far as the job cares.
pub(crate) enum Ending {
    /// The model has had its chance.
    Attempt(String),
    /// The job cut it short.
    Stopped,
    Pause(PauseCause, String),
}

impl Checkpoint {
    pub fn set_status(&mut self, status: JobStatus, reason: Option<String>) {
        let job = &mut self.job;
        (job.status, job.reason, job.cause, job.resume_at) = (status, reason, None, None);
    }

    pub(crate) fn pause(&mut self, cause: PauseCause, reason: String) {
        self.set_status(JobStatus::Paused, Some(reason));
        let may_pass = matches!(cause, PauseCause::Quota | PauseCause::Outage)
            && self.resume_after_seconds > 0;
        self.job.resume_at =
            may_pass.then(|| now_ms() + u64::from(self.resume_after_seconds) * 1000);
        self.job.cause = Some(cause);
    }

    /// Pauses the job at a step that cannot be done without a person. A cancelled job stays so.
    pub(crate) fn give_up_step(&mut self, cause: PauseCause, reason: String) {
        if self.job.status == JobStatus::Cancelled {
            self.warn(reason);
        } else {
            self.pause(cause, reason);
        }
    }

    pub(crate) fn pause_for_path(&mut self) {
        self.pause(
            PauseCause::Environment,
            format!("a program of the check was not found. {LOST_ENV}"),
        );
    }

    /// A warning that is given again moves to the end, and the oldest give way.
    pub fn warn(&mut self, warning: impl Into<Warning>) {
        let Warning { text, kind } = warning.into();
        if let Some(kind) = kind {
            self.warning_kinds.insert(text.clone(), kind);
        }
        let warnings = &mut self.job.warnings;
        warnings.retain(|known| *known != text);
        warnings.push(text);
        warnings.drain(..warnings.len().saturating_sub(MAX_WARNINGS));
        self.warning_kinds.retain(|text, _| warnings.contains(text));
    }

    pub(crate) fn withdraw_warnings(&mut self, kind: &WarningKind) {
        self.job.warnings.retain(|text| self.warning_kinds.get(text) != Some(kind));
        self.warning_kinds.retain(|_, known| known != kind);
    }

    pub(crate) fn latest_warning(&self, kind: &WarningKind) -> Option<&String> {
        self.job.warnings.iter().rfind(|text| self.warning_kinds.get(*text) == Some(kind))
    }

    /// Release 0.1 stored only the text of each warning.
    pub(crate) fn rebuild_warning_kinds(&mut self) {
        for text in &self.job.warnings {
            if let Some(kind) = WarningKind::of_old_text(text) {
                self.warning_kinds.insert(text.clone(), kind);
            }
        }
    }

    pub fn state(&self) -> JobState {
        let job = &self.job;
        let current = if job.status == JobStatus::Running { job.sessions().next() } else { None };
        JobState {
            job_id: job.job_id.clone(),
            goal: headline(&job.goal),
            cwd: job.cwd.clone(),
            status: job.status,
            reason: job.reason.clone(),
            cause: job.cause,
            done: job.count(TaskStatus::Done),
            blocked: job.count(TaskStatus::Blocked),
            total: job.tasks.len(),
            cost: job.spent.cost,
            cost_unknown: job.spent.cost_unknown,
            updated: job.updated,
            task: current
                .and_then(|current| job.task(&current.task_id))
                .map(|task| headline(&task.description)),
            session_id: current.map(|current| current.session_id.clone()),
        }
    }

    /// The options of the job's sessions, with the model filled in.
    pub fn session_options(&self) -> SessionOptions {
        let model = self.options.model.clone().or(self.default_model.clone());
        SessionOptions { model, ..self.options.clone() }
    }

    /// How the daemon answers the dialogs of the job's sessions, if it does.
    pub(crate) fn policy(&self) -> Option<Policy> {
        match self.on_ask {
            JobPolicy::Deny => Some(Policy::Deny),
            JobPolicy::Allow => Some(Policy::Allow),
            JobPolicy::Wait => None,
        }
    }

    /// Makes the open session of a parallel job's task the current one.
    pub(crate) fn enter_lane(&mut self, task_id: &str) {
        self.job.current = self.job.open.iter().find(|it| it.task_id == task_id).cloned();
    }

    /// The other way round. A landing checks the files as they are, so nothing is left to confirm.
    pub(crate) fn leave_lane(&mut self, task_id: &str) {
        let Job { open, current, .. } = &mut self.job;
        let place = open.iter().take_while(|it| it.task_id != task_id).count();
        open.retain(|it| it.task_id != task_id);
        if let Some(session) = current.take() {
            open.insert(place, session);
        }
        self.unconfirmed = false;
    }

    /// The task of the open session.
    pub fn current_task(&self) -> Option<&Task> {
        self.job.task(&self.job.current.as_ref()?.task_id)
    }

    /// The session is counted before it does anything, so that a crash cannot make it free.
    pub(crate) fn begin(&mut self, session: TaskSession) {
        let TaskSession { task_id, session_id, .. } = session.clone();
        self.uncommitted.push(session);
        self.job.spent.sessions += 1;
        self.job.spent.restarts += 1;
        self.job.current = Some(JobSession { task_id, session_id: session_id.clone(), cost: 0.0 });
        self.change_task(|task| task.session_id = Some(session_id));
    }

    /// The sessions whose work goes with the current task. A part builds on what was done for the
    /// task that it was split from, so the first part to end takes that along.
    pub(crate) fn current_task_sessions(&self) -> Vec<TaskSession> {
        let family =
            std::iter::successors(self.current_task(), |task| self.job.task(task.parent.as_ref()?));
        let ids: Vec<_> = family.take(MAX_SPLIT_DEPTH + 1).map(|task| &task.id).collect();
        self.uncommitted.iter().filter(|session| ids.contains(&&session.task_id)).cloned().collect()
    }

    pub(crate) fn forget_current_task_sessions(&mut self) {
        let sessions = self.current_task_sessions();
        self.uncommitted.retain(|session| !sessions.contains(session));
    }

    /// Release 0.1 stored only the latest session of each task.
    pub(crate) fn rebuild_uncommitted(&mut self) {
        let current_task = self.current_task().map(|task| task.id.clone());
        // A task comes after its parts, but began before them.
        for task in self.job.tasks.iter().rev() {
            if let Some(session_id) = task.session_id.clone()
                && (task.status == TaskStatus::Pending || Some(&task.id) == current_task.as_ref())
            {
                let task_id = task.id.clone();
                self.uncommitted.push(TaskSession { task_id, session_id, head: None });
            }
        }
    }

    /// `cost` is what the open session has cost so far, so nothing is counted twice.
    pub(crate) fn charge(&mut self, cost: &Cost) {
        let Job { current, spent, .. } = &mut self.job;
        spent.cost_unknown |= cost.unknown;
        if let Some(current) = current.as_mut().filter(|current| cost.total > current.cost) {
            spent.cost += cost.total - current.cost;
            current.cost = cost.total;
        }
    }

    /// Records the commit of the current task.
    pub(crate) fn record_commit(&mut self, commit: String) {
        if let Some(Head::Detached(at)) = &mut self.head {
            at.clone_from(&commit);
        }
        self.change_task(|task| task.commit = Some(commit));
    }

    /// Marks the current task as done or blocked, which counts as progress.
    pub(crate) fn mark_task(&mut self, status: TaskStatus, checked: bool, reason: Option<String>) {
        (self.job.spent.restarts, self.unconfirmed) = (0, checked);
        self.change_task(|task| {
            (task.status, task.checked, task.reason) = (status, checked, reason);
            if status == TaskStatus::Done {
                task.failure = None;
            }
        });
    }

    pub(crate) fn fail_check(&mut self, output: String) {
        self.unconfirmed = false;
        self.change_task(|task| {
            (task.status, task.checked, task.reason, task.failure) =
                (TaskStatus::Pending, false, None, Some(output));
        });
    }

    /// For a finished task whose check fails at the job's end. That costs it an attempt, so that two
    /// tasks which undo each other come to an end.
    pub(crate) fn reopen(&mut self, task_id: &str, output: String) {
        let allowed = attempts(&self.job.limits);
        let Some(task) = self.job.tasks.iter_mut().find(|task| task.id == task_id) else { return };
        task.attempts += 1;
        task.checked = false;
        task.failure = Some(output);
        task.reason = Some("it was done, but its check fails at the end of the job".into());
        task.status =
            if task.attempts < allowed { TaskStatus::Pending } else { TaskStatus::Blocked };
        self.warn(format!("{task_id} was done, but its check failed at the end of the job"));
    }

    /// The parts go ahead of the task, which keeps its check and comes up again after them.
    pub(crate) fn split(&mut self, descriptions: Vec<String>) -> Result<Vec<String>, String> {
        let job = &self.job;
        let whole = self.current_task().ok_or("No task is in hand.")?.clone();
        let depth = std::iter::successors(Some(&whole), |task| job.task(task.parent.as_ref()?))
            .take(MAX_SPLIT_DEPTH + 1)
            .count();
        let was_split = job.tasks.iter().any(|task| task.parent.as_ref() == Some(&whole.id));
        if was_split || depth > MAX_SPLIT_DEPTH || job.tasks.len() + descriptions.len() > MAX_TASKS
        {
            return Err(
                "This task cannot be split any further. Finish it, or mark it blocked.".into()
            );
        }
        let unused = (1..)
            .map(|number| format!("{}.{number}", whole.id))
            .filter(|id| job.task(id).is_none());
        let ids: Vec<_> = unused.take(descriptions.len()).collect();
        let parts = descriptions.into_iter().enumerate().map(|(at, description)| Task {
            id: ids[at].clone(),
            description,
            depends_on: Vec::from_iter(ids[..at].last().cloned()),
            parent: Some(whole.id.clone()),
            ..Task::default()
        });
        let at = job.tasks.iter().take_while(|task| task.id != whole.id).count();
        self.job.tasks.splice(at..at, parts);
        self.job.spent.restarts = 0;
        self.change_task(|task| {
            task.depends_on.extend(ids.clone());
            (task.attempts, task.failure) = (0, None);
        });
        Ok(ids)
    }

    /// Whether the current task is neither done, nor blocked, nor split.
    pub(crate) fn is_open(&self) -> bool {
        let is_done =
            |id: &String| self.job.task(id).is_some_and(|task| task.status == TaskStatus::Done);
        self.current_task().is_some_and(|task| {
            task.status == TaskStatus::Pending && task.depends_on.iter().all(is_done)
        })
    }

    /// A session in which the model never answered is not counted.
    pub(crate) fn finish(&mut self, ending: Ending, was_answered: bool) {
        if !matches!(ending, Ending::Attempt(_)) {
            let spent = &mut self.job.spent;
            spent.restarts = spent.restarts.saturating_sub(1);
            spent.sessions = spent.sessions.saturating_sub((!was_answered).into());
        }
        match ending {
            Ending::Attempt(how) if self.is_open() => {
                let allowed = attempts(&self.job.limits);
                self.change_task(|task| {
                    task.attempts += 1;
                    if task.attempts >= allowed {
                        let how = match (&task.failure, task.denied.is_empty()) {
                            (None, _) => how,
                            (Some(_), true) => "its check fails".into(),
                            (Some(_), false) => format!("its check fails, and {how}"),
                        };
                        let attempts = agentd_protocol::text::counted(task.attempts, "attempt");
                        task.reason = Some(format!("not finished in {attempts}: {how}"));
                        task.status = TaskStatus::Blocked;
                    }
                });
            }
            Ending::Pause(cause, reason)
                if self.job.status == JobStatus::Running
                    && (self.is_open() || cause == PauseCause::User) =>
            {
                self.pause(cause, reason);
            }
            Ending::Attempt(_) | Ending::Pause(..) | Ending::Stopped => {}
        }
    }

    pub(crate) fn change_task(&mut self, change: impl FnOnce(&mut Task)) {
        let Job { current, tasks, .. } = &mut self.job;
        let id = current.as_ref().map(|current| &current.task_id);
        if let Some(task) = tasks.iter_mut().find(|task| Some(&task.id) == id) {
            change(task);
        }
    }
}
