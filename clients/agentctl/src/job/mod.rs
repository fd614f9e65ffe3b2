//! `agentctl job` and `agentctl activity`.

pub mod cli;
mod plan;
mod watch;

use agentd_cli::far_side;
use agentd_client::Client;
use agentd_protocol::{method::*, text::counted, text::job_cost, *};
use anyhow::{Result, bail};

use self::cli::{JobArguments, JobCommand, Launch, Which};
use crate::{
    Exit, Target, Usage,
    flags::{self, OnAsk},
    table::table,
    terminal::{self, note, one_line, print, visible},
    word,
};

pub async fn job(target: &Target, JobArguments { command, json }: JobArguments) -> Result<Exit> {
    let selector = |Which { job }| JobSelector { job };
    let show = |job: Job| if json { print(&terminal::json(&job)) } else { print(&heading(&job)) };
    match command {
        JobCommand::Plan { goal, out, choices } => {
            return plan::plan(target, goal, out, choices).await;
        }
        JobCommand::Run { file, mut worktree, update, fresh, launch } => {
            // In `--worktree tasks.json`, what follows the flag is the file.
            let file = file.or_else(|| Some(worktree.as_mut()?.take()?.into()));
            let file = file.ok_or_else(|| Usage("name the job's file".into()))?;
            let choices = JobChoices { worktree: flags::worktree(&worktree), ..launch.choices() };
            let params = JobParams { file, cwd: None, update, fresh, choices };
            return start(target, &launch, json, async |client| {
                Ok(introduce(client.call::<JobRun>(&params).await?))
            })
            .await;
        }
        JobCommand::Resume { which, launch } => {
            let params = ResumeParams { job: which.job, recover: false, choices: launch.choices() };
            return start(target, &launch, json, async |client| {
                Ok(client.call::<JobResume>(&params).await?)
            })
            .await;
        }
        JobCommand::Pause(which) => show(ask::<JobPause>(target, selector(which)).await?),
        JobCommand::Cancel(which) => show(ask::<JobCancel>(target, selector(which)).await?),
        JobCommand::Status(which) if json => show(ask::<JobShow>(target, selector(which)).await?),
        JobCommand::Status(which) => status(&ask::<JobShow>(target, selector(which)).await?),
        JobCommand::Report(which) => {
            report(&ask::<JobReport>(target, selector(which)).await?, json)
        }
        JobCommand::List => list(ask::<JobList>(target, Empty {}).await?, json),
    }
    .map(|()| Exit::Done)
}

pub async fn activity(target: &Target, json: bool) -> Result<()> {
    let Activity { projects } = ask::<JobActivity>(target, Empty {}).await?;
    if json {
        return print(&terminal::json(&projects));
    }
    let row = |project: ProjectActivity| {
        let MilestoneStats { closed_issues, total_issues, .. } = project.milestone_stats;
        vec![
            project.repo,
            word(&project.status),
            format!("{closed_issues}/{total_issues}"),
            one_line(&project.milestone, 40),
            one_line(&project.title, 60),
        ]
    };
    table(&["PROJECT", "STATUS", ">DONE", "MILESTONE", "TASK"], projects.into_iter().map(row))
}

/// For `agentctl status`.
pub fn row(job: &JobState) -> String {
    let JobState { job_id, status, done, total, cwd, task, reason, .. } = job;
    let doing = task.iter().chain(reason).map(|text| format!("  {}", one_line(text, 120)));
    visible(&format!(
        "job {job_id}  {}  {done}/{total}  {}  {}{}",
        word(status),
        job_cost(job.cost, job.cost_unknown),
        cwd.display(),
        doing.collect::<String>()
    ))
}

async fn ask<M: Method>(target: &Target, params: M::Params) -> Result<M::Result> {
    target.with(async |client| Ok(client.call::<M>(&params).await?)).await
}

