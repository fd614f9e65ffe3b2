//! `agentd-fleet watch` and `cancel`. They ask the server alone, so they need no worker.

use std::{collections::BTreeSet, time::Duration};

use agentd_cli::{
    Exit,
    table::table,
    terminal::{json, one_line, print},
    word,
};
use agentd_protocol::{JobStatus, text::job_cost};
use anyhow::{Context, Result, anyhow, bail};
use futures::TryStreamExt;
use temporalio_client::{
    Client, WorkflowExecutionDescription, WorkflowExecutionStatus,
    errors::{WorkflowGetResultError, WorkflowInteractionError},
};
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use tokio::time::{Instant, sleep};

use crate::{
    cli::{CancelArguments, Server, WatchArguments},
    misuse, note,
    payloads::{Heartbeat, JobMemo},
    server::with_timeout,
    workflow::{JobWorkflow, TYPE},
};

const ROUND: Duration = Duration::from_millis(500);
/// The pause between two requests, so that watching many jobs does not use up a namespace's rate.
const PACE: Duration = Duration::from_millis(20);
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);
/// A step that has not started by then is said to be waiting.
const SLOW_START: Duration = Duration::from_secs(5);

struct Seen {
    memo: JobMemo,
    /// The exit status, once the job has stopped.
    exit: Option<Exit>,
}

pub async fn watch(
    server: &Server,
    WatchArguments { jobs, once, json }: WatchArguments,
) -> Result<Exit> {
    let client = server.connect().await?;
    let ids = if jobs.is_empty() {
        listed(&client, &server.queue, "ExecutionStatus = 'Running'").await?
    } else {
        select(&client, &server.queue, &jobs).await?
    };
    if ids.is_empty() {
        note(&format!("no job is running on the queue {}", server.queue));
    }
    follow(&client, ids.into_iter().collect(), once, json).await
}

pub async fn cancel(server: &Server, CancelArguments { jobs }: CancelArguments) -> Result<Exit> {
    let client = server.connect().await?;
    for id in select(&client, &server.queue, &jobs).await? {
        if describe(&client, &id).await?.exit.is_some() {
            note(&format!("{id} has stopped already"));
            continue;
        }
        let handle = client.get_workflow_handle::<JobWorkflow>(&id);
        with_timeout(handle.cancel(Default::default()))
            .await?
            .map_err(readable)
            .with_context(|| format!("cannot cancel {id}"))?;
        print(&format!("{id} stops once its worker has pushed what it has"))?;
    }
    Ok(Exit::Done)
}

pub async fn follow(client: &Client, ids: Vec<String>, once: bool, as_json: bool) -> Result<Exit> {
    let mut all: Vec<Option<Seen>> = ids.iter().map(|_| None).collect();
    let is_open =
        |seen: &Option<Seen>| seen.as_ref().is_none_or(|seen| seen.exit.is_none() && !once);
    let mut outage = None;
    while all.iter().any(is_open) {
        let round = sleep(ROUND);
        for (id, known) in ids.iter().zip(&mut all).filter(|(_, known)| is_open(known)) {
            match describe(client, id).await {
                Ok(seen) => {
                    if !once
                        && known.as_ref().is_none_or(|known| line(&known.memo) != line(&seen.memo))
                    {
                        note(&line(&seen.memo));
                    }
                    (*known, outage) = (Some(seen), None);
                }
                Err(error)
                    if once
                        || outage
                            .is_some_and(|since: Instant| since.elapsed() > LONGEST_OUTAGE) =>
                {
                    return Err(error.context("the jobs go on, but cannot be watched"));
                }
                Err(error) if outage.is_none() => {
                    note(&format!("{error:#}; trying again"));
                    outage = Some(Instant::now());
                }
                Err(_) => {}
            }
            sleep(PACE).await;
        }
        if all.iter().any(is_open) {
            round.await;
        }
    }
    let (memos, exits): (Vec<_>, Vec<_>) =
        all.into_iter().flatten().map(|seen| (seen.memo, seen.exit)).unzip();
    if as_json { print(&json(&memos)) } else { show(memos) }?;
    Ok(exits.into_iter().flatten().find(|exit| *exit != Exit::Done).unwrap_or(Exit::Done))
}

