//! Replacing a file of ours so that a crash leaves the old content or the new.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

/// What a new file gets unless it asks otherwise. The umask narrows it.
pub const USUAL_MODE: u32 = 0o666;

/// The draft has a fixed name, so the caller has to keep other writers out.
pub fn replace(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
