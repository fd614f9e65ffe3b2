//! What the workspace's files looked like from outside, so that only changed ones are read again.
//!
//! A folder's files are one string of bytes, and an unchanged folder costs one comparison.

use std::collections::HashMap;

/// Stands for a file that has to be read again next time, whatever it then looks like.
pub(super) const UNSURE: u64 = 0;

#[derive(Default)]
pub(super) struct Folder {
    /// From the workspace's root: empty, or ending in a slash.
    pub path: Vec<u8>,
    /// For each file its stamp, its name and a NUL.
    files: Vec<u8>,
    has_unsure: bool,
}

/// The tree last saved, and its folders.
#[derive(Default)]
pub(super) struct Known<'a> {
    pub tree: Option<&'a str>,
    folders: HashMap<&'a [u8], &'a [u8]>,
}

#[derive(Default)]
pub(super) struct Changes {
    pub deleted: Vec<Vec<u8>>,
    /// New ones too.
    pub changed: Vec<Vec<u8>>,
}

impl Folder {
    pub fn new(path: Vec<u8>) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn add(&mut self, name: &[u8], stamp: u64) {
        self.has_unsure |= stamp == UNSURE;
        self.files.extend(stamp.to_le_bytes());
        self.files.extend(name);
        self.files.push(0);
    }

    /// Forgets the stamp of the file at `path`, if it is in this folder.
    pub fn doubt(&mut self, path: &[u8]) {
        let Some(doubted) = path.strip_prefix(&self.path[..]).filter(|name| !name.contains(&b'/'))
        else {
            return;
        };
        for (name, stamp) in files(&std::mem::take(&mut self.files)) {
            self.add(name, if name == doubted { UNSURE } else { stamp });
        }
    }
}

impl<'a> Known<'a> {
    /// `None` unless it is whole: a shortened one would keep deleted files in every later tree.
    pub fn parse(manifest: &'a [u8]) -> Option<Self> {
        let (tree, rest) = manifest.split_at_checked(40)?;
        let (mut rest, count) = rest.split_last_chunk()?;
        let mut field = || {
            let (length, after) = rest.split_first_chunk()?;
            let (field, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            rest = after;
            Some(field)
        };
        let folders: HashMap<_, _> = std::iter::from_fn(|| field().zip(field())).collect();
        let is_whole = rest.is_empty() && folders.len() as u64 == u64::from_le_bytes(*count);
        is_whole.then_some(Self { tree: Some(std::str::from_utf8(tree).ok()?), folders })
    }

    pub fn changes(mut self, now: &[Folder]) -> Changes {
        let mut changes = Changes::default();
        for Folder { path, files: present, has_unsure } in now {
            let before = self.folders.remove(&path[..]).unwrap_or_default();
            if before != present || *has_unsure {
                let mut before: HashMap<_, _> = files(before).collect();
                let changed = files(present).filter(|(name, stamp)| {
                    before.remove(name) != Some(*stamp) || *stamp == UNSURE
                });
                changes.changed.extend(changed.map(|(name, _)| [path, name].concat()));
                changes.deleted.extend(before.into_keys().map(|name| [path, name].concat()));
            }
        }
        for (path, gone) in self.folders {
            changes.deleted.extend(files(gone).map(|(name, _)| [path, name].concat()));
        }
        changes
    }
}

pub(super) fn encode(tree: &str, folders: &[Folder]) -> Vec<u8> {
    let mut manifest = tree.as_bytes().to_vec();
    for field in folders.iter().flat_map(|folder| [&folder.path, &folder.files]) {
        manifest.extend((field.len() as u32).to_le_bytes());
        manifest.extend(field);
    }
    manifest.extend((folders.len() as u64).to_le_bytes());
    manifest
}

fn files(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], u64)> {
    std::iter::from_fn(move || {
        let (stamp, rest) = bytes.split_first_chunk()?;
        let end = rest.iter().position(|&byte| byte == 0)?;
        bytes = &rest[end + 1..];
        Some((&rest[..end], u64::from_le_bytes(*stamp)))
    })
}
