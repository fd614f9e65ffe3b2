//! `agentctl daemon`: starting and stopping the shared daemon, and reading its log.

use std::time::Duration;

use agentd_client::{Client, far_log_tail, log_tail, until_ended};
use agentd_protocol::{
    DaemonState, Empty, JobStatus, Status,
    method::{DaemonShutdown, DaemonStatus},
    socket::Location,
    text::counted,
};
use anyhow::{Result, bail, ensure};

use crate::{
    Target, link,
    terminal::{self, note, print, visible},
};

const STOP_TIMEOUT: Duration = Duration::from_secs(20);

pub async fn start(target: &Target) -> Result<()> {
    let state =
        target.with(async |client| Ok(client.call::<DaemonStatus>(&Empty {}).await?)).await?;
    print(&match target.standalone {
        false => format!("agentd is running (pid {})", state.daemon.pid),
        true => "a private agentd started, and has ended with this command".into(),
    })
}

/// Skips `initialize`, because stopping is the cure for a daemon of another version.
pub async fn stop(target: &Target, is_sure: bool) -> Result<()> {
    if target.standalone {
        return print("a private agentd ends with its command; the shared one was left alone");
    }
    let Some(client) = target.running().await? else { return print("agentd is not running") };
    let at_work = at_work(&client.call::<DaemonStatus>(&Empty {}).await?);
    if !at_work.is_empty() {
        note(&format!("stopping the daemon ends:\n  {}", at_work.join("\n  ")));
        let question = "`agentctl daemon restart` would lose none of that. Stop it all the same?";
        if !is_sure && terminal::is_attended() && !terminal::agrees(question) {
            bail!("the daemon was left running");
        }
    }
    shut_down(target, client).await?;
    print("agentd has stopped")
}

/// What a stop would end, one line for each.
pub fn at_work(state: &DaemonState) -> Vec<String> {
    let mut lines = Vec::new();
    for session in &state.sessions {
        if session.status != Status::Idle && session.parent_id.is_none() {
            lines.push(crate::status::row(session));
        }
    }
    for job in &state.jobs {
        if job.status == JobStatus::Running {
            lines.push(crate::job::row(job));
        }
    }
    if state.background_commands > 0 {
        lines.push(counted(state.background_commands, "background command"));
    }
    lines
}

/// Returns once the daemon has ended.
pub async fn shut_down(target: &Target, client: Client) -> Result<()> {
    let pid = client.call::<DaemonShutdown>(&Empty {}).await?.pid;
    let ended = async {
        while client.next().await.is_some() {}
        // A far daemon's bridge has waited for its end already.
        if target.remote.is_none() {
            until_ended(&Location::from_env()?).await?;
        }
        ensure!(!link::is_lost(&client), link::why_gone(&client, ""));
        Ok(())
    };
    let Ok(ended) = tokio::time::timeout(STOP_TIMEOUT, ended).await else {
        let place = if target.remote.is_some() { " on that machine" } else { "" };
        bail!(
            "agentd is still shutting down; `kill -9 {pid}`{place} ends it, and loses no stored entry"
        );
    };
    ended
}

pub async fn logs(target: &Target, count: usize) -> Result<()> {
    let lines = match &target.remote {
        Some(remote) => far_log_tail(remote, count).await?,
        None => log_tail(&Location::from_env()?, count)?,
    };
    lines.iter().try_for_each(|line| print(&visible(line)))
}
