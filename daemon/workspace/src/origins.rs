//! Where a file's content came from, if a call moved or copied it. It may be someone else's, or a
//! secret under a new name.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use crate::{Change, Content, Origin, Version};

/// What a moved or copied file was before its owner changed anything.
#[derive(Clone)]
pub(crate) enum Source {
    At(PathBuf, Version),
    /// Someone else changed it between two of the owner's changes.
    Mixed,
}

/// The files that are secret, or have been given the content of one. `changes` are in order.
pub fn secrets(changes: &[Change], is_secret: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let mut secrets = BTreeSet::new();
    for Change { path, origin, .. } in changes {
        let is_from_one =
            origin.as_ref().is_some_and(|Origin(from)| is_secret(from) || secrets.contains(from));
        if is_from_one || is_secret(path) {
            secrets.insert(path.clone());
        }
    }
    secrets
}

/// `saved` has what the call's targets and sources held. An `empty` file is nobody's copy.
pub(crate) fn find(changes: &mut [Change], saved: &[Change], empty: Content) {
    let mut held_by = HashMap::new();
    for earlier in changes.iter().chain(saved) {
        if let Some(file) = earlier.before
            && matches!(file.content, Content::Saved(_))
            && file.content != empty
        {
            held_by.insert(file.content, earlier.path.clone());
        }
    }
    for change in changes {
        let from = change.after.and_then(|file| held_by.get(&file.content));
        change.origin = from.filter(|from| **from != change.path).cloned().map(Origin);
    }
}

/// For each path that holds moved or copied content which the owner of `changes` did not write.
pub(crate) fn sources(changes: &[Change]) -> BTreeMap<PathBuf, Source> {
    // For each path its latest version, and what that goes back to if it is not wholly the owner's.
    let mut known = HashMap::<&Path, (Version, Option<Source>)>::new();
    let mut sources = BTreeMap::new();
    // The changes of one call are made at once, so a move's deletion does not come before its copy.
    for call in changes.chunk_by(|a, b| a.order == b.order) {
        let goes_back_to = |path: &Path, version: Version| match known.get(path) {
            _ if version.is_none() => None,
            Some((latest, source))
                if latest.map(|file| file.content) == version.map(|file| file.content) =>
            {
                source.clone()
            }
            Some(_) => Some(Source::Mixed),
            None => Some(Source::At(path.into(), version)),
        };
        let mut updates = Vec::new();
        for change in call {
            let source = match &change.origin {
                Some(Origin(from)) => goes_back_to(from, change.after),
                None => goes_back_to(&change.path, change.before),
            };
            match (&source, &change.origin) {
                _ if change.after.is_none() => _ = sources.remove(&change.path),
                (Some(source), Some(_)) => _ = sources.insert(change.path.clone(), source.clone()),
                (None, Some(_)) => _ = sources.remove(&change.path),
                (_, None) => {}
            }
            updates.push((&*change.path, (change.after, source)));
        }
        known.extend(updates);
    }
    sources
}
