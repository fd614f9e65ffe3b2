//! Waits for a job and tells of its progress. If the daemon dies, it starts another.

use std::time::Duration;

use agentd_cli::far_side;
use agentd_client::{Client, Incoming};
use agentd_protocol::{method::*, *};
use anyhow::{Result, bail};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{Instant, sleep, timeout},
};

use crate::{
    Exit, Target, link,
    terminal::{note, one_line},
};

/// The feed only hurries the next look, so a connection that was silently replaced is noticed too.
const POLL: Duration = Duration::from_secs(2);
/// How long a service manager has to restart its daemon.
const GRACE: Duration = Duration::from_secs(2);
/// With no change to the job in between.
const MAX_RESTARTS: u32 = 3;

struct Watch {
    /// As last shown.
    job: Job,
    /// The daemon that has our environment.
    pid: Option<u32>,
    interrupts: Signal,
    question: Option<String>,
    restarts: u32,
}

/// `None` if the daemon was stopped.
pub async fn to_the_end(
    target: &Target,
    submit: impl AsyncFnOnce(&Client) -> Result<Job>,
) -> Result<Option<Reported>> {
    let mut watch = None;
    let first = target.with(async |client| {
        let pid = Some(client.call::<DaemonWatch>(&Empty {}).await?.daemon.pid);
        let job = Job { current: None, open: Vec::new(), ..submit(client).await? };
        note(&format!(
            "job {}: {} of {} tasks done",
            job.job_id,
            job.count(TaskStatus::Done),
            job.tasks.len()
        ));
        link::leave_at_unheard_interrupt(client)?;
        let interrupts = signal(SignalKind::interrupt())?;
        watch
            .insert(Watch { job, pid, interrupts, question: None, restarts: 0 })
            .follow(client)
            .await
    });
    let mut outcome = first.await;
    // A far daemon may have been stopped on purpose while the link was down.
    if target.remote.is_some() {
        let is_closed = |error: &Error| error.is(ErrorKind::Closed);
        if let (Some(Watch { job, .. }), Err(error)) = (&watch, &outcome)
            && error.downcast_ref().is_some_and(is_closed)
        {
            bail!("{error}; `agentctl job resume {}` follows the job again", job.job_id);
        }
        return outcome;
    }
    while let Some(watch) = &mut watch
        && !target.standalone
        && watch.restarts < MAX_RESTARTS
        && outcome.as_ref().is_err_and(|error| {
            error.downcast_ref::<Error>().is_none_or(|error| error.is(ErrorKind::Closed))
        })
    {
        note("the daemon is gone; taking the job up again");
        (watch.restarts, watch.pid) = (watch.restarts + 1, None);
        let deadline = Instant::now() + GRACE;
        while Instant::now() < deadline
            && !Client::running().await.is_ok_and(|client| client.is_some())
        {
            sleep(Duration::from_millis(50)).await;
        }
        outcome = target.with(async |client| watch.follow(client).await).await;
    }
    outcome
}

impl Watch {
    async fn follow(&mut self, client: &Client) -> Result<Option<Reported>> {
        let which = JobSelector { job: self.job.job_id.clone() };
        let mut fault = None;
        let mut was_interrupted = false;
        loop {
            let looked = self.look(client, &which).await;
            let wait = if looked == Ok(true) { POLL } else { Duration::ZERO };
            let mut news = tokio::select! {
                _ = self.interrupts.recv() => {
                    note("pausing the job; `agentctl job resume` goes on");
                    tokio::select! {
                        paused = client.call::<JobPause>(&which) => drop(paused?),
                        _ = self.interrupts.recv() => std::process::exit(Exit::Interrupted as i32),
                    }
                    None
                }
                news = timeout(wait, client.next()) => news.ok().flatten(),
            };
            while let Some(incoming) = news {
                if let Incoming::Job(state) = incoming
                    && state.job_id == which.job
                {
                    (was_interrupted, fault) =
                        (state.status == JobStatus::Interrupted, state.reason);
                }
                news = timeout(Duration::ZERO, client.next()).await.ok().flatten();
            }
            if was_interrupted {
                if let Some(fault) = &fault {
                    bail!(Error::new(ErrorKind::Failed, format!("the job cannot go on: {fault}")));
                }
                note("the daemon was stopped; the job goes on when it next starts");
                return Ok(None);
            }
            if !looked? {
                return Ok(Some(client.call::<JobReport>(&which).await?));
            }
        }
    }

    /// Says whether there is more to wait for.
    async fn look(&mut self, client: &Client, which: &JobSelector) -> Result<bool, Error> {
        let DaemonState { daemon, sessions, .. } = client.call::<DaemonWatch>(&Empty {}).await?;
        let mut job = client.call::<JobShow>(which).await?;
        if self.pid.replace(daemon.pid) != Some(daemon.pid)
            || job.cause == Some(PauseCause::Environment)
        {
            job = client
                .call::<JobResume>(&ResumeParams {
                    job: which.job.clone(),
                    recover: true,
                    ..ResumeParams::default()
                })
                .await?;
        }
        self.show(job);
        let is_own = |session: &SessionState| {
            self.job.sessions().any(|open| open.session_id == session.session_id)
        };
        let question = sessions.into_iter().filter(is_own).find_map(|session| {
            Some(format!(
                "{} Answer with: {} attach {}",
                one_line(&session.waiting_for?, 160),
                far_side::agentctl(),
                session.session_id
            ))
        });
        if question != self.question
            && let Some(question) = &question
        {
            note(question);
        }
        self.question = question;
        Ok(self.job.is_live() || self.job.status == JobStatus::Interrupted)
    }

    fn show(&mut self, job: Job) {
        for task in &job.tasks {
            let ended = how_it_ended(&job, &task.id);
            if ended.is_some() && ended != how_it_ended(&self.job, &task.id) {
                let reason = task
                    .reason
                    .as_ref()
                    .map(|reason| format!(": {}", one_line(reason, 160)))
                    .unwrap_or_default();
                note(&format!("{} is {}{reason}", task.id, task.standing()));
            }
        }
        for JobSession { task_id, session_id, .. } in job.sessions() {
            let is_new = self.job.sessions().all(|old| old.session_id != *session_id);
            let task =
                job.task(task_id).filter(|task| is_new && task.status == TaskStatus::Pending);
            let Some(task) = task else { continue };
            let done = job.count(TaskStatus::Done);
            let all = job.tasks.len();
            note(&format!(
                "[{done}/{all}] {task_id}: {} (session {session_id})",
                one_line(&task.description, 80)
            ));
        }
        if job.resume_at != self.job.resume_at
            && let Some(at) = job.resume_at
        {
            note(&format!(
                "paused for {} s: {}",
                at.saturating_sub(now_ms()).div_ceil(1000),
                job.reason.as_deref().unwrap_or_default()
            ));
        }
        if job.spent.sessions != self.job.spent.sessions {
            self.restarts = 0;
        }
        self.job = job;
    }
}

/// A parallel job's task has not ended while its work may yet fail to land.
fn how_it_ended(job: &Job, task_id: &str) -> Option<TaskStatus> {
    let status = job.task(task_id)?.status;
    let is_open = job.open.iter().any(|session| session.task_id == task_id);
    if is_open || status == TaskStatus::Pending { None } else { Some(status) }
}
