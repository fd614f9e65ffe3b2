//! Locks on files, which hold among daemons and which the kernel frees after a crash.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::{Duration, SystemTime},
};

use agentd_protocol::disk::{append_privately, create_private_folder};

use crate::{Result, unwritable};

const POLL: Duration = Duration::from_millis(20);

/// Dropping it frees the lock.
pub struct Lock(File);

#[derive(Clone, Copy)]
pub(crate) enum Access {
    Shared,
    Sole,
}

impl Lock {
    /// `None` while someone else has it.
    pub(crate) fn try_take(path: &Path, access: Access) -> Result<Option<Self>> {
        let file = open(path)?;
        let taken = match access {
            Access::Shared => file.try_lock_shared(),
            Access::Sole => file.try_lock(),
        };
        match taken {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(unwritable(path)(error)),
        }
    }

    /// It polls, so that the wait ends when the future is dropped.
    pub(crate) async fn take(path: &Path, access: Access) -> Result<Self> {
        loop {
            if let Some(lock) = Self::try_take(path, access)? {
                return Ok(lock);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// For a lock that nobody holds for long. It belongs on a blocking thread.
    pub(crate) fn take_briefly(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().map_err(unwritable(path))?;
        Ok(Self(file))
    }

    /// The time of a worktree's lock says when the worktree was last used.
    pub fn touch(&self) {
        let _ = self.0.set_modified(SystemTime::now());
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }
}

fn open(path: &Path) -> Result<File> {
    create_private_folder(path.parent().unwrap_or(path)).map_err(unwritable(path))?;
    append_privately(path).map_err(unwritable(path))
}