async fn describe(client: &Client, id: &str) -> Result<Seen> {
    let handle = client.get_workflow_handle::<JobWorkflow>(id);
    let about = with_timeout(handle.describe(Default::default())).await?.map_err(readable)?;
    let mut memo: JobMemo =
        about.memo().get(JobMemo::KEY)?.with_context(|| format!("{id} is not a job"))?;
    if matches!(
        about.status(),
        WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew
    ) {
        let is_cancelled =
            about.raw().workflow_extended_info.as_ref().is_some_and(|more| more.cancel_requested);
        let cancelled = is_cancelled.then(|| "being cancelled, which needs a worker".into());
        memo.reason = reason_for_delay(&about).or(cancelled).or(memo.reason);
        return Ok(Seen { memo, exit: None });
    }
    let (status, reason, exit) = match with_timeout(handle.get_result(Default::default())).await? {
        Ok(job) => (job.status, job.reason.clone(), Exit::from(&job)),
        Err(WorkflowGetResultError::Failed(error)) => {
            let cause =
                std::iter::successors(Some(error.failure()), |failure| failure.cause.as_deref())
                    .last();
            (JobStatus::Paused, cause.map(|cause| cause.message.clone()), Exit::Failed)
        }
        Err(
            WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. },
        ) => (JobStatus::Cancelled, None, Exit::Interrupted),
        Err(error) => return Err(error.into()),
    };
    Ok(Seen { memo: JobMemo { status, reason, task: None, ..memo }, exit: Some(exit) })
}

/// Why a running job is not getting on.
fn reason_for_delay(about: &WorkflowExecutionDescription) -> Option<String> {
    let raw = about.raw();
    let is_late = |since: Option<std::time::SystemTime>| {
        since.and_then(|since| since.elapsed().ok()) > Some(SLOW_START)
    };
    let waiting = || "waiting for a free worker".to_owned();
    let Some(step) = raw.pending_activities.first() else {
        let task = raw.pending_workflow_task.as_ref().filter(|task| task.started_time.is_none())?;
        return is_late(task.scheduled_time.and_then(|at| at.try_into().ok())).then(waiting);
    };
    if step.state() == PendingActivityState::Scheduled {
        let failure = step
            .last_failure
            .as_ref()
            .map(|failure| format!("to be tried again after: {}", failure.message));
        return failure.or_else(|| {
            is_late(step.scheduled_time.and_then(|at| at.try_into().ok())).then(waiting)
        });
    }
    let heartbeat = &step.heartbeat_details.as_ref()?.payloads.first()?.data;
    serde_json::from_slice::<Heartbeat>(heartbeat).ok()?.problem
}

async fn select(client: &Client, queue: &str, names: &[String]) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for name in names {
        // Lists lag behind, so a job that was just submitted may be in none.
        let found = match with_timeout(
            client.get_workflow_handle::<JobWorkflow>(name).describe(Default::default()),
        )
        .await?
        {
            Ok(about) if about.workflow_type() == TYPE => BTreeSet::from([name.clone()]),
            _ => {
                listed(client, queue, &format!("WorkflowId STARTS_WITH '{}'", literal(name)?))
                    .await?
            }
        };
        if found.is_empty() {
            bail!("there is no job {name:?}; `agentd-fleet watch --once` shows those that run");
        }
        all.extend(found);
    }
    Ok(all)
}

async fn listed(client: &Client, queue: &str, condition: &str) -> Result<BTreeSet<String>> {
    let mut runs = client.list_workflows(
        format!("WorkflowType = '{TYPE}' AND TaskQueue = '{}' AND {condition}", literal(queue)?),
        Default::default(),
    );
    let mut ids = BTreeSet::new();
    while let Some(run) = with_timeout(runs.try_next()).await?.context("cannot list the jobs")? {
        ids.insert(run.id().to_owned());
    }
    Ok(ids)
}

fn literal(text: &str) -> Result<&str> {
    if text.is_empty() || text.contains(['\'', '"', '\\']) {
        bail!(misuse(format!("{text:?} cannot be the name of a job or a queue")));
    }
    Ok(text)
}

fn readable(error: WorkflowInteractionError) -> anyhow::Error {
    match error {
        WorkflowInteractionError::Rpc(status) => {
            anyhow!("cannot ask Temporal: {}", status.message())
        }
        error => error.into(),
    }
}

fn line(JobMemo { job_id, status, reason, done, total, task, .. }: &JobMemo) -> String {
    let details = task.iter().chain(reason).map(|text| format!(", {}", one_line(text, 1200)));
    format!("{job_id} [{done}/{total}] {}{}", word(status), details.collect::<String>())
}

fn show(all: Vec<JobMemo>) -> Result<()> {
    for JobMemo { job_id, warnings, .. } in &all {
        for warning in warnings {
            note(&format!("{job_id}: {warning}"));
        }
    }
    let row = |job: JobMemo| {
        vec![
            job.job_id,
            word(&job.status),
            format!("{}/{}", job.done, job.total),
            job_cost(job.cost, job.cost_unknown),
            job.repository,
            job.branch,
            one_line(&job.reason.unwrap_or_default(), 200),
        ]
    };
    table(
        &["JOB", "STATUS", ">DONE", ">COST", "REPOSITORY", "BRANCH", ""],
        all.into_iter().map(row),
    )
}
