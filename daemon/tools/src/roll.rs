//! A daemon's note of where its commands run, by which its successor finds them after a crash.
//!
//! The file is named after the daemon, has one process session to a line, and is locked while the
//! daemon lives. A home that cannot be written goes without.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use agentd_protocol::socket::{append_privately, create_private_folder};
use parking_lot::Mutex;

pub(crate) struct Roll {
    pub name: String,
    folder: PathBuf,
    /// From the first command on.
    file: Mutex<Option<File>>,
}

impl Roll {
    pub fn new(folder: PathBuf) -> Self {
        let name = format!("{}-{}", std::process::id(), agentd_protocol::now_ms());
        Self { name, folder, file: Mutex::default() }
    }

    pub fn add(&self, session: i32) {
        let mut file = self.file.lock();
        if file.is_none() {
            *file = self.create().ok();
        }
        file.iter_mut().for_each(|file| drop(file.write_all(format!("{session}\n").as_bytes())));
    }

    pub fn close(&self) {
        if self.file.lock().take().is_some() {
            let _ = fs::remove_file(self.folder.join(&self.name));
        }
    }

    /// Calls `end` with the name and the sessions of each daemon that is gone.
    pub fn clear_abandoned(&self, end: impl Fn(&str, HashSet<i32>)) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let Ok(file) = File::open(entry.path()) else { continue };
            // An empty one may be about to be locked.
            if file.metadata().is_ok_and(|about| about.len() > 0) && file.try_lock().is_ok() {
                let lines = io::read_to_string(&file).unwrap_or_default();
                end(
                    &entry.file_name().to_string_lossy(),
                    lines.lines().flat_map(str::parse).collect(),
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
