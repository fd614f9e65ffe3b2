//! Takes back a checkout of which git was refused a part.
//!
//! Git goes on past a file that it may not replace. The old file then looks like somebody's edit, and
//! the next commit takes it in. Git changes a work tree only while it holds the index's lock, so what
//! it replaces meanwhile is kept here. A command of several steps, such as a rebase, takes the lock
//! for each, and only the refused one is taken back.
//!
//! `git apply` takes no lock. It removes all of a patch's files before it writes any, and gives up at
//! the first that it may not write. It is taken back at once, and refused whatever it tries after that.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ffi::CString,
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags},
    io::Errno,
};

use super::caller::{Caller, open_folder_of};
use crate::orphans::Process;

const LOCK: &str = "index.lock";
/// With `checkout.workers`, git has such children write the files.
const WORKER: &str = "checkout--worker";
/// Of the files that one checkout replaces.
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// The checkouts that are under way.
#[derive(Default)]
pub struct Checkouts(Mutex<Vec<Checkout>>);

struct Checkout {
    thread: i32,
    /// `None` for `git apply`.
    lock: Option<PathBuf>,
    work_tree: PathBuf,
    changes: BTreeMap<PathBuf, Change>,
    /// By thread, the paths of its latest call. It is done with them when it makes its next.
    latest: BTreeMap<i32, Vec<PathBuf>>,
    kept_bytes: u64,
    refused: Option<PathBuf>,
}

struct Change {
    before: Content,
    /// As git left it.
    after: Mark,
}

enum Content {
    Nothing,
    File(Vec<u8>, Mode),
    Link(CString),
    Folder(Mode),
}

/// Tells whether someone has changed what is at a path.
#[derive(PartialEq)]
enum Mark {
    Nothing,
    Folder,
    File { inode: u64, length: u64, modified: Option<SystemTime> },
}

impl Checkouts {
    /// The caller has made this file, which may be the lock.
    pub fn note_made(&self, caller: &Caller, path: &Path) {
        if !path.ends_with(LOCK) {
            return;
        }
        let mut all = self.0.lock();
        all.retain(|it| !it.has_lock(path) && it.lock.as_ref().is_none_or(|lock| lock.exists()));
        all.extend(Checkout::new(caller, Some(path.into())));
    }

    /// The caller is about to remove a file, with which `git apply` starts.
    pub fn note_removing(&self, caller: &Caller) {
        let mut all = self.0.lock();
        if all.iter().all(|it| it.thread != caller.thread) && caller.is_git("apply") {
            all.extend(Checkout::new(caller, None));
        }
    }

    /// The caller is about to make, change or remove what is at these paths, or to move the first.
    pub fn keep(&self, caller: &Caller, paths: &[&Path]) -> Result<(), Errno> {
        let mut all = self.0.lock();
        all.retain(|it| it.lock.is_some() || Process::of(it.thread).is_some());
        if all.iter().any(|it| it.thread == caller.thread && it.is_taken_back()) {
            return Err(Errno::ACCESS);
        }
        // A checkout that cannot be kept whole is forgotten, and so left to git.
        all.retain_mut(|it| it.keep(caller, paths).is_ok());
        Ok(())
    }

    /// Returns whether a checkout has been taken back for it.
    pub fn note_refused(&self, caller: &Caller, path: &Path) -> bool {
        let mut all = self.0.lock();
        let is_first = |it: &&mut Checkout| it.refused.is_none() && it.covers(caller, path);
        let Some(checkout) = all.iter_mut().find(is_first) else { return false };
        checkout.refused = Some(path.into());
        if checkout.lock.is_none() {
            checkout.take_back();
        }
        checkout.is_taken_back()
    }

    /// The caller is about to rename or remove this file, which may be the lock. Returns the path
    /// for which the checkout has been taken back, if it has.
    pub fn finish(&self, caller: &Caller, path: &Path) -> Option<PathBuf> {
        let mut ended = self.0.lock().extract_if(.., |it| it.has_lock(path)).next()?;
        // Whoever else removes a lock cleans up after a git that was killed.
        if ended.thread != caller.thread {
            return None;
        }
        let refused = ended.refused.take()?;
        ended.take_back();
        Some(refused)
    }
}

impl Checkout {
    fn new(caller: &Caller, lock: Option<PathBuf>) -> Option<Self> {
        Some(Self {
            thread: caller.thread,
            lock,
            // Git moves to the top of the work tree before it changes anything.
            work_tree: caller.folder().ok()?,
            changes: BTreeMap::new(),
            latest: BTreeMap::new(),
            kept_bytes: 0,
            refused: None,
        })
    }

    fn has_lock(&self, path: &Path) -> bool {
        self.lock.as_deref() == Some(path)
    }

    /// One with a lock is taken back only as it ends.
    fn is_taken_back(&self) -> bool {
        self.lock.is_none() && self.refused.is_some()
    }

