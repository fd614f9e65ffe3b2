//! Starting this very program again, for work that needs a process of its own. Linux only.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::process::Command;

/// This name still works once an upgrade has replaced the file.
pub(crate) const THIS_PROGRAM: &str = "/proc/self/exe";

pub fn this_program() -> Command {
    Command::new(THIS_PROGRAM)
}

/// What such a process does first. Its parent waits for `patience`, and may be gone by then.
pub fn limit_resources(memory_bytes: u64, patience: Duration) {
    let limits = [
        (Resource::As, memory_bytes),
        (Resource::Cpu, 2 * patience.as_secs()),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        // It fails only where there is a lower limit already.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}
