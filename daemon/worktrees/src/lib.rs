//! Git worktrees under the daemon's home: making one ready to work, landing its work on a branch, and
//! removing it with nothing lost.
//!
//! It knows no model and runs no check, and a session is only an id to it. Git runs in a sandbox
//! wherever it reads or writes files that an agent may have written.

mod aside;
mod checkout;
mod committing;
mod creating;
mod environment;
mod git;
mod includes;
mod landing;
mod leaks;
mod locks;
mod loose;
mod open;
mod pull_request;
mod record;
mod removing;
mod repository;
mod store;
mod submodules;
mod target;
mod undoing;

use std::{io, num::NonZeroU32, path::Path, time::Duration};

use agentd_protocol::{Error, ErrorKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    committing::Terms,
    creating::{Purpose, Request},
    git::{CommandTerms, Env, Provenance, Toolkit},
    landing::{Candidate, Proposal},
    locks::Lock,
    open::{DirtyFiles, OpenWorktree},
    record::{Owner, Worktree},
    store::Worktrees,
    undoing::Undoing,
};

/// Unknown keys are refused, because a misspelt `setup` would leave worktrees unready.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[schemars(rename = "WorktreeSettings")]
pub struct Settings {
    /// Runs in the root of each new worktree, in the sandbox, before its first run.
    pub setup: Option<String>,
    pub setup_timeout_ms: u32,
    /// A worktree that nothing has used for this long is saved on its branch and removed.
    pub keep_days: NonZeroU32,
}

impl Settings {
    pub fn lifetime(&self) -> Duration {
        Duration::from_secs(u64::from(self.keep_days.get()) * 24 * 3600)
    }
}

impl Default for Settings {
    fn default() -> Self {
        const WEEK: NonZeroU32 = NonZeroU32::new(7).unwrap();
        Self { setup: None, setup_timeout_ms: 600_000, keep_days: WEEK }
    }
}

/// Beside a repository's worktrees: a file for each that says what its sessions have changed.
const TOUCHED: &str = ".touched";

type Result<T, E = Error> = std::result::Result<T, E>;

fn failed(problem: impl ToString) -> Error {
    Error::new(ErrorKind::Failed, problem)
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let problem = format!(
            "cannot write {}: {error}. Check the disk's free space and permissions",
            path.display()
        );
        Error::new(ErrorKind::Storage, problem)
    }
}
