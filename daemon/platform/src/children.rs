//! Child processes from before a restart. They are still ours, but Tokio knows nothing of them.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

use agentd_protocol::task;
use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::signal::unix::{SignalKind, signal};

use crate::orphans::Process;

pub(crate) async fn wait_for(child: Pid) -> io::Result<ExitStatus> {
    let mut changes = signal(SignalKind::child())?;
    loop {
        if let Some((_, status)) = waitpid(Some(child), WaitOptions::NOHANG)? {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
        changes.recv().await;
    }
}

/// Those that are running.
pub(crate) fn all() -> Vec<i32> {
    let own = std::process::id() as i32;
    Process::all().filter(|process| process.parent == own).map(|process| process.id).collect()
}

/// Keeps them from staying on as zombies.
pub(crate) fn collect_when_ended(children: impl Iterator<Item = i32>) {
    for child in children.filter_map(Pid::from_raw) {
        task::spawn(wait_for(child));
    }
}
