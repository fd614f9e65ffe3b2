//! The bytes of a session: in memory until it is saved, then in a locked file. Knows no JSON.

use std::{
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Read, Write},
    ops::Range,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use agentd_protocol::disk::{create_private_folder, private_file};
use tempfile::NamedTempFile;

use crate::{Error, header::open_regular};

/// An owner that is just letting go, or a child between fork and exec, holds the lock this briefly.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const READ_BYTES: usize = 64 * 1024;
const MIN_PART_BYTES: u64 = 2 << 20;
const MAX_PARTS: u64 = 4;

pub(crate) type Part = BufReader<Span>;

pub(crate) struct Span {
    file: Arc<File>,
    range: Range<u64>,
}

/// A clone reads the same bytes, from any thread.
#[derive(Clone)]
pub(crate) struct Store {
    pub path: PathBuf,
    bytes: Bytes,
}

#[derive(Clone)]
enum Bytes {
    Memory {
        held: Arc<Vec<u8>>,
        is_ephemeral: bool,
    },
    /// `end` is the length up to which the file is known to us.
    Saved {
        file: Arc<File>,
        end: u64,
        is_new: bool,
    },
}

/// What another program has done to the file.
enum OutsideChange {
    None,
    Resized(Bytes),
    Replaced,
}

/// The right to make what has been appended so far survive a power cut.
#[must_use]
pub struct Durability {
    path: PathBuf,
    file: Option<Arc<File>>,
    is_new: bool,
}

impl Store {
    /// An ephemeral store never becomes a file.
    pub fn in_memory(path: PathBuf, held: Vec<u8>, is_ephemeral: bool) -> Self {
        Self { path, bytes: Bytes::Memory { held: Arc::new(held), is_ephemeral } }
    }

    /// The kernel drops a writer's lock when its owner dies, so none is ever stale.
    pub fn open(path: &Path, writer: bool) -> Result<Self, Error> {
        let file = open_regular(path, writer)?;
        if writer {
            lock(&file, path)?;
        }
        let end = file.metadata().map_err(Error::io("read", path))?.len();
        Ok(Self {
            path: path.into(),
            bytes: Bytes::Saved { file: Arc::new(file), end, is_new: false },
        })
    }

    /// Puts `bytes` at `path` whole or not at all, as its locked writer.
    pub fn replace(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let draft = draft(path, bytes)?;
        let placed = draft.as_file().sync_data().and_then(|()| Ok(draft.persist(path)?));
        let file = Arc::new(placed.map_err(Error::io("write", path))?);
        let bytes = Bytes::Saved { file, end: bytes.len() as u64, is_new: true };
        let mut store = Self { path: path.into(), bytes };
        store.durability().sync().map(|()| store)
    }

    pub fn is_unchanged(&self) -> bool {
        matches!(self.outside_change(), Ok(OutsideChange::None))
    }

    /// The store to read afresh, if another program has appended to the file or replaced it.
    pub fn changed(&self) -> Result<Option<Self>, Error> {
        match self.outside_change()? {
            OutsideChange::None => Ok(None),
            OutsideChange::Resized(bytes) => Ok(Some(Self { path: self.path.clone(), bytes })),
            OutsideChange::Replaced => Self::open(&self.path, true).map(Some),
        }
    }

