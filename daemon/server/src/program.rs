//! The file that the daemon was started from, by which it knows of an upgrade.

use std::{path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Program {
    pub path: PathBuf,
    /// The size and the time of what was there.
    stamp: Option<(u64, SystemTime)>,
}

impl Program {
    pub fn running() -> Self {
        Self::at(std::env::current_exe().unwrap_or_default())
    }

    pub fn at(path: PathBuf) -> Self {
        let stamp = path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
        Self { path, stamp }
    }

    pub fn is_replaced(&self) -> bool {
        Self::at(self.path.clone()).stamp.is_some_and(|now| Some(now) != self.stamp)
    }
}
