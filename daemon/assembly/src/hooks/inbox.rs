//! Keeps a session's item in the inbox up to date. Subagents and sessions with no file have none.

use std::{path::PathBuf, sync::Arc};

use agentd_agent::Run;
use agentd_platform::blocking;
use agentd_protocol::*;
use agentd_runtime::Options;
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    inbox::{Inbox, RunMark},
    session::{Session, WeakSession},
};

pub struct InboxEntry {
    session: WeakSession,
    run: Mutex<Option<MarkedRun>>,
}

struct MarkedRun {
    session_id: String,
    file: PathBuf,
    cwd: PathBuf,
    _mark: Option<RunMark>,
}

impl InboxEntry {
    pub fn new(session: WeakSession) -> Self {
        Self { session, run: Mutex::default() }
    }

    fn inbox(&self) -> Option<Arc<Inbox>> {
        Some(self.session.services.upgrade()?.inbox.clone())
    }
}

#[async_trait]
impl agentd_runtime::SessionHook for InboxEntry {
    async fn before_open(&self, _: &Run) -> Result<(), Error> {
        self.run.lock().take();
        let session = self.session.get()?;
        let Some(run) = unmarked(&session).await else { return Ok(()) };
        let inbox = session.services.inbox.clone();
        let mark = move || {
            Ok(MarkedRun { _mark: inbox.run_begins(&run.session_id, &run.file, &run.cwd), ..run })
        };
        let run = blocking(mark).await?;
        *self.run.lock() = Some(run);
        Ok(())
    }

    async fn after_run(&self, end: &RunEnd) {
        let run = self.run.lock().take();
        let Ok(session) = self.session.get() else { return };
        let has_checked = end.receipt.as_ref().is_some_and(|receipt| !receipt.checks.is_empty());
        // Neither `/verify` nor a prompt with attempts opens a run.
        let is_news = has_checked || !end.attempts.is_empty();
        let run = if run.is_none() && is_news { unmarked(&session).await } else { run };
        let Some(run) = run else { return };
        let is_seen = session.handle.is_attended();
        let inbox = session.services.inbox.clone();
        let end = end.clone();
        let _ = blocking(move || {
            if end.receipt.as_ref().is_some_and(|receipt| receipt.file_count > 0) {
                inbox.has_work(&run.session_id, Some(&run.file), &run.cwd);
            }
            // An extension's command that went well says nothing of the work before it.
            if end.turns > 0 || has_checked || end.outcome != Outcome::Done {
                inbox.run_ended(&run.session_id, &run.file, &end, is_seen);
            }
            Ok(())
        })
        .await;
    }

    fn status_changed(&self, state: &SessionState, _: &Options) {
        if let Some(inbox) = self.inbox()
            && inbox.may_be_watched()
        {
            let session_id = state.session_id.clone();
            tokio::task::spawn_blocking(move || inbox.refresh(&session_id));
        }
    }

    /// For a run whose prompt was refused.
    fn became_idle(&self) {
        self.run.lock().take();
    }
}

/// `None` for a session that has no item.
async fn unmarked(session: &Session) -> Option<MarkedRun> {
    let view = session.handle.view().await.ok().filter(|view| !view.is_subagent)?;
    let Opened { session_id, cwd, path, .. } = view.about;
    Some(MarkedRun { session_id, file: path?, cwd, _mark: None })
}
