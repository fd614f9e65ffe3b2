//! Patterns for paths, in which `*` stays within a name and `**` spans folders.

use std::path::Path;

use agentd_protocol::{
    paths::{fold_name, fold_path},
    text::wildcard,
};
use serde::{Deserialize, Serialize};

use crate::names::ignores_case;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PathPattern(Vec<String>);

impl PathPattern {
    pub fn new(absolute: &Path) -> Self {
        Self(absolute.iter().map(|name| name.to_string_lossy().into()).collect())
    }

    /// Whether it matches the path, or a folder above it. Case counts only if it does on that volume.
    pub fn covers(&self, path: &Path) -> bool {
        if self.covers_as_spelt(path) {
            return true;
        }
        let folded = Self(self.0.iter().map(|part| fold_name(part).into()).collect());
        folded.covers_as_spelt(&fold_path(path)) && ignores_case(path)
    }

    /// The first is the root.
    #[cfg(any(target_os = "macos", test))]
    pub(crate) fn parts(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn may_match_below(&self, folder: &Path) -> bool {
        let length = folder.iter().count();
        self.covers(folder) || self.progress(folder).any(|(_, ends)| ends.contains(&length))
    }

    /// Whether a part of it matches the path's last name. Under another name, what is there and
    /// below would no longer match.
    pub(crate) fn leads_through(&self, path: &Path) -> bool {
        let length = path.iter().count();
        self.progress(path).any(|(part, ends)| part != "**" && ends.contains(&length))
    }

    fn covers_as_spelt(&self, path: &Path) -> bool {
        self.progress(path).last().is_some_and(|(_, ends)| !ends.is_empty())
    }

    /// Each part, with the places in the path at which the pattern can end after it.
    fn progress(&self, path: &Path) -> impl Iterator<Item = (&str, Vec<usize>)> {
        let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
        self.0.iter().scan(vec![0], move |ends, part| {
            *ends = match (&**part, ends.first()) {
                ("**", Some(&first)) => (first..=names.len()).collect(),
                _ => ends
                    .iter()
                    .filter(|&&at| names.get(at).is_some_and(|name| wildcard(part, name)))
                    .map(|at| at + 1)
                    .collect(),
            };
            Some((&**part, ends.clone()))
        })
    }
}
