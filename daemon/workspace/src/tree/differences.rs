//! What differs between two looks at the project.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use super::{
    Key, above, as_path,
    entry::{Entry, Outside, Source},
};
use crate::{Change, Content, File, Options, Project, Result, Version, git::Objects, store::Store};

/// For each path, what it was and what it is.
#[derive(Default)]
pub(crate) struct Differences(BTreeMap<Key, (Option<Entry>, Option<Entry>)>);

impl Differences {
    /// Nothing is known of what is left out, so coming into view or leaving it is no difference.
    pub(super) fn of(updates: Vec<(Key, Option<Entry>, Option<Entry>)>) -> Self {
        let mut out_of_view = HashSet::new();
        let mut differences = BTreeMap::new();
        for (key, before, after) in updates {
            if before.iter().chain(&after).any(|entry| entry.source == Source::LeftOut) {
                out_of_view.insert(key);
            } else if !before.as_ref().zip(after.as_ref()).is_some_and(|(a, b)| a.is_same_as(b)) {
                differences.insert(key, (before, after));
            }
        }
        differences.retain(|key, _| !above(key).any(|folder| out_of_view.contains(folder)));
        Self(differences)
    }

    /// Without those that are known to have been written again with what they held.
    pub fn paths(&self) -> Vec<&Path> {
        let is_same = |before: &Entry, after: &Entry| {
            matches!(before.source, Source::Ours(Content::Saved(_)))
                && before.source == after.source
                && before.outside.mode == after.outside.mode
        };
        let differs = |pair: &(Option<Entry>, Option<Entry>)| !matches!(pair, (Some(a), Some(b)) if is_same(a, b));
        self.0.iter().filter(|(_, pair)| differs(pair)).map(|(key, _)| as_path(key)).collect()
    }

    /// Adds those of a later look.
    pub fn extend(&mut self, later: &Self) {
        for (key, pair) in &later.0 {
            self.0.entry(key.clone()).or_insert_with(|| pair.clone()).1 = pair.1.clone();
        }
    }

    /// Copies what was borrowed, so that no change depends on the user's repository. Paths that
    /// are known already are passed over.
    pub fn into_changes(
        self,
        store: &Store,
        options: &Options,
        is_known: impl Fn(&Path) -> bool,
    ) -> Result<Vec<Change>> {
        let git = options.git(&Project::at(&options.project.root));
        let mut objects: Option<Objects> = None;
        let mut version = |entry: Option<Entry>| -> Result<Version> {
            let Some(Entry { source, outside }) = entry else { return Ok(None) };
            let Outside { stamp, mode, owner, size, .. } = outside;
            let content = match source {
                Source::Ours(content) => content,
                Source::LeftOut => Content::Unsaved(stamp),
                Source::Borrowed(object) => {
                    if objects.is_none() {
                        objects = git.as_ref().and_then(|git| git.objects().ok());
                    }
                    let bytes = objects.as_mut().and_then(|objects| objects.read(&object).ok()?);
                    match bytes.and_then(|bytes| as_checked_out(bytes, size)) {
                        Some(bytes) => Content::Saved(store.put(&bytes)?.0),
                        None => Content::Unsaved(stamp),
                    }
                }
            };
            Ok(Some(File { content, mode, owner: Some(owner) }))
        };
        let mut changes = Vec::new();
        for (key, (before, after)) in self.0 {
            let path = PathBuf::from(as_path(&key));
            if !is_known(&path) {
                changes.push(Change::new(path, version(before)?, version(after)?));
            }
        }
        Ok(changes)
    }
}

/// An object as the file of this size that it stood for. A setting that has since been changed may
/// have given that file CRLF.
fn as_checked_out(object: Vec<u8>, size: u64) -> Option<Vec<u8>> {
    if object.len() as u64 == size {
        return Some(object);
    }
    let converted = object.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
    (converted.len() as u64 == size).then_some(converted)
}
