//! What a sandbox lets its commands do. This only answers questions, and enforces nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Bound,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use agentd_protocol::{disk::is_settled, paths::fold_path, text::wildcard};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::PathPattern;

/// Every sandbox may read and write these, and no other device.
pub(super) const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];
/// And these, in `/dev`, with which programs compute.
const ACCELERATORS: [&str; 5] = ["dri", "nvidia*", "kfd", "dxg", "kvm"];

/// From the least to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// All of its paths are real ones, and need not exist.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// The nearest of these above a path decides. With none, it may only be read.
    pub places: BTreeMap<PathBuf, Access>,
    /// They hold whatever the place allows.
    pub unreadable: Vec<PathPattern>,
    pub unwritable: Vec<PathPattern>,
    /// Beside the writable places, the folders whose sockets may be connected to.
    pub services: Vec<PathBuf>,
    /// Sockets through which a command could have something done outside.
    pub closed_sockets: Vec<PathBuf>,
    /// The names of more such sockets, or of the folders that hold them.
    pub closed_socket_names: Vec<String>,
    pub has_network: bool,
    /// It is read-only, but for which branch follows which.
    pub git_settings: Option<PathBuf>,
    /// Whether the project's volume does. A place then restricts its other spellings too.
    #[serde(default)]
    pub ignores_case: bool,
}

/// The identity of the files that a sandbox was set up with. Once it differs, the sandbox may no
/// longer be what its policy says.
pub(super) struct Stamp {
    folders: Vec<Listing>,
    others: Vec<(PathBuf, Option<u64>)>,
}

struct Listing {
    folder: PathBuf,
    /// While this holds, so does the rest.
    change: Mutex<Option<(u64, SystemTime)>>,
    entries: BTreeSet<(PathBuf, u64)>,
    /// It makes no difference what becomes of these.
    hidden: Vec<PathBuf>,
}

impl Policy {
    pub fn may_read(&self, path: &Path) -> bool {
        self.access(path) != Access::Hidden && !covers(&self.unreadable, path)
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.access(path) == Access::Write && !covers(&self.unwritable, path)
    }

    /// Whether something else may be put in its place, such as a link or another folder.
    pub(super) fn may_replace(&self, path: &Path) -> bool {
        self.may_write(path)
            && !self.has_restriction_below(path)
            && !self.unwritable.iter().any(|pattern| pattern.leads_through(path))
    }

    /// Whether it may get another name, under which its restrictions would not hold.
    pub(super) fn may_move(&self, path: &Path) -> bool {
        self.may_replace(path)
            && self.may_read(path)
            && !self.unreadable.iter().any(|pattern| pattern.leads_through(path))
    }

    pub(super) fn may_connect(&self, socket: &Path) -> bool {
        let is_service = self.services.iter().any(|folder| socket.starts_with(folder));
        if is_service {
            return true;
        }
        self.may_write(socket) && !self.is_closed(socket)
    }

    /// Whether it is a closed socket or leads to one, which would be open under another name.
    #[cfg(target_os = "linux")]
    pub(super) fn holds_closed_socket(&self, path: &Path) -> bool {
        let is_listed = |closed: &PathBuf| closed.starts_with(path) && closed.exists();
        self.closed_sockets.iter().any(is_listed)
            || self.is_closed(path) && has_socket(path, SOCKET_DEPTH)
    }

    fn is_closed(&self, socket: &Path) -> bool {
        // The names of the folders above a project say nothing about the sockets in it.
        let place = socket.ancestors().find(|above| self.places.contains_key(*above));
        self.closed_sockets.iter().any(|closed| socket == closed)
            || self.has_closed_name(socket.strip_prefix(place.unwrap_or(socket)).unwrap_or(socket))
    }

    pub(super) fn has_closed_name(&self, socket: &Path) -> bool {
        socket
            .iter()
            .map(|name| name.to_string_lossy())
            .any(|name| self.closed_socket_names.iter().any(|pattern| wildcard(pattern, &name)))
    }

    pub(super) fn places_with(&self, wanted: Access) -> impl Iterator<Item = &Path> {
        let places = self.places.iter().filter(move |(_, access)| **access == wanted);
        places.map(|(path, _)| &**path)
    }

    /// The writable places that have no exception, so that the kernel can allow them as a whole.
    /// One within another could be made anew, and would then have lost its rule.
    pub(super) fn open_places(&self) -> Vec<&Path> {
        let has_pattern = |place: &Path| {
            let mut patterns = self.unreadable.iter().chain(&self.unwritable);
            patterns.any(|pattern| pattern.may_match_below(place))
        };
        self.places_with(Access::Write)
            .filter(|place| place.parent().is_none_or(|above| self.access(above) != Access::Write))
            .filter(|place| !self.has_restriction_below(place) && !has_pattern(place))
            .collect()
    }

    /// Whether only the supervisor can refuse some read. Landlock cannot leave out what lies where new
    /// files appear, and a mount cannot cover a pattern.
    pub(super) fn needs_reads_judged(&self, has_mounts: bool) -> bool {
        let mut hidden = self.places_with(Access::Hidden);
        !self.unreadable.is_empty()
            || !has_mounts && hidden.any(|path| self.is_below_writable(path))
    }

