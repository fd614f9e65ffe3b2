//! Keeps git working where a `deny` rule names a tracked file, as `.env.*` does `.env.example`.
//!
//! Git reads a file to be sure of it if its times are not those in the index, or are of the same
//! second as the index. The sandbox refuses that, and `git diff` and `git add` then fail as a whole.
//! So the index is brought up to date between turns, where git may read the file.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use agentd_agent::{Hook, Run, Stop};
use agentd_platform::blocking;
use agentd_protocol::git_folders;
use agentd_shell::Repository;
use agentd_tools::{FixedWarden, Workspace};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::gate::Judge;

const REFRESH: &str = "git -c core.fsmonitor=false update-index -q --ignore-submodules --refresh";
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A second, and the step of the clock that files go by.
const SETTLING: Duration = Duration::from_millis(1020);

#[derive(Clone)]
pub struct FreshIndex {
    judge: Arc<Judge>,
    is_denied: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    workspace: Arc<Workspace>,
    /// When the index that was last seen to was written.
    seen: Arc<Mutex<Option<SystemTime>>>,
}

impl FreshIndex {
    /// `None` if no rule keeps commands from reading a file.
    pub fn new(judge: &Arc<Judge>, workspace: &Workspace) -> Option<Self> {
        let warden = Arc::new(FixedWarden(Some(judge.sandbox.merging.clone()?)));
        Some(Self {
            is_denied: Arc::new(judge.rules.unreadable(&judge.places)?),
            judge: judge.clone(),
            workspace: Arc::new(Workspace { warden, ..workspace.clone() }),
            seen: Arc::default(),
        })
    }

    /// How long to wait before a refresh, if one is due.
    fn due_in(&self) -> Option<Duration> {
        let project = &self.judge.places.project;
        let written = written_at(&git_folders::own(project)?.join("index"))?;
        if self.seen.lock().replace(written) == Some(written) {
            return None;
        }
        // A filter of the repository's would get to read the file too.
        if Repository::around(project)?.names_a_program() {
            return None;
        }
        let tracked = self.judge.ledger.tracked();
        let denied = tracked.iter().filter(|path| (self.is_denied)(path));
        let newest = denied.filter_map(|path| written_at(path)).max()?;
        Some(SETTLING.saturating_sub(newest.elapsed().unwrap_or_default()))
    }
}

#[async_trait]
impl Hook for FreshIndex {
    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        let own = self.clone();
        let Some(wait) = blocking(move || Ok(own.due_in())).await? else { return Ok(()) };
        tokio::time::sleep(wait).await;
        // An abort drops this future, and a git that is killed leaves its lock behind.
        let workspace = self.workspace.clone();
        let refresh = tokio::spawn(async move {
            let never = CancellationToken::new();
            workspace.user_command(REFRESH.into(), Some(TIME_LIMIT), &never, &|_| {}).await
        });
        // If it fails, the model's own git says what is wrong.
        let _ = refresh.await;
        Ok(())
    }
}

fn written_at(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
