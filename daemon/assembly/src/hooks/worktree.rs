//! Gets a session's worktree ready for each run, and holds it for as long as that goes on.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use agentd_agent::Run;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_worktrees::{Lock, Owner};
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{agent::worktrees, scope::SessionScope, session::WeakSession};

const SUGGESTION: &str = "another session is working in this checkout, so the two may get in each \
other's way; `--worktree` gives a new session a copy of its own";

/// It comes ahead of all that needs the session's folder.
pub struct EnterWorktree {
    session: WeakSession,
    lock: Mutex<Option<Arc<Lock>>>,
    has_suggested: AtomicBool,
}

/// It comes after the decision on trust, which says whether the project has a set-up command.
pub struct SetUpWorktree(pub WeakSession);

impl EnterWorktree {
    pub fn new(session: WeakSession) -> Self {
        Self { session, lock: Mutex::default(), has_suggested: false.into() }
    }

    fn leave(&self) {
        if let Some(lock) = self.lock.lock().take() {
            lock.touch();
        }
    }
}

#[async_trait]
impl agentd_runtime::SessionHook for EnterWorktree {
    async fn before_open(&self, run: &Run) -> Result<(), Error> {
        let session = self.session.get()?;
        let scope = session.scope().await?;
        let Some(mut worktree) = scope.worktree() else {
            self.has_suggested.fetch_or(run.is_resumed, Relaxed);
            if !self.has_suggested.load(Relaxed) && shares_checkout(scope).await? {
                self.has_suggested.store(true, Relaxed);
                run.notice(Level::Info, SUGGESTION.into());
            }
            return Ok(());
        };
        let lock = match worktree.try_share()? {
            Some(lock) => lock,
            None => {
                session.handle.store_first_prompt().await?;
                run.notice(Level::Info, "waiting for the landing of this worktree".into());
                worktree.share().await?
            }
        };
        lock.touch();
        let lock = Arc::new(lock);
        *self.lock.lock() = Some(lock.clone());
        worktree.reload().await?;
        if !worktree.is_whole() || !scope.cwd().is_dir() {
            let log = run.host.log().await?;
            let scope = scope.clone();
            // In a task of its own, so that an abort leaves no git at work behind the lock.
            let opening = task::spawn(async move {
                let _lock = lock;
                worktrees::open(&scope, &log, worktree).await
            });
            let crashed = |crash| Error::new(ErrorKind::Internal, crash);
            worktree = opening.await.map_err(crashed)??.worktree;
        }
        if let Some(file) = scope.file()
            && (!scope.view.is_subagent || worktree.owner().is_none())
        {
            worktree.set_owner(Owner { session_id: scope.id().into(), file: file.into() }).await?;
        }
        Ok(())
    }

    async fn after_run(&self, _: &RunEnd) {
        self.leave();
    }

    fn became_idle(&self) {
        self.leave();
    }
}

#[async_trait]
impl agentd_runtime::SessionHook for SetUpWorktree {
    async fn before_open(&self, run: &Run) -> Result<(), Error> {
        let session = self.0.get()?;
        let scope = session.scope().await?;
        let Some(mut worktree) = scope.worktree() else { return Ok(()) };
        if !run.is_resumed && worktrees::due_setup(&scope, &worktree).await?.is_some() {
            session.handle.store_first_prompt().await?;
            let mut open = worktrees::open(&scope, &run.host.log().await?, worktree).await?;
            worktrees::set_up(&scope, &mut open, run).await?;
            worktree = open.worktree;
        }
        worktree.note_use().await
    }
}

/// Whether another session that the user started is working in the same git checkout.
async fn shares_checkout(scope: SessionScope) -> Result<bool, Error> {
    let mut others = scope.services.sessions.feed.working();
    others.retain(|other| other.session_id != scope.id() && other.parent_id.is_none());
    if others.is_empty() || scope.view.is_subagent {
        return Ok(false);
    }
    blocking(move || {
        let project = scope.places().project;
        let is_beside = |other: &SessionState| {
            other.cwd.ancestors().find(|folder| folder.join(".git").exists()) == Some(&project)
        };
        Ok(others.iter().any(is_beside))
    })
    .await
}
