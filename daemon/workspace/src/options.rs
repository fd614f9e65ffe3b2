//! What a ledger is opened with, and the places and limits that follow from it.

use std::{collections::BTreeMap, os::unix::ffi::OsStrExt, path::PathBuf};

use crate::{Project, Settings, git::Git};

/// Names the format of everything below it.
const VERSION: &str = "v1";

#[derive(Clone)]
pub struct Options {
    /// The daemon's home, which has the stores.
    pub home: PathBuf,
    pub project: Project,
    pub settings: Settings,
    /// With false, changes are noticed and nothing outlasts the process.
    pub is_kept: bool,
    /// The variables by which git and its configuration are found, `HOME` among them.
    pub env: BTreeMap<String, String>,
    /// The daemon's own folders, should they lie in the project.
    pub ours: Vec<PathBuf>,
    /// Whether a file of this name is the daemon's own, wherever it lies.
    pub is_our_name: fn(&[u8]) -> bool,
}

impl Options {
    pub(crate) fn stores(&self) -> PathBuf {
        self.home.join("ledger").join(VERSION)
    }

    pub(crate) fn store_folder(&self) -> PathBuf {
        self.stores().join(self.project.store_name())
    }

    pub(crate) fn root_key(&self) -> &[u8] {
        self.project.root.as_os_str().as_bytes()
    }

    /// The size of the largest file that is saved, if any is.
    pub(crate) fn content_limit(&self) -> Option<u64> {
        self.is_kept.then_some(self.settings.max_file_bytes)
    }

    pub(crate) fn git(&self, project: &Project) -> Option<Git> {
        let directory = project.git_folder.clone()?;
        Some(Git { directory, work_tree: Some(project.root.clone()), env: self.env.clone() })
    }

    /// Whether one ledger serves both. Clients' `PATH`s differ in ways that do not matter here.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.project.root == other.project.root
            && self.project.store_name() == other.project.store_name()
            && self.project.is_absent() == other.project.is_absent()
            && self.settings == other.settings
            && self.ours == other.ours
            && self.is_kept == other.is_kept
            && self.env.get("HOME") == other.env.get("HOME")
    }
}
