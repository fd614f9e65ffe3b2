//! File names on a volume that ignores their case and their Unicode form, as a Mac's usually does,
//! and a Windows drive under WSL.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::{
    ffi::OsStr,
    fs,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
};

use agentd_protocol::paths::fold_name;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "macos")]
use self::macos as system;
pub use self::system::ignores_case;

/// The path under which a file is stored, if it exists and that is another. The path's folder must
/// be a real one. A link is not followed.
pub fn stored_otherwise(path: &Path) -> Option<PathBuf> {
    system::stored_path(path).filter(|stored| stored != path)
}

/// Looks for the file in its folder's listing.
fn listed_path(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?;
    let inode = path.symlink_metadata().ok()?.ino();
    let folded = fold(name);
    let entries = fs::read_dir(path.parent()?).ok()?.flatten();
    let alike = entries.filter(|entry| fold(&entry.file_name()) == folded);
    // Our folding may take more names for one than the volume's does.
    let best = alike.max_by_key(|entry| (entry.file_name() == name, entry.ino() == inode))?;
    Some(best.path())
}

fn fold(name: &OsStr) -> String {
    fold_name(&name.to_string_lossy()).into_owned()
}
