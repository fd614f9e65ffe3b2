//! `agentctl daemon`: starting and stopping the shared daemon, and reading its log.

use std::{fs, time::Duration};

use agentd_client::Client;
use agentd_protocol::{
    Empty,
    method::{DaemonShutdown, DaemonStatus},
    socket::Location,
};
use anyhow::{Context, Result, bail};

use crate::{
    Target,
    terminal::{print, visible},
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
pub async fn stop(target: &Target) -> Result<()> {
    if target.standalone {
        return print("a private agentd ends with its command; the shared one was left alone");
    }
    let Some(client) = Client::running().await? else { return print("agentd is not running") };
    let pid = client.call::<DaemonShutdown>(&Empty {}).await?.pid;
    let lock = Location::from_env()?.daemon_lock()?;
    let ended = async {
        while client.next().await.is_some() {}
        // A successor may have taken the lock already.
        while lock.try_lock().is_err() && Client::running().await.is_ok_and(|next| next.is_none()) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    if tokio::time::timeout(STOP_TIMEOUT, ended).await.is_err() {
        bail!("agentd is still shutting down; `kill -9 {pid}` ends it, and loses no stored entry");
    }
    print("agentd has stopped")
}

pub fn logs(count: usize) -> Result<()> {
    let path = Location::from_env()?.log();
    let missing =
        || format!("cannot read {}, which a daemon started on demand writes", path.display());
    let log = fs::read(&path).with_context(missing)?;
    let log = String::from_utf8_lossy(&log);
    log.lines()
        .skip(log.lines().count().saturating_sub(count))
        .try_for_each(|line| print(&visible(line)))
}
