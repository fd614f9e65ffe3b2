//! The SQLite file that holds a project's ledger, and the contents in it. Any number of daemons
//! share one, and take turns by its write lock.

use std::{
    cell::Cell,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use agentd_protocol::disk::create_private_folder;
use fastcdc::v2020::FastCDC;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{Error, Hash, Result};

pub(crate) const DAY_MICROS: i64 = 86_400_000_000;
const FILE: &str = "ledger.db";
/// Another daemon may be copying a whole project for the first time.
const PATIENCE: Duration = Duration::from_secs(120);
/// Larger content is cut where its own bytes say, so that a small change makes few new pieces.
const PIECE_BYTES: (usize, usize, usize) = (4 << 10, 16 << 10, 64 << 10);
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS secret (key BLOB NOT NULL);
    INSERT INTO secret SELECT randomblob(32) WHERE NOT EXISTS (SELECT * FROM secret);
    CREATE TABLE IF NOT EXISTS contents (
        hash BLOB PRIMARY KEY, day INTEGER NOT NULL, is_list INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS calls (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, root BLOB NOT NULL,
        holder TEXT NOT NULL, owner TEXT NOT NULL, run TEXT NOT NULL, note TEXT,
        started INTEGER NOT NULL, ended INTEGER, opening BLOB, changes BLOB
    );
    CREATE INDEX IF NOT EXISTS by_end ON calls (ended);
    CREATE INDEX IF NOT EXISTS by_owner ON calls (owner);
    CREATE TABLE IF NOT EXISTS baselines (
        holder TEXT PRIMARY KEY, root BLOB NOT NULL, used INTEGER NOT NULL, saved BLOB NOT NULL
    );
    PRAGMA user_version = 1;";

pub(crate) struct Store {
    pub db: Connection,
    key: [u8; 32],
    /// `None` for a store that ends with this process.
    pub place: Option<Place>,
    /// Whether a file's content has come in that a power cut could still take.
    pub has_unsynced_files: Cell<bool>,
}

pub(crate) struct Place {
    pub folder: PathBuf,
    /// The name of our file in `holders/`. Its lock says that we live, and its time when we last did.
    pub holder: String,
    pub pulse: Arc<File>,
    inode: u64,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        create_private_folder(&folder.join("holders"))?;
        let holder = Uuid::new_v4().simple().to_string();
        let pulse = File::create_new(folder.join("holders").join(&holder))?;
        pulse.lock()?;
        // SQLite does not wait for another process that changes the journal mode.
        let setting_up = File::open(folder)?;
        setting_up.lock()?;
        let db = Connection::open(folder.join(FILE))?;
        let key = set_up(&db)?;
        let inode = folder.join(FILE).metadata()?.ino();
        let place = Some(Place { folder: folder.into(), holder, pulse: pulse.into(), inode });
        Ok(Self { db, key, place, has_unsynced_files: false.into() })
    }

    pub fn temporary() -> Result<Self> {
        let db = Connection::open("")?;
        Ok(Self { key: set_up(&db)?, db, place: None, has_unsynced_files: false.into() })
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// True once someone has deleted or replaced the file.
    pub fn is_lost(&self) -> bool {
        self.place.as_ref().is_some_and(|place| {
            !place.folder.join(FILE).metadata().is_ok_and(|file| file.ino() == place.inode)
        })
    }

    pub fn holder(&self) -> &str {
        self.place.as_ref().map_or("", |place| &place.holder)
    }

    /// When another holder was last known to live, unless it still does.
    pub fn death_of(&self, holder: &str) -> Option<i64> {
        let place = self.place.as_ref()?;
        if holder == place.holder {
            return None;
        }
        let Ok(pulse) = File::open(place.folder.join("holders").join(holder)) else {
            return Some(0);
        };
        pulse.try_lock_shared().ok()?;
        Some(pulse.metadata().and_then(|pulse| pulse.modified()).map_or(0, micros))
    }

    /// Makes all that is committed survive a power cut.
    pub fn sync(&self) -> Result<()> {
        self.has_unsynced_files.set(false);
        if let Some(place) = &self.place {
            File::open(place.folder.join(format!("{FILE}-wal")))?.sync_data()?;
        }
        Ok(())
    }

    pub fn hash(&self, bytes: &[u8]) -> Hash {
        Hash(blake3::keyed_hash(&self.key, bytes).into())
    }

    /// Also says whether the content is new to the store.
    pub fn put(&self, bytes: &[u8]) -> Result<(Hash, bool)> {
        let hash = self.hash(bytes);
        if self.keep(hash)? {
            return Ok((hash, false));
        }
        let (smallest, usual, largest) = PIECE_BYTES;
        let is_list = bytes.len() > largest;
        let mut list = Vec::new();
        if is_list {
            for piece in FastCDC::new(bytes, smallest, usual, largest) {
                list.extend(self.put(&bytes[piece.offset..][..piece.length])?.0.0);
            }
        }
        let data = if is_list { &list } else { bytes };
        let mut insert = self.db.prepare_cached("INSERT INTO contents VALUES (?, ?, ?, ?)")?;
        insert.execute(params![hash.0, today(), is_list, data])?;
        Ok((hash, true))
    }

    pub fn get(&self, hash: Hash) -> Result<Vec<u8>> {
        let (is_list, data): (bool, Vec<u8>) = self
            .db
            .prepare_cached("SELECT is_list, data FROM contents WHERE hash = ?")?
            .query_row([hash.0], |row| row.try_into())
            .optional()?
            .ok_or(Error::Gone)?;
        let mut whole = data;
        if is_list {
            for piece in std::mem::take(&mut whole).as_chunks().0 {
                whole.extend(self.get(Hash(*piece))?);
            }
        }
        if self.hash(&whole) != hash {
            return Err(io::Error::other("the saved content is damaged").into());
        }
        Ok(whole)
    }

    /// Marks content as used today, which keeps it from being collected. Says whether it is there.
    pub fn keep(&self, hash: Hash) -> Result<bool> {
        let query = "SELECT day, iif(is_list, data, x'') FROM contents WHERE hash = ?";
        let found: Option<(i64, Vec<u8>)> =
            self.db.prepare_cached(query)?.query_row([hash.0], |row| row.try_into()).optional()?;
        let Some((day, pieces)) = found else { return Ok(false) };
        if day < today() {
            for piece in pieces.as_chunks().0 {
                self.keep(Hash(*piece))?;
            }
            let mut update =
                self.db.prepare_cached("UPDATE contents SET day = ? WHERE hash = ?")?;
            update.execute(params![today(), hash.0])?;
        }
        Ok(true)
    }

    pub fn put_value(&self, value: &impl Serialize) -> Result<Hash> {
        Ok(self.put(&postcard::to_stdvec(value)?)?.0)
    }

    pub fn get_value<T: DeserializeOwned>(&self, hash: Hash) -> Result<T> {
        Ok(postcard::from_bytes(&self.get(hash)?)?)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join("holders").join(&self.holder));
    }
}

/// Since 1970, as the store keeps times.
pub(crate) fn micros(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

pub(crate) fn now() -> i64 {
    micros(SystemTime::now())
}

fn today() -> i64 {
    now() / DAY_MICROS
}

/// Returns the key of the store's hashes.
fn set_up(db: &Connection) -> Result<[u8; 32]> {
    db.busy_timeout(PATIENCE)?;
    if db.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? == 0 {
        // An empty store is not worth waiting for the disk.
        db.execute_batch(
            "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL",
        )?;
        db.execute_batch(&format!("PRAGMA synchronous = NORMAL; BEGIN; {SCHEMA} COMMIT"))?;
    }
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1048576")?;
    Ok(db.query_row("SELECT key FROM secret", [], |row| row.get(0))?)
}
