//! A session's changes to files: showing them, taking one back, and bringing back what that replaced.

use std::{
    io,
    path::{Component, PathBuf},
};

use agentd_protocol::{json::to_value, method::*, *};
use anyhow::Result;

use super::Command;
use crate::terminal::{self, note, print, visible};

/// How many paths of each kind are named.
const LISTED: usize = 100;

impl Command<'_> {
    pub(super) async fn changes(&self, session: String, last_run: bool) -> Result<()> {
        let params = |selector| ChangesParams { selector, last_run };
        let changes = self.read::<SessionChanges>(session, params).await?;
        self.show(&changes, |Changes { files, unproven, patch, truncated, missing_steps, .. }| {
            if *missing_steps > 0 {
                note(&format!("{missing_steps} step(s) are left out: they were made elsewhere, or are older than checkpoints.keepDays or keepCount"));
            } else if files.is_empty() {
                note(if last_run {
                    "the last run changed no files"
                } else {
                    "the session has changed no files"
                });
            }
            if !unproven.is_empty() {
                let paths: Vec<_> = unproven.iter().map(|file| file.path.clone()).collect();
                let lines = listed("changed", &paths).join("\n");
                note(&format!("left out, as someone else may have made these changes:\n{lines}"));
            }
            print_patch(patch, *truncated)
        })
    }

    pub(super) async fn diff(
        &self,
        session: String,
        from: String,
        to: Option<String>,
    ) -> Result<()> {
        let diff =
            self.read::<SessionDiff>(session, |selector| DiffParams { selector, from, to }).await?;
        self.show(&diff, |Diff { from, to, patch, truncated }| {
            for point in [from].into_iter().chain(to).filter(|point| !point.exact) {
                note(&stand_in(point));
            }
            if patch.is_empty() && !truncated {
                note("the files are the same");
            }
            print_patch(patch, *truncated)
        })
    }

    pub(super) async fn revert(&self, session: String, entry: String, force: bool) -> Result<()> {
        let params = |session_id| RevertParams { session_id, entry, force };
        let restored = self.change::<SessionRevert>(session, params).await?;
        self.show_restored(&restored)
    }

    pub(super) async fn recover(
        &self,
        session: String,
        entry: String,
        paths: Vec<PathBuf>,
        force: bool,
    ) -> Result<()> {
        let paths = paths.into_iter().map(from_here).collect::<io::Result<_>>()?;
        let params = |session_id| RecoverParams { session_id, entry, paths, force };
        let restored = self.change::<SessionRecover>(session, params).await?;
        self.show_restored(&restored)
    }

    pub(super) async fn replaced(&self, session: String) -> Result<()> {
        let all = self.read::<SessionReplaced>(session, |selector| selector).await?;
        self.show(&all, |Restores { restores }| {
            if restores.is_empty() {
                note("no restore of this session has replaced a file");
            }
            for PastRestore { entry_id, timestamp, kind, files } in restores {
                let kind = to_value(kind);
                print(&visible(&format!(
                    "{entry_id}  {timestamp}  {}",
                    kind.as_str().unwrap_or_default()
                )))?;
                for ChangedFile { path, change } in files {
                    let verb = match change {
                        ChangeKind::Added => "created",
                        ChangeKind::Modified => "written",
                        ChangeKind::Deleted => "deleted",
                    };
                    print(&format!("  {verb}  {}", one_name(path)))?;
                }
            }
            Ok(())
        })
    }

    fn show_restored(&self, restored: &Restored) -> Result<()> {
        self.show(restored, |restored| {
            note(&restoration(restored));
            Ok(())
        })
    }
}

pub fn restoration(restored: &Restored) -> String {
    let Restored { checkpoint, saved_as, written, deleted, skipped, unchanged, forced } = restored;
    let mut lines = vec![format!("{} file(s) written, {} deleted", written.len(), deleted.len())];
    for (verb, paths) in [
        ("written", written),
        ("deleted", deleted),
        ("left alone", skipped),
        ("nothing to change here", unchanged),
        ("forced over someone else's change", forced),
    ] {
        lines.extend(listed(verb, paths));
    }
    if !checkpoint.exact {
        lines.push(stand_in(checkpoint));
    }
    if !written.is_empty() || !deleted.is_empty() {
        lines.push(format!(
            "what was there is saved as entry {saved_as}; `agentctl session recover` brings it back"
        ));
    }
    lines.join("\n")
}

/// A path that starts with `.` or `..` is from this folder, and any other from the project's root.
fn from_here(path: PathBuf) -> io::Result<PathBuf> {
    if !path.starts_with(".") && !path.starts_with("..") {
        return Ok(path);
    }
    let mut whole = std::env::current_dir()?;
    for part in path.components() {
        match part {
            Component::ParentDir => _ = whole.pop(),
            Component::CurDir => {}
            part => whole.push(part),
        }
    }
    Ok(whole)
}

fn listed(verb: &str, paths: &[String]) -> Vec<String> {
    let mut lines: Vec<_> =
        paths.iter().take(LISTED).map(|path| format!("  {verb}  {}", one_name(path))).collect();
    if paths.len() > LISTED {
        lines.push(format!("  and {} more; --json lists all", paths.len() - LISTED));
    }
    lines
}

/// A file's name may have a line break.
fn one_name(path: &str) -> String {
    visible(path).replace('\n', "\\n")
}

fn stand_in(Checkpoint { entry_id, .. }: &Checkpoint) -> String {
    format!(
        "entry {entry_id} is within a run that was saved only as a whole, so the files are as before that run"
    )
}

fn print_patch(patch: &str, is_cut: bool) -> Result<()> {
    if is_cut {
        note("the patch is too long, and leaves files out");
    }
    terminal::content(patch)
}
