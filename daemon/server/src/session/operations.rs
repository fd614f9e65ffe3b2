//! Work on a session that is not a run: compacting by hand, and the user's own shell commands.

use std::{panic::AssertUnwindSafe, sync::Arc};

use agentd_agent::Run;
use agentd_harness::Masking;
use agentd_protocol::*;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{Handle, Session};
use crate::{assemble::Basis, blocking, shutting_down};

/// The `callId` of the live output of a command of the user's.
const SHELL_CALL: &str = "shell";

impl Handle {
    /// Gives `work` the session to itself: it reads as `working`, prompts wait, and an abort
    /// cancels. It runs in a task of its own, so it ends in order even if its caller has gone.
    pub(super) async fn operate<T, F>(
        &self,
        work: impl FnOnce(Basis, Run) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let handle = self.clone();
        let spawn = move |session: &mut Session| {
            let (basis, cancel) = (session.basis()?, session.begin_operation()?);
            Ok(tokio::spawn(async move {
                let run = Run::new(String::new(), Arc::new(handle.clone()), cancel);
                let outcome =
                    AssertUnwindSafe(async { work(basis, run).await }).catch_unwind().await;
                let synced = handle.sync().await;
                let _ = handle.call(Session::finish_operation).await;
                outcome.ok().map(|outcome| synced.and(outcome))
            }))
        };
        let outcome = self.call(spawn).await?.await.ok().flatten();
        outcome.unwrap_or_else(|| {
            Err(Error::new(ErrorKind::Internal, "that hit a bug; see the daemon's log"))
        })
    }

    pub async fn compact(&self, params: CompactParams) -> Result<Compacted, Error> {
        self.operate(|basis, run| async move {
            blocking(move || basis.compactor()).await?.manually(&run, &params).await
        })
        .await
    }

    pub async fn shell(
        &self,
        ShellParams { command, hidden, .. }: ShellParams,
    ) -> Result<ShellRan, Error> {
        if command.trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidParams, "the command is empty"));
        }
        let begin = |session: &mut Session| Ok((session.basis()?, session.shells.clone()));
        let (basis, cancel) = self.call(begin).await?;
        // While the lock is held, no session's restore can change the files under the command.
        let lock = |basis: &Basis| basis.checkpoints().and_then(|store| store.share()).ok();
        let ((workspace, secrets), _lock) =
            blocking(move || Ok((basis.for_shell()?, lock(&basis)))).await?;
        let show = |text| {
            self.send(|session| {
                session.emit(Event::ToolOutput { call_id: SHELL_CALL.into(), text })
            })
        };
        let ran = workspace.user_command(command, &cancel, &show).await;
        let mut execution = ran.map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
        execution.exclude_from_context = hidden.then_some(true);
        Masking(secrets).mask_execution(&mut execution).await;
        let entry = Message::BashExecution(execution.clone()).into();
        let held = self.call(|session| session.record_shell(entry)).await?;
        Ok(ShellRan { execution, held })
    }
}

impl Session {
    pub(super) fn ensure_idle(&self) -> Result<(), Error> {
        match (self.stopping, self.runs.is_active()) {
            (true, _) => Err(shutting_down()),
            (_, true) => {
                Err(Error::new(ErrorKind::Busy, "the session is working; wait for it, or abort it"))
            }
            (_, false) => Ok(()),
        }
    }

    fn begin_operation(&mut self) -> Result<CancellationToken, Error> {
        self.ensure_idle()?;
        let cancel = self.runs.operation.insert(CancellationToken::new()).clone();
        self.refresh_status();
        Ok(cancel)
    }

    fn finish_operation(&mut self) -> Result<(), Error> {
        self.runs.operation = None;
        self.move_on(None);
        Ok(())
    }

    /// In mid-turn the entry would come between a call and its result, so it is held.
    fn record_shell(&mut self, entry: EntryBody) -> Result<bool, Error> {
        if self.runs.is_active() {
            self.held.push(entry);
            return Ok(true);
        }
        self.append(vec![entry]).map(|()| false)
    }

    pub(super) fn store_held(&mut self) -> Result<(), Error> {
        self.append(self.held.clone())?;
        self.held.clear();
        Ok(())
    }
}
