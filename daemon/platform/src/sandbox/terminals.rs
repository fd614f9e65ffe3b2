//! Terminals for a sandbox's commands. Bubblewrap gives it a `/dev/pts` of its own, where one of the
//! daemon's would have no name and `/dev/stderr` could not be opened. So the keeper opens them, and
//! sends our end to the daemon on a socket that stands in for the command's output.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::mpsc,
    thread,
};

use super::descriptors;
use crate::terminal;

/// A thread of the keeper's. The others cannot open a file, as the supervisor may not see their memory.
pub(super) struct TerminalOpener {
    requests: mpsc::Sender<UnixStream>,
    opened: mpsc::Receiver<io::Result<OwnedFd>>,
}

impl TerminalOpener {
    /// Before the supervisor's filter is in place.
    pub fn start() -> io::Result<Self> {
        let (requests, asked) = mpsc::channel();
        let (answers, opened) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            for daemon in asked {
                let _ = answers.send(open_for(&daemon));
            }
        })?;
        Ok(Self { requests, opened })
    }

    /// Returns the command's end.
    pub fn open(&self, daemon: UnixStream) -> io::Result<OwnedFd> {
        self.requests.send(daemon).map_err(io::Error::other)?;
        self.opened.recv().map_err(io::Error::other)?
    }
}

/// In the daemon, once the command has started.
pub(crate) fn receive_terminal(socket: &UnixStream) -> io::Result<OwnedFd> {
    socket.set_nonblocking(true)?;
    let [ours] = descriptors::receive(socket).ok_or(io::Error::other("it got no terminal"))?;
    Ok(ours)
}

fn open_for(daemon: &UnixStream) -> io::Result<OwnedFd> {
    let (ours, theirs) = terminal::open()?;
    descriptors::send(daemon, &[ours.as_fd()])?;
    Ok(theirs)
}
