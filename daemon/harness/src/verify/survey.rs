//! Whether the agent's commands changed the project, as opposed to its user doing so by hand.

use std::{
    collections::{BTreeSet, HashMap},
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
const GENERATED: [&str; 7] =
    [".git", "node_modules", "__pycache__", ".venv", ".ruff_cache", ".pytest_cache", ".mypy_cache"];

/// By a hash of the path. It holds no name, so a large tree takes little memory.
#[derive(Default)]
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
        Self(walk(project, own, |_| true).map(|(path, seen)| (hash(&path), seen)).collect())
    }

    /// The folders in which a file came, changed or went since then, while one of the commands ran.
    pub fn changes(
        mut self,
        project: &Path,
        own: &[PathBuf],
        commands: &[Range<SystemTime>],
    ) -> BTreeSet<PathBuf> {
        let (mut changed, mut touched, mut count) = (BTreeSet::new(), HashMap::new(), 0);
        for (path, seen) in walk(project, own, |_| true) {
            let is_same = self.0.remove(&hash(&path)).as_ref() == Some(&seen);
            count += 1;
            if is_same
                || !commands
                    .iter()
                    .any(|ran| (ran.start - CLOCK_SLACK..ran.end).contains(&seen.changed))
            {
                continue;
            }
            match seen.is_folder {
                true => drop(touched.insert(hash(&path), path)),
                false => changed.extend(path.parent().map(Into::into)),
            }
        }
        changed.extend(self.0.values().filter_map(|gone| touched.remove(&gone.parent)));
        changed.extend((count == MAX_ENTRIES).then(|| project.into()));
        changed
    }
}

/// Of the files that a survey would see, or that have gone since.
pub(super) fn folders_of(files: Vec<PathBuf>, project: &Path, own: &[PathBuf]) -> Vec<PathBuf> {
    let gone: Vec<_> = files.iter().filter(|file| !file.exists()).cloned().collect();
    let seen = walk(project, own, move |path| files.iter().any(|file| file.starts_with(path)));
    let files = seen.filter(|(_, seen)| !seen.is_folder).map(|(path, _)| path).chain(gone);
    files.filter_map(|file| file.parent().map(Into::into)).collect()
}

fn walk(
    project: &Path,
    own: &[PathBuf],
    is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = (PathBuf, Seen)> {
    let own = own.to_vec();
    let mut walk = WalkBuilder::new(project);
    walk.hidden(false).require_git(false).parents(false).git_global(false).filter_entry(
        move |entry| {
            let (name, path) = (entry.file_name(), entry.path());
            let is_built =
                || name == "target" && (entry.depth() == 1 || path.join("CACHEDIR.TAG").exists());
            is_wanted(path)
                && !GENERATED.iter().any(|generated| name == *generated)
                && !is_built()
                && !own.iter().any(|folder| folder == path)
                && !agentd_session::folder::is_session_name(name.as_encoded_bytes())
        },
    );
    walk.build()
        .flatten()
        .filter_map(|entry| {
            let (file, path) = (entry.metadata().ok()?, entry.into_path());
            let changed =
                UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
            let seen = Seen {
                parent: hash(path.parent().unwrap_or(&path)),
                is_folder: file.is_dir(),
                changed,
                size: file.len(),
            };
            Some((path, seen))
        })
        .take(MAX_ENTRIES)
}

fn hash(path: &Path) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(path)
}
