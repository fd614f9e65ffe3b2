//! Becoming a daemon, as Unix has it done. This holds the only unsafe code.

use anyhow::Result;
use rustix::{fs::Mode, process};

/// Lets go of all that came from the frontend which happened to start us. A lock or a pipe that it
/// had open would otherwise be held for as long as we live.
pub fn detach() -> Result<()> {
    process::setsid()?;
    std::env::set_current_dir("/")?;
    process::umask(process::umask(Mode::empty()) | Mode::WGRP | Mode::WOTH);
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|file| file.file_name().to_str()?.parse().ok()).collect();
    // The listing's own descriptor is among them, and is closed by now.
    let is_inherited =
        |fd: &i32| *fd > 2 && std::fs::symlink_metadata(format!("/dev/fd/{fd}")).is_ok();
    for fd in open.into_iter().filter(is_inherited) {
        // SAFETY: it is open, and nothing in this process owns it: there is no runtime, thread or
        // file of ours yet.
        #[expect(unsafe_code)]
        unsafe {
            rustix::io::close(fd);
        }
    }
    Ok(())
}
