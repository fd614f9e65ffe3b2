//! Makes git change a work tree wholly or not at all.
//!
//! Git goes on past a file that it may not replace. The old file then looks like somebody's edit, and
//! the next commit takes it in. Git changes a work tree only while it holds the index's lock, so what
//! it replaces meanwhile is kept here. If it was refused a file, the rest is put back.

use std::{
    ffi::CString,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::caller::{Caller, open_folder_of};

const LOCK: &str = "index.lock";
/// Of the files that one checkout replaces. Past this, it is left to git.
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// The checkouts that are under way.
#[derive(Default)]
pub struct Checkouts(Mutex<Vec<Checkout>>);

#[derive(PartialEq)]
pub enum Outcome {
    /// Git was refused nothing, or too much has changed to be put back.
    Stands,
    TakenBack,
    PartlyTakenBack,
}

struct Checkout {
    thread: i32,
    lock: PathBuf,
    work_tree: PathBuf,
    /// Each path as it was before a change, oldest first.
    earlier: Vec<(PathBuf, Content)>,
    kept_bytes: u64,
    was_refused: bool,
}

enum Content {
    Nothing,
    File(Vec<u8>, Mode),
    Link(CString),
    Folder(Mode),
}

impl Checkouts {
    /// The caller has made this file, which may be the lock.
    pub fn note_made(&self, caller: &Caller, path: &Path) {
        if !path.ends_with(LOCK) {
            return;
        }
        // Git moves to the top of the work tree before it changes anything.
        let Ok(work_tree) = caller.folder() else { return };
        let mut all = self.0.lock();
        all.retain(|it| it.lock != path && it.lock.exists());
        all.push(Checkout {
            thread: caller.thread,
            lock: path.into(),
            work_tree,
            earlier: Vec::new(),
            kept_bytes: 0,
            was_refused: false,
        });
    }

    /// The caller is about to make, change or remove what is at this path.
    pub fn keep(&self, caller: &Caller, path: &Path) {
        self.0.lock().retain_mut(|it| !it.covers(caller, path) || it.keep(path).is_ok());
    }

    /// The caller is about to move this, which for a folder cannot be put back.
    pub fn keep_moved(&self, caller: &Caller, path: &Path) {
        let is_folder = || path.symlink_metadata().is_ok_and(|it| it.is_dir());
        self.0.lock().retain(|it| !(it.covers(caller, path) && is_folder()));
        self.keep(caller, path);
    }

    pub fn note_refused(&self, caller: &Caller, path: &Path) {
        for checkout in self.0.lock().iter_mut() {
            checkout.was_refused |= checkout.covers(caller, path);
        }
    }

    /// The caller is about to rename or remove this file, which may be the lock.
    pub fn finish(&self, caller: &Caller, path: &Path) -> Outcome {
        let ended = self.0.lock().extract_if(.., |it| it.lock == path).next();
        match ended {
            Some(it) if it.was_refused && it.thread == caller.thread => it.take_back(),
            _ => Outcome::Stands,
        }
    }
}

impl Checkout {
    fn covers(&self, caller: &Caller, path: &Path) -> bool {
        let is_in_work_tree = || {
            let inner = path.strip_prefix(&self.work_tree);
            inner.is_ok_and(|inner| inner.iter().all(|name| name != ".git"))
        };
        let is_gits_own = || self.lock.parent().is_some_and(|folder| path.starts_with(folder));
        self.thread == caller.thread && is_in_work_tree() && !is_gits_own()
    }

    fn keep(&mut self, path: &Path) -> io::Result<()> {
        let content = Content::at(path, MAX_KEPT_BYTES.saturating_sub(self.kept_bytes))?;
        self.kept_bytes += path.as_os_str().len() as u64;
        if let Content::File(bytes, _) = &content {
            self.kept_bytes += bytes.len() as u64;
        }
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.earlier.push((path.into(), content));
        Ok(())
    }

    fn take_back(self) -> Outcome {
        let mut outcome = Outcome::TakenBack;
        for (path, content) in self.earlier.into_iter().rev() {
            if content.put_at(&path).is_err() {
                outcome = Outcome::PartlyTakenBack;
            }
        }
        outcome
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

    fn put_at(self, path: &Path) -> io::Result<()> {
        let present = fs::lstat(path).ok().map(|it| FileType::from_raw_mode(it.st_mode));
        if matches!(
            (&self, present),
            (Self::Nothing, None) | (Self::Folder(_), Some(FileType::Directory))
        ) {
            return Ok(());
        }
        let (folder, name) = open_folder_of(path)?;
        match present {
            Some(FileType::Directory) => fs::unlinkat(&folder, &name, AtFlags::REMOVEDIR)?,
            Some(_) => fs::unlinkat(&folder, &name, AtFlags::empty())?,
            None => {}
        }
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
