//! Lists a workspace's files, and unlike other walkers also what it passes over: a restore has to
//! know that. It reads no file but the ignore rules.

use std::{
    ffi::OsStr,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    num::NonZero,
    os::unix::ffi::OsStrExt,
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
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};

use super::{
    Settings,
    manifest::{Folder, UNSURE},
};

const MAX_THREADS: usize = 4;

/// Paths are from the workspace's root.
#[derive(Default)]
pub(super) struct Listing {
    pub folders: Vec<Folder>,
    pub bytes: u64,
    /// A folder here stands for all that is in it.
    pub skipped: Vec<Vec<u8>>,
    /// Files and folders that only their owner may read. Git would forget that.
    pub private: Vec<Vec<u8>>,
}

/// The rules of one ignore file, and those that it overrides.
struct Rules(Gitignore, Option<Arc<Rules>>);

/// A folder to read, ending in a slash.
type Visit = (Vec<u8>, Option<Arc<Rules>>);

struct Walk<'a> {
    /// The length of the root's path, with its slash.
    root: usize,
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
    let top = root.join("").into_os_string().into_encoded_bytes();
    let walk = Walk { root: top.len(), ours, settings, seen: 0.into(), started };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let (mut all, mut level) = (Listing::default(), vec![(top, inherited(root))]);
    while !level.is_empty() {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut listing, mut below) = (Listing::default(), Vec::new());
            while let Some(visit) = level.get(next.fetch_add(1, Relaxed)) {
                if walk.read(visit, &mut listing, &mut below).is_err() {
                    listing.skipped.push(visit.0[walk.root..].into());
                }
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
            all.folders.extend(listing.folders);
            all.bytes += listing.bytes;
            all.private.extend(listing.private);
            all.skipped.extend(listing.skipped);
            level.extend(below);
        }
    }
    (walk.seen.into_inner() <= settings.max_files).then_some(all)
}

impl Walk<'_> {
    /// This runs for every file of every checkpoint, so it asks the kernel once about each.
    fn read(
        &self,
        (at, rules): &Visit,
        listing: &mut Listing,
        below: &mut Vec<Visit>,
    ) -> rustix::io::Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut directory = Dir::new(rustix::fs::open(as_path(at), flags, Mode::empty())?)?;
        let room =
            self.settings.max_files.saturating_add(1).saturating_sub(self.seen.load(Relaxed));
        let children = directory.by_ref().filter(|child| {
            !child.as_ref().is_ok_and(|c| matches!(c.file_name().to_bytes(), b"." | b".."))
        });
        let children = children.take(room).collect::<Result<Vec<_>, _>>()?;
        self.seen.fetch_add(children.len(), Relaxed);
        let mut rules = rules.clone();
        for (name, file) in [(c".git", ".git/info/exclude"), (c".gitignore", ".gitignore")] {
            if children.iter().any(|child| child.file_name() == name) {
                rules = with_file(rules, as_path(at), &as_path(at).join(file));
            }
        }

        let (mut folder, mut path) = (Folder::new(at[self.root..].into()), at.clone());
        for child in &children {
            let name = child.file_name().to_bytes();
            path.truncate(at.len());
            path.extend(name);
            let file =
                rustix::fs::statat(directory.fd()?, child.file_name(), AtFlags::SYMLINK_NOFOLLOW)
                    .ok();
            let Some((file, is_folder)) = file
                .and_then(|file| Some((file, self.admit(&path, name, &file, rules.as_deref())?)))
            else {
                listing.skipped.push(path[self.root..].into());
                continue;
            };
            if file.st_mode & 0o077 == 0 {
                listing.private.push(path[self.root..].into());
            }
            if is_folder {
                below.push(([&path[..], b"/"].concat(), rules.clone()));
            } else {
                listing.bytes += file.st_size as u64;
                folder.add(name, self.stamp(&file));
            }
        }
        listing.folders.push(folder);
        Ok(())
    }

    /// Whether it is a folder, unless it is left out.
    fn admit(&self, path: &[u8], name: &[u8], file: &Stat, rules: Option<&Rules>) -> Option<bool> {
        let is_folder = match FileType::from_raw_mode(file.st_mode) {
            FileType::Directory => true,
            FileType::RegularFile | FileType::Symlink
                if file.st_size as u64 <= self.settings.max_file_bytes =>
            {
                false
            }
            _ => return None,
        };
        let is_ours = is_session_name(name)
            || self.ours.iter().any(|ours| ours.as_os_str().as_bytes() == path);
        (!is_ours
            && !name.eq_ignore_ascii_case(b".git")
            && !is_ignored(rules, as_path(path), is_folder))
        .then_some(is_folder)
    }

    /// Changes whenever the file does, unless it is so new that it could change unnoticed.
    fn stamp(&self, file: &Stat) -> u64 {
        // A file system's clock moves in steps: of milliseconds, or on old ones of two seconds.
        let step = if file.st_ctime_nsec == 0 { 2_000_000_000 } else { 20_000_000 };
        let changed = i128::from(file.st_ctime) * 1_000_000_000 + i128::from(file.st_ctime_nsec);
        let identity = (changed, file.st_mtime, file.st_size, file.st_ino, file.st_mode);
        if changed + step < self.started {
            BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
        } else {
            UNSURE
        }
    }
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// The user's global rules, and those of a repository above the workspace.
fn inherited(root: &Path) -> Option<Arc<Rules>> {
    let global = Some(Arc::new(Rules(GitignoreBuilder::new(root).build_global().0, None)));
    let Some(top) = root.ancestors().find(|folder| folder.join(".git").exists()) else {
        return global;
    };
    let above: Vec<_> =
        root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
    let rules = with_file(global.clone(), top, &top.join(".git/info/exclude"));
    let rules = above
        .iter()
        .rev()
        .fold(rules, |rules, folder| with_file(rules, folder, &folder.join(".gitignore")));
    // A repository that ignores everything, as one for a home's dotfiles does, is not this project's.
    if is_ignored(rules.as_deref(), &root.join("any-name-at-all"), false) { global } else { rules }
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
