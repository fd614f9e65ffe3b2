//! A daemon's note of where its commands run, by which its successor finds them after a crash.
//!
//! The file is named after the daemon, has one command to a line, and is locked while the
//! daemon lives. A home that cannot be written goes without.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use agentd_protocol::{
    carried::Descriptor,
    disk::{append_privately, create_private_folder},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::orphans::Process;

/// At this many, the lines of commands that have ended are dropped.
const MAX_LINES: usize = 1024;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Line {
    pub session: i32,
    /// The command's first process, and when that began.
    pub leader: i32,
    pub started: u64,
}

pub(crate) struct ProcessJournal {
    pub name: String,
    folder: PathBuf,
    /// From the first command on, with the lines that it has.
    file: Mutex<Option<(File, Vec<Line>)>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CarriedJournal {
    name: String,
    /// Its lock must last, or another daemon would end our commands.
    file: Option<(Descriptor, Vec<Line>)>,
}

impl ProcessJournal {
    pub fn new(folder: PathBuf) -> Self {
        let name = format!("{}-{}", std::process::id(), agentd_protocol::now_ms());
        Self { name, folder, file: Mutex::default() }
    }

    pub fn carry(&self) -> CarriedJournal {
        let open = self.file.lock();
        let file = open
            .as_ref()
            .and_then(|(file, lines)| Some((Descriptor::keep(file).ok()?, lines.clone())));
        CarriedJournal { name: self.name.clone(), file }
    }

    pub fn take_up(folder: PathBuf, CarriedJournal { name, file }: CarriedJournal) -> Self {
        let file = file.and_then(|(file, lines)| Some((file.take().ok()?.into(), lines)));
        Self { name, folder, file: Mutex::new(file) }
    }

    pub fn add(&self, line: Line) {
        let mut open = self.file.lock();
        if open.is_none() {
            *open = self.create().ok().map(|file| (file, Vec::new()));
        }
        let Some((file, lines)) = &mut *open else { return };
        let mut written = lines.len();
        if written > 0 && written % MAX_LINES == 0 {
            let live: Vec<_> =
                Process::all_in(&lines.iter().map(|line| line.session).collect()).collect();
            let mut sessions = HashSet::new();
            lines.retain(|line| {
                live.iter().any(|process| process.group == line.leader)
                    || live.iter().any(|process| process.session == line.session)
                        && sessions.insert(line.session)
            });
            written = file.set_len(0).map_or(lines.len(), |()| 0);
        }
        lines.push(line);
        let text =
            |Line { session, leader, started }: &Line| format!("{session} {leader} {started}\n");
        let _ = file.write_all(lines[written..].iter().map(text).collect::<String>().as_bytes());
    }

    pub fn close(&self) {
        if self.file.lock().take().is_some() {
            let _ = fs::remove_file(self.folder.join(&self.name));
        }
    }

    /// Calls `end` with the name and the lines of each daemon that is gone.
    pub fn clear_abandoned(&self, end: impl Fn(&str, Vec<Line>)) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(file) = File::open(entry.path()) else { continue };
            // An empty one may be about to be locked.
            if file.metadata().is_ok_and(|about| about.len() > 0) && file.try_lock().is_ok() {
                let lines = io::read_to_string(&file).unwrap_or_default();
                end(
                    &entry.file_name().to_string_lossy(),
                    lines.lines().filter_map(parse).collect(),
                );
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn create(&self) -> io::Result<File> {
        create_private_folder(&self.folder)?;
        let file = append_privately(&self.folder.join(&self.name))?;
        file.lock().map(|()| file)
    }
}

fn parse(line: &str) -> Option<Line> {
    let mut words = line.split(' ');
    Some(Line {
        session: words.next()?.parse().ok()?,
        leader: words.next()?.parse().ok()?,
        started: words.next()?.parse().ok()?,
    })
}
