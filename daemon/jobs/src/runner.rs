//! Carries out a job's steps. Each can be repeated, so a crash at any point loses no finished task.

use std::{collections::HashMap, path::Path, sync::Arc};

use agentd_client::Client;
use agentd_protocol::{
    method::{InboxClear, SessionStats},
    *,
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Checkpoint, Env, JobStore, Site, Step, backlog,
    checkpoint::LOST_ENV,
    commit::{Committer, Conclusion},
    next,
    objects::Objects,
    project::{Checked, Project},
    repository::{Readiness, Repository},
    scratch::Scratch,
    seen::Seen,
    tasks::check_of,
    warning::{Warning, WarningKind},
    work::{TaskWork, keep_ledger},
};

const UNKNOWN_BRANCH: &str =
    "the job was stored without its branch; switch to the one that it is to commit on";

pub struct Runner {
    pub store: Arc<JobStore>,
    pub(crate) site: Arc<dyn Site>,
    /// Ends the session under way, and leaves the job as one that is to go on.
    pub(crate) stop: CancellationToken,
    pub(crate) shared: Arc<Shared>,
}

/// What the lanes of a parallel job have in common.
#[derive(Default)]
pub(crate) struct Shared {
    /// The sessions' environment, and whether it is the daemon's in place of the one that the job was given.
    env: Mutex<(Arc<Env>, bool)>,
    /// What has been seen of each run that is going on, by its session's id.
    pub following: Mutex<HashMap<String, Seen>>,
    tracker: tokio::sync::Mutex<()>,
    pub landing: tokio::sync::Mutex<()>,
}

impl Runner {
    pub fn new(
        store: Arc<JobStore>,
        site: Arc<dyn Site>,
        env: Arc<Env>,
        stop: CancellationToken,
    ) -> Self {
        let shared = Arc::new(Shared { env: Mutex::new((env, false)), ..Shared::default() });
        Self { store, site, stop, shared }
    }

    pub(crate) fn lane(&self, task_id: &str) -> Self {
        Self {
            store: self.store.lane(task_id),
            site: self.site.clone(),
            stop: self.stop.clone(),
            shared: self.shared.clone(),
        }
    }

    /// A step that fails pauses the job. An error means that not even that could be stored.
    pub async fn step(&self) -> Result<(), Error> {
        let job = &self.store.get().job;
        let done = match next(job) {
            Step::Conclude | Step::Work(_) if job.parallel.is_some() => {
                return self.work_in_lanes().await;
            }
            Step::Conclude => match self.interrupted_following() {
                Some(following) => self.follow_again(following).await,
                None => self.conclude().await,
            },
            Step::Work(task_id) => self.work(&task_id).await,
            Step::End(status, _) => self.end(status).await,
        };
        self.pause_on_failure(done).await
    }

