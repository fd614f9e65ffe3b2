//! This program on Linux, where the kernel has a name for it.

use std::{
    io,
    path::{Path, PathBuf},
};

use rustix::process::Resource;

/// The kernel holds it already.
pub fn hold_program(_home: &Path) {}

pub fn own_path() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

pub fn limit_memory(bytes: u64) {
    super::limit(Resource::As, bytes);
}
