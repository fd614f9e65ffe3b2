//! Becoming a daemon, as Unix has it done.

use std::{ffi::CString, os::unix::ffi::OsStrExt};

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

/// A daemon that was started on demand has the variables of one frontend by chance. Those that ask for
/// traces must not hold for the sessions of all the others.
pub fn forget_tracing_variables() {
    for (name, _) in std::env::vars_os() {
        if name.as_bytes().starts_with(b"OTEL_") && !name.as_bytes().contains(&b'=')
            || name == "TRACEPARENT"
        {
            // SAFETY: there is no other thread yet.
            #[expect(unsafe_code)]
            unsafe {
                std::env::remove_var(name);
            }
        }
    }
}

/// Wipes the values in the block that `ps e` and `/proc` show, and keeps them in our own memory. They
/// are those of whichever frontend started us, and have its keys among them.
pub fn hide_environment() {
    // Other daemons find a command's stray processes by one of ours.
    for (name, value) in
        std::env::vars_os().filter(|(name, _)| !name.as_bytes().starts_with(b"AGENTD_"))
    {
        let Ok(key) = CString::new(name.as_bytes()) else { continue };
        if name.is_empty() || name.as_bytes().contains(&b'=') {
            continue;
        }
        // SAFETY: there is no other thread yet. `getenv` points into the writable block that we were
        // started with, and `set_var` has put a copy in its place before that is overwritten.
        #[expect(unsafe_code)]
        unsafe {
            let original = libc::getenv(key.as_ptr());
            std::env::set_var(&name, &value);
            if !original.is_null() && original != libc::getenv(key.as_ptr()) {
                original.write_bytes(0, libc::strlen(original));
            }
        }
    }
}
