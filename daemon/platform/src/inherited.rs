//! Keeps the daemon's descriptors from the programs that it starts.

use std::process::Command;

/// Linux opens each as close-on-exec in one step, so there is nothing to do.
#[cfg(target_os = "linux")]
pub(crate) fn withhold_descriptors(_: &mut Command) {}

/// macOS marks a new pipe or socket as close-on-exec in a second step. A program that another thread
/// starts between the two would hold a frontend's connection, or keep a command's output open.
#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
pub(crate) fn withhold_descriptors(command: &mut Command) {
    use std::{io, os::unix::process::CommandExt};

    let mark_all = || {
        let bound = crate::orphans::descriptor_bound().ok_or_else(io::Error::last_os_error)?;
        for descriptor in 3..bound {
            // SAFETY: it takes only numbers, and fails for a descriptor that is not open.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: it makes only system calls, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(mark_all);
    }
}
