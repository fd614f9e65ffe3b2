//! `agentctl inbox`: the sessions of all projects that need the user.

use agentd_client::{Client, Incoming};
use agentd_protocol::{
    method::{InboxClear, InboxList, InboxWatch},
    phrases,
    text::name_some,
    *,
};
use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use crate::{
    Target,
    session::{self, age},
    terminal::{self, note, one_line, print, visible},
    word,
};

const WIDTH: usize = 160;

#[derive(Args)]
pub struct InboxArguments {
    #[command(subcommand)]
    command: Option<InboxCommand>,
    /// Go on to print each change
    #[arg(long)]
    watch: bool,
    /// Print a JSON list, and with --watch then a line for each change
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum InboxCommand {
    /// Mark a session's item as seen, or with no SESSION every item
    Clear { session: Option<String> },
}

pub async fn inbox(target: &Target, arguments: InboxArguments) -> Result<()> {
    let InboxArguments { command, watch, json } = arguments;
    target
        .with(async |client| {
            let InboxItems { items } = match command {
                Some(InboxCommand::Clear { session }) => clear(client, session).await?,
                None if watch => client.call::<InboxWatch>(&InboxParams::default()).await?,
                None => client.call::<InboxList>(&InboxParams::default()).await?,
            };
            if json {
                print(&terminal::json(&items))?;
            } else if items.is_empty() {
                note("the inbox is empty");
            } else {
                items.iter().try_for_each(show)?;
            }
            if watch { follow(client, json).await } else { Ok(()) }
        })
        .await
}

async fn clear(client: &Client, mut session: Option<String>) -> Result<InboxItems> {
    if let Some(name) = session {
        session = Some(session::named(client, name).await?);
    }
    Ok(client.call::<InboxClear>(&ClearParams { session, all: false }).await?)
}

async fn follow(client: &Client, json: bool) -> Result<()> {
    while let Some(incoming) = client.next().await {
        let Incoming::Inbox(change) = incoming else { continue };
        match &change.item {
            _ if json => print(&terminal::json(&change))?,
            Some(item) => show(item)?,
            None => print(&visible(&format!("cleared  {}", change.session_id)))?,
        }
    }
    bail!("the daemon has stopped")
}

fn show(item: &InboxItem) -> Result<()> {
    let InboxItem { session_id, reason, project, updated, .. } = item;
    let mut heading = format!("{:<11}  {}", word(reason), one_line(&item.name, 60));
    match item.outcome {
        Some(Outcome::Done) if item.verified => heading.push_str(" · verified"),
        Some(Outcome::Done) => heading.push_str(" · not verified"),
        Some(Outcome::Failed) | None => {}
        Some(outcome) => heading.push_str(&format!(" · {}", word(&outcome))),
    }
    print(&visible(&format!("{heading} · {} · {}", project.display(), age(*updated))))?;
    let mut lines = Vec::from_iter(item.waiting_for.iter().chain(&item.error).cloned());
    for SessionConflict { name, files, .. } in &item.conflicts {
        lines.push(format!("would conflict with {name} in {}", name_some(files)));
    }
    if !item.text.is_empty() {
        lines.push(format!("said: {}", item.text));
    }
    lines.extend(item.receipt.iter().flat_map(phrases::receipt).map(|line| line.text));
    let has_work = item.worktree.is_some() && item.outcome == Some(Outcome::Done);
    let next = if has_work && *reason == InboxReason::Finished { "land" } else { "attach" };
    let is_named_after_worktree = item.worktree.as_ref() == Some(&item.name);
    let is_here = session::here().is_ok_and(|here| here.starts_with(project));
    let session = if is_named_after_worktree && is_here { &item.name } else { session_id };
    lines.push(format!("next: agentctl {next} {session}"));
    lines.iter().try_for_each(|line| print(&format!("  {}", one_line(line, WIDTH))))
}
