//! `agentd-fleet submit`. All that can be refused is refused before the first job starts.

use std::{collections::HashSet, path::Path};

use agentd_cli::{
    Exit,
    terminal::{json, print},
};
use agentd_jobs::{Source, slug, storable};
use agentd_protocol::{Job, JobPolicy, now_ms, socket::digest, text::read_text};
use anyhow::{Context, Result, bail};
use temporalio_client::{Client, WorkflowStartOptions, errors::WorkflowStartError};
use temporalio_common::MemoValues;

use crate::{
    cli::{Server, SubmitArguments},
    misuse, note,
    payloads::{JobMemo, JobStep, Stage, Submission, WorkflowInput},
    server::with_timeout,
    watch,
    workflow::JobWorkflow,
};

const MAX_REPOSITORIES: usize = 10_000;
const MAX_LIST_BYTES: u64 = 4 << 20;
const MIN_HEARTBEAT_SECONDS: u32 = 2;

pub async fn submit(server: &Server, arguments: SubmitArguments) -> Result<Exit> {
    let submission = submission(&arguments)?;
    let first_steps = first_steps(&arguments)?;
    let client = server.connect().await?;
    let mut ids = Vec::new();
    for job_step in first_steps {
        ids.push(job_step.job_id.clone());
        let stage = Stage::Submitted(Box::new(submission.clone()));
        let input =
            WorkflowInput { job_step, heartbeat_seconds: arguments.heartbeat_timeout, stage };
        let context = format!(
            "{} job(s) were started, but not that for {}",
            ids.len() - 1,
            input.job_step.repository
        );
        start(&client, &server.queue, input).await.context(context)?;
    }
    if arguments.detach {
        return print(&if arguments.json { json(&ids) } else { ids.join("\n") })
            .map(|()| Exit::Done);
    }
    watch::follow(&client, ids, false, arguments.json).await
}

async fn start(client: &Client, queue: &str, input: WorkflowInput) -> Result<()> {
    let id = input.job_step.job_id.clone();
    let mut memo = MemoValues::new();
    memo.insert(JobMemo::KEY, JobMemo::of(&input.job_step, &Job::default(), &[]));
    let options = WorkflowStartOptions::new(queue, &id).memo(memo).build();
    match with_timeout(client.start_workflow(JobWorkflow::run, input, options)).await? {
        Err(WorkflowStartError::AlreadyStarted { .. }) => {
            note(&format!("{id} is running already, so this submission changes nothing for it"));
        }
        Err(WorkflowStartError::Rpc(status)) => bail!("{}", status.message()),
        started => drop(started?),
    }
    Ok(())
}

fn submission(arguments: &SubmitArguments) -> Result<Submission> {
    let choices = arguments.terms.choices();
    storable(&choices.options)?;
    if choices.on_ask == Some(JobPolicy::Wait) {
        bail!(misuse("a worker's daemon has no other frontend, so --on-ask is deny or allow"));
    }
    if arguments.heartbeat_timeout < MIN_HEARTBEAT_SECONDS {
        bail!(misuse(format!("--heartbeat-timeout is at least {MIN_HEARTBEAT_SECONDS}s")));
    }
    let mut source = Source::read(&arguments.file)?;
    for warning in &source.warnings {
        note(warning);
    }
    source.path = source.path.file_name().unwrap_or_default().into();
    Ok(Submission { source, choices, update: arguments.update, fresh: arguments.fresh })
}

fn first_steps(arguments: &SubmitArguments) -> Result<Vec<JobStep>> {
    let stem = slug(&arguments.file.file_stem().unwrap_or_default().to_string_lossy());
    let branch = arguments.branch.clone().unwrap_or(format!("agentd/{stem}"));
    if let Some(name) = [&branch].into_iter().chain(&arguments.base).find(|name| !is_ref(name)) {
        bail!(misuse(format!(
            "{name:?} cannot be the name of a branch; use letters, digits and -_./"
        )));
    }
    let mut all = arguments.repositories.clone();
    let mut seen = HashSet::new();
    all.extend(arguments.list.as_deref().map(listed).transpose()?.unwrap_or_default());
    all.retain(|repository| seen.insert(repository.clone()));
    if !(1..=MAX_REPOSITORIES).contains(&all.len()) {
        bail!(misuse(format!("give between 1 and {MAX_REPOSITORIES} repositories")));
    }
    let submission = format!("{}-{}", now_ms(), std::process::id());
    let job_step = |(at, repository): (usize, String)| {
        let repository = checked(repository)
            .map_err(|problem| misuse(format!("repository {}: {problem}", at + 1)))?;
        Ok(JobStep {
            job_id: job_id(&repository, &branch),
            repository,
            branch: branch.clone(),
            base: arguments.base.clone(),
            submission: submission.clone(),
            step: 0,
        })
    };
    all.into_iter().enumerate().map(job_step).collect()
}

fn listed(path: &Path) -> Result<Vec<String>> {
    let (text, is_whole) = read_text(path, MAX_LIST_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    if !is_whole {
        bail!(misuse(format!("{} is over {} MiB; split it", path.display(), MAX_LIST_BYTES >> 20)));
    }
    let lines = text.lines().filter_map(|line| line.split(" #").next()).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect())
}

/// Its error does not repeat the URL, which may have a secret in it.
fn checked(repository: String) -> Result<String, &'static str> {
    let (scheme, rest) = repository.split_once("://").unwrap_or_default();
    let user = rest.split('/').next().and_then(|host| Some(host.rsplit_once('@')?.0));
    if user.is_some_and(|user| user.contains(':') || scheme != "ssh") || rest.contains('?') {
        return Err(
            "Temporal keeps its URL, so that can have no user, token or query; give the workers' git a credential helper",
        );
    }
    if repository.starts_with('-') || repository.contains(char::is_control) {
        return Err("it is not a URL that git can clone");
    }
    if repository.contains(':') || repository.starts_with('/') {
        return Ok(repository);
    }
    let found =
        Path::new(&repository).canonicalize().ok().and_then(|path| Some(path.to_str()?.into()));
    found.ok_or("it is neither a URL nor a folder")
}

/// The ids of one submission start alike, so that one word selects them all.
fn job_id(repository: &str, branch: &str) -> String {
    let repository = repository.trim_end_matches('/').trim_end_matches(".git");
    let last = |path: &str| {
        slug(path.rsplit(['/', ':']).find(|part| !part.is_empty()).unwrap_or_default())
    };
    let digest = digest(format!("{repository} {branch}").as_ref()) as u32;
    format!("{}.{}-{digest:08x}", last(branch), last(repository))
}

fn is_ref(name: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with(['.', '-'])
            && !part.ends_with('.')
            && !part.ends_with(".lock")
            && !part.contains("..")
            && part.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c))
    };
    name.split('/').all(is_part)
}
