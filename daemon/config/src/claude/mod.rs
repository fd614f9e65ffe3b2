//! Claude Code's files, read as a layer below ours. Nothing here writes one.

mod rules;
mod servers;
pub(crate) mod tools;
mod unused;

use std::path::{Path, PathBuf};

use crate::{Config, project::CLAUDE};

impl Config {
    /// The trusted project's, the nearest first, and then the user's.
    pub(crate) fn claude_folders(&self) -> Vec<PathBuf> {
        self.project.named(CLAUDE).chain(self.homes.claude.clone()).collect()
    }

    /// Whether a file is in one of those folders, and so is written in Claude Code's dialect.
    pub(crate) fn is_claudes(&self, file: &Path) -> bool {
        self.claude_folders().iter().any(|folder| file.starts_with(folder))
    }
}
