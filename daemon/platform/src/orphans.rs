//! Finding and ending processes that are out of reach of their command's group. Linux alone has
//! the `/proc` that this reads; elsewhere it finds none.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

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
    /// In clock ticks since boot. With the id, it tells a process from a later one.
    pub started: u64,
}

impl Process {
    /// `None` once it has exited.
    pub fn of(id: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let group = fields.get(2)?.parse().ok()?;
        let session = fields.get(3)?.parse().ok()?;
        (fields[0] != "Z").then_some(Self {
            id,
            parent: fields.get(1)?.parse().ok()?,
            group,
            session,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?))
    }

    pub fn all_in(sessions: &HashSet<i32>) -> impl Iterator<Item = Self> {
        let all = (!sessions.is_empty()).then(Self::all);
        all.into_iter().flatten().filter(|process| sessions.contains(&process.session))
    }

    pub fn has_mark(&self, mark: &str) -> bool {
        let wanted = format!("{MARK}={mark}");
        let environment = fs::read(format!("/proc/{}/environ", self.id)).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(wanted.as_bytes()))
    }

    pub fn signal(&self, signal: Signal) {
        let _ = Pid::from_raw(self.id).map(|id| kill_process(id, signal));
    }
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
            && fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd.starts_with(folder))
    };
    Process::all().map(|process| process.id).find(works_there)
}
