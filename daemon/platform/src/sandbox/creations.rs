//! The files and folders that a session's confined commands have made, as the supervisor saw it.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

const MAX_KEPT: usize = 2048;

#[derive(Default)]
pub struct Creations(Mutex<VecDeque<PathBuf>>);

impl Creations {
    /// Whether they made it, or a folder above it.
    pub fn include(&self, path: &Path) -> bool {
        self.0.lock().iter().any(|made| path.starts_with(made))
    }

    pub(super) fn all(&self) -> Vec<String> {
        self.0.lock().iter().map(|path| path.to_string_lossy().into()).collect()
    }

    /// What is gone again, as temporary files are, is not kept.
    pub(super) fn add(&self, made: Vec<String>) {
        let mut kept = self.0.lock();
        kept.extend(made.into_iter().map(PathBuf::from).filter(|path| path.exists()));
        let excess = kept.len().saturating_sub(MAX_KEPT);
        kept.drain(..excess);
    }
}
