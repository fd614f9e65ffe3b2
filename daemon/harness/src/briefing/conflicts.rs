//! Warns a session whose changes would conflict with those of a session in another checkout of the
//! repository.
//!
//! Each checkout's sessions list the files that they have changed, with what was there before. The
//! ledger's store is the repository's, so any session can merge another's changes with its own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentd_platform::blocking;
use agentd_protocol::{
    Error, SessionConflict,
    disk::{PRIVATE_MODE, create_private_folder, replace},
    json::encode,
    text::{name_some, one_name},
};
use agentd_workspace::{Change, Content, Hash, Ledger, Version};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ledger::ChangedFiles, note::Note, permissions::Places};

const VERSION: u32 = 1;
const MAX_FILES: usize = 2000;
/// Work in the user's own checkout never lands, so its list counts only for this long.
const CHECKOUT_LIFETIME: Duration = Duration::from_secs(24 * 3600);

type ConflictReport = dyn Fn(&[SessionConflict]) + Send + Sync;

pub struct ConflictWatch {
    pub ledger: Arc<Ledger>,
    pub changed: Arc<ChangedFiles>,
    pub places: Places,
    /// This session's list. Those of the others lie beside it.
    pub file: PathBuf,
    pub session_id: String,
    pub name: String,
    /// Is told of all the conflicts that the session has, after each look.
    pub report: Box<ConflictReport>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Touched {
    version: u32,
    session_id: String,
    name: String,
    root: PathBuf,
    is_worktree: bool,
    /// The hash of each file before its first change, or `None` for a new file.
    files: BTreeMap<String, Option<String>>,
}

impl ConflictWatch {
    /// `told` is what earlier notes were about.
    pub(super) async fn note(self: &Arc<Self>, told: &[Value]) -> Result<Option<Note>, Error> {
        let watch = self.clone();
        // A warning that cannot be worked out must not end the run.
        let mut conflicts =
            blocking(move || watch.compare(watch.changed.all())).await.unwrap_or_default();
        for SessionConflict { session_id, files, .. } in &mut conflicts {
            let known = told.iter().filter_map(|about| about["conflicts"][&*session_id].as_array());
            files.retain(|file| !known.clone().flatten().any(|known| known == file));
        }
        conflicts.retain(|conflict| !conflict.files.is_empty());
        if conflicts.is_empty() {
            return Ok(None);
        }
        let mut about = json!({});
        let mut text = String::new();
        for SessionConflict { session_id, name, files } in &conflicts {
            about["conflicts"][session_id] = json!(files);
            let files: Vec<_> = files.iter().map(|file| one_name(file)).collect();
            text.push_str(&format!(
                "Another agent ({name:?}) has changed the same lines of {} in its own copy of the repository. ",
                name_some(&files)
            ));
        }
        text.push_str(
            "The two sets of changes will conflict when they are merged. Go on with your task, \
             change no more there than it needs, and mention this in your answer.",
        );
        Ok(Some(Note { text, about }))
    }

    /// Adds these changes to the session's list, and compares its files with the others'. It reads files.
    pub fn compare(&self, changes: Vec<Change>) -> Result<Vec<SessionConflict>, Error> {
        let Some(folder) = self.file.parent() else { return Ok(Vec::new()) };
        // Most repositories have never had a worktree.
        if !folder.parent().is_some_and(Path::exists) {
            return Ok(Vec::new());
        }
        let own = self.publish(folder, changes);
        let mut conflicts = Vec::new();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Some(other) = read(&entry.path()).filter(|other| other.root != own.root) else {
                continue;
            };
            let mut files = Vec::new();
            for path in own.files.keys().filter(|path| other.files.contains_key(*path)) {
                if self.clashes(path, &own, &other)? {
                    files.push(path.clone());
                }
            }
            if !files.is_empty() {
                conflicts.push(SessionConflict {
                    session_id: other.session_id,
                    name: other.name,
                    files,
                });
            }
        }
        (self.report)(&conflicts);
        Ok(conflicts)
    }

    fn publish(&self, folder: &Path, mut changes: Vec<Change>) -> Touched {
        let stored = read(&self.file).unwrap_or_default();
        let mut own = Touched {
            version: VERSION,
            session_id: self.session_id.clone(),
            name: self.name.clone(),
            root: self.places.project.clone(),
            is_worktree: self.places.origin.is_some(),
            files: stored.files.clone(),
        };

        changes
            .retain(|change| change.path.is_relative() && !change.is_unproven && change.is_saved());
        let paths = changes.iter().map(|change| own.root.join(&change.path));
        let sources = agentd_checks::sources(paths.collect(), &self.ledger, &self.places.ours);
        for change in changes {
            let real = own.root.join(&change.path);
            if own.files.len() < MAX_FILES
                && sources.contains(&real)
                && !self.places.is_secret(&real)
            {
                let before = match change.before.map(|file| file.content) {
                    Some(Content::Saved(hash)) => Some(hash.to_hex()),
                    _ => None,
                };
                own.files.entry(change.path.to_string_lossy().into()).or_insert(before);
            }
        }
        if own != stored && !own.files.is_empty() {
            let written = create_private_folder(folder)
                .and_then(|()| replace(&self.file, PRIVATE_MODE, &encode(&own)));
            if let Err(error) = written {
                tracing::warn!("cannot write {}: {error}", self.file.display());
            }
        }
        own
    }

    /// The two may have begun from different commits. A change that clashes only with a later
    /// commit, and not with the other's work, merges cleanly the other way round.
    fn clashes(&self, path: &str, own: &Touched, other: &Touched) -> Result<bool, Error> {
        let ours = self.ledger.present(&own.root.join(path))?;
        let theirs = self.ledger.present(&other.root.join(path))?;
        let Some(like) = ours.or(theirs) else { return Ok(false) };
        let change = |touched: &Touched, after: Version| {
            let hash = touched.files[path].as_deref().and_then(Hash::from_hex);
            let before =
                hash.map(|hash| agentd_workspace::File { content: Content::Saved(hash), ..like });
            Change::new(path.into(), before, after)
        };
        Ok(other.root.is_dir()
            && self.ledger.merged(&change(own, ours), theirs)?.is_none()
            && self.ledger.merged(&change(other, theirs), ours)?.is_none())
    }
}

fn read(file: &Path) -> Option<Touched> {
    let touched: Touched = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    let age = file.metadata().and_then(|file| file.modified()).ok()?.elapsed().unwrap_or_default();
    if !touched.is_worktree && age > CHECKOUT_LIFETIME {
        let _ = fs::remove_file(file);
        return None;
    }
    (touched.version == VERSION).then_some(touched)
}
