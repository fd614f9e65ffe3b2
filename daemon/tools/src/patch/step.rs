//! One file's part of a patch: worked out in memory, then carried out, then reported.

use std::path::{Path, PathBuf};

use agentd_agent::{FileChange, FileUse, Output};
use agentd_protocol::{Content, encoding::Form, paths::fold_name};
use serde_json::{Value, json};

use super::{
    placing,
    syntax::{Action, Hunk, Section},
    transaction::Transaction,
};
use crate::{Sight, edit::details, editor::Target, files, notebook::Notebook, write::Existing};

/// A section with the real paths that it is about.
pub(super) struct Located {
    pub section: Section,
    /// A link that is deleted or moved is not followed.
    pub real: PathBuf,
    pub moved_to: Option<PathBuf>,
}

/// A change that is known to fit its file.
pub(super) struct Step<'a> {
    located: &'a Located,
    file: &'a Target,
    work: Work<'a>,
    /// For a file that is moved: whether the model knew all of it.
    was_seen_whole: bool,
}

enum Work<'a> {
    Add {
        old: Existing,
        content: &'a str,
        bytes: Vec<u8>,
    },
    /// `old` is `None` for a link.
    Delete {
        old: Option<Existing>,
    },
    Update {
        before: Vec<u8>,
        after: Vec<u8>,
    },
}

/// Why a patch is not applied.
pub(super) enum Obstacle {
    Problem(String),
    /// The file has changed since the model saw it. This is what `write` answers then.
    Outdated(Box<Output>),
}

/// What has become of one file.
pub(super) struct Report {
    pub said: String,
    /// As those of `edit` or `write`, with the file's `path` and the `action`.
    pub details: Value,
    pub uses: Vec<(PathBuf, FileUse)>,
}

impl Located {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.real].into_iter().chain(&self.moved_to).map(PathBuf::as_path)
    }

    /// Editors can neither delete nor move.
    pub fn is_written_by_editor(&self, file: &Target) -> bool {
        let stays = self.section.action != Action::Delete && self.moved_to.is_none();
        stays && file.writer().is_some()
    }
}

impl<'a> Step<'a> {
    /// Changes nothing. The caller holds the locks.
    pub fn plan(located: &'a Located, file: &'a Target) -> Result<Self, Obstacle> {
        let Located { section: Section { path, action }, real, moved_to } = located;
        let current = || {
            let old = Existing::find(file)?;
            match old.refusal(path) {
                Some(refusal) => Err(Obstacle::Outdated(Box::new(refusal))),
                None => Ok(old),
            }
        };
        let work = match action {
            Action::Add { .. } if real.is_symlink() => {
                return Err("this is a symbolic link. Delete it in an earlier patch.".into());
            }
            Action::Add { content, .. } => {
                let old = current()?;
                if old.is_opaque() {
                    return Err(
                        "what is there is no file that a patch can replace. Use write or bash."
                            .into(),
                    );
                }
                let bytes = old.encode(content).map_err(|why| why.to_string())?;
                Work::Add { old, content, bytes }
            }
            Action::Delete if real.is_symlink() => Work::Delete { old: None },
            Action::Delete if real.is_dir() => {
                return Err("this is a folder. Name its files, or delete it with bash.".into());
            }
            Action::Delete => {
                files::open(real)?;
                Work::Delete { old: Some(current()?) }
            }
            Action::Update { hunks, move_to } => {
                if let Some(to) = moved_to {
                    ensure_movable(real, to)?;
                } else if move_to
                    .as_ref()
                    .is_some_and(|to| to != path && fold_name(to) == fold_name(path))
                {
                    return Err("the two names are one on this volume. Move it with bash.".into());
                }
                let (before, after) = updated(file, hunks)?;
                if before == after && moved_to.is_none() {
                    return Err("the hunks change nothing. Mark lines with `-` and `+`.".into());
                }
                Work::Update { before, after }
            }
        };
        let was_seen_whole = moved_to.is_some() && matches!(file.sight(), Sight::Whole);
        Ok(Self { located, file, work, was_seen_whole })
    }

    pub fn is_by_editor(&self) -> bool {
        self.located.is_written_by_editor(self.file)
    }

    pub fn path(&self) -> &str {
        &self.located.section.path
    }

    /// How much of the file it holds in memory.
    pub fn old_size(&self) -> usize {
        match &self.work {
            Work::Add { old, .. } | Work::Delete { old: Some(old) } => {
                old.bytes().map_or(0, <[u8]>::len)
            }
            Work::Delete { old: None } => 0,
            Work::Update { before, .. } => before.len(),
        }
    }