    /// The folders above hidden places, of whose content Landlock has to be told name by name.
    pub(super) fn split_folders(&self) -> BTreeSet<&Path> {
        let hidden = self.places_with(Access::Hidden).filter(|path| !self.is_below_writable(path));
        let above = hidden.flat_map(|path| path.ancestors().skip(1));
        above
            .filter(|folder| self.access(folder) != Access::Hidden)
            .chain([Path::new("/")])
            .collect()
    }

    /// With `is_backed`, Landlock and the supervisor refuse what is hidden or protected, mounted or not.
    pub(super) fn stamp(&self, is_backed: bool) -> Stamp {
        let split = self.split_folders();
        let is_spoken_for = |path: &Path| {
            path.parent().is_some_and(|above| {
                split.contains(above) || self.places.contains_key(above) && inode(above).is_none()
            })
        };
        let is_exception = |path: &Path| {
            self.access(path) == Access::Read
                && path.parent().is_some_and(|above| self.may_write(above))
        };
        let needs_watching =
            |path: &&PathBuf| !(is_spoken_for(path) || is_backed && is_exception(path));
        let list = |folder: &&Path| {
            let hidden = self
                .places_with(Access::Hidden)
                .filter(|it| is_backed && it.parent() == Some(folder));
            let mut listing = Listing {
                folder: folder.into(),
                change: Mutex::new(inode_and_time(folder)),
                entries: BTreeSet::new(),
                hidden: hidden.map(Into::into).collect(),
            };
            listing.entries = listing.present_entries();
            listing
        };
        Stamp {
            folders: split
                .iter()
                .map(list)
                .filter(|listing| listing.change.lock().is_some())
                .collect(),
            others: self
                .places
                .keys()
                .filter(needs_watching)
                .map(|it| (it.clone(), inode(it)))
                .collect(),
        }
    }

    /// For a sandbox that goes by paths and not by files. A file that is replaced makes no difference to
    /// it, but the policy depends on which folders and links there are.
    #[cfg(target_os = "macos")]
    pub(super) fn stamp_of_layout(&self) -> Stamp {
        let shown = self.places.iter().filter(|(_, access)| **access != Access::Hidden);
        let others = shown.map(|(path, _)| path).filter(|path| !path.is_file());
        Stamp { folders: Vec::new(), others: others.map(|it| (it.clone(), inode(it))).collect() }
    }

    pub(super) fn access(&self, path: &Path) -> Access {
        let nearest = path.ancestors().find_map(|above| self.places.get(above));
        let as_spelt = nearest.copied().unwrap_or(Access::Read);
        if !self.ignores_case {
            return as_spelt;
        }
        let path = fold_path(path);
        let above = self.places.iter().filter(|(place, _)| path.starts_with(fold_path(place)));
        let nearest = above.max_by_key(|(place, _)| place.iter().count());
        nearest.map_or(as_spelt, |(_, access)| as_spelt.min(*access))
    }

    fn is_below_writable(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.places.get(above) == Some(&Access::Write))
    }

    pub(super) fn has_restriction_below(&self, folder: &Path) -> bool {
        let after = self.places.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after
            .take_while(|(path, _)| path.starts_with(folder))
            .any(|(_, access)| *access != Access::Write)
    }
}

impl Stamp {
    pub fn holds(&self) -> bool {
        self.folders.iter().all(Listing::holds)
            && self.others.iter().all(|(path, then)| inode(path) == *then)
    }
}

impl Listing {
    fn holds(&self) -> bool {
        let now = inode_and_time(&self.folder);
        let mut change = self.change.lock();
        if *change == now {
            return true;
        }
        let is_same = self.present_entries() == self.entries;
        if is_same && now.is_some_and(|(_, time)| is_settled(time)) {
            *change = now;
        }
        is_same
    }

    fn present_entries(&self) -> BTreeSet<(PathBuf, u64)> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .map(|it| (it.path(), it.ino()))
            .filter(|(path, _)| !self.hidden.contains(path))
            .collect()
    }
}

/// How many folders deep programs put their sockets, below a folder with a closed name.
#[cfg(target_os = "linux")]
const SOCKET_DEPTH: usize = 3;

#[cfg(target_os = "linux")]
fn has_socket(path: &Path, depth: usize) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let Ok(found) = path.symlink_metadata() else { return false };
    if found.is_dir() && depth > 0 {
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        return entries.any(|entry| has_socket(&entry.path(), depth - 1));
    }
    found.file_type().is_socket()
}

pub(super) fn accelerators() -> impl Iterator<Item = PathBuf> {
    let devices = fs::read_dir("/dev").into_iter().flatten().flatten();
    devices
        .filter(|device| {
            ACCELERATORS.iter().any(|name| wildcard(name, &device.file_name().to_string_lossy()))
        })
        .map(|device| device.path())
}

fn covers(patterns: &[PathPattern], path: &Path) -> bool {
    patterns.iter().any(|pattern| pattern.covers(path))
}

fn inode(path: &Path) -> Option<u64> {
    inode_and_time(path).map(|(inode, _)| inode)
}

fn inode_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.modified().ok()?))
}
