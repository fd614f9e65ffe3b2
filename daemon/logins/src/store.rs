//! One login's file, `logins/NAME.json` in the home. Any number of daemons may share it.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use agentd_protocol::disk::{self, PRIVATE_MODE};
use agentd_secrets::files::LOGINS;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const VERSION: u64 = 1;
/// Longer than a request for a token may take.
const LOCK_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone)]
pub struct Slot(PathBuf);

impl Slot {
    pub fn new(home: &Path, name: &str) -> Self {
        Self(home.join(LOGINS).join(format!("{name}.json")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, String> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| self.problem("read", &error))?,
        };
        let damaged = |_| format!("{} is damaged; delete it and log in again", self.0.display());
        let stored: Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        if stored["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(format!("{} is from a later agentd; upgrade", self.0.display()));
        }
        serde_json::from_value(stored).map(Some).map_err(damaged)
    }

    pub fn save(&self, login: &impl Serialize) -> Result<(), String> {
        let mut stored = agentd_protocol::json::to_value(login);
        stored["version"] = VERSION.into();
        let saved = self
            .make_folder()
            .and_then(|()| disk::replace(&self.0, PRIVATE_MODE, &format!("{stored:#}\n")));
        saved.map_err(|error| self.problem("write", &error))
    }

    /// Says whether there was one.
    pub fn remove(&self) -> Result<bool, String> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| self.problem("delete", &error)),
        }
    }

    /// Held from reading a refresh token until its successor is saved, as each works only once.
    pub async fn lock(&self) -> Result<File, String> {
        let opened = self
            .make_folder()
            .and_then(|()| disk::append_privately(&self.0.with_extension("lock")));
        let file = opened.map_err(|error| self.problem("lock", &error))?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                Err(error) => return Err(self.problem("lock", &error.into())),
            }
        }
    }

    fn make_folder(&self) -> io::Result<()> {
        disk::create_private_folder(self.0.parent().unwrap_or(&self.0))
    }

    fn problem(&self, action: &str, error: &io::Error) -> String {
        format!("cannot {action} {}: {error}", self.0.display())
    }
}
