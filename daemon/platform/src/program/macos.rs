//! This program on macOS, which can start a file only by its path.

use std::{
    env, io,
    mem::MaybeUninit,
    path::{Path, PathBuf},
    sync::OnceLock,
    thread,
    time::Duration,
};

use rustix::process::{Signal, getpid, kill_process};

use super::copy::ProgramCopy;

const MEMORY_POLL: Duration = Duration::from_millis(10);

static PROGRAM: OnceLock<io::Result<ProgramCopy>> = OnceLock::new();

/// A daemon does this first, before anything can have replaced its file. `home` is its own.
pub fn hold_program(home: &Path) {
    PROGRAM.get_or_init(|| ProgramCopy::new(&env::current_exe()?, home.join("programs")));
}

pub fn own_path() -> io::Result<PathBuf> {
    match PROGRAM.get() {
        Some(Ok(program)) => program.path(),
        Some(Err(error)) => Err(io::Error::other(format!(
            "agentd could not open its own program ({error}); restart the daemon"
        ))),
        None => Err(io::Error::other("this process is no daemon, and cannot start itself")),
    }
}

/// A process starts with hundreds of GiB of address space, so a limit on that is of no use. A thread
/// ends the process instead.
pub fn limit_memory(bytes: u64) {
    thread::spawn(move || {
        while footprint().is_none_or(|used| used <= bytes) {
            thread::sleep(MEMORY_POLL);
        }
        let _ = kill_process(getpid(), Signal::KILL);
    });
}

/// With what has been compressed or swapped out.
#[expect(unsafe_code)]
fn footprint() -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v0>::zeroed();
    let id = getpid().as_raw_pid();
    // SAFETY: the buffer is of the version that is asked for, and consists of numbers.
    unsafe {
        let status = libc::proc_pid_rusage(id, libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast());
        (status == 0).then(|| usage.assume_init().ri_phys_footprint)
    }
}
