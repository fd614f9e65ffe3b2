//! `agentctl session list` and `agentctl status`: stored sessions, and loaded ones.

use std::path::PathBuf;

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{DaemonStatus, DaemonWatch, SessionList},
    *,
};
use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::{
    Target,
    cli::{ListArguments, StatusArguments},
    render::word,
    terminal::{self, note, one_line, print},
    using,
};

pub fn here() -> Result<PathBuf> {
    let cwd = std::env::current_dir().context("the current folder is gone; change to another")?;
    cwd.to_str().map(Into::into).context("the current folder's path is not UTF-8; rename it")
}

/// The path of this folder's latest session.
pub async fn latest(client: &Client) -> Result<Option<String>> {
    let params = ListParams { cwd: Some(here()?), limit: Some(1), ..Default::default() };
    let listing = client.call::<SessionList>(&params).await?;
    Ok(listing.sessions.first().map(|session| session.path.display().to_string()))
}

pub async fn list(target: Target, ListArguments { all, json }: ListArguments) -> Result<()> {
    let mut params =
        ListParams { cwd: (!all).then(here).transpose()?, limit: Some(1000), ..Default::default() };
    let mut sessions = Vec::new();
    target
        .with(async |client| {
            loop {
                let page = client.call::<SessionList>(&params).await?;
                sessions.extend(page.sessions);
                let Some(cursor) = page.next_cursor else { return Ok(()) };
                params.cursor = Some(cursor);
            }
        })
        .await?;
    if json {
        return print(&terminal::json(&sessions));
    }
    if sessions.is_empty() {
        note(if all { "there is no session yet" } else { "this folder has no session; try --all" });
    }
    sessions.iter().try_for_each(
        |Listed { session_id, cwd, name, preview, modified, status, .. }| {
            let folder = if all { format!("{}  ", cwd.display()) } else { String::new() };
            let title = one_line(name.as_ref().unwrap_or(preview), 60);
            let row = format!(
                "{session_id}  {:>8}  {:<7}  {folder}{title}",
                age(*modified),
                word(status)
            );
            print(&terminal::visible(&row))
        },
    )
}

/// Looking does not start a daemon, unless it is to go on watching.
pub async fn status(
    target: Target,
    StatusArguments { watch, json }: StatusArguments,
) -> Result<()> {
    let show =
        |session: &SessionState| print(&if json { terminal::json(session) } else { row(session) });
    let report = async |client: &mut Client| {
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
                "agentd {} is running (pid {pid}), {count} session(s) loaded",
                one_line(version, 40)
            ))?;
        }
        state.sessions.iter().try_for_each(show)?;
        while watch && let Some(incoming) = client.next().await {
            if let Incoming::Status(session) = incoming {
                show(&session)?;
            }
        }
        if watch { bail!("the daemon has stopped") } else { Ok(()) }
    };
    if watch || target == Target::Standalone {
        return target.with(report).await;
    }
    match Client::running().await? {
        Some(client) => using(client, report).await,
        None if json => print(&json!({ "pid": null, "sessions": [] }).to_string()),
        None => print("agentd is not running; it starts when it is needed"),
    }
}

fn row(
    SessionState { session_id, cwd, name, status, waiting_for, loaded }: &SessionState,
) -> String {
    let status = if *loaded { word(status) } else { "unloaded".into() };
    let notes = name.iter().chain(waiting_for).map(|text| format!("  {}", one_line(text, 60)));
    terminal::visible(&format!(
        "{session_id}  {status:<8}  {}{}",
        cwd.display(),
        notes.collect::<String>()
    ))
}

fn age(modified: u64) -> String {
    match now_ms().saturating_sub(modified) / 60_000 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}