    pub(crate) async fn pause_on_failure(&self, step: Result<(), Error>) -> Result<(), Error> {
        match step {
            Err(error) if !self.stop.is_cancelled() => {
                let (cause, reason) = self.explain_failure(error.message);
                self.store.change(move |checkpoint| checkpoint.give_up_step(cause, reason)).await
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn set_env(&self, env: Arc<Env>, is_substitute: bool) {
        *self.shared.env.lock() = (env, is_substitute);
    }

    pub(crate) fn env(&self) -> Arc<Env> {
        self.shared.env.lock().0.clone()
    }

    /// A tracker's token is the job's. A model that reads strangers' issues does not get it.
    pub(crate) fn with_env(&self, options: SessionOptions) -> SessionOptions {
        let mut env = Env::clone(&self.env());
        if self.store.get().backlog.is_some() {
            env.retain(|name, _| !backlog::TOKENS.contains(&name.as_str()));
        }
        SessionOptions { env: Some(env), ..options }
    }

    pub(crate) fn has_lost_env(&self) -> bool {
        self.shared.env.lock().1
    }

    /// The cause and the reason of the pause after a failure that needs a person.
    pub(crate) fn explain_failure(&self, problem: String) -> (PauseCause, String) {
        if self.has_lost_env() {
            (PauseCause::Environment, format!("{problem}. {LOST_ENV}"))
        } else {
            (PauseCause::Error, problem)
        }
    }

    /// Returns once the work under way is to end.
    pub(crate) async fn unwanted(&self) {
        let halted = self.store.until(|checkpoint| checkpoint.job.status != JobStatus::Running);
        self.stop.run_until_cancelled(halted).await;
    }

    /// A tracker that is down does not hold the work up. It is told at the next chance.
    pub(crate) async fn write_back(&self) -> Result<(), Error> {
        if let Some(Err(error)) = self.stop.run_until_cancelled(self.update_tracker()).await {
            let warning = Warning::tracker_behind(&error.message);
            self.store.change(|checkpoint| checkpoint.warn(warning)).await?;
        }
        Ok(())
    }

    /// A crash in the middle can repeat one comment.
    async fn update_tracker(&self) -> Result<(), Error> {
        let _turn = self.shared.tracker.lock().await;
        let env = self.env();
        let checkpoint = self.store.get();
        let Some(backlog) = checkpoint.backlog.as_ref().filter(|backlog| backlog.write_back) else {
            return Ok(());
        };
        for (task_id, update) in backlog.updates(&checkpoint.job) {
            backlog.send(&update, &*self.site, &env).await?;
            let task_id = task_id.to_owned();
            let stage = update.stage;
            let record = move |checkpoint: &mut Checkpoint| {
                if let Some(backlog) = &mut checkpoint.backlog {
                    backlog.record_shown(&task_id, stage);
                }
                checkpoint.withdraw_warnings(&WarningKind::TrackerBehind);
            };
            self.store.change(record).await?;
        }
        Ok(())
    }

    /// `cost` is what the open session has cost so far. Only a change is worth a write.
    pub(crate) async fn charge(&self, cost: &Cost) -> Result<(), Error> {
        let Job { current, spent, .. } = &self.store.get().job;
        let has_grown = current.as_ref().is_some_and(|current| cost.total > current.cost);
        if has_grown || cost.unknown && !spent.cost_unknown {
            let cost = cost.clone();
            self.store.change(move |checkpoint| checkpoint.charge(&cost)).await?;
        }
        Ok(())
    }

    /// Pauses a job that commits, unless the repository is where the job left it and at rest.
    pub(crate) async fn may_use_repository(&self) -> Result<bool, Error> {
        let checkpoint = self.store.get();
        if !checkpoint.commit {
            return Ok(true);
        }
        let readiness = match &checkpoint.head {
            Some(head) => {
                let project = self.project(self.site.connect()?).await?;
                let readiness = Repository(&project).readiness(Some(head)).await;
                project.close().await?;
                readiness?
            }
            None => Readiness::Obstructed(UNKNOWN_BRANCH.into()),
        };
        let Readiness::Obstructed(obstacle) = readiness else { return Ok(true) };
        self.pause_for(obstacle).await?;
        Ok(false)
    }

    pub(crate) fn commits_from_ledger(&self) -> bool {
        self.store.get().commit && !self.site.is_sole_writer()
    }

    pub(crate) async fn checked_out_commit(&self) -> Result<String, Error> {
        let project = self.project(self.site.connect()?).await?;
        let commit = Repository(&project).ask("git rev-parse HEAD").await;
        project.close().await.and(commit)
    }

    async fn pause_for(&self, obstacle: String) -> Result<(), Error> {
        let pause = move |checkpoint: &mut Checkpoint| {
            let mut reason = obstacle;
            if checkpoint.job.status != JobStatus::Cancelled {
                reason.push_str(", and then resume the job");
            }
            if let Some(task) =
                checkpoint.current_task().filter(|task| task.status == TaskStatus::Done)
            {
                reason = format!("{} is done but not committed: {reason}", task.id);
                // The way back, such as aborting a merge, may take the task's work along.
                checkpoint.unconfirmed = task.checked;
            }
            checkpoint.give_up_step(PauseCause::Error, reason);
        };
        self.store.change(pause).await
    }

    async fn project(&self, client: Client) -> Result<Project, Error> {
        let Checkpoint { job, options, .. } = &*self.store.get();
        Project::open(client, &job.cwd, &job.file, self.with_env(options.clone())).await
    }

    pub(crate) async fn check_unless_unwanted(
        &self,
        check: Option<Check>,
        cwd: &Path,
    ) -> Result<Option<Checked>, Error> {
        let Checkpoint { job, options, verify_timeout_ms, .. } = &*self.store.get();
        let checking = async {
            let options = self.with_env(options.clone());
            let project = Project::open(self.site.connect()?, cwd, &job.file, options).await?;
            project.check(check, *verify_timeout_ms).await
        };
        tokio::select! {
            biased;
            () = self.unwanted() => Ok(None),
            checked = checking => checked.map(Some),
        }
    }

    /// Runs the check that the end of a session did not get to.
    async fn confirm(&self) -> Result<(), Error> {
        let checkpoint = self.store.get();
        let check = checkpoint.current_task().and_then(|task| check_of(&checkpoint.job, task));
        let checked = self.check_unless_unwanted(check, &checkpoint.job.cwd).await?;
        let has_lost_env = self.has_lost_env();
        self.store
            .change(move |checkpoint| match checked {
                Some(Checked::Passed) => checkpoint.unconfirmed = false,
                Some(checked) if has_lost_env && checked.lacks_program() => {
                    checkpoint.pause_for_path()
                }
                Some(Checked::Failed { output, .. }) => checkpoint.fail_check(output),
                None if checkpoint.job.status != JobStatus::Cancelled => {}
                Some(Checked::NoCheck | Checked::NotInstalled(_)) | None => {
                    checkpoint.unconfirmed = false;
                    checkpoint.change_task(|task| task.checked = false);
                }
            })
            .await
    }

    pub(crate) async fn conclude(&self) -> Result<(), Error> {
        let client = self.site.connect()?;
        let current = self.store.get().job.current.clone();
        let session = current.map(|current| current.session_id).unwrap_or_default();
        // A crash may have come before the session had a file.
        let selector = Selector { session: session.clone() };
        let stats = client.call::<SessionStats>(&selector).await.unwrap_or_default();
        self.charge(&stats.usage.cost).await?;
        if self.store.get().job.parallel.is_some() {
            self.conclude_lane(&client).await?;
        } else {
            self.conclude_in_folder(client).await?;
        }
        if is_dealt_with(&self.store.get().job, &session) {
            let seen = ClearParams { session: Some(session), all: false };
            let _ = self.site.connect()?.call::<InboxClear>(&seen).await;
        }
        self.write_back().await
    }

    async fn conclude_in_folder(&self, client: Client) -> Result<(), Error> {
        if self.store.get().unconfirmed {
            // On another branch the check would say nothing about the task.
            let is_running = self.store.get().job.status == JobStatus::Running;
            if is_running && !self.may_use_repository().await? {
                return Ok(());
            }
            self.confirm().await?;
        }
        let checkpoint = self.store.get();
        let job = &checkpoint.job;
        if checkpoint.unconfirmed {
            return Ok(());
        }
        let mut commit = None;
        let mut warnings = None;
        let ended = checkpoint.current_task().filter(|task| task.status != TaskStatus::Pending);
        if let Some(task) = ended
            && checkpoint.commit
        {
            if !self.may_use_repository().await? {
                return Ok(());
            }
            let project = self.project(client).await?;
            let conclusion = self.commit_or_stash(&project, job, task).await;
            project.close().await?;
            match conclusion {
                Ok(Conclusion::Reached { commit: made, warnings: given }) => {
                    commit = made;
                    warnings = Some(given);
                }
                Ok(Conclusion::Obstructed(obstacle)) => return self.pause_for(obstacle).await,
                Err(error) if task.status == TaskStatus::Done => {
                    let problem = format!("{} is done but not committed: {error}", task.id);
                    return Err(Error::new(ErrorKind::Failed, problem));
                }
                Err(error) => return Err(error),
            }
        }
        // With no commits, a blocked task's changes stay in the files for its next try.
        let is_work_over =
            ended.is_some_and(|task| checkpoint.commit || task.status == TaskStatus::Done);
        self.store
            .change(move |checkpoint| {
                if let Some(commit) = commit {
                    checkpoint.record_commit(commit);
                }
                if let Some(warnings) = warnings {
                    checkpoint.withdraw_warnings(&WarningKind::LeftOut);
                    for warning in warnings {
                        checkpoint.warn(warning);
                    }
                }
                if is_work_over {
                    checkpoint.forget_current_task_sessions();
                }
                checkpoint.job.current = None;
            })
            .await
    }

    async fn commit_or_stash(
        &self,
        project: &Project,
        job: &Job,
        task: &Task,
    ) -> Result<Conclusion, Error> {
        if self.site.is_sole_writer() {
            let is_done = task.status == TaskStatus::Done;
            let commit = if is_done { project.commit_all(job, task).await? } else { None };
            return Ok(Conclusion::Reached { commit, warnings: Vec::new() });
        }
        let scratch = Scratch::create(self.store.scratch_folder()).await?;
        let conclusion = self.conclude_from_ledger(project, job, task, &scratch).await;
        scratch.remove().await;
        conclusion
    }

    /// Gives git what the ledger has of the task.
    async fn conclude_from_ledger(
        &self,
        project: &Project,
        job: &Job,
        task: &Task,
        scratch: &Scratch,
    ) -> Result<Conclusion, Error> {
        let checkpoint = self.store.get();
        let sessions = checkpoint.current_task_sessions();
        let ids = sessions.iter().map(|session| session.session_id.clone()).collect();
        let mut options = SessionOptions { trust: checkpoint.options.trust, ..Default::default() };
        keep_ledger(options.overrides.get_or_insert_default());
        let client = self.site.connect()?;
        let work = TaskWork::extract(&client, ids, self.with_env(options), scratch).await?;
        let objects = Objects::open(project, scratch).await?;
        let committer = Committer {
            job,
            task,
            sessions: &sessions,
            own: &project.own,
            client: &client,
            scratch,
            objects: &objects,
            work: &work,
        };
        let conclusion = if task.status == TaskStatus::Done {
            committer.commit().await
        } else {
            committer.stash().await
        };
        objects.close().await;
        work.close(&client).await;
        conclusion
    }

    /// Later work may have broken what a finished task's check once found in order. Such a task is
    /// opened again. Says whether the job may end.
    async fn check_again(&self) -> Result<bool, Error> {
        let checkpoint = self.store.get();
        let job = &checkpoint.job;
        let done = job.tasks.iter().filter(|task| task.status == TaskStatus::Done && task.checked);
        // The last task of each check is the one to mend it.
        let mut checks = Vec::<(Check, String)>::new();
        for (check, task) in done.filter_map(|task| Some((check_of(job, task)?, task))) {
            checks.retain(|(earlier, _)| earlier.command != check.command);
            checks.push((check, task.id.clone()));
        }
        if !checks.is_empty() && !self.may_use_repository().await? {
            return Ok(false);
        }
        if checks.is_empty() || job.parallel.is_none() {
            return self.pass_all(checks, &job.cwd).await;
        }
        let cwd = self.check_out_target().await?;
        let have_passed = self.pass_all(checks, &cwd).await;
        self.remove_worktree(&cwd).await;
        have_passed
    }

    /// Each check comes with the id of the task that is opened again if it fails.
    async fn pass_all(&self, checks: Vec<(Check, String)>, cwd: &Path) -> Result<bool, Error> {
        for (check, task_id) in checks {
            let Some(checked) = self.check_unless_unwanted(Some(check), cwd).await? else {
                return Ok(false);
            };
            if self.has_lost_env() && checked.lacks_program() {
                self.store.change(Checkpoint::pause_for_path).await?;
                return Ok(false);
            }
            if let Checked::Failed { output, .. } = checked {
                self.store.change(move |checkpoint| checkpoint.reopen(&task_id, output)).await?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// It decides again, as tasks may have been added meanwhile.
    async fn end(&self, status: JobStatus) -> Result<(), Error> {
        let is_running = self.store.get().job.status == JobStatus::Running;
        if is_running && status == JobStatus::Done && !self.check_again().await? {
            return Ok(());
        }
        self.write_back().await?;
        self.store
            .change(|checkpoint| {
                if let (Step::End(status, reason), JobStatus::Running) =
                    (next(&checkpoint.job), checkpoint.job.status)
                {
                    checkpoint.set_status(status, reason);
                }
            })
            .await
    }
}

/// Whether the job or the user has taken up what that session has left. The others stay in the user's inbox.
fn is_dealt_with(job: &Job, session_id: &str) -> bool {
    let is_blocked = |task: &Task| {
        task.status == TaskStatus::Blocked && task.session_id.as_deref() == Some(session_id)
    };
    let is_halted_by_user =
        job.status == JobStatus::Cancelled || job.cause == Some(PauseCause::User);
    let has_more = job.status == JobStatus::Running && !matches!(next(job), Step::End(..));
    (is_halted_by_user || has_more) && !job.tasks.iter().any(is_blocked)
}
