//! Lists a workspace's files, and unlike other walkers also what it passes over: a restore has to
//! know that. It reads no file but the ignore rules.

use std::{
    fs::{self, DirEntry, Metadata},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    num::NonZero,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use agentd_session::folder::is_session_name;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Settings;

const MAX_THREADS: usize = 4;

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<Seen>,
    /// A folder here stands for all that is in it.
    pub skipped: Vec<Vec<u8>>,
}

pub(super) struct Seen {
    /// From the workspace's root.
    pub path: Vec<u8>,
    pub bytes: u64,
    /// Changes whenever the file does. `None` for one so new that it could change unnoticed.
    pub stamp: Option<NonZero<u64>>,
}

/// The rules of one ignore file, and those that it overrides.
struct Rules(Gitignore, Option<Arc<Rules>>);

type Folder = (PathBuf, Option<Arc<Rules>>);

struct Walk<'a> {
    root: &'a Path,
    ours: &'a [PathBuf],
    settings: &'a Settings,
    seen: AtomicUsize,
    /// Unix nanoseconds.
    started: i128,
}

/// `None` if there are too many files. `ours` are the daemon's own, which never move.
pub(super) fn list(root: &Path, ours: &[PathBuf], settings: &Settings) -> Option<Listing> {
    let started =
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128);
    let walk = Walk { root, ours, settings, seen: 0.into(), started };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let (mut all, mut level) = (Listing::default(), vec![(root.to_owned(), inherited(root))]);
    while !level.is_empty() {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut listing, mut below) = (Listing::default(), Vec::new());
            while let Some(folder) = level.get(next.fetch_add(1, Relaxed)) {
                walk.read(folder, &mut listing, &mut below);
            }
            (listing, below)
        };
        let parts = thread::scope(|scope| {
            let helpers: Vec<_> =
                (1..threads.min(level.len())).map(|_| scope.spawn(work)).collect();
            let own = work();
            helpers
                .into_iter()
                .map(|helper| helper.join().ok())
                .chain([Some(own)])
                .collect::<Option<Vec<_>>>()
        })?;
        level.clear();
        for (listing, below) in parts {
            all.files.extend(listing.files);
            all.skipped.extend(listing.skipped);
            level.extend(below);
        }
    }
    (walk.seen.into_inner() <= settings.max_files).then_some(all)
}

impl Walk<'_> {
    fn read(&self, (folder, rules): &Folder, listing: &mut Listing, below: &mut Vec<Folder>) {
        let room = (self.settings.max_files + 1).saturating_sub(self.seen.load(Relaxed));
        let children = fs::read_dir(folder)
            .and_then(|all| all.take(room).collect::<Result<Vec<DirEntry>, _>>());
        let Ok(children) = children else { return listing.skipped.push(self.relative(folder)) };
        self.seen.fetch_add(children.len(), Relaxed);
        let rules = with_file(rules.clone(), folder, &folder.join(".gitignore"));
        for child in children {
            let (path, name) = (child.path(), child.file_name());
            let is_folder = child.file_type().is_ok_and(|kind| kind.is_dir());
            let is_ours = name.eq_ignore_ascii_case(".git")
                || is_session_name(name.as_bytes())
                || self.ours.iter().any(|ours| ours.as_os_str() == path.as_os_str());
            if is_ours || is_ignored(rules.as_deref(), &path, is_folder) {
                listing.skipped.push(self.relative(&path));
            } else if is_folder {
                below.push((path, rules.clone()));
            } else {
                let fits = |file: &Metadata| {
                    (file.is_file() || file.is_symlink())
                        && file.len() <= self.settings.max_file_bytes
                };
                let path = self.relative(&path);
                match child.metadata().ok().filter(fits) {
                    Some(file) => listing.files.push(Seen {
                        path,
                        bytes: file.len(),
                        stamp: self.stamp(&file),
                    }),
                    None => listing.skipped.push(path),
                }
            }
        }
    }

    fn stamp(&self, file: &Metadata) -> Option<NonZero<u64>> {
        // A file system's clock moves in steps: of milliseconds, or on old ones of two seconds.
        let step = if file.ctime_nsec() == 0 { 2_000_000_000 } else { 20_000_000 };
        let changed = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        let identity =
            (changed, file.mtime(), file.mtime_nsec(), file.len(), file.ino(), file.mode());
        NonZero::new(BuildHasherDefault::<DefaultHasher>::default().hash_one(identity))
            .filter(|_| changed + step < self.started)
    }

    fn relative(&self, path: &Path) -> Vec<u8> {
        let below = &path.as_os_str().as_bytes()[self.root.as_os_str().len()..];
        below.strip_prefix(b"/").unwrap_or(below).into()
    }
}

/// The user's global rules, and those of the repository above the workspace's own.
fn inherited(root: &Path) -> Option<Arc<Rules>> {
    let mut rules = Some(Arc::new(Rules(GitignoreBuilder::new(root).build_global().0, None)));
    if let Some(top) = root.ancestors().find(|folder| folder.join(".git").exists()) {
        rules = with_file(rules, top, &top.join(".git/info/exclude"));
        let above: Vec<_> =
            root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
        rules = above
            .iter()
            .rev()
            .fold(rules, |rules, folder| with_file(rules, folder, &folder.join(".gitignore")));
    }
    rules
}

fn with_file(outer: Option<Arc<Rules>>, folder: &Path, file: &Path) -> Option<Arc<Rules>> {
    if !file.is_file() {
        return outer;
    }
    let mut builder = GitignoreBuilder::new(folder);
    // As in git, a line that is no pattern does not void the others.
    builder.add(file);
    builder.build().map_or(outer.clone(), |own| Some(Arc::new(Rules(own, outer))))
}

fn is_ignored(rules: Option<&Rules>, path: &Path, is_folder: bool) -> bool {
    let verdicts = std::iter::successors(rules, |rules| rules.1.as_deref())
        .map(|rules| rules.0.matched(path, is_folder));
    verdicts
        .into_iter()
        .find(|verdict| !verdict.is_none())
        .is_some_and(|verdict| verdict.is_ignore())
}
