//! The bytes of a session: in memory until it is saved, then in a locked file. Knows no JSON.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_protocol::socket::create_private_folder;

use crate::{Error, header::open_regular};

/// An owner that is just letting go, or a child between fork and exec, holds the lock this briefly.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Store {
    pub path: PathBuf,
    bytes: Bytes,
}

enum Bytes {
    Unsaved(Vec<u8>),
    Saved { file: Arc<File>, is_new: bool },
}

/// The right to make what has been appended so far survive a power cut.
#[must_use]
pub struct Durability {
    path: PathBuf,
    file: Option<Arc<File>>,
    is_new: bool,
}

impl Store {
    pub fn unsaved(path: PathBuf, header: String) -> Self {
        Self { path, bytes: Bytes::Unsaved((header + "\n").into_bytes()) }
    }

    /// The kernel drops a writer's lock when its owner dies, so none is ever stale.
    pub fn open(path: &Path, writer: bool) -> Result<(Self, Arc<File>), Error> {
        let file = Arc::new(open_regular(path, writer)?);
        if writer {
            lock(&file, path)?;
        }
        let bytes = Bytes::Saved { file: file.clone(), is_new: false };
        Ok((Self { path: path.into(), bytes }, file))
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.bytes, Bytes::Saved { .. })
    }

    /// Appends all of `lines` or none, creating the file if `save`. Returns where they start.
    pub fn append(&mut self, lines: &[u8], save: bool) -> Result<u64, Error> {
        match &mut self.bytes {
            Bytes::Saved { file, .. } => {
                append(file, lines).map_err(Error::io("write", &self.path))
            }
            Bytes::Unsaved(held) => {
                let offset = held.len() as u64;
                if save {
                    let file = create(&self.path, &[held, lines].concat())?;
                    self.bytes = Bytes::Saved { file: Arc::new(file), is_new: true };
                } else {
                    held.extend_from_slice(lines);
                }
                Ok(offset)
            }
        }
    }

    pub fn read(&self, offset: u64, length: u32) -> Result<Vec<u8>, Error> {
        let mut line = vec![0; length as usize];
        match &self.bytes {
            Bytes::Unsaved(held) => {
                line.copy_from_slice(&held[offset as usize..][..length as usize])
            }
            Bytes::Saved { file, .. } => {
                file.read_exact_at(&mut line, offset).map_err(Error::io("read", &self.path))?;
            }
        }
        Ok(line)
    }

    pub fn durability(&mut self) -> Durability {
        let (file, is_new) = match &mut self.bytes {
            Bytes::Unsaved(_) => (None, false),
            Bytes::Saved { file, is_new } => (Some(file.clone()), std::mem::take(is_new)),
        };
        Durability { path: self.path.clone(), file, is_new }
    }
}

impl Durability {
    /// Waits for the disk, so it belongs on a blocking thread.
    pub fn sync(self) -> Result<(), Error> {
        let Some(file) = self.file else { return Ok(()) };
        file.sync_data().map_err(Error::io("sync", &self.path))?;
        if let Some(folder) = self.path.parent().filter(|_| self.is_new) {
            File::open(folder).and_then(|f| f.sync_all()).map_err(Error::io("sync", folder))?;
        }
        Ok(())
    }
}

fn create(path: &Path, bytes: &[u8]) -> Result<File, Error> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    create_private_folder(folder).map_err(Error::io("create", folder))?;
    let mut options = File::options();
    options.read(true).append(true).create_new(true).mode(0o600);
    let mut file = options.open(path).map_err(Error::io("create", path))?;
    let written =
        lock(&file, path).and_then(|()| file.write_all(bytes).map_err(Error::io("write", path)));
    if written.is_err() {
        let _ = fs::remove_file(path);
    }
    written.map(|()| file)
}

fn append(mut file: &File, lines: &[u8]) -> io::Result<u64> {
    let mut end = file.metadata()?.len();
    let mut last = *b"\n";
    if end > 0 {
        file.read_exact_at(&mut last, end - 1)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
        end += 1;
    }
    // Should the cut fail too, the next append starts a new line and loading skips the rest.
    file.write_all(lines).inspect_err(|_| drop(file.set_len(end)))?;
    Ok(end)
}

fn lock(file: &File, path: &Path) -> Result<(), Error> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(Error::io("lock", path)(error)),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(TryLockError::WouldBlock) => return Err(Error::Locked(path.into())),
        }
    }
}
