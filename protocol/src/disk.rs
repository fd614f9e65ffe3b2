//! Files of ours: keeping them from other users, and replacing one so that a crash leaves the old
//! content or the new.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::{Duration, SystemTime},
};

/// What a new file gets unless it asks otherwise. The umask narrows it.
pub const USUAL_MODE: u32 = 0o666;
/// The mode of a file that is for this user alone.
pub const PRIVATE_MODE: u32 = 0o600;
/// The same for a folder.
pub const PRIVATE_FOLDER_MODE: u32 = 0o700;
/// A file's times come from a clock that lags by up to this much.
pub const CLOCK_STEP: Duration = Duration::from_millis(20);

/// Whether a file's time is so old that a further change would show in it.
pub fn is_settled(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|age| age > CLOCK_STEP)
}

/// Options under which a file that they create is for this user alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(PRIVATE_MODE);
    options
}

/// Opens a file for appending, creating it for this user alone.
pub fn append_privately(path: &Path) -> io::Result<File> {
    private_file().create(true).append(true).open(path)
}

/// Creates a folder, and those above it, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER_MODE).create(path)
}

/// The draft has a fixed name, so the caller has to keep other writers out.
pub fn replace(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