    pub fn carry_out(&mut self, transaction: &mut Transaction) -> Result<(), String> {
        let Located { real, moved_to, .. } = self.located;
        match (&mut self.work, moved_to) {
            (Work::Add { old, bytes, .. }, _) => {
                *bytes = transaction.write(real, self.file, old.bytes(), std::mem::take(bytes))?;
            }
            (Work::Delete { .. }, _) => transaction.remove(real)?,
            (Work::Update { after, .. }, Some(to)) => transaction.rename(real, to, after)?,
            (Work::Update { before, after }, None) => {
                *after = transaction.write(real, self.file, Some(before), std::mem::take(after))?;
            }
        }
        Ok(())
    }

    /// Once it has been carried out.
    pub fn report(self) -> Report {
        let Located { section: Section { path, action }, real, moved_to } = self.located;
        let (verb, mut report) = match self.work {
            Work::Add { old, content, bytes } => {
                let is_new = old.bytes().is_none();
                let verb = if is_new { "Added" } else { "Replaced" };
                let output = old.report(format!("{verb} {path}."), path, content, bytes);
                let details =
                    if is_new { Some(details(path, "", content)) } else { output.details };
                let report = Report {
                    said: Content::Blocks(output.content).text().into(),
                    details: details.unwrap_or(json!({})),
                    uses: output.file_use.into_iter().map(|used| (real.clone(), used)).collect(),
                };
                (verb, report)
            }
            Work::Delete { old } => {
                let text = old.as_ref().and_then(Existing::shown_text);
                let before = old.as_ref().and_then(Existing::bytes).map(Into::into);
                let report = Report {
                    said: format!("Deleted {path}."),
                    details: text.map_or(json!({}), |text| details(path, text, "")),
                    uses: vec![(real.clone(), FileUse::Removed { before })],
                };
                ("Deleted", report)
            }
            Work::Update { before, after } => {
                let form = Form::of(&before);
                let mut details = details(path, &form.decode(&before), &form.decode(&after));
                match (action, moved_to) {
                    (Action::Update { move_to: Some(named), .. }, Some(to)) => {
                        details["movedTo"] = named.as_str().into();
                        let change = Some(FileChange { before: None, after });
                        let uses = vec![
                            (real.clone(), FileUse::Removed { before: Some(before) }),
                            (
                                to.clone(),
                                FileUse::Written { is_whole: self.was_seen_whole, change },
                            ),
                        ];
                        (
                            "Moved",
                            Report { said: format!("Moved {path} to {named}."), details, uses },
                        )
                    }
                    _ => {
                        let change = Some(FileChange { before: Some(before), after });
                        let uses =
                            vec![(real.clone(), FileUse::Written { is_whole: false, change })];
                        ("Updated", Report { said: format!("Updated {path}."), details, uses })
                    }
                }
            }
        };
        report.details["path"] = path.as_str().into();
        report.details["action"] = verb.to_lowercase().into();
        report
    }
}

impl<T: Into<String>> From<T> for Obstacle {
    fn from(problem: T) -> Self {
        Self::Problem(problem.into())
    }
}

fn ensure_movable(from: &Path, to: &Path) -> Result<(), String> {
    if from.is_symlink() {
        return Err("this is a symbolic link. Move it with bash.".into());
    }
    if to.symlink_metadata().is_ok() {
        return Err(
            "the path to move it to exists. Delete that in an earlier patch, or choose another."
                .into(),
        );
    }
    Ok(())
}

/// The file's bytes before and after the hunks.
fn updated(file: &Target, hunks: &[Hunk]) -> Result<(Vec<u8>, Vec<u8>), String> {
    let before = file.read_whole()?;
    let form = Form::of(&before);
    let text = form.decode(&before);
    let splices_in = |searched: &str| {
        // One line of a private key no longer has the shape that masking knows.
        let quotable = || {
            let mut shown = searched.to_owned();
            file.secrets().mask_keeping_lines(&mut shown);
            file.may_show().then_some(shown)
        };
        placing::splices(searched, hunks, quotable)
    };
    let notebook = if file.is_notebook() { Notebook::parse(&text, file.secrets()) } else { None };
    let splices = match &notebook {
        None => splices_in(&text)?,
        Some(cells) => match splices_in(&cells.sources) {
            Ok(splices) if cells.are_within_cells(&splices) => cells.in_json(&splices),
            Ok(_) => return Err("a hunk must lie within one cell's source.".into()),
            // A hunk that adds a cell has to quote the JSON.
            Err(why) => splices_in(&text).map_err(|_| why)?,
        },
    };
    let after = form.splice(&before, &splices).map_err(|why| why.to_string())?;
    if notebook.is_some() && Notebook::parse(&form.decode(&after), file.secrets()).is_none() {
        return Err("the hunks would break the notebook's JSON.".into());
    }
    Ok((before, after))
}
