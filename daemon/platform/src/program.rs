//! Starting this very program again, for work that needs a process of its own. Linux only.

use tokio::process::Command;

/// This name still works once an upgrade has replaced the file.
pub fn this_program() -> Command {
    Command::new("/proc/self/exe")
}
