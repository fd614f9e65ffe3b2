//! The thread that made a call, as `/proc` shows it: its memory, its folders and its descriptors.

use std::{
    ffi::OsString,
    fs::{self, File},
    io,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStringExt, fs::FileExt},
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, lstat, openat2},
    io::Errno,
    process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open},
};

use super::calls::Name;
use crate::links::resolve_with;

const MAX_PATH_BYTES: usize = 4096;
/// Most paths are shorter, and reading more costs time.
const USUAL_PATH_BYTES: usize = 256;

pub struct Caller {
    pub thread: i32,
    memory: File,
}

/// The file that a call names.
pub struct Located {
    /// It has no link above its last name.
    pub real: PathBuf,
    /// Whether the path as given ends in a slash.
    pub must_be_folder: bool,
    /// Whether it ends in a name, and not in `.` or `..` or nothing.
    pub has_name: bool,
}

impl Caller {
    pub fn of(thread: i32) -> Result<Self, Errno> {
        let memory = File::open(format!("/proc/{thread}/mem")).map_err(|_| Errno::ACCESS)?;
        Ok(Self { thread, memory })
    }

    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        self.memory.read_exact_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        Ok(bytes)
    }

    pub fn text(&self, address: u64) -> Result<OsString, Errno> {
        for length in [USUAL_PATH_BYTES, MAX_PATH_BYTES] {
            let mut bytes = vec![0; length];
            let read = self.memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
            if let Some(end) = bytes[..read].iter().position(|&byte| byte == 0) {
                bytes.truncate(end);
                return Ok(OsString::from_vec(bytes));
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// With `follows`, a link at the path's end is followed too.
    pub fn locate(&self, name: Name, follows: bool) -> Result<Located, Errno> {
        self.locate_path(name.folder, self.text(name.address)?.as_ref(), follows)
    }

    /// For the calls in which a descriptor with no path means the file that it has open.
    pub fn locate_or_open_file(&self, name: Name, follows: bool) -> Result<Located, Errno> {
        if name.address == 0 {
            return self.locate_path(name.folder, "".as_ref(), false);
        }
        self.locate(name, follows)
    }

    pub fn locate_path(&self, folder: i32, path: &Path, follows: bool) -> Result<Located, Errno> {
        let start = match folder {
            _ if path.is_absolute() => Ok(PathBuf::new()),
            libc::AT_FDCWD => self.folder(),
            _ => fs::read_link(format!("/proc/{}/fd/{folder}", self.thread)),
        };
        let start = start.map_err(|_| Errno::BADF)?;
        // These two would otherwise mean the supervisor.
        let read_link = |link: &mut PathBuf| match link.to_str() {
            Some("/proc/self" | "/proc/thread-self") => Some(self.thread.to_string().into()),
            _ => fs::read_link(link).ok(),
        };
        let bytes = path.as_os_str().as_encoded_bytes();
        let last = bytes.rsplit(|&byte| byte == b'/').find(|part| !part.is_empty());
        let has_name = !matches!(last, None | Some(b"." | b".."));
        let real = match path.parent().zip(path.file_name()) {
            Some((above, name)) if has_name && !follows => {
                resolve_with(start, above, &read_link).join(name)
            }
            _ => resolve_with(start, path, &read_link),
        };
        Ok(Located { real, must_be_folder: bytes.ends_with(b"/"), has_name })
    }

    /// Its working folder.
    pub fn folder(&self) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.thread))
    }

    pub fn is_git(&self) -> bool {
        fs::read_link(format!("/proc/{}/exe", self.thread)).is_ok_and(|it| it.ends_with("git"))
    }

    /// Whether it is git, with this among its arguments.
    pub fn runs_git(&self, subcommand: &str) -> bool {
        if !self.is_git() {
            return false;
        }
        let line = fs::read(format!("/proc/{}/cmdline", self.thread)).unwrap_or_default();
        line.split(|&byte| byte == 0).any(|argument| argument == subcommand.as_bytes())
    }

    pub fn umask(&self) -> Option<Mode> {
        u32::from_str_radix(&self.status("Umask:")?, 8).ok().map(Mode::from_bits_truncate)
    }

    /// A copy of one of its descriptors. Many containers forbid this.
    pub fn descriptor(&self, number: i32) -> Option<OwnedFd> {
        let process = Pid::from_raw(self.status("Tgid:")?.parse().ok()?)?;
        let process = pidfd_open(process, PidfdFlags::empty()).ok()?;
        pidfd_getfd(process, number, PidfdGetfdFlags::empty()).ok()
    }

    fn status(&self, field: &str) -> Option<String> {
        // The fields that we need come first.
        let mut start = [0; 256];
        let file = File::open(format!("/proc/{}/status", self.thread)).ok()?;
        let length = file.read_at(&mut start, 0).ok()?;
        let text = String::from_utf8_lossy(&start[..length]);
        text.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().into()))
    }
}

impl Located {
    pub fn must_exist(&self) -> Result<(), Errno> {
        lstat(&self.real).map(drop)
    }

    /// As [`open_folder_of`], with the slash that the name was given with.
    pub fn open_folder(&self) -> Result<(OwnedFd, OsString), Errno> {
        let (folder, mut name) = open_folder_of(&self.real)?;
        if self.must_be_folder {
            name.push("/");
        }
        Ok((folder, name))
    }
}

/// The folder that a real path is in, reached through no link, and the name in it.
pub fn open_folder_of(path: &Path) -> Result<(OwnedFd, OsString), Errno> {
    let (above, name) = path.parent().zip(path.file_name()).ok_or(Errno::ISDIR)?;
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = openat2(CWD, above, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    Ok((folder, name.into()))
}

/// Whether a signal waits for this very thread. One for a process with several may go to any of them.
pub fn has_signal(thread: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).unwrap_or_default();
    let field = |name: &str| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    let signals =
        |name| field(name).and_then(|bits| u64::from_str_radix(bits, 16).ok()).unwrap_or(0);
    let shared = if field("Threads:") == Some("1") { signals("ShdPnd:") } else { 0 };
    (signals("SigPnd:") | shared) & !signals("SigBlk:") != 0
}
