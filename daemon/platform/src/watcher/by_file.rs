//! A watcher for a kernel that reports on open files, and names none: kqueue.
//!
//! Each file and folder is held open. A folder's event says only that its names have changed, so
//! they are compared with those that the walk found.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::{self, File, Metadata},
    io::ErrorKind,
    os::{
        fd::{AsRawFd, RawFd},
        unix::{
            ffi::OsStrExt,
            fs::{DirEntryExt, MetadataExt},
        },
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

#[cfg(target_os = "macos")]
use super::kqueue::Queue;
#[cfg(target_os = "linux")]
use super::kqueue_stand_in::Queue;
use super::{Key, child};

/// Of all of a daemon's watchers together. They also leave it half of its descriptors.
const MAX_OPEN: u64 = 16 * 1024;

static OPEN: AtomicU64 = AtomicU64::new(0);

/// `None` once something could not be watched.
pub struct Watcher(Mutex<Option<Watches>>);

struct Watches {
    queue: Queue,
    most_open: u64,
    by_key: BTreeMap<Key, Watch>,
    keys: HashMap<RawFd, Key>,
    /// What cannot be opened, or changed before its watch began. The next look has them.
    doubtful: BTreeSet<Key>,
}

struct Watch {
    file: File,
    path: PathBuf,
    /// As the walk found it.
    found: Metadata,
    /// For a folder, the inode of each thing that the walk found in it.
    children: HashMap<Key, u64>,
}

impl Watcher {
    pub fn new() -> Option<Self> {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        Self::with_limit(MAX_OPEN.min(limit / 2))
    }

    /// Comes before the folder is read, so that no change falls between the two.
    pub fn add_folder(&self, key: &[u8], path: &Path) {
        let mut state = self.0.lock();
        let Some(watches) = &mut *state else { return };
        let is_whole = match path.symlink_metadata() {
            Ok(found) => watches.add(key, path, &found),
            // The folder above has an event for that.
            Err(_) => !key.is_empty(),
        };
        if !is_whole {
            *state = None;
        }
    }

    /// Unless it `is_followed`, only its coming and going are reported.
    pub fn add_entry(&self, key: &[u8], path: &Path, found: &Metadata, is_followed: bool) {
        let mut state = self.0.lock();
        let Some(watches) = &mut *state else { return };
        let folder = &key[..key.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
        if let Some(folder) = watches.by_key.get_mut(folder) {
            folder.children.insert(key.into(), found.ino());
        }
        if !is_followed {
            watches.remove(key);
        } else if !watches.add(key, path, found) {
            *state = None;
        }
    }

    pub fn is_whole(&self) -> bool {
        self.0.lock().is_some()
    }

    /// `None` if events were lost.
    pub fn changed(&mut self) -> Option<BTreeSet<Key>> {
        let state = self.0.get_mut();
        let changed = state.as_mut()?.take_changed();
        if changed.is_none() {
            *state = None;
        }
        changed
    }

    fn with_limit(most_open: u64) -> Option<Self> {
        let watches = Watches {
            queue: Queue::new().ok()?,
            most_open,
            by_key: BTreeMap::new(),
            keys: HashMap::new(),
            doubtful: BTreeSet::new(),
        };
        Some(Self(Mutex::new(Some(watches))))
    }
}

impl Watches {
    /// Returns false if its changes would go unnoticed.
    fn add(&mut self, key: &[u8], path: &Path, found: &Metadata) -> bool {
        if self.by_key.get(key).is_some_and(|watch| watch.found.ino() == found.ino()) {
            return true;
        }
        self.remove(key);
        if OPEN.load(Relaxed) >= self.most_open {
            return false;
        }
        let file = match self.queue.watch(path) {
            Ok(file) => file,
            Err(error) => {
                self.doubtful.insert(key.into());
                use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
                return matches!(error.kind(), NotFound | NotADirectory | PermissionDenied);
            }
        };
        if !file.metadata().is_ok_and(|now| is_unchanged(found, &now)) {
            self.doubtful.insert(key.into());
        }
        OPEN.fetch_add(1, Relaxed);
        self.keys.insert(file.as_raw_fd(), key.into());
        let watch =
            Watch { file, path: path.into(), found: found.clone(), children: HashMap::new() };
        self.by_key.insert(key.into(), watch);
        true
    }

    /// With all that is below it.
    fn remove(&mut self, key: &[u8]) {
        let start = child(key, b"");
        let after = self.by_key.range(start.clone()..).map(|(below, _)| below);
        let below: Vec<_> = after.take_while(|below| below.starts_with(&start)).cloned().collect();
        for key in below.iter().map(|below| &**below).chain([key]) {
            if let Some(watch) = self.by_key.remove(key) {
                self.keys.remove(&watch.file.as_raw_fd());
            }
        }
    }

    /// What is named is no longer watched, until the walk adds it again.
    fn take_changed(&mut self) -> Option<BTreeSet<Key>> {
        let mut changed = std::mem::take(&mut self.doubtful);
        for descriptor in self.queue.changed().ok()? {
            let Some(key) = self.keys.get(&descriptor) else { continue };
            match self.by_key.get_mut(key)?.changed_children(key) {
                Some(children) => changed.extend(children),
                None => _ = changed.insert(key.clone()),
            }
        }
        for key in &changed {
            self.remove(key);
        }
        Some(changed)
    }
}

impl Watch {
    /// Those that came, went or were replaced. `None` if it is no folder, or has itself changed.
    fn changed_children(&mut self, key: &[u8]) -> Option<Vec<Key>> {
        let now = self.path.symlink_metadata().ok()?;
        if !now.is_dir() || !is_unchanged(&self.found, &now) {
            return None;
        }
        let mut changed = Vec::new();
        let mut earlier = std::mem::take(&mut self.children);
        for entry in fs::read_dir(&self.path).ok()? {
            let entry = entry.ok()?;
            let key = child(key, entry.file_name().as_bytes());
            if earlier.remove(&key) == Some(entry.ino()) {
                self.children.insert(key, entry.ino());
            } else {
                changed.push(key);
            }
        }
        changed.extend(earlier.into_keys());
        Some(changed)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}

/// What is in a folder does not count.
fn is_unchanged(before: &Metadata, now: &Metadata) -> bool {
    let identity = |file: &Metadata| (file.ino(), file.mode(), file.uid(), file.gid());
    let version = |file: &Metadata| (file.ctime(), file.ctime_nsec(), file.size());
    identity(before) == identity(now) && (now.is_dir() || version(before) == version(now))
}

#[cfg(test)]
mod tests {
    use std::{ffi::OsStr, process::Command};

    use super::*;

    struct Tree {
        root: tempfile::TempDir,
        watcher: Watcher,
    }

    impl Tree {
        fn new(watcher: Watcher) -> Self {
            let tree = Self { root: tempfile::tempdir().unwrap(), watcher };
            tree.run("mkdir -p d/e ignored; touch a d/b d/e/c ignored/x");
            tree.walk(b"");
            tree
        }

        fn run(&self, line: &str) {
            let mut shell = Command::new("sh");
            assert!(shell.args(["-ec", line]).current_dir(&self.root).status().unwrap().success());
        }

        fn walk(&self, key: &[u8]) {
            let path = self.root.path().join(OsStr::from_bytes(key));
            let Ok(found) = path.symlink_metadata() else { return };
            let is_followed = key != b"ignored";
            if !key.is_empty() {
                self.watcher.add_entry(key, &path, &found, is_followed);
            }
            if is_followed && found.is_dir() {
                self.watcher.add_folder(key, &path);
                for entry in fs::read_dir(path).unwrap() {
                    self.walk(&child(key, entry.unwrap().file_name().as_bytes()));
                }
            }
        }

        /// What the watcher names after the line.
        fn after(&mut self, line: &str) -> String {
            self.run(line);
            let changed = self.watcher.changed().unwrap();
            for key in &changed {
                self.walk(key);
            }
            String::from_utf8(Vec::from_iter(changed).join(&b' ')).unwrap()
        }
    }

    #[test]
    fn each_change_is_named_once_and_nothing_else_is() {
        let mut tree = Tree::new(Watcher::new().unwrap());
        for (line, expected) in [
            ("cat a d/b", ""),
            ("echo x >> d/b", "d/b"),
            ("echo y >> d/b", "d/b"),
            ("chmod +x a", "a"),
            ("echo x > new; mv new a", "a"),
            ("echo y >> a", "a"),
            ("touch d/brief; rm d/brief", ""),
            ("ln -s a link", "link"),
            ("rm link; ln -s d link", "link"),
            ("chmod 700 d/e", "d/e"),
            ("mv d f", "d f"),
            ("echo x >> f/e/c", "f/e/c"),
            ("mkdir -p g/h; touch g/h/i", "g"),
            ("rm g/h/i", "g/h/i"),
            ("touch ignored/y; echo x >> ignored/x", ""),
            ("touch new; rm -r ignored; mv new ignored", "ignored"),
            ("true", ""),
        ] {
            assert_eq!(tree.after(line), expected, "{line}");
        }
    }

    #[test]
    fn a_change_between_the_walk_and_the_watch_is_not_lost() {
        let mut tree = Tree::new(Watcher::new().unwrap());
        let path = tree.root.path().join("late");
        tree.run("touch late");
        let found = path.metadata().unwrap();
        tree.run("echo x >> late");
        tree.watcher.add_entry(b"late", &path, &found, true);
        assert_eq!(tree.after("true"), "late");
    }

    #[test]
    fn a_tree_with_too_many_files_is_given_up() {
        let mut tree = Tree::new(Watcher::with_limit(3).unwrap());
        assert!(!tree.watcher.is_whole());
        assert_eq!(tree.watcher.changed(), None);
    }
}
