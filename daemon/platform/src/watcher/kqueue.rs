//! A kqueue of open files. The kernel notes a change within the call that makes it.

use std::{
    ffi::CStr,
    fs::File,
    io,
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
    ptr,
    time::Duration,
};

use rustix::{
    buffer::spare_capacity,
    event::kqueue::{Event, EventFilter, EventFlags, VnodeEvents, kevent, kqueue},
};

/// The file systems on which every change passes through this kernel.
const LOCAL: [&CStr; 2] = [c"apfs", c"hfs"];
const EVENTS_AT_ONCE: usize = 256;

pub struct Queue(OwnedFd);

impl Queue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(kqueue()?))
    }

    /// A file, a folder or a link itself. It is watched until it is closed.
    pub fn watch(&self, path: &Path) -> io::Result<File> {
        // Such a descriptor does not keep its volume from being ejected.
        let flags = libc::O_EVTONLY | libc::O_SYMLINK | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let kind = rustix::fs::fstatfs(&file)?.f_fstypename.map(|byte| byte as u8);
        if !CStr::from_bytes_until_nul(&kind).is_ok_and(|kind| LOCAL.contains(&kind)) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = VnodeEvents::WRITE
            | VnodeEvents::EXTEND
            | VnodeEvents::ATTRIBUTES
            | VnodeEvents::LINK
            | VnodeEvents::DELETE
            | VnodeEvents::RENAME
            | VnodeEvents::REVOKE;
        let filter = EventFilter::Vnode { vnode: file.as_raw_fd(), flags };
        let addition = Event::new(filter, EventFlags::ADD | EventFlags::CLEAR, ptr::null_mut());
        let no_events: &mut [Event] = &mut [];
        // SAFETY: the file is open, and macOS takes a descriptor off the queue when it is closed.
        #[expect(unsafe_code)]
        unsafe { kevent(&self.0, &[addition], no_events, Some(Duration::ZERO)) }?;
        Ok(file)
    }

    /// The files that have changed since this was last asked.
    pub fn changed(&self) -> io::Result<Vec<RawFd>> {
        let mut changed = Vec::new();
        let mut events = Vec::with_capacity(EVENTS_AT_ONCE);
        loop {
            // SAFETY: no descriptor is passed.
            #[expect(unsafe_code)]
            let count =
                unsafe { kevent(&self.0, &[], spare_capacity(&mut events), Some(Duration::ZERO)) }?;
            for event in events.drain(..) {
                if let EventFilter::Vnode { vnode, .. } = event.filter() {
                    changed.push(vnode);
                }
            }
            if count < EVENTS_AT_ONCE {
                return Ok(changed);
            }
        }
    }
}
