//! `agentctl daemon restart`: has the daemon hand its work over to the installed program.

use std::{convert::Infallible, time::Duration};

use agentd_client::{Client, agentd_program};
use agentd_protocol::{
    DaemonInfo, Empty, ErrorKind, RestartParams,
    method::{DaemonRestart, DaemonStatus},
};
use anyhow::{Result, bail};
use tokio::time::sleep;

use crate::{
    Target, Usage, daemon,
    terminal::{self, note, one_line, print},
};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_LINE_CHARS: usize = 200;

/// Skips `initialize`, because restarting is the cure for a daemon of another version.
pub async fn restart(target: &Target, json: bool) -> Result<()> {
    if target.standalone {
        bail!(Usage("a --standalone daemon ends with its command; leave that flag out".into()));
    }
    let daemon = match target.running().await? {
        Some(client) => hand_over(target, client).await?,
        None => start(target).await?,
    };
    if json {
        return print(&terminal::json(&daemon));
    }
    print(&format!("agentd {} is running (pid {})", one_line(&daemon.version, 40), daemon.pid))
}

async fn hand_over(target: &Target, client: Client) -> Result<DaemonInfo> {
    // A far daemon finds its own program.
    let mut params = RestartParams::default();
    if target.remote.is_none() && agentd_program().is_absolute() {
        params.program = Some(agentd_program());
    }
    let restarted = tokio::select! {
        biased;
        restarted = client.call::<DaemonRestart>(&params) => restarted,
        never = tell_of_obstacles(&client) => match never {},
    };
    match restarted {
        Err(error) if error.is(ErrorKind::MethodNotFound) => {
            note("this daemon is too old to hand its work over, so it is stopped once it has none");
            until_idle(&client).await?;
            daemon::shut_down(target, client).await?;
            start(target).await
        }
        restarted => Ok(restarted?),
    }
}

async fn start(target: &Target) -> Result<DaemonInfo> {
    target.with(async |client| Ok(client.call::<DaemonStatus>(&Empty {}).await?.daemon)).await
}

async fn tell_of_obstacles(client: &Client) -> Infallible {
    let mut told = Vec::new();
    loop {
        sleep(LOOK_INTERVAL).await;
        if let Ok(state) = client.call::<DaemonStatus>(&Empty {}).await {
            tell_once(&mut told, state.restart_waits_for);
        }
    }
}

async fn until_idle(client: &Client) -> Result<()> {
    let mut told = Vec::new();
    loop {
        let at_work = daemon::at_work(&client.call::<DaemonStatus>(&Empty {}).await?);
        if at_work.is_empty() {
            return Ok(());
        }
        tell_once(&mut told, at_work);
        sleep(LOOK_INTERVAL).await;
    }
}

fn tell_once(told: &mut Vec<String>, obstacles: Vec<String>) {
    for obstacle in obstacles {
        if told.is_empty() {
            note("Ctrl-C calls the restart off");
        }
        if !told.contains(&obstacle) {
            note(&format!("waiting for {}", one_line(&obstacle, MAX_LINE_CHARS)));
            told.push(obstacle);
        }
    }
}
