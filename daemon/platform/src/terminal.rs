//! Pseudo-terminals for commands that are typed to.

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::Command,
};

use agentd_protocol::carried::Descriptor;
use rustix::{
    fs::{OFlags, fcntl_setfl},
    process::{ioctl_tiocsctty, setsid},
    pty,
    termios::{Winsize, tcsetwinsize},
};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use crate::{inherited::withhold_descriptors, orphans::Process};

const SIZE: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
const SHELLS: [&str; 12] =
    ["sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu"];
/// A shell's options that the next word belongs to.
const OPTIONS_WITH_VALUE: [&str; 2] = ["--rcfile", "--init-file"];
/// How many parents of a process are looked at.
const MAX_DEPTH: usize = 64;

/// The keyboard of a command's terminal.
pub struct Terminal {
    input: pipe::Sender,
    /// The command's first process, which leads the terminal's process session.
    leader: i32,
}

#[derive(Serialize, Deserialize)]
pub struct CarriedTerminal {
    input: Descriptor,
    leader: i32,
}

impl Terminal {
    pub fn carry(&self) -> io::Result<CarriedTerminal> {
        Ok(CarriedTerminal { input: Descriptor::keep(&self.input)?, leader: self.leader })
    }

    pub fn take_up(CarriedTerminal { input, leader }: CarriedTerminal) -> io::Result<Self> {
        Ok(Self { input: pipe::Sender::from_owned_fd_unchecked(input.take()?)?, leader })
    }

    /// `ours` is from [`open`]. Also returns what the terminal shows.
    pub(crate) fn new(ours: OwnedFd, leader: i32) -> io::Result<(Self, pipe::Receiver)> {
        fcntl_setfl(&ours, OFlags::NONBLOCK)?;
        // Tokio's pipes suit any descriptor that can be polled.
        let input = pipe::Sender::from_owned_fd_unchecked(ours.try_clone()?)?;
        Ok((Self { input, leader }, pipe::Receiver::from_owned_fd_unchecked(ours)?))
    }

    /// It waits for as long as the terminal has no room.
    pub async fn send(&self, mut keys: &[u8]) -> io::Result<()> {
        while !keys.is_empty() {
            self.input.writable().await?;
            match self.input.try_write(keys) {
                Ok(sent) => keys = &keys[sent..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Whether the command has started a shell that takes its commands from its input.
    pub fn has_open_shell(&self) -> bool {
        Process::all().any(|process| {
            is_open_shell(&String::from_utf8_lossy(&process.arguments()))
                && std::iter::successors(Some(process), |child| Process::of(child.parent))
                    .take(MAX_DEPTH)
                    .any(|process| process.session == self.leader)
        })
    }
}

/// Our end of a new terminal, and the command's.
pub(crate) fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) = open_ends()?;
    // On macOS a terminal has no size until the command's end is open.
    tcsetwinsize(&ours, SIZE)?;
    Ok((ours, theirs))
}

#[cfg(target_os = "linux")]
fn open_ends() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::unlockpt(&ours)?;
    let theirs = pty::ioctl_tiocgptpeer(&ours, flags)?;
    Ok((ours, theirs))
}

#[cfg(target_os = "macos")]
fn open_ends() -> io::Result<(OwnedFd, OwnedFd)> {
    use rustix::fs::{Mode, open};

    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    Ok((ours, theirs))
}

/// Has the command start in a process session of its own, with this as its terminal. That is what
/// makes Ctrl-C a signal, and `/dev/tty` the same terminal.
pub(crate) fn attach(command: &mut Command, theirs: OwnedFd) -> io::Result<()> {
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs.try_clone()?);
    withhold_descriptors(command);
    let take_over = move || {
        setsid()?;
        Ok(ioctl_tiocsctty(&theirs)?)
    };
    // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(take_over);
    }
    Ok(())
}

/// `line` has a NUL after each word. With a script or with `-c`, a shell has its commands already.
fn is_open_shell(line: &str) -> bool {
    let mut words = line.split_terminator('\0');
    let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    if !SHELLS.contains(&program.trim_start_matches('-')) {
        return false;
    }
    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with(['-', '+']) {
            return word.starts_with("/dev/") || word.starts_with("/proc/");
        } else if !word.starts_with("--") && word.contains(['c', 's']) {
            return !word.contains('c');
        } else if !word.starts_with("--") {
            // Each of these takes the next word, as in `-eo pipefail`.
            for _ in word.matches(['o', 'O']) {
                words.next();
            }
        }
    }
    true
}
