//! The ledger: which call changed which file, with the content before and after, and the way back.
//!
//! It knows no session and no model. An owner is only a name. Everything here waits for the disk,
//! so it belongs on a blocking thread.

mod attribution;
mod calls;
mod change;
mod checkpoints;
mod collect;
pub mod disk;
mod earlier;
mod git;
mod handover;
mod hunks;
mod ledger;
mod marks;
mod merge;
mod neighbours;
mod options;
mod origins;
mod patch;
mod project;
mod recording;
mod recovery;
mod restore;
mod rules;
mod store;
mod targets;
mod timeline;
mod tree;

use std::{io, path::PathBuf};

use agentd_protocol::ErrorKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    calls::{Caller, Claim},
    change::{Change, Content, File, Hash, Origin, Step, Version, net, overall},
    checkpoints::Checkpoints,
    earlier::Listing,
    hunks::follow_line,
    ledger::{Ledger, Ledgers},
    marks::Mark,
    options::Options,
    origins::secrets,
    patch::Patch,
    project::Project,
    recording::{Exact, Pulse, Recorded, Recording},
    restore::{Applied, Restore},
    targets::{Loss, Target, losses},
};

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Checkpoints")]
pub struct Settings {
    pub enabled: bool,
    pub max_file_bytes: u64,
    max_files: usize,
    max_total_bytes: u64,
    keep_days: u32,
    keep_count: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the ledger failed: {0}")]
    Io(#[from] io::Error),
    #[error("the ledger's store failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error(
        "the ledger's store {folder} failed: {source}. Check the disk's free space and permissions; \
         if the store is damaged, delete it to start afresh"
    )]
    Store { folder: PathBuf, source: rusqlite::Error },
    #[error("the ledger's store is damaged: {0}")]
    Damaged(#[from] postcard::Error),
    #[error(
        "those changes are not in this project's ledger: they were made elsewhere, or are older \
         than checkpoints.keepDays or keepCount. `session goto` without --files moves the \
         conversation alone"
    )]
    Gone,
    #[error("{0}")]
    Limit(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for agentd_protocol::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Io(_) | Error::Database(_) | Error::Store { .. } | Error::Damaged(_) => {
                ErrorKind::Failed
            }
            Error::Gone => ErrorKind::NotFound,
            Error::Limit(_) => ErrorKind::Limit,
        };
        Self::new(kind, error)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            max_file_bytes: 10 << 20,
            max_files: 200_000,
            max_total_bytes: 2 << 30,
            keep_days: 30,
            keep_count: 2000,
        }
    }
}
