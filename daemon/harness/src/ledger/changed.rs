//! The files that a run and its subagents have changed, for the hooks that act on that.

use std::{collections::BTreeSet, path::PathBuf};

use parking_lot::Mutex;

#[derive(Default)]
pub struct ChangedFiles(Mutex<State>);

#[derive(Default)]
struct State {
    all: BTreeSet<PathBuf>,
    recent: Recent,
}

/// Since it was last taken.
#[derive(Default)]
pub struct Recent {
    /// Real paths.
    pub files: BTreeSet<PathBuf>,
    /// A call may have changed more than the ledger saw.
    pub is_partial: bool,
}

impl ChangedFiles {
    pub fn take(&self) -> Recent {
        std::mem::take(&mut self.0.lock().recent)
    }

    pub(super) fn add(&self, files: impl Iterator<Item = PathBuf>, is_partial: bool) {
        let mut state = self.0.lock();
        for file in files {
            state.all.insert(file.clone());
            state.recent.files.insert(file);
        }
        state.recent.is_partial |= is_partial;
    }

    pub(super) fn all(&self) -> Vec<PathBuf> {
        self.0.lock().all.iter().cloned().collect()
    }
}
