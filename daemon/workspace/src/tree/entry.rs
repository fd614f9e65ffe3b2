//! What is known of one path of the project without reading it again.

use std::{fs::Metadata, os::unix::fs::MetadataExt};

use rustix::fs::{FileType, RawMode};
use serde::{Deserialize, Serialize};

use super::Key;
use crate::{
    Content,
    disk::{ctime_micros, stamp},
    store::now,
};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub source: Source,
    pub outside: Outside,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Source {
    Ours(Content),
    /// An object of the user's repository.
    Borrowed(Box<str>),
    LeftOut,
}

/// A file as `stat` shows it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outside {
    pub stamp: u64,
    /// It had only just changed, so it may change again and keep its stamp.
    pub is_fresh: bool,
    /// It has other names, and a change made through one of them raises no event for this one.
    pub is_linked: bool,
    pub mode: u32,
    pub owner: (u32, u32),
    pub size: u64,
}

/// A file that a walk has come upon.
#[derive(Clone, Copy)]
pub(super) struct Sighted {
    pub outside: Outside,
    pub signature: Signature,
}

/// As much of `stat` as git's index keeps.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Signature {
    pub ctime: (u32, u32),
    pub mtime: (u32, u32),
    pub inode: u32,
    pub size: u64,
}

/// With `None` for what is left out. A folder then stands for all that is in it.
pub(super) type Found = (Key, Option<Sighted>);

impl Entry {
    pub(super) fn left_out() -> Self {
        Self { source: Source::LeftOut, outside: Outside::default() }
    }

    /// `None` stands for what is left out.
    pub(super) fn matches(&self, file: Option<&Sighted>) -> bool {
        let known = &self.outside;
        match file.map(|file| &file.outside) {
            None => self.source == Source::LeftOut,
            Some(file) if file.is(FileType::Directory) => {
                known.mode == file.mode && known.owner == file.owner
            }
            Some(file) => !known.is_fresh && known.mode == file.mode && known.stamp == file.stamp,
        }
    }

    /// Whether a second look found the file untouched.
    pub(super) fn is_same_as(&self, later: &Self) -> bool {
        let is_comparable =
            matches!((&self.source, &later.source), (Source::Ours(_), Source::Ours(_)));
        self.outside.stamp == later.outside.stamp
            && self.outside.mode == later.outside.mode
            && (!is_comparable || self.source == later.source)
    }
}

impl Outside {
    pub fn is(&self, kind: FileType) -> bool {
        FileType::from_raw_mode(self.mode as RawMode) == kind
    }
}

impl Sighted {
    pub fn of(file: &Metadata) -> Self {
        // A file system's clock moves in steps: of milliseconds, or on old ones of two seconds.
        let step = if file.ctime_nsec() == 0 { 2_000_000 } else { 20_000 };
        let outside = Outside {
            stamp: stamp(file),
            is_fresh: ctime_micros(file) + step >= now(),
            is_linked: file.is_file() && file.nlink() > 1,
            mode: file.mode(),
            owner: (file.uid(), file.gid()),
            size: file.size(),
        };
        Self { outside, signature: Signature::of(file) }
    }
}

impl Signature {
    pub fn of(file: &Metadata) -> Self {
        Self {
            ctime: (file.ctime() as u32, file.ctime_nsec() as u32),
            mtime: (file.mtime() as u32, file.mtime_nsec() as u32),
            inode: file.ino() as u32,
            size: file.size(),
        }
    }
}