async fn start(
    target: &Target,
    launch: &Launch,
    json: bool,
    submit: impl AsyncFnOnce(&Client) -> Result<Job>,
) -> Result<Exit> {
    if target.standalone && (launch.detach || launch.terms.on_ask == Some(OnAsk::Wait)) {
        bail!(Usage("a --standalone daemon ends with this command and has no other frontend, so it takes neither --detach nor --on-ask wait".into()));
    }
    if target.session_dir.is_some() {
        bail!(Usage("a job takes no --session-dir; use the `sessionDir` setting".into()));
    }
    if launch.detach {
        let job = target.with(submit).await?;
        return print(&if json { terminal::json(&job) } else { job.job_id }).map(|()| Exit::Done);
    }
    let Some(reported) = watch::to_the_end(target, submit).await? else {
        return Ok(Exit::Interrupted);
    };
    report(&reported, json)?;
    Ok(Exit::from(&reported.job))
}

/// Shows the checks that this submission has fixed, since they run without asking.
fn introduce(Submitted { job, added, warnings }: Submitted) -> Job {
    for warning in &warnings {
        note(warning);
    }
    let new = || {
        added.iter().filter_map(|id| job.task(id)).filter(|task| task.status != TaskStatus::Done)
    };
    if added.len() < job.tasks.len() {
        for task in new() {
            note(&format!(
                "added {}{}",
                task.id,
                task.verify
                    .as_ref()
                    .map(|command| format!(", checked by: {command}"))
                    .unwrap_or_default()
            ));
        }
    }
    match (new().filter(|task| task.verify.is_none()).count(), &job.check) {
        (0, _) => {}
        (count, Some(check)) => note(&format!(
            "{} with no `verify` will be checked by: {}",
            counted(count, "task"),
            check.command
        )),
        (count, None) => note(&format!(
            "the project has no check, so {} with no `verify` will be unchecked",
            counted(count, "task")
        )),
    }
    job
}

fn report(reported: &Reported, json: bool) -> Result<()> {
    if json { print(&terminal::json(&reported.job)) } else { terminal::content(&reported.text) }
}

fn heading(job: &Job) -> String {
    let reason = job.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let (done, all, spent) = (job.count(TaskStatus::Done), job.tasks.len(), job.spent);
    visible(&format!(
        "{}  {done}/{all} done, {}, {}  {}{reason}",
        job.job_id,
        counted(spent.sessions, "session"),
        job_cost(spent.cost, spent.cost_unknown),
        word(&job.status)
    ))
}

fn status(job: &Job) -> Result<()> {
    print(&heading(job))?;
    let is_running = job.status == JobStatus::Running;
    let row = |task: &Task| {
        let is_in_hand = is_running && task.status == TaskStatus::Pending;
        let session = job.sessions().find(|open| is_in_hand && open.task_id == task.id);
        let detail = if let Some(current) = session {
            format!("{} attach {}", far_side::agentctl(), current.session_id)
        } else if task.status == TaskStatus::Blocked
            && let Some(reason) = &task.reason
        {
            one_line(reason, 100)
        } else {
            String::new()
        };
        vec![
            task.id.clone(),
            session.map_or(task.standing(), |_| "working").into(),
            one_line(&task.description, 60),
            detail,
        ]
    };
    table(&["TASK", "STATUS", "DESCRIPTION", ""], job.tasks.iter().map(row))?;
    for warning in &job.warnings {
        note(warning);
    }
    Ok(())
}

fn list(all: Jobs, json: bool) -> Result<()> {
    if json {
        return print(&terminal::json(&all));
    }
    for warning in &all.warnings {
        note(warning);
    }
    let row = |JobState { job_id, status, done, total, cost, cost_unknown, cwd, goal, .. }| {
        vec![
            job_id,
            word(&status),
            format!("{done}/{total}"),
            job_cost(cost, cost_unknown),
            cwd.display().to_string(),
            one_line(&goal, 60),
        ]
    };
    table(&["JOB", "STATUS", ">DONE", ">COST", "FOLDER", "GOAL"], all.jobs.into_iter().map(row))
}
