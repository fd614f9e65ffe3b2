//! Showing the stored sessions, and the tree of one.

use std::path::PathBuf;

use agentd_cli::far_side;
use agentd_client::Client;
use agentd_protocol::{
    method::{SessionList, SessionTree},
    *,
};
use anyhow::{Context, Result};

use super::{
    Command,
    cli::{Filter, ListArguments},
    named,
};
use crate::{
    phrases::last_outcome,
    terminal::{note, one_line, print, visible},
    word,
};

const WIDTH: usize = 100;
/// Deeper branches are drawn at this depth, to leave room for their text.
const MAX_INDENT: usize = 16;

/// The folder that the command works in. With `--remote` it is the other machine's.
pub fn here() -> Result<PathBuf> {
    if let Some(far_side) = far_side::get() {
        return Ok(far_side.folder().into());
    }
    let cwd = std::env::current_dir().context("the current folder is gone; change to another")?;
    cwd.to_str().map(Into::into).context("the current folder's path is not UTF-8; rename it")
}

/// The path of this folder's latest session. In a worktree, one of that worktree comes first.
pub async fn latest(client: &Client) -> Result<Option<String>> {
    for same_worktree in [true, false] {
        let params =
            ListParams { cwd: Some(here()?), same_worktree, limit: Some(1), ..Default::default() };
        if let Some(session) = client.call::<SessionList>(&params).await?.sessions.first() {
            return Ok(Some(session.path.display().to_string()));
        }
    }
    Ok(None)
}

impl Command<'_> {
    pub(super) async fn list(
        &self,
        ListArguments { all, named, trash }: ListArguments,
    ) -> Result<()> {
        let mut params = ListParams {
            cwd: (!all).then(here).transpose()?,
            named,
            trash,
            limit: Some(1000),
            ..Default::default()
        };
        let mut sessions = Vec::new();
        loop {
            let page = self.client.call::<SessionList>(&params).await?;
            sessions.extend(page.sessions);
            let Some(cursor) = page.next_cursor else { break };
            params.cursor = Some(cursor);
        }
        self.show(&sessions, |sessions| {
            if sessions.is_empty() {
                note(if all {
                    "there is no such session"
                } else {
                    "this folder has no such session; try --all"
                });
            }
            sessions.iter().try_for_each(|session| print(&row(session, all)))
        })
    }

    pub(super) async fn tree(
        &self,
        session: String,
        filter: Filter,
        search: Option<String>,
    ) -> Result<()> {
        let filter = match filter {
            Filter::Default => TreeFilter::Default,
            Filter::NoTools => TreeFilter::NoTools,
            Filter::User => TreeFilter::User,
            Filter::Labelled => TreeFilter::Labelled,
            Filter::All => TreeFilter::All,
        };
        let selector = Selector { session: named(self.client, session).await? };
        let nodes =
            nodes(self.client, TreeParams { selector, filter, search, ..Default::default() })
                .await?;
        self.show(&nodes, |nodes| {
            if nodes.is_empty() {
                note("no entry matches");
            }
            draw(nodes, true).iter().try_for_each(|line| print(line))
        })
    }
}

fn row(session: &Listed, with_folder: bool) -> String {
    let Listed { session_id, cwd, name, preview, modified, status, outcome, worktree, .. } =
        session;
    let outcome = last_outcome(*status, *outcome);
    let mut row =
        format!("{session_id}  {:>8}  {:<7}  {outcome:<10}  ", age(*modified), word(status));
    if with_folder {
        row.push_str(&format!("{}  ", cwd.display()));
    }
    if let Some(worktree) = worktree {
        row.push_str(&format!("[{worktree}] "));
    }
    let own_name = name.as_ref().filter(|name| Some(*name) != worktree.as_ref());
    row.push_str(&one_line(own_name.unwrap_or(preview), 60));
    visible(&row)
}

/// Every page of a tree.
pub async fn nodes(client: &Client, params: TreeParams) -> Result<Vec<TreeNode>> {
    let (mut params, mut nodes) = (TreeParams { limit: Some(10_000), ..params }, Vec::new());
    loop {
        let page = client.call::<SessionTree>(&params).await?;
        nodes.extend(page.nodes);
        let Some(cursor) = page.next_cursor else { return Ok(nodes) };
        params.cursor = Some(cursor);
    }
}

/// Drawn from the bottom up, as a line's rails depend on whether later branches need them.
pub fn draw(nodes: &[TreeNode], with_ids: bool) -> Vec<String> {
    let mut has_later_branch = Vec::new();
    let mut lines = Vec::new();
    for TreeNode { id, depth, starts_branch, kind, preview, label, active, .. } in
        nodes.iter().rev()
    {
        has_later_branch.resize(*depth, false);
        let rail = |(level, &goes_on): (usize, &bool)| match (
            *starts_branch && level + 1 == *depth,
            goes_on,
        ) {
            (true, true) => "├─ ",
            (true, false) => "└─ ",
            (false, true) => "│  ",
            (false, false) => "   ",
        };
        let rails: String = has_later_branch
            .iter()
            .enumerate()
            .skip(depth.saturating_sub(MAX_INDENT))
            .map(rail)
            .collect();
        let label = label.as_ref().map_or(String::new(), |label| format!("[{label}] "));
        let id = if with_ids { format!("{id}  ") } else { String::new() };
        let mark = if *active { '*' } else { ' ' };
        lines.push(visible(&format!(
            "{mark} {id}{rails}{label}{kind}: {}",
            one_line(preview, WIDTH)
        )));
        if *starts_branch && let Some(own) = has_later_branch.last_mut() {
            *own = true;
        }
    }
    lines.reverse();
    lines
}

pub fn age(modified: u64) -> String {
    match now_ms().saturating_sub(modified) / 60_000 {
        0 => "just now".into(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}
