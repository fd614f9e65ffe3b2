//! Starting this very program again, for work that needs a process of its own. Linux only.

use tokio::process::Command;

/// This name still works once an upgrade has replaced the file.
pub(crate) const THIS_PROGRAM: &str = "/proc/self/exe";

pub fn this_program() -> Command {
    Command::new(THIS_PROGRAM)
}
