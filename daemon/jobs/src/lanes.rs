//! A parallel job: each task is worked on in a worktree of its own, and counts once it has landed.
//!
//! A lane is a runner that sees one of the job's open sessions as the current one.

use std::collections::HashSet;

use agentd_client::Client;
use agentd_protocol::{
    method::{SessionLand, SessionOpen},
    standstill::{beside, rest},
    text::clip,
    *,
};
use tokio::task::JoinSet;

use crate::{
    Checkpoint, Runner,
    checkpoint::TaskWorktree,
    headline,
    next::{attempts, startable},
    project::{Checked, MAX_SHOWN_BYTES, commit_message},
    slug,
    tasks::{check_of, whole},
};

pub(crate) const MAX_LANES: u32 = 8;

impl Runner {
    /// Returns once no session is open and none can start.
    pub(crate) async fn work_in_lanes(&self) -> Result<(), Error> {
        let mut changes = self.store.changes();
        let mut lanes = JoinSet::new();
        let mut taken = HashSet::new();
        let mut outcome = Ok(());
        loop {
            let job = &changes.borrow_and_update().clone().job;
            let may_start =
                job.status == JobStatus::Running && !self.stop.is_cancelled() && outcome.is_ok();
            if may_start && let Some(task_id) = task_for_a_lane(job, &taken) {
                taken.insert(task_id.clone());
                let lane = self.lane(&task_id);
                lanes.spawn(beside(async move { (lane.take_lane(&task_id).await, task_id) }));
                continue;
            }
            let waking = rest(async {
                tokio::select! {
                    ended = lanes.join_next() => Some(ended),
                    _ = changes.changed() => None,
                }
            });
            let Some(ended) = waking.await else { continue };
            let Some(ended) = ended else { return outcome };
            let (stored, task_id) =
                ended.map_err(|crash| Error::new(ErrorKind::Internal, crash))?;
            taken.remove(&task_id);
            outcome = outcome.and(stored);
        }
    }

    async fn take_lane(&self, task_id: &str) -> Result<(), Error> {
        if self.store.get().job.current.is_none() {
            self.pause_on_failure(self.work(task_id).await).await?;
        } else if let Some(following) = self.interrupted_following() {
            self.pause_on_failure(self.follow_again(following).await).await?;
        }
        let job = &self.store.get().job;
        let has_failed = matches!(job.cause, Some(PauseCause::Error | PauseCause::Environment));
        if job.current.is_none() || has_failed || self.stop.is_cancelled() {
            return Ok(());
        }
        self.pause_on_failure(self.conclude().await).await
    }

    /// Lands the current task's work, if that is finished, and closes its session.
    pub(crate) async fn conclude_lane(&self, client: &Client) -> Result<(), Error> {
        // Each landing has to know of all that have come before it.
        let _turn = self.shared.landing.lock().await;
        let checkpoint = self.store.get();
        let task = checkpoint.current_task();
        let mut landing = None;
        if let Some(task) = task.filter(|it| it.status == TaskStatus::Done && it.parent.is_none()) {
            let tried = self.land(client, &checkpoint, task).await.map_err(|error| {
                let problem = format!("{} is done but has not landed: {error}", task.id);
                Error::new(ErrorKind::Failed, problem)
            });
            landing = Some(tried?);
        }
        self.store.change(|checkpoint| checkpoint.close_lane(landing)).await
    }

    async fn land(
        &self,
        client: &Client,
        checkpoint: &Checkpoint,
        task: &Task,
    ) -> Result<Landing, Error> {
        let open = OpenParams {
            session: task.session_id.clone().unwrap_or_default(),
            keep_env: false,
            options: self.with_env(checkpoint.session_options()),
        };
        let session_id = client.call::<SessionOpen>(&open).await?.session_id;
        let mut checks = checkpoint.checks_for_landing(task);
        let guard = checkpoint.job.check.clone().filter(|check| !checks.contains(check));
        checks.extend(guard.clone());
        let mut params = LandParams {
            session_id,
            message: Some(commit_message(&checkpoint.job, task)),
            check: as_one(&checks),
            timeout_ms: checkpoint.verify_timeout_ms.and_then(std::num::NonZeroU32::new),
            // A repair is a session like any other, within the job's limits.
            skip_repair: true,
            on_ask: Some(checkpoint.policy().unwrap_or(Policy::Deny)),
            ..LandParams::default()
        };
        let mut landing = client.call::<SessionLand>(&params).await;
        // The job's check has to go on passing. Where it fails already, mending it may take many tasks.
        if let Some(guard) = guard
            && landing.as_ref().is_ok_and(|it| it.outcome == LandingOutcome::CheckFailed)
            && !self.passes_on_target(guard).await?
        {
            checks.pop();
            params.check = as_one(&checks);
            landing = client.call::<SessionLand>(&params).await;
        }
        let _ = client.detach(&params.session_id).await;
        landing
    }

