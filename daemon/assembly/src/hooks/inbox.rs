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
    session::WeakSession,
};

pub struct InboxEntry {
    session: WeakSession,
    run: Mutex<Option<MarkedRun>>,
}

struct MarkedRun {
    session_id: String,
    file: PathBuf,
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
        let view = session.handle.view().await?;
        let Opened { session_id, path: Some(file), .. } = view.about else { return Ok(()) };
        if view.is_subagent {
            return Ok(());
        }
        let inbox = session.services.inbox.clone();
        let mark =
            move || Ok(MarkedRun { _mark: inbox.run_begins(&session_id, &file), session_id, file });
        let run = blocking(mark).await?;
        *self.run.lock() = Some(run);
        Ok(())
    }

    async fn after_run(&self, end: &RunEnd) {
        let run = self.run.lock().take();
        let (Some(run), Ok(session)) = (run, self.session.get()) else { return };
        let is_seen = session.handle.is_attended();
        let inbox = session.services.inbox.clone();
        let end = end.clone();
        let _ = blocking(move || {
            // An extension's command that went well says nothing of the work before it.
            if end.turns > 0 || end.outcome != Outcome::Done {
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
