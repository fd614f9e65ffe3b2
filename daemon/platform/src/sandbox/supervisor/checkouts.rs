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
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::caller::{Caller, open_folder_of};
use crate::orphans::Process;

const LOCK: &str = "index.lock";
/// With `checkout.workers`, git has such children write the files.
const WORKER: &str = "checkout--worker";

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
    copies: Copies,
    refused: Option<PathBuf>,
}

/// The bytes of the files that were replaced, one after another, in a file that has no name.
#[derive(Default)]
struct Copies(Option<File>);

struct Change {
    before: Content,
    /// As git left it.
    after: Mark,
}

enum Content {
    Nothing,
    /// With its place among the copies.
    File(Range<u64>, Mode),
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
        if !path.ends_with(LOCK) || !caller.is_git() {
            return;
        }
        let mut all = self.0.lock();
        all.retain(|it| !it.has_lock(path) && it.lock.as_ref().is_none_or(|lock| lock.exists()));
        all.extend(Checkout::new(caller, Some(path.into())));
    }

    /// The caller is about to remove a file, with which `git apply` starts.
    pub fn note_removing(&self, caller: &Caller) {
        let mut all = self.0.lock();
        if all.iter().all(|it| it.thread != caller.thread) && caller.runs_git("apply") {
            all.extend(Checkout::new(caller, None));
        }
    }

    /// The caller is about to make, change or remove what is at these paths, or to move the first.
    pub fn keep(&self, caller: &Caller, paths: &[&Path]) -> io::Result<()> {
        let mut all = self.0.lock();
        all.retain(|it| it.lock.is_some() || Process::of(it.thread).is_some());
        // Only `git mv` moves a folder, and that stops at the first refusal with nothing left stale.
        if let [moved, _] = paths {
            all.retain(|it| !(it.covers(caller, moved) && Mark::at(moved) == Mark::Folder));
        }
        all.iter_mut().try_for_each(|it| it.keep(caller, paths))
    }

    pub fn has_taken_back(&self, caller: &Caller) -> bool {
        self.0.lock().iter().any(|it| it.thread == caller.thread && it.is_taken_back())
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
            copies: Copies::default(),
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
            caller.runs_git(WORKER)
                && Process::of(caller.thread).is_some_and(|it| it.parent == self.thread)
        };
        is_in_work_tree && (caller.thread == self.thread || is_worker())
    }

    fn keep(&mut self, caller: &Caller, paths: &[&Path]) -> io::Result<()> {
        self.mark_latest(caller.thread);
        for &path in paths {
            if !self.covers(caller, path) {
                continue;
            }
            self.latest.entry(caller.thread).or_default().push(path.into());
            let Entry::Vacant(change) = self.changes.entry(path.into()) else { continue };
            let before = Content::at(path, &mut self.copies, &self.work_tree)?;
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
            let _ = change.before.make(&path, &self.copies);
        }
        self.copies = Copies::default();
    }
}

/// Neither function follows a link, which could lead to what the commands may not read or write.
impl Content {
    fn at(path: &Path, copies: &mut Copies, work_tree: &Path) -> io::Result<Self> {
        let Ok(found) = fs::lstat(path) else { return Ok(Self::Nothing) };
        let (folder, name) = open_folder_of(path)?;
        let mode = Mode::from_raw_mode(found.st_mode);
        match FileType::from_raw_mode(found.st_mode) {
            FileType::Directory => Ok(Self::Folder(mode)),
            FileType::Symlink => Ok(Self::Link(fs::readlinkat(folder, name, [])?)),
            FileType::RegularFile => {
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let file = File::from(fs::openat(folder, name, flags, Mode::empty())?);
                Ok(Self::File(copies.add(file.take(found.st_size as u64), work_tree)?, mode))
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// It replaces nothing.
    fn make(self, path: &Path, copies: &Copies) -> io::Result<()> {
        let (folder, name) = open_folder_of(path)?;
        match self {
            Self::Nothing => {}
            Self::Folder(mode) => fs::mkdirat(&folder, &name, mode)?,
            Self::Link(target) => fs::symlinkat(target, &folder, &name)?,
            Self::File(place, mode) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(&folder, &name, flags, Mode::RUSR)?);
                copies.write(place, &mut file)?;
                fs::fchmod(file, mode & (Mode::RWXU | Mode::RWXG | Mode::RWXO))?;
            }
        }
        Ok(())
    }
}

impl Copies {
    /// The first makes their file, on the disk of `folder`.
    fn add(&mut self, mut content: impl Read, folder: &Path) -> io::Result<Range<u64>> {
        let copies = match &mut self.0 {
            Some(copies) => copies,
            none => none.insert(tempfile::tempfile_in(folder)?),
        };
        let start = copies.seek(SeekFrom::End(0))?;
        Ok(start..start + io::copy(&mut content, copies)?)
    }

    fn write(&self, place: Range<u64>, file: &mut File) -> io::Result<()> {
        let mut copies = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        copies.seek(SeekFrom::Start(place.start))?;
        io::copy(&mut copies.take(place.end - place.start), file).map(drop)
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
