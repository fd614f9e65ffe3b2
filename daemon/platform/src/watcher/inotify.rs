//! A watcher for Linux, whose inotify names what has changed in a folder.

use std::{
    collections::{BTreeSet, HashMap},
    fs::Metadata,
    mem::MaybeUninit,
    os::fd::OwnedFd,
    path::Path,
};

use parking_lot::Mutex;
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

use super::{Key, child};

/// The file systems on which every change passes through this kernel: ext4, XFS, Btrfs, tmpfs,
/// overlayfs, ZFS, F2FS and bcachefs. A network's or a virtual machine's share is scanned instead.
const LOCAL: [u32; 8] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x0102_1994,
    0x794c_7630,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0xca45_1a4e,
];

pub struct Watcher {
    inotify: OwnedFd,
    /// `None` once a folder could not be watched.
    folders: Mutex<Option<HashMap<i32, Key>>>,
}

impl Watcher {
    pub fn new() -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { inotify, folders: Mutex::new(Some(HashMap::new())) })
    }

    /// Comes before the folder is read, so that no change falls between the two.
    pub fn add_folder(&self, key: &[u8], path: &Path) {
        let events = WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MOVE
            | WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::ATTRIB
            | WatchFlags::ONLYDIR
            | WatchFlags::DONT_FOLLOW
            | WatchFlags::EXCL_UNLINK;
        let is_local = rustix::fs::statfs(path).map(|on| LOCAL.contains(&(on.f_type as u32)));
        let added = inotify::add_watch(&self.inotify, path, events);
        let mut folders = self.folders.lock();
        match (added, is_local, &mut *folders) {
            (Ok(watch), Ok(true), Some(folders)) => _ = folders.insert(watch, key.into()),
            // The folder above has an event for that.
            (Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS), ..) if !key.is_empty() => {}
            _ => *folders = None,
        }
    }

    /// The folder's watch covers it.
    pub fn add_entry(&self, _key: &[u8], _path: &Path, _found: &Metadata, _is_followed: bool) {}

    pub fn is_whole(&self) -> bool {
        self.folders.lock().is_some()
    }

    /// `None` if events were lost.
    pub fn changed(&mut self) -> Option<BTreeSet<Key>> {
        let folders = self.folders.get_mut().as_mut()?;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut changed = BTreeSet::new();
        let mut has_lost_some = false;
        loop {
            let event = match events.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) if !has_lost_some => return Some(changed),
                Err(_) => return None,
            };
            has_lost_some |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if event.events().contains(ReadFlags::IGNORED) {
                changed.extend(folders.remove(&event.wd()));
            } else if let (Some(folder), Some(name)) = (folders.get(&event.wd()), event.file_name())
            {
                changed.insert(child(folder, name.to_bytes()));
            }
        }
    }
}
