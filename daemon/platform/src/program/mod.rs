//! Starting this very program again, for work that needs a process of its own.

#[cfg(any(target_os = "macos", test))]
mod copy;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::{io, time::Duration};

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::process::Command;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
pub use self::system::hold_program;
pub(crate) use self::system::own_path;

/// It is the same program even once an upgrade has replaced the file.
pub fn this_program() -> io::Result<Command> {
    Ok(Command::new(own_path()?))
}

/// What such a process does first. Its parent waits for `patience`, and may be gone by then.
pub fn limit_resources(memory_bytes: u64, patience: Duration) {
    system::limit_memory(memory_bytes);
    limit(Resource::Cpu, 2 * patience.as_secs());
    limit(Resource::Core, 0);
}

fn limit(resource: Resource, most: u64) {
    // It fails only where there is a lower limit already.
    let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
}
