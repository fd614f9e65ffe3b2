//! The files that a call names as its targets. They are saved wherever they lie, ignored or not.

use std::{
    fs,
    path::{Path, PathBuf},
};

use agentd_platform::stored_otherwise;
use serde::{Deserialize, Serialize};

use crate::{Settings, change::any_path};

/// A folder with more files or bytes than this is not copied for the sake of one command.
const MAX_FOLDER: (usize, u64) = (10_000, 256 << 20);
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    /// A real path, though its last part may be a link.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// Whether all that lies below it is meant too.
    pub is_deep: bool,
    /// False if its content survives, as when it is appended to or moved away.
    pub is_destroyed: bool,
    /// It goes on changing after the call, as a server's log does.
    pub outlives_call: bool,
    /// It is only copied from, and is saved to tell where the copy came from.
    pub is_source: bool,
}

/// Something that a call would destroy, and that cannot be saved first.
#[derive(Debug, Clone, PartialEq)]
pub struct Loss {
    pub path: PathBuf,
    pub why: String,
}

pub fn losses(targets: &[Target], settings: &Settings) -> Vec<Loss> {
    let mut losses = Vec::new();
    for target in targets.iter().filter(|target| target.is_destroyed) {
        let Some(paths) = target.paths() else {
            let (files, bytes) = MAX_FOLDER;
            let why = format!("it holds over {files} files or {} MiB", bytes >> 20);
            losses.push(Loss { path: target.path.clone(), why });
            continue;
        };
        for path in paths {
            let Ok(file) = path.symlink_metadata() else { continue };
            if file.is_file() && file.len() > settings.max_file_bytes {
                let why = format!("its {} bytes are over checkpoints.maxFileBytes", file.len());
                losses.push(Loss { path, why });
            } else if file.is_file()
                && let Err(error) = fs::File::open(&path)
            {
                losses.push(Loss { path, why: format!("it cannot be read: {error}") });
            }
        }
    }
    losses
}

impl Target {
    pub fn file(path: PathBuf) -> Self {
        Self { path, is_deep: false, is_destroyed: true, outlives_call: false, is_source: false }
    }

    /// Itself, and the same under its stored name if that differs. `rm A` may remove `a`, while
    /// `mv a A` leaves the file under the name that was given.
    pub(crate) fn in_both_spellings(self) -> impl Iterator<Item = Self> {
        let stored = stored_otherwise(&self.path).map(|path| Self { path, ..self });
        stored.into_iter().chain([self])
    }

    pub fn covers(&self, path: &Path) -> bool {
        if self.is_deep { path.starts_with(&self.path) } else { path == self.path }
    }

    /// Its own path, and those below it that are meant. `None` if that is too much.
    pub(crate) fn paths(&self) -> Option<Vec<PathBuf>> {
        // Memory-backed files are files all the same.
        if NOT_FILES.iter().any(|system| self.path.starts_with(system))
            && !self.path.starts_with("/dev/shm")
        {
            return Some(Vec::new());
        }
        let mut paths = vec![self.path.clone()];
        if !self.is_deep || !self.path.symlink_metadata().is_ok_and(|file| file.is_dir()) {
            return Some(paths);
        }
        let mut bytes = 0;
        let mut unread = paths.clone();
        while let Some(folder) = unread.pop() {
            for found in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(file) = found.metadata() else { continue };
                if file.is_dir() {
                    unread.push(found.path());
                } else {
                    bytes += file.len();
                }
                paths.push(found.path());
                if paths.len() > MAX_FOLDER.0 || bytes > MAX_FOLDER.1 {
                    return None;
                }
            }
        }
        Some(paths)
    }
}
