//! The inbox's files, which all daemons of a home share. It belongs on a blocking thread.
//!
//! A session has one file, in `new` while the user has something to see or to land, and else in `seen`. During a
//! run it also has one in `running`, which its daemon keeps locked. One that is not locked tells of a crash.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use agentd_protocol::{
    CheckRun, Outcome, Receipt, SessionConflict,
    disk::create_private_folder,
    json::{encode, is_default},
    now_ms,
    socket::digest,
};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const VERSION: u32 = 1;
const NEW: &str = "new";
const SEEN: &str = "seen";
const RUNNING: &str = "running";
const INTERRUPTED: &str = "the daemon died during the run; a new prompt goes on from there";

pub struct InboxStore {
    pub folder: PathBuf,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Stored {
    pub version: u32,
    pub session_id: String,
    pub file: PathBuf,
    pub updated: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<End>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_new_end: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<SessionConflict>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_new_conflict: bool,
    /// The worktree in which it has left work to land. Only a worktree's latest session has that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlanded_in: Option<PathBuf>,
    /// The user does not want to be reminded of that work.
    #[serde(skip_serializing_if = "is_default")]
    pub is_dismissed: bool,
}

/// How a session's last run ended.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct End {
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "is_default")]
    pub was_interrupted: bool,
    pub verified: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
}

/// Says that a run is going on, until it is dropped.
pub struct RunMark {
    path: PathBuf,
    _lock: File,
}

impl InboxStore {
    pub fn key_of(session_id: &str) -> OsString {
        format!("{:016x}.json", digest(session_id.as_ref())).into()
    }

    /// Those of the sessions that may have an item.
    pub fn keys(&self) -> BTreeSet<OsString> {
        let files =
            [NEW, RUNNING].into_iter().flat_map(|place| fs::read_dir(self.folder.join(place)));
        let names = files.flatten().flatten().map(|entry| entry.file_name());
        names.filter(|name| Path::new(name).extension().is_some_and(|it| it == "json")).collect()
    }

    /// Also says whether a run is going on. A run that a crash cut short is its end.
    pub fn read(&self, key: &OsString) -> (Option<Stored>, bool) {
        let stored = self.read_in(NEW, key).or_else(|| self.read_in(SEEN, key));
        let Ok(mark) = File::open(self.path(RUNNING, key)) else { return (stored, false) };
        if mark.try_lock_shared().is_err() {
            let begun = || Some(Stored { unlanded_in: None, ..self.read_in(RUNNING, key)? });
            return (stored.or_else(begun), true);
        }
        // A run that ends removes its mark before it frees the lock.
        let Some(begun) = self.read_in(RUNNING, key) else {
            return (self.read_in(NEW, key).or_else(|| self.read_in(SEEN, key)), false);
        };

        let end = End {
            outcome: Outcome::Failed,
            was_interrupted: true,
            error: Some(INTERRUPTED.into()),
            ..End::default()
        };
        let unlanded_in = begun.unlanded_in.clone();
        let stored = stored.unwrap_or(begun);
        (Some(Stored { end: Some(end), has_new_end: true, unlanded_in, ..stored }), false)
    }

    /// `file` is given for a session that may have no entry yet.
    pub fn change(
        &self,
        session_id: &str,
        file: Option<&Path>,
        change: impl FnOnce(&mut Stored),
    ) -> io::Result<()> {
        let key = Self::key_of(session_id);
        let (known, is_running) = self.read(&key);
        let mut stored = match (known.clone(), file) {
            (Some(stored), _) => stored,
            (None, Some(file)) => Stored::of(session_id, file),
            (None, None) => return Ok(()),
        };
        if let Some(file) = file {
            stored.file = file.into();
        }
        change(&mut stored);
        if Some(&stored) == known.as_ref() {
            return Ok(());
        }
        let is_new = stored.has_new_end || stored.has_new_conflict || stored.unlanded_in.is_some();
        if !is_new && let Some(end) = &mut stored.end {
            end.text.clear();
            end.receipt = None;
        }
        let (place, other) = if is_new { (NEW, SEEN) } else { (SEEN, NEW) };
        self.draft(place, &stored)?.persist(self.path(place, &key))?;
        let _ = fs::remove_file(self.path(other, &key));
        if !is_running {
            let _ = fs::remove_file(self.path(RUNNING, &key));
        }
        Ok(())
    }

    /// After a crash, the session's `worktree` counts as having work to land.
    pub fn mark_run(
        &self,
        session_id: &str,
        file: &Path,
        worktree: Option<PathBuf>,
    ) -> io::Result<RunMark> {
        let key = Self::key_of(session_id);
        // The mark that this one replaces may be all that tells of a crash, and this run may be refused.
        if let (Some(stored), false) = self.read(&key)
            && self.path(RUNNING, &key).exists()
        {
            self.draft(NEW, &stored)?.persist(self.path(NEW, &key))?;
        }
        let begun = Stored { unlanded_in: worktree, ..Stored::of(session_id, file) };
        let draft = self.draft(RUNNING, &begun)?;
        draft.as_file().lock()?;
        let path = self.path(RUNNING, &key);
        Ok(RunMark { _lock: draft.persist(&path)?, path })
    }

    pub fn forget(&self, key: &OsString) {
        for place in [NEW, SEEN, RUNNING] {
            let _ = fs::remove_file(self.path(place, key));
        }
    }

    fn draft(&self, place: &str, stored: &Stored) -> io::Result<NamedTempFile> {
        let folder = self.folder.join(place);
        create_private_folder(&folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(encode(stored).as_bytes())?;
        Ok(draft)
    }

    fn read_in(&self, place: &str, key: &OsString) -> Option<Stored> {
        let stored: Stored = serde_json::from_slice(&fs::read(self.path(place, key)).ok()?).ok()?;
        (stored.version == VERSION).then_some(stored)
    }

    fn path(&self, place: &str, key: &OsString) -> PathBuf {
        self.folder.join(place).join(key)
    }
}

impl Stored {
    fn of(session_id: &str, file: &Path) -> Self {
        Self {
            version: VERSION,
            session_id: session_id.into(),
            file: file.into(),
            updated: now_ms(),
            ..Self::default()
        }
    }
}

impl End {
    /// For when the run's checks no longer speak for the files. `why_none` stands in if no later ones do.
    pub fn withdraw_verdict(&mut self, why_none: &str, later: Vec<CheckRun>) {
        self.verified = false;
        if let Some(receipt) = &mut self.receipt {
            receipt.unchecked = later.is_empty().then(|| why_none.into());
            receipt.checks = later;
        }
    }
}

impl Drop for RunMark {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
