//! Judges where a command connects to. The supervisor then makes the connection itself, on the
//! command's socket, so that the address cannot change after it has been judged.

use std::{
    ffi::OsStr,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    time::Instant,
};

use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, fcntl_getfl, fcntl_setfl, openat2},
    io::Errno,
    net::sockopt::{Timeout, socket_timeout},
};

use super::{
    Supervisor, Work,
    caller::Caller,
    files::shown,
    seccomp::{Answer, connect},
};
use crate::sandbox::Refusal;

const MAX_ADDRESS_BYTES: usize = 128;
const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

impl Supervisor {
    pub(super) fn connect(
        &self,
        caller: &Caller,
        socket: i32,
        address: u64,
        length: usize,
    ) -> Result<Work, Errno> {
        if length > MAX_ADDRESS_BYTES {
            return Err(Errno::INVAL);
        }
        let mut address = caller.bytes(address, length)?;
        let mut listener = None;
        match address.strip_prefix(&UNIX) {
            Some([0, name @ ..]) => {
                let name = Path::new(OsStr::from_bytes(name));
                if self.policy.has_closed_name(name) {
                    return self.refuse(caller, Refusal::Connect(format!("@{}", shown(name))));
                }
            }
            Some(name @ [_, ..]) => {
                let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
                let file = self.open_socket(caller, OsStr::from_bytes(name).as_ref())?;
                address =
                    [&UNIX, format!("/proc/self/fd/{}", file.as_raw_fd()).as_bytes()].concat();
                listener = Some(file);
            }
            Some([]) | None => {}
        }
        let Some(socket) = caller.descriptor(socket) else {
            return Ok(Work::Now(Answer::Continue));
        };
        let flags = fcntl_getfl(&socket)?;
        let deadline = socket_timeout(&socket, Timeout::Send)?.map(|limit| Instant::now() + limit);
        let report = self.report.clone();
        let thread = caller.thread;
        let has_network = self.policy.has_network;
        let mut is_first = true;
        Ok(Work::Waiting(Box::new(move || {
            let _ = fcntl_setfl(&socket, flags | OFlags::NONBLOCK);
            let mut outcome = connect(socket.as_fd(), &address);
            let _ = fcntl_setfl(&socket, flags);
            if !std::mem::take(&mut is_first) && outcome == Err(Errno::ISCONN) {
                outcome = Ok(());
            }
            let is_pending =
                matches!(outcome, Err(Errno::INPROGRESS | Errno::ALREADY | Errno::AGAIN));
            if is_pending && !flags.contains(OFlags::NONBLOCK) {
                let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
                return is_late.then_some(Answer::Done(Err(Errno::INPROGRESS)));
            }
            if !has_network && listener.is_none() && !is_pending && outcome.is_err() {
                report(thread, Refusal::Network);
            }
            Some(Answer::Done(outcome))
        })))
    }

    fn open_socket(&self, caller: &Caller, path: &Path) -> Result<OwnedFd, Errno> {
        let real = caller.locate_path(libc::AT_FDCWD, path, true)?.real;
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let file = openat2(CWD, &real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        if self.policy.may_connect(&real) {
            return file;
        }
        // A hidden one looks as if it were missing.
        if file.is_err() && self.policy.may_read(&real) {
            return file;
        }
        (self.report)(caller.thread, Refusal::Connect(shown(&real)));
        Err(Errno::ACCESS)
    }
}
