//! Whether the agent's commands changed the project, as opposed to its user doing so by hand.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ignore::WalkBuilder;

/// Beyond this many files and folders, any command is taken to have changed something.
const MAX_ENTRIES: usize = 500_000;
/// A file's time comes from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_secs(1);
/// They are no source, whether or not an ignore file says so.
const GENERATED: [&str; 8] = [
    ".git",
    "node_modules",
    "target",
    "__pycache__",
    ".venv",
    ".ruff_cache",
    ".pytest_cache",
    ".mypy_cache",
];

/// By a hash of the path. It holds no name, so a large tree takes little memory.
pub(super) struct Survey(HashMap<u64, Seen>);

#[derive(PartialEq)]
struct Seen {
    /// The hash of the folder that it is in.
    parent: u64,
    is_folder: bool,
    changed: SystemTime,
    size: u64,
}

impl Survey {
    /// Leaves out what is ignored, and the daemon's `own` folders.
    pub fn of(project: &Path, own: &[PathBuf]) -> Self {
        let hash = |path: &Path| BuildHasherDefault::<DefaultHasher>::default().hash_one(path);
        let own = own.to_vec();
        let mut walk = WalkBuilder::new(project);
        walk.hidden(false).require_git(false).parents(false).git_global(false).filter_entry(
            move |entry| {
                let name = entry.file_name();
                !GENERATED.iter().any(|generated| name == *generated)
                    && !own.iter().any(|folder| folder == entry.path())
                    && !agentd_session::folder::is_session_name(name.as_encoded_bytes())
            },
        );
        let seen = walk.build().flatten().take(MAX_ENTRIES).filter_map(|entry| {
            let (file, path) = (entry.metadata().ok()?, entry.path());
            let changed =
                UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
            Some((
                hash(path),
                Seen {
                    parent: hash(path.parent().unwrap_or(path)),
                    is_folder: file.is_dir(),
                    changed,
                    size: file.len(),
                },
            ))
        });
        Self(seen.collect())
    }

    /// Whether a file came, changed or went since `before`, while one of the commands ran.
    pub fn differs(&self, before: &Self, commands: &[Range<SystemTime>]) -> bool {
        let is_theirs = |seen: &Seen| {
            commands.iter().any(|ran| (ran.start - CLOCK_SLACK..ran.end).contains(&seen.changed))
        };
        let mut now = self.0.iter().filter(|(_, seen)| !seen.is_folder);
        let mut gone = before.0.iter().filter(|(path, _)| !self.0.contains_key(path));
        self.0.len() == MAX_ENTRIES
            || now.any(|(path, seen)| before.0.get(path) != Some(seen) && is_theirs(seen))
            || gone.any(|(_, seen)| self.0.get(&seen.parent).is_some_and(is_theirs))
    }
}
