//! For tests on Linux: inotify, cut down to what a kqueue would tell.

use std::{
    collections::HashMap,
    fs::File,
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Queue {
    inotify: OwnedFd,
    watches: Mutex<HashMap<RawFd, i32>>,
}

impl Queue {
    pub fn new() -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { inotify, watches: Mutex::default() })
    }

    pub fn watch(&self, path: &Path) -> io::Result<File> {
        let flags = libc::O_PATH | libc::O_NOFOLLOW;
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let of_itself = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVE_SELF;
        let of_names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let events = of_itself | of_names | WatchFlags::DONT_FOLLOW;
        let watch = inotify::add_watch(&self.inotify, path, events)?;
        self.watches.lock().insert(file.as_raw_fd(), watch);
        Ok(file)
    }

    pub fn changed(&self) -> io::Result<Vec<RawFd>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut stirred = Vec::new();
        while let Ok(event) = events.next() {
            // A folder hears nothing of what happens to the files in it.
            let is_of_a_child = event.file_name().is_some()
                && event.events().intersects(ReadFlags::MODIFY | ReadFlags::ATTRIB);
            if !is_of_a_child {
                stirred.push(event.wd());
            }
        }
        let watches = self.watches.lock();
        let changed = watches.iter().filter(|(_, watch)| stirred.contains(watch));
        Ok(changed.map(|(&descriptor, _)| descriptor).collect())
    }
}
