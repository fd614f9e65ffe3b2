//! One attempt at one step of a job: fetch, work, push. It knows nothing of Temporal.

use std::{path::Path, pin::pin, sync::Arc, time::Duration};

use agentd_jobs::{Env, FileSubmission, Head, JobStore, Runner, Warning, report, submit};
use agentd_protocol::{JobChoices, JobSpending, JobStatus, TaskStatus};
use anyhow::{Context, Result, bail, ensure};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    branch::{Branch, PushError, PushRecord},
    misuse,
    payloads::{Heartbeat, JobStep, StepOutput, Submission, outline},
    site::Site,
    workspace::Workspace,
};

const LONGEST_PUSH_DELAY: Duration = Duration::from_secs(60);

pub enum Action {
    Open(Box<Submission>),
    /// A session, or the job's end.
    Step,
    Cancel,
}

pub struct Attempt {
    pub job_step: JobStep,
    /// Temporal counts the attempts at a step from 1.
    pub number: u32,
    pub env: Arc<Env>,
    /// Ends the session. What it has done is still pushed.
    pub stop: CancellationToken,
    /// The next heartbeat to send. It starts as the last one of the attempt before.
    pub heartbeat: watch::Sender<Heartbeat>,
}

impl Attempt {
    pub async fn run(&self, work_dir: &Path, action: Action) -> Result<StepOutput> {
        let job = &self.job_step.job_id;
        let started = Instant::now();
        let workspace = Workspace::open(work_dir, job).await?;
        let stopped = "the worker was told to stop";
        let fetched = self.stop.run_until_cancelled(Branch::fetch(&self.job_step, &workspace));
        let mut branch = fetched.await.context(stopped)??;
        let keeps_trying = matches!(action, Action::Step);
        if branch.adopt_unpushed().await? {
            self.push(&mut branch, keeps_trying).await?;
        }
        let is_done = self.is_done(branch.last_push.as_ref())?;
        let is_whole = branch.unpack().await?;
        let site = Arc::new(Site(self.env.clone()));
        let store = JobStore::open(workspace.store.clone(), site.clone()).await?;
        let mut notices = Vec::new();
        if !is_done {
            let runner =
                Runner::new(store.clone(), site.clone(), self.env.clone(), self.stop.clone());
            if !is_whole {
                let warning = "unfinished work conflicted with commits that were added to the branch, and was left behind";
                store.change(|checkpoint| checkpoint.warn(warning.to_owned())).await?;
            }
            if matches!(action, Action::Step) {
                // Its lack would pause the job, though another worker may have it.
                site.ensure_model(&workspace.checkout.0, store.get().session_options()).await?;
                if self.number > 1 {
                    self.claim(&store, &mut branch).await?;
                }
            }
            let cwd = workspace.checkout.0.clone();
            // Each checkout is made on the job's branch, whatever the checkpoint knows of it.
            let head = Head::Branch(self.job_step.branch.clone());
            store
                .change(|checkpoint| {
                    checkpoint.job.cwd = cwd;
                    checkpoint.head = Some(head);
                })
                .await?;
            let ready = started.elapsed();
            let step = self.job_step.step;
            match action {
                Action::Open(submission) => {
                    notices = self.open(&runner, &branch, *submission).await?
                }
                Action::Step => self.step(&runner, &branch).await?,
                Action::Cancel => {
                    conclude(&runner, &branch).await?;
                    store
                        .change(|checkpoint| checkpoint.set_status(JobStatus::Cancelled, None))
                        .await?
                }
            }
            let worked = Instant::now();
            self.save(&store, &mut branch, true).await?;
            self.push(&mut branch, keeps_trying).await?;
            info!(
                job,
                step,
                fetch_ms = ready.as_millis(),
                push_ms = worked.elapsed().as_millis(),
                "pushed"
            );
        }
        let outline = outline(&store.get().job);
        if outline.status == JobStatus::Done {
            workspace.discard().await;
        }
        Ok(StepOutput { outline, notices })
    }

    /// Whether the step's work is on the branch already.
    fn is_done(&self, last_push: Option<&PushRecord>) -> Result<bool> {
        let JobStep { submission, step, branch, .. } = &self.job_step;
        let Some(last_push) = last_push.filter(|last_push| last_push.submission == *submission)
        else {
            if *step > 0 {
                bail!(misuse(format!(
                    "{branch} was deleted, or taken over by another job; submit the job again"
                )));
            }
            return Ok(false);
        };
        let is_done = last_push.step > *step || last_push.step == *step && last_push.is_finished;
        ensure!(
            is_done || last_push.step < *step || last_push.attempt <= self.number,
            "a later attempt has taken over"
        );
        Ok(is_done)
    }

