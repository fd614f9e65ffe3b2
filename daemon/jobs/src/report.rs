//! How jobs stand, for people and for dashboards.

use std::collections::HashSet;

use agentd_protocol::{
    json::to_value,
    text::{counted, job_cost},
    *,
};

use crate::{Checkpoint, fenced, headline, next::ready, project::root, tasks::whole};

/// A job's report, in Markdown.
pub fn report(job: &Job, notes: &str) -> String {
    let Job { job_id, goal, status, reason, spent, tasks, warnings, .. } = job;
    let unchecked =
        tasks.iter().filter(|task| task.status == TaskStatus::Done && !task.checked).count();
    let counts = [
        (unchecked, "of them unchecked"),
        (job.count(TaskStatus::Blocked), "blocked"),
        (job.count(TaskStatus::Pending), "pending"),
    ];
    let counts: String = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    let status = to_value(status);
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let recoveries = if spent.recoveries > 0 {
        format!(" It was recovered {}.", counted(spent.recoveries, "time"))
    } else {
        String::new()
    };
    let mut parts = vec![
        format!("# {}", headline(goal)),
        format!("Job {job_id}, {}{reason}", status.as_str().unwrap_or_default()),
        format!(
            "{} of {} tasks done{counts}. {}, {}, {}.{recoveries}",
            job.count(TaskStatus::Done),
            tasks.len(),
            counted(spent.sessions, "session"),
            duration(spent.seconds as u64),
            job_cost(spent.cost, spent.cost_unknown)
        ),
        tasks.iter().map(entry).collect::<Vec<_>>().join("\n"),
    ];
    if job.origin.is_some()
        && let Some(session) = tasks.iter().rev().find_map(|task| task.session_id.as_ref())
    {
        parts.push(format!("It works in a worktree, which `agentctl land {session}` lands."));
    }
    if !warnings.is_empty() {
        let all: String = warnings.iter().map(|warning| format!("\n- {warning}")).collect();
        parts.push(format!("## Warnings\n{all}"));
    }
    if !notes.trim().is_empty() {
        parts.push(format!("## Notes\n\n{}", fenced(notes)));
    }
    parts.join("\n\n")
}

/// `all` has the latest first.
pub fn activity(mut all: Vec<Checkpoint>) -> Activity {
    all.sort_by_key(|checkpoint| checkpoint.job.status != JobStatus::Running);
    let mut seen = HashSet::new();
    all.retain(|checkpoint| seen.insert(root(checkpoint.job.project()).to_owned()));
    Activity { projects: all.iter().map(project).collect() }
}

fn project(checkpoint: &Checkpoint) -> ProjectActivity {
    let Checkpoint { job, backlog, .. } = checkpoint;
    let unfinished = || job.tasks.iter().find(|task| task.status != TaskStatus::Done);
    let in_hand = job.sessions().find_map(|session| job.task(&session.task_id));
    let task = in_hand.or(ready(job)).or_else(unfinished).or(job.tasks.last());
    let whole = task.map(|task| whole(job, task));
    let issues = || job.tasks.iter().filter(|task| task.parent.is_none());
    let total_issues = issues().count();
    let closed_issues = issues().filter(|task| task.status == TaskStatus::Done).count();
    let milestone = headline(backlog.as_ref().map_or(&job.goal, |backlog| &backlog.title));
    let folder = || root(job.project()).file_name().unwrap_or_default().to_string_lossy().into();
    let version =
        regex_lite::Regex::new(r"\b(v\d+(\.\d+)*|\d+(\.\d+)+)(-[0-9A-Za-z]+(\.\d+)?)?\b").ok();
    ProjectActivity {
        repo: backlog.as_ref().map_or_else(folder, |backlog| backlog.tracked.project().into()),
        title: task.map(|task| headline(&task.description)).unwrap_or_default(),
        status: job.status,
        url: whole.and_then(|task| task.url.clone()),
        version: version.and_then(|version| Some(version.find(&milestone)?.as_str().into())),
        milestone,
        milestone_stats: MilestoneStats {
            open_issues: total_issues - closed_issues,
            closed_issues,
            total_issues,
            progress: (100 * closed_issues).checked_div(total_issues).unwrap_or(100),
        },
        is_now: job.status == JobStatus::Running,
        job_id: job.job_id.clone(),
        cwd: job.cwd.clone(),
    }
}

fn entry(task: &Task) -> String {
    let mark = if task.status == TaskStatus::Done { 'x' } else { ' ' };
    let commit = task.commit.as_ref().map(|id| format!(", commit {id:.10}")).unwrap_or_default();
    let mut lines = vec![format!(
        "- [{mark}] {} ({}{commit}): {}",
        task.id,
        task.standing(),
        headline(&task.description)
    )];
    if let Some(reason) = &task.reason {
        lines.push(reason.clone());
    }
    if let Some(output) = &task.failure {
        lines.push(fenced(output));
    }
    if task.status != TaskStatus::Done
        && let Some(id) = &task.session_id
    {
        lines.push(format!("Its last session: {id}"));
    }
    lines.join("\n").replace('\n', "\n  ")
}

fn duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3600 => format!("{} min", seconds / 60),
        _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}
