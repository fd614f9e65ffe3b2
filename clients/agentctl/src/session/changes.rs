//! A session's changes to files: showing them, taking one back, and bringing back what that replaced.

use std::path::{Component, PathBuf};

use agentd_cli::far_side::agentctl;
use agentd_protocol::{
    json::to_value,
    method::*,
    phrases::{PATCH_IS_CUT, remarks_on, restoration, stand_in},
    text::{name_some, one_name},
    *,
};
use anyhow::Result;

use super::Command;
use crate::terminal::{self, note, print, visible};

impl Command<'_> {
    pub(super) async fn changes(&self, session: String, last_run: bool) -> Result<()> {
        let params = |selector| ChangesParams { selector, last_run };
        let changes = self.read::<SessionChanges>(session, params).await?;
        self.show(&changes, |changes| {
            for remark in remarks_on(changes, last_run) {
                note(&remark);
            }
            terminal::content(&changes.patch)
        })
    }

    pub(super) async fn diff(
        &self,
        session: String,
        from: String,
        to: Option<String>,
    ) -> Result<()> {
        let diff = self
            .read::<SessionDiff>(session, |selector| DiffParams {
                selector,
                from,
                to,
                after_run: false,
            })
            .await?;
        self.show(&diff, |Diff { from, to, patch, truncated }| {
            for point in [from].into_iter().chain(to).filter(|point| !point.exact) {
                note(&stand_in(point));
            }
            if patch.is_empty() && !truncated {
                note("the files are the same");
            }
            if *truncated {
                note(PATCH_IS_CUT);
            }
            terminal::content(patch)
        })
    }

    pub(super) async fn revert(&self, session: String, entry: String, force: bool) -> Result<()> {
        let params = |session_id| RevertParams { session_id, entry, force };
        let restored = self.change::<SessionRevert>(session, params).await?;
        self.show_restored(&restored)
    }

    pub(super) async fn bisect(&self, session: String, check: Option<String>) -> Result<()> {
        let mut id = String::new();
        let params = |session_id: String| {
            id.clone_from(&session_id);
            BisectParams { session_id, check }
        };
        let culprit = self.change::<SessionBisect>(session, params).await?;
        self.show(&culprit, |Culprit { entry_id, call, files, step, steps, check, output }| {
            let names = Vec::from_iter(files.iter().map(|file| file.path.clone()));
            print(&visible(&format!(
                "step {step} of {steps} broke `{check}`: {call}\nit changed: {}\n{output}\n\
                 to take it back: {} session revert {id} {entry_id}",
                name_some(&names),
                agentctl()
            )))
        })
    }

    pub(super) async fn recover(
        &self,
        session: String,
        entry: String,
        paths: Vec<PathBuf>,
        force: bool,
    ) -> Result<()> {
        let paths = paths.into_iter().map(from_here).collect::<Result<_>>()?;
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
                    print(&format!("  {verb}  {}", visible(&one_name(path))))?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn show_restored(&self, restored: &Restored) -> Result<()> {
        self.show(restored, |restored| {
            note(&restoration(restored));
            Ok(())
        })
    }
}

/// A path that starts with `.` or `..` is from this folder, and any other from the project's root.
fn from_here(path: PathBuf) -> Result<PathBuf> {
    if !path.starts_with(".") && !path.starts_with("..") {
        return Ok(path);
    }
    let mut whole = super::here()?;
    for part in path.components() {
        match part {
            Component::ParentDir => _ = whole.pop(),
            Component::CurDir => {}
            part => whole.push(part),
        }
    }
    Ok(whole)
}
