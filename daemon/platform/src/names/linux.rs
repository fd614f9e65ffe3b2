//! Linux has no one way to ask how a file system treats names, so another spelling is tried.

use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use super::listed_path;

/// Whether the nearest folder above a path does, of those that have a name to try it with.
pub fn ignores_case(path: &Path) -> bool {
    let answer = |folder: &Path| {
        let mut entries = fs::read_dir(folder).ok()?.flatten();
        let other = entries.find_map(|entry| in_other_case(&entry.path()))?;
        Some(listed_path(&other).is_some_and(|listed| listed != other))
    };
    path.ancestors().skip(1).find_map(answer).unwrap_or(false)
}

/// `None` if it is stored as it is named, or not at all.
pub fn stored_path(path: &Path) -> Option<PathBuf> {
    let may_differ = match in_other_case(path) {
        Some(other) => other.symlink_metadata().is_ok(),
        None => !path.file_name()?.is_ascii(),
    };
    if may_differ { listed_path(path) } else { None }
}

/// `None` if its last name has no ASCII letter.
fn in_other_case(path: &Path) -> Option<PathBuf> {
    let mut name = path.file_name()?.as_bytes().to_vec();
    let letter = name.iter_mut().find(|byte| byte.is_ascii_alphabetic())?;
    *letter ^= b'a' ^ b'A';
    Some(path.with_file_name(OsString::from_vec(name)))
}
