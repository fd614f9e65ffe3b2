//! `agentctl status`: the daemon, and what its sessions and jobs are doing.

use std::collections::HashMap;

use agentd_client::{Client, Incoming, LinkState};
use agentd_protocol::{
    method::{DaemonStatus, DaemonWatch},
    text::counted,
    *,
};
use anyhow::{Result, bail};
use serde_json::json;

use crate::{
    Target,
    cli::StatusArguments,
    job, link,
    phrases::last_outcome,
    terminal::{self, one_line, print},
    word,
};

/// Looking does not start a daemon, unless it is to go on watching.
pub async fn status(
    target: &Target,
    StatusArguments { watch, json }: StatusArguments,
) -> Result<()> {
    let show =
        |session: &SessionState| print(&if json { terminal::json(session) } else { row(session) });
    let report = async |client: &Client| {
        let state = match watch {
            true => client.call::<DaemonWatch>(&Empty {}).await?,
            false => client.call::<DaemonStatus>(&Empty {}).await?,
        };
        if json && !watch {
            return print(&terminal::json(&state));
        }
        if !json {
            let (DaemonInfo { version, pid, .. }, count) = (&state.daemon, state.sessions.len());
            print(&format!(
                "agentd {} is running (pid {pid}), {} loaded",
                one_line(version, 40),
                counted(count, "session")
            ))?;
            for obstacle in &state.restart_waits_for {
                print(&format!("a restart waits for {}", one_line(obstacle, 200)))?;
            }
        }
        state.sessions.iter().try_for_each(show)?;
        // In JSON, each line is a session.
        let mut shown = HashMap::new();
        let mut show_job = |job: &JobState| match job::row(job) {
            row if json || shown.insert(job.job_id.clone(), row.clone()).as_ref() == Some(&row) => {
                Ok(())
            }
            row => print(&row),
        };
        state.jobs.iter().try_for_each(&mut show_job)?;
        if !watch {
            return Ok(());
        }
        let mut link = client.link_state();
        loop {
            tokio::select! {
                biased;
                incoming = client.next() => match incoming {
                    Some(Incoming::Status(session)) => show(&session)?,
                    Some(Incoming::Job(job)) => show_job(&job)?,
                    Some(_) => {}
                    None => bail!(link::why_gone(client, "the daemon has stopped")),
                },
                standing = link::change(&mut link) => if standing == LinkState::Up {
                    let state = client.call::<DaemonWatch>(&Empty {}).await?;
                    state.sessions.iter().try_for_each(show)?;
                    state.jobs.iter().try_for_each(&mut show_job)?;
                },
            }
        }
    };
    if watch || target.standalone {
        return target.with(report).await;
    }
    match target.running().await? {
        Some(client) => target.using(client, report).await,
        None if json => print(&json!({ "pid": null, "sessions": [] }).to_string()),
        None => print("agentd is not running; it starts when it is needed"),
    }
}

pub fn row(
    SessionState { session_id, cwd, name, status: state, waiting_for, loaded, outcome, .. }: &SessionState,
) -> String {
    let status = if *loaded { word(state) } else { "unloaded".into() };
    let outcome = last_outcome(*state, *outcome);
    let notes = name.iter().chain(waiting_for).map(|text| format!("  {}", one_line(text, 120)));
    terminal::visible(&format!(
        "{session_id}  {status:<8}  {outcome:<10}  {}{}",
        cwd.display(),
        notes.collect::<String>()
    ))
}
