//! What Linux tells of processes, in `/proc`.

use std::{fs, io, path::PathBuf};

use super::Process;

pub fn ids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn process(id: i32) -> Option<Process> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let group = fields.get(2)?.parse().ok()?;
    let session = fields.get(3)?.parse().ok()?;
    (fields[0] != "Z").then_some(Process {
        id,
        parent: fields.get(1)?.parse().ok()?,
        group,
        session,
        started: fields.get(19)?.parse().ok()?,
    })
}

pub fn arguments(id: i32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{id}/cmdline"))
}

pub fn environment(id: i32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{id}/environ"))
}

pub fn working_folder(id: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{id}/cwd")).ok()
}