    fn covers(&self, caller: &Caller, path: &Path) -> bool {
        let git_folder = self.lock.as_deref().and_then(Path::parent);
        let inner = path.strip_prefix(&self.work_tree);
        let is_in_work_tree = inner.is_ok_and(|inner| inner.iter().all(|name| name != ".git"))
            && !git_folder.is_some_and(|folder| path.starts_with(folder));
        let is_worker = || {
            caller.is_git(WORKER)
                && Process::of(caller.thread).is_some_and(|it| it.parent == self.thread)
        };
        is_in_work_tree && (caller.thread == self.thread || is_worker())
    }

    fn keep(&mut self, caller: &Caller, paths: &[&Path]) -> io::Result<()> {
        if let [moved, _] = paths
            && self.covers(caller, moved)
            && Mark::at(moved) == Mark::Folder
        {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        self.mark_latest(caller.thread);
        for &path in paths {
            if !self.covers(caller, path) {
                continue;
            }
            self.latest.entry(caller.thread).or_default().push(path.into());
            let Entry::Vacant(change) = self.changes.entry(path.into()) else { continue };
            let before = Content::at(path, MAX_KEPT_BYTES - self.kept_bytes)?;
            self.kept_bytes += path.as_os_str().len() as u64;
            if let Content::File(bytes, _) = &before {
                self.kept_bytes += bytes.len() as u64;
            }
            if self.kept_bytes > MAX_KEPT_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            change.insert(Change { before, after: Mark::Nothing });
        }
        Ok(())
    }

    fn mark_latest(&mut self, thread: i32) {
        for path in self.latest.remove(&thread).unwrap_or_default() {
            if let Some(change) = self.changes.get_mut(&path) {
                change.after = Mark::at(&path);
            }
        }
    }

    /// What someone else has changed since git did stays as it is, and so does the folder around it.
    fn take_back(&mut self) {
        for thread in Vec::from_iter(self.latest.keys().copied()) {
            self.mark_latest(thread);
        }
        self.changes.retain(|path, change| {
            let stays_a_folder =
                matches!(change.before, Content::Folder(_)) && change.after == Mark::Folder;
            !stays_a_folder && Mark::at(path) == change.after
        });
        // In this order, a folder comes after what is in it.
        for (path, change) in self.changes.iter().rev() {
            let _ = change.after.remove(path);
        }
        for (path, change) in std::mem::take(&mut self.changes) {
            let _ = change.before.make(&path);
        }
    }
}

/// Neither function follows a link, which could lead to what the commands may not read or write.
impl Content {
    fn at(path: &Path, max_bytes: u64) -> io::Result<Self> {
        let Ok(found) = fs::lstat(path) else { return Ok(Self::Nothing) };
        let (folder, name) = open_folder_of(path)?;
        let mode = Mode::from_raw_mode(found.st_mode);
        match FileType::from_raw_mode(found.st_mode) {
            FileType::Directory => Ok(Self::Folder(mode)),
            FileType::Symlink => Ok(Self::Link(fs::readlinkat(folder, name, [])?)),
            FileType::RegularFile if found.st_size as u64 <= max_bytes => {
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = File::from(fs::openat(folder, name, flags, Mode::empty())?);
                let mut bytes = Vec::with_capacity(found.st_size as usize);
                file.take(max_bytes + 1).read_to_end(&mut bytes)?;
                Ok(Self::File(bytes, mode))
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// It replaces nothing.
    fn make(self, path: &Path) -> io::Result<()> {
        let (folder, name) = open_folder_of(path)?;
        match self {
            Self::Nothing => {}
            Self::Folder(mode) => fs::mkdirat(&folder, &name, mode)?,
            Self::Link(target) => fs::symlinkat(target, &folder, &name)?,
            Self::File(bytes, mode) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(&folder, &name, flags, Mode::RUSR)?);
                file.write_all(&bytes)?;
                fs::fchmod(file, mode & (Mode::RWXU | Mode::RWXG | Mode::RWXO))?;
            }
        }
        Ok(())
    }
}

impl Mark {
    /// Below what git has turned into a link, there is nothing.
    fn at(path: &Path) -> Self {
        match path.symlink_metadata() {
            Err(_) => Self::Nothing,
            Ok(_) if open_folder_of(path).is_err() => Self::Nothing,
            Ok(found) if found.is_dir() => Self::Folder,
            Ok(it) => {
                Self::File { inode: it.ino(), length: it.len(), modified: it.modified().ok() }
            }
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let flags = match self {
            Self::Nothing => return Ok(()),
            Self::Folder => AtFlags::REMOVEDIR,
            Self::File { .. } => AtFlags::empty(),
        };
        let (folder, name) = open_folder_of(path)?;
        Ok(fs::unlinkat(folder, name, flags)?)
    }
}
