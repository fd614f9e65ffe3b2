//! A temporary worktree for a subagent that has a copy of the files to itself.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use agentd_platform::blocking;
use agentd_protocol::{Error, ErrorKind};
use agentd_workspace::Change;
use agentd_worktrees::{Lock, Purpose, Request, Worktree};

use super::worktrees::toolkit;
use crate::scope::SessionScope;

/// The subagent's commands and servers end a moment after its run.
const REMOVAL_TRIES: u32 = 30;
const REMOVAL_WAIT: Duration = Duration::from_millis(100);

pub struct ProjectCopy {
    /// The parent's.
    scope: SessionScope,
    pub worktree: Worktree,
    /// The parent's folder, within the copy.
    pub cwd: PathBuf,
    _lock: Lock,
}

impl ProjectCopy {
    /// Of the parent's files as they are.
    pub async fn make(scope: &SessionScope) -> Result<Self, Error> {
        let parent = scope.clone();
        let (places, is_kept) = blocking(move || {
            Ok((parent.places(), parent.ledger(&parent.config().usable()?.settings).is_kept()))
        })
        .await?;
        if !is_kept {
            let problem = "a copy's changes come back through the ledger, and this session keeps \
                           none: it has no file, or checkpoints.enabled is false";
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        let request = Request {
            source: places.project.clone(),
            name: None,
            target: None,
            with_changes: true,
            purpose: Purpose::Temporary,
        };
        let worktrees = scope.services.homes.worktrees();
        let (worktree, lock) = worktrees.create(request, &toolkit(scope)).await?;
        let below = places.cwd.strip_prefix(&places.project).unwrap_or("".as_ref());
        let cwd: PathBuf = worktree.folder.iter().chain(below).collect();
        let _ = std::fs::create_dir_all(&cwd);
        Ok(Self { scope: scope.clone(), worktree, cwd, _lock: lock })
    }

    /// Unless all of its work is among these changes of the ledger's, that stays on its branch.
    /// Returns where the work is then, as in "on the branch agentd/w1".
    pub async fn remove(self, saved: &[Change]) -> String {
        let Self { scope, mut worktree, _lock, .. } = self;
        drop(_lock);
        let saved = saved.iter().filter(|change| change.is_of_a_file() && change.is_saved());
        let saved: BTreeSet<_> = saved.map(|change| change.path.clone()).collect();
        let toolkit = toolkit(&scope);
        for _ in 0..REMOVAL_TRIES {
            let removal = async {
                let _lock = worktree.take().await?;
                worktree.remove(&toolkit, &saved).await
            };
            match removal.await {
                Err(error) if error.is(ErrorKind::Busy) => tokio::time::sleep(REMOVAL_WAIT).await,
                Err(error) => {
                    tracing::warn!("{error}");
                    break;
                }
                Ok(()) => break,
            }
        }
        worktree.whereabouts()
    }
}
