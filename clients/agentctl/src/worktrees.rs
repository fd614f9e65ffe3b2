//! `agentctl worktrees`: the worktrees that sessions have been given.

use agentd_protocol::{
    method::{WorktreesList, WorktreesRemove},
    *,
};
use anyhow::Result;
use clap::{Args, Subcommand};

use crate::{
    Target,
    session::age,
    table::{count, table},
    terminal::{self, note, print, visible},
    word,
};

#[derive(Args)]
pub struct WorktreesArguments {
    #[command(subcommand)]
    command: Option<WorktreesCommand>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum WorktreesCommand {
    /// Remove a worktree's folder. Work that has not landed is saved on its branch first
    Remove {
        /// Its name in this repository, or its path
        worktree: String,
    },
}

pub async fn worktrees(target: &Target, arguments: WorktreesArguments) -> Result<()> {
    match arguments.command {
        Some(WorktreesCommand::Remove { worktree }) => {
            remove(target, worktree, arguments.json).await
        }
        None => list(target, arguments.json).await,
    }
}

async fn list(target: &Target, json: bool) -> Result<()> {
    let all = WorktreesParams::default();
    let WorktreeList { worktrees, warnings } =
        target.with(async |client| Ok(client.call::<WorktreesList>(&all).await?)).await?;
    for warning in &warnings {
        note(warning);
    }
    if json {
        return print(&terminal::json(&worktrees));
    }
    if worktrees.is_empty() {
        note("there are no worktrees; `agentctl run --worktree` makes one");
        return Ok(());
    }
    let row = |worktree: &WorktreeInfo| {
        vec![
            worktree.name.clone(),
            word(&worktree.state),
            format!("{} MiB", count(worktree.bytes.div_ceil(1 << 20))),
            age(worktree.used),
            worktree.project.display().to_string(),
            worktree.path.display().to_string(),
        ]
    };
    table(&["NAME", "STATE", ">SIZE", ">USED", "PROJECT", "FOLDER"], worktrees.iter().map(row))?;
    worktrees.iter().for_each(mention_kept_files);
    Ok(())
}

async fn remove(target: &Target, worktree: String, json: bool) -> Result<()> {
    let params = RemoveWorktreeParams { worktree };
    let removed =
        target.with(async |client| Ok(client.call::<WorktreesRemove>(&params).await?)).await?;
    if json {
        return print(&terminal::json(&removed));
    }
    let mut line = format!("removed {}", removed.name);
    if removed.state == WorktreeState::Saved {
        line.push_str(&format!("; its work is saved on the branch {}", removed.branch));
    }
    mention_kept_files(&removed);
    print(&visible(&line))
}

fn mention_kept_files(WorktreeInfo { name, kept, .. }: &WorktreeInfo) {
    if let Some(kept) = kept {
        note(&format!("files of {name} that no commit holds are kept in {}", kept.display()));
    }
}
