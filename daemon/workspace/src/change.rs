//! What the ledger says about files. These types are its stored format, encoded by postcard, so
//! their fields keep their order.

use std::{collections::BTreeMap, path::PathBuf};

use rustix::fs::{FileType, RawMode};
use serde::{Deserialize, Serialize};

/// Names content in one store. It is keyed, so it says nothing to whoever lacks that store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hash(pub(crate) [u8; 32]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    Folder,
    /// A file's bytes, or where a link leads.
    Saved(Hash),
    /// Only the file's stamp is known.
    Unsaved(u64),
}

/// A file, a link or a folder. Two are equal whoever owns them.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct File {
    pub content: Content,
    /// The type and the permissions, as `stat` has them.
    pub mode: u32,
    /// The user and the group.
    pub owner: Option<(u32, u32)>,
}

/// What is at a path, if anything.
pub type Version = Option<File>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// From the project's root, or absolute if it lies outside.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Version,
    pub after: Version,
    /// Places it among the changes of calls that ran side by side.
    pub order: i64,
    /// Someone else may have made it, as when two sessions' commands ran at the same time.
    pub is_unproven: bool,
    pub origin: Option<Origin>,
}

/// The path that held a change's new content when its call began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin(#[serde(with = "any_path")] pub(crate) PathBuf);

/// What one call changed.
#[derive(Debug, Clone)]
pub struct Step {
    pub id: String,
    pub changes: Vec<Change>,
}

/// Changes that follow one another, by path. Those with nobody else's change between them become
/// one, and those that cancel out are dropped.
pub fn net(changes: impl IntoIterator<Item = Change>) -> BTreeMap<PathBuf, Vec<Change>> {
    let mut by_path = BTreeMap::<PathBuf, Vec<Change>>::new();
    for change in changes {
        let chain = by_path.entry(change.path.clone()).or_default();
        match chain.last_mut() {
            Some(last) if last.after == change.before => last.after = change.after,
            _ => chain.push(change),
        }
        chain.pop_if(|last| last.before == last.after);
    }
    by_path.retain(|_, chain| !chain.is_empty());
    by_path
}

/// What was at each path before the first of these changes to it, and after the last, if that differs
/// and either is a file.
pub fn overall(changes: impl IntoIterator<Item = Change>) -> Vec<Change> {
    let mut by_path = BTreeMap::<PathBuf, Change>::new();
    for change in changes {
        match by_path.get_mut(&change.path) {
            Some(first) => {
                first.after = change.after;
                first.is_unproven &= change.is_unproven;
            }
            None => _ = by_path.insert(change.path.clone(), change),
        }
    }
    let differs = |change: &Change| change.before != change.after && change.is_of_a_file();
    by_path.into_values().filter(differs).collect()
}

impl Change {
    pub fn new(path: PathBuf, before: Version, after: Version) -> Self {
        Self { path, before, after, order: 0, is_unproven: false, origin: None }
    }

    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, origin: None, ..self }
    }

    /// False if only a folder came, went or changed.
    pub fn is_of_a_file(&self) -> bool {
        self.sides().any(|file| !file.is_folder())
    }

    pub fn is_saved(&self) -> bool {
        self.sides().all(File::is_saved)
    }

    pub(crate) fn sides(&self) -> impl Iterator<Item = File> {
        self.before.into_iter().chain(self.after)
    }
}

impl Origin {
    pub fn path(&self) -> &std::path::Path {
        &self.0
    }
}

impl File {
    pub fn is_folder(self) -> bool {
        self.content == Content::Folder
    }

    pub fn is_link(self) -> bool {
        FileType::from_raw_mode(self.mode as RawMode) == FileType::Symlink
    }

    pub fn is_regular(self) -> bool {
        !self.is_folder() && !self.is_link()
    }

    pub fn is_saved(self) -> bool {
        !matches!(self.content, Content::Unsaved(_))
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.content == other.content && self.mode == other.mode
    }
}

impl Hash {
    pub fn to_hex(self) -> String {
        blake3::Hash::from_bytes(self.0).to_string()
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text).ok().map(|hash| Self(hash.into()))
    }
}

/// Serde's own form of a path takes only UTF-8.
pub(crate) mod any_path {
    use std::{
        ffi::OsString,
        os::unix::ffi::{OsStrExt, OsStringExt},
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(path.as_os_str().as_bytes())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        Vec::deserialize(from).map(|bytes| OsString::from_vec(bytes).into())
    }
}
