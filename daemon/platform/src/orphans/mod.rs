//! Finding and ending processes that are out of reach of their command's group.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(any(target_os = "macos", test))]
mod start_block;

use std::{
    collections::HashSet,
    io,
    path::Path,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
#[cfg(target_os = "macos")]
pub(crate) use self::macos::descriptor_bound;

/// Its value is `DAEMON.COMMAND.`, so a prefix stands for one command or for all.
pub(crate) const MARK: &str = "AGENTD_COMMAND";
/// The time between asking processes to end and killing them.
pub(crate) const TERM_GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    /// 0 for one that began outside our namespace.
    pub session: i32,
    /// In the system's own units. With the id, it tells a process from a later one.
    pub started: u64,
}

impl Process {
    /// `None` once it has exited.
    pub fn of(id: i32) -> Option<Self> {
        system::process(id)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        system::ids().into_iter().filter_map(Self::of)
    }

    pub fn all_in(sessions: &HashSet<i32>) -> impl Iterator<Item = Self> {
        let all = (!sessions.is_empty()).then(Self::all);
        all.into_iter().flatten().filter(|process| sessions.contains(&process.session))
    }

    /// With a NUL after each.
    pub fn arguments(&self) -> Vec<u8> {
        system::arguments(self.id).unwrap_or_default()
    }

    pub fn has_mark(&self, mark: &str) -> bool {
        let wanted = format!("{MARK}={mark}");
        let environment = environment_of(self.id).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(wanted.as_bytes()))
    }

    pub fn signal(&self, signal: Signal) {
        let _ = Pid::from_raw(self.id).map(|id| kill_process(id, signal));
    }
}

/// The variables that a process was started with, with a NUL after each.
pub(crate) fn environment_of(id: i32) -> io::Result<Vec<u8>> {
    system::environment(id)
}

/// Asks the processes that `find` gives to end, and kills those that do not.
pub(crate) fn end(find: impl Fn() -> Vec<Process>) {
    let deadline = Instant::now() + TERM_GRACE;
    let mut left = find();
    for process in &left {
        process.signal(Signal::TERM);
    }
    while !left.is_empty() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        left = find();
    }
    for process in &left {
        process.signal(Signal::KILL);
    }
}

/// A process other than this one whose working folder is at or below a real path.
pub fn process_working_in(folder: &Path) -> Option<i32> {
    let works_there = |id: &i32| {
        *id != std::process::id() as i32
            && system::working_folder(*id).is_some_and(|cwd| cwd.starts_with(folder))
    };
    Process::all().map(|process| process.id).find(works_there)
}
