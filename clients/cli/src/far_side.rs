//! The other machine that this whole process works on, if `--remote` has named one.
//!
//! It is the process's, as the current folder is, which it takes the place of.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use agentd_protocol::text::shell_quoted;

static FAR_SIDE: OnceLock<FarSide> = OnceLock::new();

pub struct FarSide {
    pub machine: String,
    /// `agentctl` with the flag that leads there.
    program: String,
    folder: OnceLock<PathBuf>,
}

/// `flag` is the value of `--remote`.
pub fn choose(machine: &str, flag: &str) {
    let program = agentctl_on(flag);
    FAR_SIDE.get_or_init(|| FarSide { machine: machine.into(), program, folder: OnceLock::new() });
}

pub fn get() -> Option<&'static FarSide> {
    FAR_SIDE.get()
}

/// The start of a command for the user to run next.
pub fn agentctl() -> &'static str {
    get().map_or("agentctl", |far| &far.program)
}

/// The same for this value of `--remote`.
pub fn agentctl_on(flag: &str) -> String {
    let is_plain = flag.chars().all(|c| c.is_ascii_alphanumeric() || "._-+@:/~".contains(c));
    format!("agentctl --remote {}", if is_plain { flag.into() } else { shell_quoted(flag) })
}

/// Adds `--remote` to each `agentctl` command that a message of ours or of the daemon's has in backticks.
pub fn aim_hints(message: &str) -> String {
    let Some(FarSide { program, .. }) = get() else { return message.into() };
    let mut parts = message.split("`agentctl");
    let mut aimed = parts.next().unwrap_or_default().to_owned();
    for rest in parts {
        let needs_flag = rest.starts_with([' ', '`']) && !rest.starts_with(" --remote");
        aimed.extend(["`", if needs_flag { program } else { "agentctl" }, rest]);
    }
    aimed
}

impl FarSide {
    /// It is `.` until the first connection has named it. The daemon takes either.
    pub fn folder(&self) -> &Path {
        self.folder.get().map_or(Path::new("."), |folder| folder)
    }

    pub fn set_folder(&self, folder: &Path) {
        self.folder.get_or_init(|| folder.into());
    }
}
