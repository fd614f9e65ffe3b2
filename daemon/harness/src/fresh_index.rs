//! Keeps git working where a `deny` rule names a tracked file, as `.env.*` does `.env.example`.
//!
//! Git reads a file to be sure of it if its times are not those in the index, or are of the same
//! second as the index. The sandbox refuses that, and `git diff` and `git add` then fail as a whole.
//! So the index is brought up to date between turns, from outside.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use agentd_agent::{Hook, Run, Stop};
use agentd_platform::blocking;
use agentd_protocol::git_folders;
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::gate::Judge;

/// A second, and the step of the clock that files go by.
const SETTLING: Duration = Duration::from_millis(1020);

/// Each file with the time at which it was written.
type Times = Vec<(PathBuf, Option<SystemTime>)>;

#[derive(Clone)]
pub struct FreshIndex {
    judge: Arc<Judge>,
    is_denied: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// The index and the denied files in it, as they were at the last look.
    seen: Arc<Mutex<Times>>,
}

impl FreshIndex {
    /// `None` if nothing keeps commands from reading a file.
    pub fn new(judge: &Arc<Judge>) -> Option<Self> {
        judge.sandbox.working.as_ref()?;
        let is_denied = Arc::new(judge.rules.unreadable(&judge.places)?);
        Some(Self { judge: judge.clone(), is_denied, seen: Arc::default() })
    }

    fn refresh_if_due(&self) {
        let Some(git_folder) = git_folders::own(&self.judge.places.project) else { return };
        let mut seen = self.seen.lock();
        if !seen.is_empty() && seen.iter().all(|(path, time)| written_at(path) == *time) {
            return;
        }
        let tracked = self.judge.ledger.tracked().into_iter();
        *seen = tracked.filter(|path| (self.is_denied)(path)).map(timed).collect();
        if let Some(newest) = seen.iter().filter_map(|(_, time)| *time).max() {
            std::thread::sleep(SETTLING.saturating_sub(newest.elapsed().unwrap_or_default()));
            self.judge.ledger.refresh_index();
        }
        seen.push(timed(git_folder.join("index")));
    }
}

#[async_trait]
impl Hook for FreshIndex {
    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        let own = self.clone();
        let refresh = move || {
            own.refresh_if_due();
            Ok(())
        };
        Ok(blocking(refresh).await?)
    }
}

fn timed(path: PathBuf) -> (PathBuf, Option<SystemTime>) {
    let time = written_at(&path);
    (path, time)
}

fn written_at(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
