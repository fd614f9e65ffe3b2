//! A policy as the arguments of bubblewrap, which gives a sandbox mounts and a network of its own.
//!
//! The processes keep their usual ids. With ids of their own, the pid files and the temporary names
//! of two sandboxes would collide, and would mislead the user.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Seek, Write},
    os::{
        fd::AsRawFd,
        unix::{fs::FileTypeExt, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use parking_lot::Mutex;
use rustix::{
    fs::{MemfdFlags, memfd_create},
    io::{FdFlags, fcntl_setfd},
};

use super::{
    messages::Setup,
    policy::{Access, Policy, accelerators},
};

const BASE: [&str; 5] = ["--ro-bind", "/", "/", "--dev", "/dev"];

/// A program that commands could have replaced would be no sandbox.
pub fn find(search_path: &str, policy: &Policy) -> Option<PathBuf> {
    let folders = search_path.split(':').chain(["/usr/bin"]).map(Path::new);
    let programs = folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join("bwrap"));
    let mut real = programs.filter_map(|program| program.canonicalize().ok());
    real.find(|program| !policy.may_write(program))
}

/// Tries it, once in a daemon's life. The error is what it said.
pub fn probe(program: &Path) -> Result<(), String> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Result<(), String>>>> =
        LazyLock::new(Mutex::default);
    let attempt = || {
        let mut command = Command::new(program);
        command.args(BASE).args(["/bin/sh", "-c", ":"]).env_clear().stdin(Stdio::null());
        let output = command.current_dir("/").output().map_err(|error| error.to_string())?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        Err(if said.is_empty() { output.status.to_string() } else { said })
    };
    KNOWN.lock().entry(program.into()).or_insert_with(attempt).clone()
}

/// Bubblewrap stays, and its arguments name the project. So it reads them from a file, or
/// `pkill -f` with any part of those paths would find it.
pub fn command(program: &Path, setup: &Setup) -> io::Result<Command> {
    let mut file = File::from(memfd_create("arguments", MemfdFlags::CLOEXEC)?);
    for argument in with_mounts(program, setup).get_args() {
        file.write_all(&[argument.as_encoded_bytes(), b"\0"].concat())?;
    }
    file.rewind()?;
    let mut command = Command::new(program);
    command.args(["--args", &file.as_raw_fd().to_string(), "--"]);
    // SAFETY: it makes one system call, and neither allocates nor takes a lock.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?));
    }
    Ok(command)
}

/// Only what exists can be mounted over. The rest is left to the supervisor.
fn with_mounts(program: &Path, setup: &Setup) -> Command {
    let policy = &setup.policy;
    let mut command = Command::new(program);
    if !policy.has_network {
        command.arg("--unshare-net");
    }
    command.args(&BASE[..3]);
    if policy.may_write("/".as_ref()) {
        command.args(["--bind", "/", "/"]);
    }
    command.args(&BASE[3..]);
    for device in accelerators().chain(["/dev/shm".into()]) {
        command.arg("--dev-bind-try").args([&device, &device]);
    }
    let mut emptied = Vec::new();
    // In this order, a folder comes ahead of what is in it.
    for (path, &access) in &policy.places {
        let Some(parent) = path.parent() else { continue };
        let Ok(found) = path.symlink_metadata() else { continue };
        let inherited = policy.access(parent);
        if found.is_symlink() || access == inherited && !is_pinned(policy, path) {
            continue;
        }
        // Nothing could take a mount's place.
        if setup.uses_landlock && setup.is_supervised && policy.git_settings.as_ref() == Some(path)
        {
            continue;
        }
        match access {
            Access::Write => command.arg("--bind").args([path, path]),
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Hidden if found.is_dir() => {
                emptied.push(path);
                command.args(["--perms", "0111", "--tmpfs"]).arg(path)
            }
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    for socket in &policy.closed_sockets {
        let is_socket = socket.symlink_metadata().is_ok_and(|it| it.file_type().is_socket());
        if is_socket && policy.access(socket) != Access::Hidden {
            command.args(["--ro-bind", "/dev/null"]).arg(socket);
        }
    }
    for folder in emptied {
        command.arg("--remount-ro").arg(folder);
    }
    command
}

/// A mount point cannot be renamed, which would take the exceptions in it along.
fn is_pinned(policy: &Policy, path: &Path) -> bool {
    policy.access(path) == Access::Write && policy.has_restriction_below(path)
}
