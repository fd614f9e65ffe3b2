//! Claiming room on the disk ahead of a write.

use std::{fs::File, io};

use rustix::io::Errno;

/// Leaves the file's length and content as they are. It fails only if there is no room.
pub fn claim_room(file: &File, length: u64) -> io::Result<()> {
    match allocate(file, length) {
        Err(full @ (Errno::NOSPC | Errno::DQUOT)) => Err(full.into()),
        _ => Ok(()),
    }
}

#[cfg(target_os = "linux")]
fn allocate(file: &File, length: u64) -> Result<(), Errno> {
    rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, length)
}

/// APFS writes no block in place, so the whole length is claimed beyond the file's end.
#[cfg(target_os = "macos")]
fn allocate(file: &File, length: u64) -> Result<(), Errno> {
    use std::os::fd::AsRawFd;

    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL,
        fst_posmode: libc::F_PEOFPOSMODE,
        fst_offset: 0,
        fst_length: length.try_into().map_err(|_| Errno::FBIG)?,
        fst_bytesalloc: 0,
    };
    // SAFETY: the file is open, and the request is of the type that this command takes.
    #[expect(unsafe_code)]
    let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) };
    if status == -1 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO));
    }
    Ok(())
}
