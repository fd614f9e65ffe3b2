//! `agentctl inbox`: the sessions that need the user, of all projects and of one machine or several.

use std::{cmp::Reverse, collections::HashMap};

use agentd_cli::far_side;
use agentd_client::{Client, Incoming, LinkState, Remote};
use agentd_protocol::{
    method::{InboxClear, InboxList, InboxWatch},
    phrases,
    text::name_some,
    *,
};
use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use serde::Serialize;

use crate::{
    Exit, Target, Usage, link,
    session::{self, age},
    terminal::{self, note, one_line, print, visible},
    word,
};

const WIDTH: usize = 160;
/// This machine's name among others.
const LOCAL: &str = "local";

#[derive(Args)]
pub struct InboxArguments {
    #[command(subcommand)]
    command: Option<InboxCommand>,
    /// Go on to print each change
    #[arg(long)]
    watch: bool,
    /// Merge this machine's inbox with those of --remote, which may be given several times
    #[arg(long, global = true)]
    pub local: bool,
    /// Print a JSON list, and with --watch then a line for each change
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum InboxCommand {
    /// Mark a session's item as seen, or with no SESSION every item
    Clear { session: Option<String> },
}

/// One machine's inbox.
struct Source {
    /// `None` if only this machine was asked for.
    machine: Option<String>,
    /// The start of a command that acts there.
    agentctl: String,
    client: Client,
    items: Vec<InboxItem>,
}

/// An item or a change, in JSON.
#[derive(Serialize)]
struct Placed<'a, T> {
    #[serde(flatten)]
    value: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a str>,
}

/// `remotes` are the machines to merge, if there are several. Otherwise `target` is the only one.
pub async fn inbox(target: &Target, remotes: &[Remote], arguments: InboxArguments) -> Result<Exit> {
    let mut targets = Vec::new();
    if remotes.is_empty() || arguments.local {
        targets.push(target.clone());
    }
    for remote in remotes {
        targets.push(Target { remote: Some(remote.clone()), ..target.clone() });
    }
    if targets.len() > 1
        && let Some(InboxCommand::Clear { session: Some(_) }) = arguments.command
    {
        bail!(Usage("a session is on one machine; give only that one's --remote".into()));
    }

    let local_name = arguments.local.then_some(LOCAL);
    let name_of = |target: &Target| {
        target.remote.as_ref().map(Remote::destination).or(local_name).map(String::from)
    };
    let opening = targets.iter().map(|target| Source::open(target, name_of(target), &arguments));
    let mut sources = Vec::new();
    let mut exit = Exit::Done;
    for (target, opened) in targets.iter().zip(join_all(opening).await) {
        match opened {
            Ok(source) => sources.push(source),
            Err(error) if targets.len() == 1 => return Err(error),
            Err(error) => {
                let machine = name_of(target).unwrap_or_default();
                note(&format!("the inbox of {machine} is left out: {error:#}"));
                exit = Exit::Failed;
            }
        }
    }

    let showing = async {
        show_all(&sources, arguments.json, exit == Exit::Done)?;
        if arguments.watch { follow_all(&sources, arguments.json).await } else { Ok(exit) }
    };
    let outcome = showing.await;
    join_all(sources.iter().map(|source| source.client.close())).await;
    outcome
}

fn show_all(sources: &[Source], json: bool, is_complete: bool) -> Result<()> {
    let mut all = Vec::new();
    for source in sources {
        all.extend(source.items.iter().map(|item| (source, item)));
    }
    all.sort_by_key(|(_, item)| (item.reason, Reverse(item.updated)));
    if json {
        let placed = all.iter().map(|(source, item)| source.place(*item));
        return print(&terminal::json(&Vec::from_iter(placed)));
    }
    if all.is_empty() && is_complete {
        note("the inbox is empty");
    }
    all.iter().try_for_each(|(source, item)| source.show(item))?;
    for source in sources {
        let interrupted = source.items.iter().filter(|it| it.reason == InboxReason::Interrupted);
        if let count @ 2.. = interrupted.count() {
            let agentctl = &source.agentctl;
            print(&visible(&format!(
                "`{agentctl} continue` continues all {count} interrupted runs"
            )))?;
        }
    }
    Ok(())
}

/// Goes on until the last machine is gone.
async fn follow_all(sources: &[Source], json: bool) -> Result<Exit> {
    let mut following = FuturesUnordered::from_iter(sources.iter().map(|it| it.follow(json)));
    while let Some(why_gone) = following.next().await {
        note(&why_gone?);
    }
    Ok(Exit::Failed)
}

impl Source {
    async fn open(
        target: &Target,
        machine: Option<String>,
        arguments: &InboxArguments,
    ) -> Result<Self> {
        let client = target.connect().await?;
        let listing = async {
            target.greet(&client).await?;
            match &arguments.command {
                Some(InboxCommand::Clear { session }) => clear(&client, session.clone()).await,
                None if arguments.watch => Ok(client.call::<InboxWatch>(&<_>::default()).await?),
                None => Ok(client.call::<InboxList>(&<_>::default()).await?),
            }
        };
        let items = match listing.await {
            Ok(InboxItems { items }) => items,
            Err(error) => {
                client.close().await;
                return Err(error);
            }
        };
        let agentctl = match &target.remote {
            Some(remote) => far_side::agentctl_on(&remote.to_string()),
            None => "agentctl".into(),
        };
        Ok(Self { machine, agentctl, client, items })
    }

