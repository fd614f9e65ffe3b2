//! The files that a command line names as its targets, as real paths.

use std::path::{Path, PathBuf};

use agentd_shell::Step;
use agentd_tools::resolve;
use agentd_workspace::Target;

use super::places::{self, MAX_MATCHES, Places};

#[derive(Default)]
pub struct Footprint {
    pub targets: Vec<Target>,
    /// Whether the line changes nothing else.
    pub is_complete: bool,
}

impl Footprint {
    pub(super) fn of(steps: &[Step]) -> Self {
        let mut footprint = Self { targets: Vec::new(), is_complete: true };
        for step in steps {
            footprint.is_complete &= step.changes_only_targets;
            for named in &step.targets {
                footprint.add(named);
            }
        }
        footprint
    }

    fn add(&mut self, named: &agentd_shell::Target) {
        let mut paths = vec![named.path.clone()];
        if named.is_glob {
            paths = places::matches(&named.path);
            // An earlier command of the line may make more matches, and those are not saved.
            self.is_complete &= paths.len() < MAX_MATCHES && !named.path.iter().any(|n| n == "**");
        }
        for path in paths {
            if Places::is_device(&path) || named.spares_git && path.ends_with(".git") {
                continue;
            }
            let (is_deep, is_destroyed) = (named.is_deep, named.is_destroyed);
            let (itself, real) = (without_following(&path), resolve(&path));
            if named.follows_links && real != itself {
                self.targets.push(Target { path: real, is_deep: false, is_destroyed });
            }
            self.targets.push(Target { path: itself, is_deep, is_destroyed });
        }
    }
}

/// The real path of the name itself, should it be a link. A final slash does follow it.
pub(super) fn without_following(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            resolve(folder).join(name)
        }
        _ => resolve(path),
    }
}
