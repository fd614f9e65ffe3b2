//! What a process does first if it was started for work that could use up the daemon's memory.

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::output::PATIENCE;

/// Limits the whole process.
pub(crate) fn limit_resources(memory_bytes: u64) {
    let limits = [
        (Resource::As, memory_bytes),
        (Resource::Cpu, 2 * PATIENCE.as_secs()),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        // It fails only where there is a lower limit already.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}
