//! One attempt at one step of a job: fetch, work, push. It knows nothing of Temporal.

use std::{path::Path, pin::pin, sync::Arc, time::Duration};

use agentd_jobs::{Desk, Env, Filing, Head, Runner, report, set_aside, submit};
use agentd_protocol::{JobChoices, JobSpending, JobStatus, TaskStatus};
use anyhow::{Context, Result, bail, ensure};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    branch::{Branch, Mark, Refusal},
    misuse,
    order::{Beat, Opened, Submission, Ticket, outline},
    site::Site,
    workspace::Workspace,
};

const LONGEST_PUSH_DELAY: Duration = Duration::from_secs(60);

pub enum Duty {
    Open(Box<Submission>),
    /// A session, or the job's end.
    Step,
    Cancel,
}

pub struct Shift {
    pub ticket: Ticket,
    pub attempt: u32,
    pub env: Arc<Env>,
    /// Ends the session. What it has done is still pushed.
    pub stop: CancellationToken,
    /// At first, the last of the attempt before.
    pub beat: watch::Sender<Beat>,
}

impl Shift {
    pub async fn serve(&self, work_dir: &Path, duty: Duty) -> Result<Opened> {
        let (job, started) = (&self.ticket.job_id, Instant::now());
        let (place, stopped) =
            (Workspace::take(work_dir, job).await?, "the worker was told to stop");
        let fetched = self.stop.run_until_cancelled(Branch::fetch(&self.ticket, &place));
        let mut branch = fetched.await.context(stopped)??;
        let insists = matches!(duty, Duty::Step);
        if branch.take_up_unpushed().await? {
            self.push(&mut branch, insists).await?;
        }
        let is_done = self.is_done(branch.mark.as_ref())?;
        let is_whole = branch.unpack().await?;
        let site = Arc::new(Site(self.env.clone()));
        let desk = Desk::open(place.desk.clone(), site.clone()).await?;
        let mut notices = Vec::new();
        if !is_done {
            let runner =
                Runner::new(desk.clone(), site.clone(), self.env.clone(), self.stop.clone());
            if !is_whole {
                let warning = "unfinished work conflicted with commits that were added to the branch, and was left behind";
                desk.change(|checkpoint| checkpoint.warn(warning.into())).await?;
            }
            if matches!(duty, Duty::Step) {
                // Its lack would pause the job, though another worker may have it.
                site.ensure_model(&place.checkout.0, desk.get().session_options()).await?;
                if self.attempt > 1 {
                    self.claim(&desk, &mut branch).await?;
                }
            }
            let cwd = place.checkout.0.clone();
            // Each checkout is made on the job's branch, whatever the checkpoint knows of it.
            let head = Head::Branch(self.ticket.branch.clone());
            desk.change(|checkpoint| {
                checkpoint.job.cwd = cwd;
                checkpoint.head = Some(head);
            })
            .await?;
            let (ready, step) = (started.elapsed(), self.ticket.step);
            match duty {
                Duty::Open(submission) => {
                    notices = self.open(&runner, &branch, *submission).await?
                }
                Duty::Step => self.step(&runner, &branch).await?,
                Duty::Cancel => {
                    conclude(&runner, &branch).await?;
                    desk.change(|checkpoint| checkpoint.set_status(JobStatus::Cancelled, None))
                        .await?
                }
            }
            let worked = Instant::now();
            self.save(&desk, &mut branch, true).await?;
            self.push(&mut branch, insists).await?;
            info!(
                job,
                step,
                fetch_ms = ready.as_millis(),
                push_ms = worked.elapsed().as_millis(),
                "pushed"
            );
        }
        let outline = outline(&desk.get().job);
        if outline.status == JobStatus::Done {
            place.discard().await;
        }
        Ok(Opened { outline, notices })
    }

    /// Whether the step's work is on the branch already.
    fn is_done(&self, mark: Option<&Mark>) -> Result<bool> {
        let Ticket { submission, step, branch, .. } = &self.ticket;
        let Some(mark) = mark.filter(|mark| mark.submission == *submission) else {
            if *step > 0 {
                bail!(misuse(format!(
                    "{branch} was deleted, or taken over by another job; submit the job again"
                )));
            }
            return Ok(false);
        };
        let is_done = mark.step > *step || mark.step == *step && mark.is_finished;
        ensure!(
            is_done || mark.step < *step || mark.attempt <= self.attempt,
            "a later attempt has taken over"
        );
        Ok(is_done)
    }

