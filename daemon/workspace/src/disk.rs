//! Looking at a user's file and replacing it without harm. The file tools and restores share this.

use std::{
    fs::{self, Metadata},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStringExt,
        fs::{MetadataExt, OpenOptionsExt, fchown},
    },
    path::Path,
    time::{Duration, Instant},
};

use agentd_platform::{claim_room, resolve, stored_otherwise};
use rustix::fs::OFlags;

use crate::{Content, File, Result, Version, store::Store};

const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// Keeps every other agentd from changing the file. The lock is on its folder, as replacing a file
/// makes a new one. `None` where the file system has no such locks.
pub fn lock(path: &Path) -> io::Result<Option<fs::File>> {
    let nearest = path.ancestors().skip(1).find(|folder| folder.is_dir());
    let Some(Ok(folder)) = nearest.map(fs::File::open) else { return Ok(None) };
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(Some(folder)),
            Err(fs::TryLockError::Error(_)) => return Ok(None),
            Err(fs::TryLockError::WouldBlock) if Instant::now() > deadline => {
                return Err(io::Error::other("another program holds a lock on its folder"));
            }
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Gives a regular file new content, whole or not at all where the file allows that. Its owner,
/// mode and hard links stay.
pub fn replace(path: &Path, old: &Metadata, content: &[u8]) -> io::Result<()> {
    let twin = draft_beside(path).and_then(|twin| {
        fchown(twin.as_file(), Some(old.uid()), Some(old.gid()))?;
        twin.as_file().set_permissions(old.permissions())?;
        Ok(twin)
    });
    match twin {
        Ok(mut twin) if old.nlink() == 1 => {
            twin.write_all(content)?;
            // A file that is a mount point cannot be renamed over.
            twin.persist(path).map(drop).or_else(|_| overwrite(path, content))
        }
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Err(error),
        // Only writing in place keeps hard links, and an owner that we cannot give a new file.
        _ => overwrite(path, content),
    }
}

/// Takes a file out of its place in one step. Dropping the result deletes it, and persisting that
/// puts it back.
pub fn set_aside(path: &Path) -> io::Result<tempfile::TempPath> {
    let aside = draft_beside(path)?.into_temp_path();
    fs::rename(path, &aside)?;
    Ok(aside)
}

/// The room is claimed first, so that a full disk leaves the file as it was.
fn overwrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    let length = content.len() as u64;
    claim_room(&file, length)?;
    file.write_all(content)?;
    file.set_len(length)
}

/// Those that a crash left in a folder. A living writer holds the folder's lock.
pub(crate) fn remove_drafts(folder: &Path) {
    let Ok(_lock) = lock(&folder.join(DRAFT_PREFIX)) else { return };
    for found in fs::read_dir(folder).into_iter().flatten().flatten() {
        if found.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
            let _ = fs::remove_file(found.path());
        }
    }
}

/// Changes whenever the file does, as far as the file system's clock can tell.
pub(crate) fn stamp(file: &Metadata) -> u64 {
    let identity = (file.ctime(), file.ctime_nsec(), file.mtime(), file.size(), file.ino());
    BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
}

/// The start of the name of a file that is about to take another's place.
pub(crate) const DRAFT_PREFIX: &str = ".agentd-draft-";

pub(crate) fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(path.parent().unwrap_or(path))
}

/// A file's bytes or a link's target, unless they are over `limit` or cannot be read.
pub(crate) fn bytes_of(path: &Path, file: &Metadata, limit: u64) -> Option<Vec<u8>> {
    if file.size() > limit {
        return None;
    }
    if file.is_symlink() {
        return Some(fs::read_link(path).ok()?.into_os_string().into_vec());
    }
    if !file.is_file() {
        return None;
    }
    // It may have become a link or a pipe since.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
    let opened = fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    let mut bytes = Vec::with_capacity(file.size() as usize);
    opened.take(limit.saturating_add(1)).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 <= limit).then_some(bytes)
}

/// A pipe, a socket or a device does not, and so is nothing to the ledger.
pub(crate) fn holds_content(file: &Metadata) -> bool {
    file.is_file() || file.is_dir() || file.is_symlink()
}

/// Whether the path leads through folders alone, and is spelt as it is stored. Behind a link lies
/// some other path's file, and so it does behind `a` where the volume has `A`.
pub(crate) fn is_direct(path: &Path) -> bool {
    path.parent().is_some_and(|folder| resolve(folder) == folder)
        && stored_otherwise(path).is_none()
}

/// When a file last changed, or else the nearest folder that it has gone from.
pub(crate) fn changed_at(path: &Path) -> i64 {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    nearest.map_or(0, |file| ctime_micros(&file))
}

pub(crate) fn ctime_micros(file: &Metadata) -> i64 {
    file.ctime() * 1_000_000 + file.ctime_nsec() / 1000
}

impl Store {
    /// Saves what is at a path now. With no `limit`, no content is saved.
    pub(crate) fn capture(&self, path: &Path, limit: Option<u64>) -> Result<Version> {
        let Some(file) = path.symlink_metadata().ok().filter(holds_content) else {
            return Ok(None);
        };
        let content = match limit.and_then(|limit| bytes_of(path, &file, limit)) {
            Some(bytes) => {
                let (hash, is_new) = self.put(&bytes)?;
                self.has_unsynced_files.update(|had| had || is_new);
                Content::Saved(hash)
            }
            None if file.is_dir() => Content::Folder,
            None => Content::Unsaved(stamp(&file)),
        };
        Ok(Some(File { content, mode: file.mode(), owner: Some((file.uid(), file.gid())) }))
    }
}
