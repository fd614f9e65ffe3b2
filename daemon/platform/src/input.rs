//! Standard input for the program that this process becomes, which only the kernel's memory holds.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::net::sockopt::{set_socket_recv_buffer_size, set_socket_send_buffer_size};

/// Reading it gives these bytes and then its end, with no process left to write them. On macOS it fails
/// for more than a socket may hold.
pub fn input_in_memory(bytes: &[u8]) -> io::Result<OwnedFd> {
    // A limit on the size of files holds for this one too.
    #[cfg(target_os = "linux")]
    if let Ok(file) = in_file(bytes) {
        return Ok(file);
    }
    in_socket(bytes)
}

/// Reads standard input to its end and lets go of it, so that nobody can read it again.
pub fn take_input() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let nothing = File::open("/dev/null")?;
    // SAFETY: both are open, and standard input stays so.
    #[expect(unsafe_code)]
    let status = unsafe { libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO) };
    if status == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(bytes)
}

#[cfg(target_os = "linux")]
fn in_file(bytes: &[u8]) -> io::Result<OwnedFd> {
    use std::os::unix::fs::FileExt;

    use rustix::fs::{MemfdFlags, Mode, fchmod, memfd_create};

    let file = File::from(memfd_create("agentd-input", MemfdFlags::CLOEXEC)?);
    // Another process could otherwise open it through `/proc`.
    fchmod(&file, Mode::empty())?;
    file.write_all_at(bytes, 0)?;
    Ok(file.into())
}

fn in_socket(bytes: &[u8]) -> io::Result<OwnedFd> {
    let (mut writer, reader) = UnixStream::pair()?;
    // The kernel counts its own bookkeeping too. Whether it has granted enough shows in the write.
    let room = bytes.len() + bytes.len() / 4 + 4096;
    let _ = set_socket_send_buffer_size(&writer, room);
    let _ = set_socket_recv_buffer_size(&reader, room);
    writer.set_nonblocking(true)?;
    writer.write_all(bytes)?;
    Ok(reader.into())
}
