//! Passing open files between the daemon and a keeper, each time with one byte.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

const MOST: usize = 2;
#[cfg(target_os = "linux")]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::NOSIGNAL, RecvFlags::CMSG_CLOEXEC);
/// It has neither flag. Rust's programs ignore `SIGPIPE`, and the mark is set afterwards.
#[cfg(target_os = "macos")]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::empty(), RecvFlags::empty());

/// It never waits.
pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(descriptors));
    let flags = FLAGS.0 | SendFlags::DONTWAIT;
    sendmsg(socket, &[IoSlice::new(&[0])], &mut attached, flags)?;
    Ok(())
}

/// `None` if the other end has closed, or has sent another number of them.
pub fn receive<const N: usize>(socket: &UnixStream) -> Option<[OwnedFd; N]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    rustix::io::retry_on_intr(|| {
        recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut attached, FLAGS.1)
    })
    .ok()?;
    let RecvAncillaryMessage::ScmRights(descriptors) = attached.drain().next()? else {
        return None;
    };
    let descriptors: Vec<_> = descriptors.collect();
    if cfg!(target_os = "macos") {
        for descriptor in &descriptors {
            fcntl_setfd(descriptor, FdFlags::CLOEXEC).ok()?;
        }
    }
    descriptors.try_into().ok()
}