    /// Moves the branch, so that the worker before this one can no longer push if it is still
    /// alive, and books what that one had spent.
    async fn claim(&self, desk: &Arc<Desk>, branch: &mut Branch<'_>) -> Result<()> {
        let lost = self.beat.borrow().clone();
        desk.change(move |checkpoint| {
            let spent = &mut checkpoint.job.spent;
            spent.sessions += lost.sessions;
            spent.restarts += lost.sessions;
            spent.recoveries += 1;
            spent.cost += lost.cost;
            spent.cost_unknown |= lost.cost_unknown;
            spent.seconds += lost.seconds;
        })
        .await?;
        self.save(desk, branch, false).await?;
        self.push(branch, true).await
    }

    async fn open(
        &self,
        runner: &Runner,
        branch: &Branch<'_>,
        submission: Submission,
    ) -> Result<Vec<String>> {
        let Submission { source, choices, update, fresh } = submission;
        let cwd = runner.desk.get().job.cwd.clone();
        let unfinished = if fresh { branch.shelve(0).await? } else { None };
        // A fleet's job has no pause, so a cancelled one may go on.
        runner
            .desk
            .change(|checkpoint| {
                if checkpoint.job.status == JobStatus::Cancelled {
                    checkpoint.set_status(JobStatus::Paused, None);
                }
            })
            .await?;
        let filing = Filing { job_id: self.ticket.job_id.clone(), source, cwd, update, fresh };
        let mut notices =
            submit(runner, Some(filing), JobChoices { commit: Some(true), ..choices })
                .await?
                .warnings;
        notices.extend(
            unfinished.map(|command| {
                format!("the unfinished work from before --fresh is in `{command}`")
            }),
        );
        Ok(notices)
    }

    async fn step(&self, runner: &Runner, branch: &Branch<'_>) -> Result<()> {
        let desk = &runner.desk;
        desk.change(|checkpoint| {
            if checkpoint.job.resume_at.is_some() {
                checkpoint.set_status(JobStatus::Running, None);
            }
        })
        .await?;
        let work = async {
            // A job that was paused by a refused commit starts with that commit.
            if desk.get().job.current.is_none() {
                runner.step().await?;
            }
            conclude(runner, branch).await
        };
        let (mut work, before) = (pin!(work), desk.get().job.spent);
        loop {
            let outcome = timeout(Duration::from_millis(100), &mut work).await;
            let JobSpending { sessions, cost, cost_unknown, seconds, .. } = desk.get().job.spent;
            self.beat.send_replace(Beat {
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
        desk: &Arc<Desk>,
        branch: &mut Branch<'_>,
        is_finished: bool,
    ) -> Result<()> {
        desk.change(|checkpoint| checkpoint.job.cwd = ".".into()).await?;
        let Ticket { submission, step, .. } = self.ticket.clone();
        let mark = Mark { submission, step, attempt: self.attempt, is_finished };
        branch.save(mark, &report(&desk.get().job, &desk.notes().await?)).await
    }

    /// If it `insists`, as for work that has been paid for, it tries until the push is taken or has no use.
    async fn push(&self, branch: &mut Branch<'_>, insists: bool) -> Result<()> {
        let mut delay = Duration::from_secs(1);
        let problem = loop {
            let error = match branch.push().await {
                Ok(()) => {
                    self.beat.send_replace(Beat::default());
                    return Ok(());
                }
                Err(Refusal::Overtaken) => {
                    break format!("somebody else has pushed to {} meanwhile", self.ticket.branch);
                }
                Err(Refusal::Failed(error)) if self.ticket.step == 0 => return Err(error),
                Err(Refusal::Failed(error)) => format!("{error:#}"),
            };
            warn!(job = self.ticket.job_id, "{error}");
            let problem = format!("{error}. The worker keeps the work and goes on trying");
            self.beat.send_modify(|beat| beat.problem = Some(problem));
            if !insists || self.stop.run_until_cancelled(sleep(delay)).await.is_none() {
                break error;
            }
            delay = LONGEST_PUSH_DELAY.min(2 * delay);
        };
        bail!("{problem}. {}", branch.keep(self.attempt).await?)
    }
}

/// Books the open session, if there is one, and commits its task if that is done.
async fn conclude(runner: &Runner, branch: &Branch<'_>) -> Result<()> {
    let checkpoint = runner.desk.get();
    let Some(task) = checkpoint.in_hand() else { return Ok(()) };
    branch.reseat().await?;
    if task.status == TaskStatus::Blocked
        && let Some(command) = branch.shelve(checkpoint.job.spent.sessions).await?
    {
        let warning = set_aside(&task.id, &command);
        runner.desk.change(|checkpoint| checkpoint.warn(warning)).await?;
    }
    Ok(runner.step().await?)
}