    async fn passes_on_target(&self, check: Check) -> Result<bool, Error> {
        let cwd = self.check_out_target().await?;
        let checked = self.check_unless_unwanted(Some(check), &cwd).await;
        self.remove_worktree(&cwd).await;
        Ok(matches!(checked?, Some(Checked::Passed) | None))
    }
}

impl Checkpoint {
    pub(crate) fn worktree_of(&self, task: &Task) -> Option<&TaskWorktree> {
        self.worktrees.get(&whole(&self.job, task).id)
    }

    /// Where a task's next session works.
    pub(crate) fn place_for(&self, task: &Task) -> CreateParams {
        let mut params = CreateParams { cwd: self.job.cwd.clone(), ..CreateParams::default() };
        if let Some(worktree) = self.worktree_of(task) {
            params.cwd.clone_from(&worktree.cwd);
        } else if self.job.parallel.is_some() {
            let name = format!("{}-{:06x}", slug(&task.id), now_ms() % 0x100_0000);
            params.worktree = Some(WorktreeChoice::Named(name));
            params.target.clone_from(&self.target);
        }
        params
    }

    /// The task's own check, and those of the tasks that have landed beside it.
    fn checks_for_landing(&self, task: &Task) -> Vec<Check> {
        let landed_before = self.worktree_of(task).map_or(0, |worktree| worktree.landed_before);
        let beside = self.landed.iter().skip(landed_before).filter_map(|id| self.job.task(id));
        let mut checks = Vec::new();
        for task in [task].into_iter().chain(beside).filter(|task| task.checked) {
            if let Some(check) = check_of(&self.job, task)
                && !checks.contains(&check)
            {
                checks.push(check);
            }
        }
        checks
    }

    /// For a job that has been cancelled. A task whose work has not landed is not done.
    pub(crate) fn abandon_lanes(&mut self) {
        self.job.open.clear();
        for task_id in Vec::from_iter(self.worktrees.keys().cloned()) {
            let Some(task) = self.job.tasks.iter_mut().find(|task| task.id == task_id) else {
                continue;
            };
            if task.status == TaskStatus::Done {
                task.status = TaskStatus::Pending;
                task.checked = false;
            }
            if let Some(session) = task.session_id.clone() {
                self.warn(format!(
                    "the work on {task_id} has not landed; `agentctl land {session}` lands it"
                ));
            }
        }
    }

    fn close_lane(&mut self, landing: Option<Landing>) {
        let Some(task_id) = self.current_task().map(|task| task.id.clone()) else {
            self.job.current = None;
            return;
        };
        match landing {
            Some(Landing { error: Some(why), .. }) => self.refuse(&task_id, &why),
            Some(Landing { commit, .. }) => {
                if let Some(commit) = commit {
                    self.record_commit(commit);
                }
                self.worktrees.remove(&task_id);
                self.landed.push(task_id);
            }
            None => {}
        }
        if let Some(Task { id, status: TaskStatus::Blocked, session_id: Some(session), .. }) =
            self.current_task()
        {
            self.warn(format!(
                "the changes of the blocked task {id} are in its worktree; `agentctl diff {session}` shows them"
            ));
        }
        self.forget_current_task_sessions();
        self.job.current = None;
    }

    /// Work that does not land costs its task an attempt.
    fn refuse(&mut self, task_id: &str, why: &str) {
        let why = clip(why, MAX_SHOWN_BYTES).into_owned();
        let allowed = attempts(&self.job.limits);
        if let Some(worktree) = self.worktrees.get_mut(task_id) {
            worktree.refusal = Some(why.clone());
        }
        self.change_task(|task| {
            task.attempts += 1;
            task.checked = false;
            task.reason = None;
            task.status = TaskStatus::Pending;
            if task.attempts >= allowed {
                task.status = TaskStatus::Blocked;
                task.reason = Some(headline(&why));
                task.failure = Some(why);
            }
        });
    }
}

/// Lanes start one at a time, so that the limits count each session before the next begins.
fn task_for_a_lane(job: &Job, taken: &HashSet<String>) -> Option<String> {
    let is_open = |task_id: &String| job.open.iter().any(|session| session.task_id == *task_id);
    if let Some(left_open) = job.open.iter().find(|session| !taken.contains(&session.task_id)) {
        return Some(left_open.task_id.clone());
    }
    let has_room = job.parallel.is_some_and(|lanes| taken.len() < lanes.get() as usize);
    if !has_room || !taken.iter().all(is_open) {
        return None;
    }
    startable(job).map(|task| task.id.clone())
}

fn as_one(checks: &[Check]) -> Option<String> {
    // A task may have rewritten a script that a check calls.
    let command = |check: &Check| check.spelt_out.clone().unwrap_or(check.command.clone());
    if checks.len() <= 1 {
        return checks.first().map(command);
    }
    let each = Vec::from_iter(checks.iter().map(|check| format!("(\n{}\n)", command(check))));
    Some(each.join(" && "))
}