    /// Moves the branch, so that the worker before this one can no longer push if it is still
    /// alive, and records what that one had spent.
    async fn claim(&self, store: &Arc<JobStore>, branch: &mut Branch<'_>) -> Result<()> {
        let lost = self.heartbeat.borrow().clone();
        store
            .change(move |checkpoint| {
                let spent = &mut checkpoint.job.spent;
                spent.sessions += lost.sessions;
                spent.restarts += lost.sessions;
                spent.recoveries += 1;
                spent.cost += lost.cost;
                spent.cost_unknown |= lost.cost_unknown;
                spent.seconds += lost.seconds;
            })
            .await?;
        self.save(store, branch, false).await?;
        self.push(branch, true).await
    }

    async fn open(
        &self,
        runner: &Runner,
        branch: &Branch<'_>,
        submission: Submission,
    ) -> Result<Vec<String>> {
        let Submission { source, choices, update, fresh } = submission;
        let cwd = runner.store.get().job.cwd.clone();
        let unfinished = if fresh { branch.set_aside_changes(0).await? } else { None };
        // A fleet's job has no pause, so a cancelled one may go on.
        runner
            .store
            .change(|checkpoint| {
                if checkpoint.job.status == JobStatus::Cancelled {
                    checkpoint.set_status(JobStatus::Paused, None);
                }
            })
            .await?;
        let file =
            FileSubmission { job_id: self.job_step.job_id.clone(), source, cwd, update, fresh };
        let mut notices = submit(runner, Some(file), JobChoices { commit: Some(true), ..choices })
            .await?
            .warnings;
        if let Some(command) = unfinished {
            notices.push(format!("the unfinished work from before --fresh is in `{command}`"));
        }
        Ok(notices)
    }

    async fn step(&self, runner: &Runner, branch: &Branch<'_>) -> Result<()> {
        let store = &runner.store;
        store
            .change(|checkpoint| {
                if checkpoint.job.resume_at.is_some() {
                    checkpoint.set_status(JobStatus::Running, None);
                }
            })
            .await?;
        let work = async {
            // A job that was paused by a refused commit starts with that commit.
            if store.get().job.current.is_none() {
                runner.step().await?;
            }
            conclude(runner, branch).await
        };
        let mut work = pin!(work);
        let before = store.get().job.spent;
        loop {
            let outcome = timeout(Duration::from_millis(100), &mut work).await;
            let JobSpending { sessions, cost, cost_unknown, seconds, .. } = store.get().job.spent;
            self.heartbeat.send_replace(Heartbeat {
                sessions: sessions.saturating_sub(before.sessions),
                cost: cost - before.cost,
                cost_unknown,
                seconds: seconds - before.seconds,
                problem: None,
            });
            if let Ok(outcome) = outcome {
                return outcome;
            }
        }
    }

    async fn save(
        &self,
        store: &Arc<JobStore>,
        branch: &mut Branch<'_>,
        is_finished: bool,
    ) -> Result<()> {
        store.change(|checkpoint| checkpoint.job.cwd = ".".into()).await?;
        let JobStep { submission, step, .. } = self.job_step.clone();
        let record = PushRecord { submission, step, attempt: self.number, is_finished };
        branch.save(record, &report(&store.get().job, &store.notes().await?)).await
    }

    /// If it `keeps_trying`, as for work that has been paid for, it tries until the push is taken or has no use.
    async fn push(&self, branch: &mut Branch<'_>, keeps_trying: bool) -> Result<()> {
        let mut delay = Duration::from_secs(1);
        let problem = loop {
            let error = match branch.push().await {
                Ok(()) => {
                    self.heartbeat.send_replace(Heartbeat::default());
                    return Ok(());
                }
                Err(PushError::Overtaken) => {
                    break format!(
                        "somebody else has pushed to {} meanwhile",
                        self.job_step.branch
                    );
                }
                Err(PushError::Failed(error)) if self.job_step.step == 0 => return Err(error),
                Err(PushError::Failed(error)) => format!("{error:#}"),
            };
            warn!(job = self.job_step.job_id, "{error}");
            let problem = format!("{error}. The worker keeps the work and goes on trying");
            self.heartbeat.send_modify(|heartbeat| heartbeat.problem = Some(problem));
            if !keeps_trying || self.stop.run_until_cancelled(sleep(delay)).await.is_none() {
                break error;
            }
            delay = LONGEST_PUSH_DELAY.min(2 * delay);
        };
        bail!("{problem}. {}", branch.keep(self.number).await?)
    }
}

/// Concludes the open session, if there is one, and commits its task if that is done.
async fn conclude(runner: &Runner, branch: &Branch<'_>) -> Result<()> {
    let checkpoint = runner.store.get();
    let Some(task) = checkpoint.current_task() else { return Ok(()) };
    branch.reset_git().await?;
    if task.status == TaskStatus::Blocked
        && let Some(command) = branch.set_aside_changes(checkpoint.job.spent.sessions).await?
    {
        let warning = Warning::set_aside(&task.id, &command);
        runner.store.change(|checkpoint| checkpoint.warn(warning)).await?;
    }
    Ok(runner.step().await?)
}