    /// Returns why the daemon is gone.
    async fn follow(&self, json: bool) -> Result<String> {
        let mut shown = by_id(self.items.clone());
        let mut link = self.client.link_state();
        loop {
            let changes = tokio::select! {
                biased;
                incoming = self.client.next() => match incoming {
                    Some(Incoming::Inbox(change)) => vec![*change],
                    Some(_) => continue,
                    None => return Ok(link::why_gone(&self.client, "the daemon has stopped")),
                },
                state = link::change(&mut link) => self.catch_up(state, &shown).await,
            };
            for change in changes {
                match &change.item {
                    _ if json => print(&terminal::json(&self.place(&change)))?,
                    Some(item) => self.show(item)?,
                    None => print(&visible(&format!("cleared  {}", change.session_id)))?,
                }
                match change.item {
                    Some(item) => shown.insert(change.session_id, item),
                    None => shown.remove(&change.session_id),
                };
            }
        }
    }

    /// Once the link is back, watches again, and returns what has changed meanwhile.
    async fn catch_up(&self, state: LinkState, shown: &ById) -> Vec<InboxChange> {
        if let LinkState::Down(news) = &state {
            note(news);
        }
        if state != LinkState::Up {
            return Vec::new();
        }
        note(&format!("the link to {} is back", self.machine.as_deref().unwrap_or_default()));
        // It fails only with the link, whose end comes next.
        let Ok(InboxItems { items }) = self.client.call::<InboxWatch>(&<_>::default()).await else {
            return Vec::new();
        };
        let gone = shown.keys().filter(|id| items.iter().all(|item| item.session_id != **id));
        let mut changes =
            Vec::from_iter(gone.map(|id| InboxChange { session_id: id.clone(), item: None }));
        for item in items {
            if shown.get(&item.session_id) != Some(&item) {
                changes.push(InboxChange { session_id: item.session_id.clone(), item: Some(item) });
            }
        }
        changes
    }

    fn place<'a, T>(&'a self, value: &'a T) -> Placed<'a, T> {
        Placed { value, machine: self.machine.as_deref() }
    }

    fn show(&self, item: &InboxItem) -> Result<()> {
        let InboxItem { reason, project, updated, .. } = item;
        let mut heading = format!("{:<11}  {}", word(reason), one_line(&item.name, 60));
        match item.outcome {
            Some(Outcome::Done) if item.verified => heading.push_str(" · verified"),
            Some(Outcome::Done) => heading.push_str(" · not verified"),
            Some(Outcome::Failed) | None => {}
            Some(outcome) => heading.push_str(&format!(" · {}", word(&outcome))),
        }
        let machine = self.machine.as_ref().map(|name| format!("{name}:")).unwrap_or_default();
        print(&visible(&format!(
            "{heading} · {machine}{} · {}",
            project.display(),
            age(*updated)
        )))?;
        let mut lines = Vec::from_iter(item.waiting_for.iter().chain(&item.error).cloned());
        for SessionConflict { name, files, .. } in &item.conflicts {
            lines.push(format!("would conflict with {name} in {}", name_some(files)));
        }
        if !item.text.is_empty() {
            lines.push(format!("said: {}", item.text));
        }
        lines.extend(item.receipt.iter().flat_map(phrases::receipt).map(|line| line.text));
        lines.iter().try_for_each(|line| print(&format!("  {}", one_line(line, WIDTH))))?;
        print(&format!("  next: {}", visible(&self.next_command(item))))
    }

    fn next_command(&self, item: &InboxItem) -> String {
        let has_work = item.worktree.is_some() && item.outcome == Some(Outcome::Done);
        let verb = if item.reason == InboxReason::Interrupted {
            "continue"
        } else if item.reason == InboxReason::Finished && has_work {
            "land"
        } else {
            "attach"
        };
        let is_named_after_worktree = item.worktree.as_ref() == Some(&item.name);
        let here = self.client.far_folder().map(Into::into).or_else(|| session::here().ok());
        let is_here = here.is_some_and(|here| here.starts_with(&item.project));
        let session =
            if is_named_after_worktree && is_here { &item.name } else { &item.session_id };
        format!("{} {verb} {session}", self.agentctl)
    }
}

type ById = HashMap<String, InboxItem>;

fn by_id(items: Vec<InboxItem>) -> ById {
    items.into_iter().map(|item| (item.session_id.clone(), item)).collect()
}

async fn clear(client: &Client, mut session: Option<String>) -> Result<InboxItems> {
    if let Some(name) = session {
        session = Some(session::named(client, name).await?);
    }
    Ok(client.call::<InboxClear>(&ClearParams { session, all: false }).await?)
}