    fn outside_change(&self) -> Result<OutsideChange, Error> {
        let Bytes::Saved { file, end, is_new } = &self.bytes else {
            return Ok(OutsideChange::None);
        };
        let gone = |_| {
            Error::NotFound(format!(
                "{} was moved or deleted; put it back, or start a new session",
                self.path.display()
            ))
        };
        let ours = file.metadata().map_err(gone)?;
        let now = self.path.metadata().map_err(gone)?;
        if (ours.dev(), ours.ino()) != (now.dev(), now.ino()) {
            return Ok(OutsideChange::Replaced);
        }
        if now.len() == *end {
            return Ok(OutsideChange::None);
        }
        let bytes = Bytes::Saved { file: file.clone(), end: now.len(), is_new: *is_new };
        Ok(OutsideChange::Resized(bytes))
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.bytes, Bytes::Saved { .. })
    }

    /// `None` once it is saved.
    pub fn held(&self) -> Option<&[u8]> {
        match &self.bytes {
            Bytes::Memory { held, .. } => Some(held),
            Bytes::Saved { .. } => None,
        }
    }

    /// Appends all of `lines` or none, creating the file if `save`. Returns where they start.
    pub fn append(&mut self, lines: &[u8], save: bool) -> Result<u64, Error> {
        match &mut self.bytes {
            Bytes::Saved { file, end, .. } => {
                let offset = append(file, lines).map_err(Error::io("write", &self.path))?;
                // A gap is another program's entry, and `changed` must still find it.
                if offset <= *end + 1 {
                    *end = offset + lines.len() as u64;
                }
                Ok(offset)
            }
            Bytes::Memory { held, is_ephemeral } => {
                let offset = held.len() as u64;
                if save && !*is_ephemeral {
                    let file = Arc::new(create(&self.path, &[held, lines].concat())?);
                    self.bytes =
                        Bytes::Saved { file, end: offset + lines.len() as u64, is_new: true };
                } else {
                    Arc::make_mut(held).extend_from_slice(lines);
                }
                Ok(offset)
            }
        }
    }

    /// Everything, from the start.
    pub fn reader(&self) -> Box<dyn BufRead + '_> {
        match &self.bytes {
            Bytes::Memory { held, .. } => Box::new(&held[..]),
            Bytes::Saved { file, end, .. } => Box::new(part(file, 0..*end)),
        }
    }

    /// A large file but for its start, cut at line ends so that each core can read a part. Each
    /// comes with its offset.
    pub fn later_parts(&self) -> io::Result<Vec<(u64, Part)>> {
        let Bytes::Saved { file, end, .. } = &self.bytes else { return Ok(Vec::new()) };
        let count = match (end / MIN_PART_BYTES).min(MAX_PARTS) {
            ..2 => 1,
            count => count
                .min(std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64)),
        };
        let (mut parts, mut until) = (Vec::new(), *end);
        for near in (1..count).rev().map(|number| end / count * number) {
            let start = near + part(file, near..until).skip_until(b'\n')? as u64;
            parts.insert(0, (start, part(file, start..until)));
            until = start;
        }
        Ok(parts)
    }

    pub fn read(&self, offset: u64, length: u32) -> Result<Vec<u8>, Error> {
        match &self.bytes {
            Bytes::Memory { held, .. } => Ok(held[offset as usize..][..length as usize].into()),
            Bytes::Saved { file, .. } => {
                let mut line = vec![0; length as usize];
                file.read_exact_at(&mut line, offset).map_err(Error::io("read", &self.path))?;
                Ok(line)
            }
        }
    }

    pub fn durability(&mut self) -> Durability {
        let (file, is_new) = match &mut self.bytes {
            Bytes::Memory { .. } => (None, false),
            Bytes::Saved { file, is_new, .. } => (Some(file.clone()), std::mem::take(is_new)),
        };
        Durability { path: self.path.clone(), file, is_new }
    }
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.range.end - self.range.start).min(buffer.len() as u64);
        let length = self.file.read_at(&mut buffer[..wanted as usize], self.range.start)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

impl Durability {
    /// Waits for the disk, so it belongs on a blocking thread.
    pub fn sync(self) -> Result<(), Error> {
        let Some(file) = self.file else { return Ok(()) };
        file.sync_data().map_err(Error::io("sync", &self.path))?;
        if self.is_new
            && let Some(folder) = self.path.parent()
        {
            File::open(folder).and_then(|f| f.sync_all()).map_err(Error::io("sync", folder))?;
        }
        Ok(())
    }
}

fn part(file: &Arc<File>, range: Range<u64>) -> Part {
    BufReader::with_capacity(READ_BYTES, Span { file: file.clone(), range })
}

/// The file gets its name only once it has the bytes, so that a crash leaves no empty session.
fn create(path: &Path, bytes: &[u8]) -> Result<File, Error> {
    let placed = draft(path, bytes)?.persist_noclobber(path);
    placed.map_err(|failure| Error::io("create", path)(failure.error))
}

/// A private, locked file beside `path`.
fn draft(path: &Path, bytes: &[u8]) -> Result<NamedTempFile, Error> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    create_private_folder(folder).map_err(Error::io("create", folder))?;
    let mut options = private_file();
    options.read(true).append(true).create_new(true);
    let draft = tempfile::Builder::new().make_in(folder, |name| options.open(name));
    let draft = draft.map_err(Error::io("create", path))?;
    lock(draft.as_file(), path)?;
    draft.as_file().write_all(bytes).map_err(Error::io("write", path))?;
    Ok(draft)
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
