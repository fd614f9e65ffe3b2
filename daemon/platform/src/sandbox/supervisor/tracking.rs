//! The one change that a command may make to git's settings: which branch follows which.
//!
//! Checking out a remote's branch, and renaming or deleting one, would otherwise fail half-way.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
};

use rustix::{
    fs::{self, AtFlags, Mode, OFlags},
    io::Errno,
};

use super::caller::Located;

const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Without `may_track`, it takes only settings that have not changed, as `git submodule update` writes.
/// The new settings go into a file of our own, as the command may still have its one open.
pub fn save_settings(lock: &Located, settings: &Located, may_track: bool) -> io::Result<()> {
    let (folder, lock_name) = lock.open_folder()?;
    let (_, name) = settings.open_folder()?;
    let open = |name: &OsString, flags, mode| {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        fs::openat(&folder, name, flags, mode).map(File::from)
    };
    let read = |name| {
        io::read_to_string(open(name, OFlags::RDONLY, Mode::empty())?.take(MAX_SETTINGS_BYTES))
    };
    let new = read(&lock_name)?;
    let old = read(&name)?;
    if new.len() as u64 == MAX_SETTINGS_BYTES {
        return Err(Errno::FBIG.into());
    }
    if new == old {
        return Ok(fs::unlinkat(&folder, &lock_name, AtFlags::empty())?);
    }
    if !may_track || !changes_only_tracking(&old, &new) {
        return Err(Errno::ACCESS.into());
    }
    let mode = Mode::from_raw_mode(fs::statat(&folder, &name, AtFlags::empty())?.st_mode);
    let draft = OsString::from("config.agentd");
    let _ = fs::unlinkat(&folder, &draft, AtFlags::empty());
    let mut file = open(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?;
    let saved = file
        .write_all(new.as_bytes())
        .and_then(|()| Ok(fs::renameat(&folder, &draft, &folder, &name)?));
    let _ =
        fs::unlinkat(&folder, if saved.is_ok() { &lock_name } else { &draft }, AtFlags::empty());
    saved
}

/// Whether `new` differs from `old` only in its branches, and gives none anything but an upstream.
fn changes_only_tracking(old: &str, new: &str) -> bool {
    let (old_branches, old_rest) = split(old);
    let (new_branches, new_rest) = split(new);
    let is_upstream = |line: &str| match line.trim().split_once(" = ") {
        Some(("remote", name)) => {
            name == "." || old_rest.contains(&&*format!("[remote \"{name}\"]"))
        }
        Some(("merge", name)) => name.starts_with("refs/") && is_plain(name),
        Some(("rebase", value)) => value == "true",
        _ => false,
    };
    // A line that goes on in the next could swallow a header.
    !new.lines().any(|line| line.trim_end().ends_with('\\'))
        && old_rest == new_rest
        && new_branches.iter().all(|line| is_upstream(line) || old_branches.contains(line))
}

/// The lines within branches' sections, and all others.
fn split(settings: &str) -> (Vec<&str>, Vec<&str>) {
    let mut branches = Vec::new();
    let mut rest = Vec::new();
    let mut is_in_branch = false;
    for line in settings.lines() {
        let name = line.strip_prefix("[branch \"").and_then(|line| line.strip_suffix("\"]"));
        if name.is_some_and(is_plain) {
            is_in_branch = true;
            continue;
        }
        is_in_branch &= !line.trim_start().starts_with('[');
        if is_in_branch {
            branches.push(line);
        } else {
            rest.push(line);
        }
    }
    (branches, rest)
}

fn is_plain(name: &str) -> bool {
    !name.contains(|it: char| it.is_whitespace() || it.is_control() || "\"\\[]".contains(it))
}
