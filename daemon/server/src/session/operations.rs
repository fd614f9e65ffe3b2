//! Work on a session that is not a run: compacting by hand, and the user's own shell commands.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use agentd_agent::{Log, Run};
use agentd_harness::{
    Masking,
    ledger::{Intent, Running, StepRecord, claim_of_a_check},
};
use agentd_protocol::*;
use agentd_workspace::Claim;
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Handle, Session, runs::new_id};
use crate::{
    assemble::{Basis, Guards},
    blocking, shutting_down,
};

/// The `callId` of the live output of a command of the user's.
const SHELL_CALL: &str = "shell";

impl Handle {
    /// Gives `work` the session to itself: it reads as `working`, prompts wait, and an abort
    /// cancels. It runs in a task of its own, so it ends in order even if its caller has gone.
    pub(super) async fn operate<T, F>(
        &self,
        work: impl FnOnce(Basis, Arc<Run>) -> F + Send + 'static,
    ) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        self.spawn_operation(None, work).await?.await.unwrap_or_else(|_| Err(hit_a_bug()))
    }

    /// An operation that frontends see as a run. Returns once it has started.
    pub(super) async fn errand<F>(
        &self,
        work: impl FnOnce(Basis, Arc<Run>) -> F + Send + 'static,
    ) -> Result<Accepted, Error>
    where
        F: Future<Output = Result<(), Error>> + Send,
    {
        let run_id = new_id();
        self.spawn_operation(Some(run_id.clone()), work).await.map(|_| Accepted {
            prompt_id: String::new(),
            run_id,
            queued: false,
            output: None,
        })
    }

    async fn spawn_operation<T, F>(
        &self,
        run_id: Option<String>,
        work: impl FnOnce(Basis, Arc<Run>) -> F + Send + 'static,
    ) -> Result<JoinHandle<Result<T, Error>>, Error>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send,
    {
        let handle = self.clone();
        self.call(move |session| {
            let (basis, cancel) = (session.basis()?, session.begin_operation(run_id.clone())?);
            Ok(tokio::spawn(async move {
                let run = Arc::new(Run::new(
                    run_id.clone().unwrap_or_default(),
                    Arc::new(handle.clone()),
                    cancel,
                ));
                let outcome =
                    AssertUnwindSafe(async { work(basis, run.clone()).await }).catch_unwind().await;
                let outcome = handle.sync().await.and(outcome.unwrap_or_else(|_| Err(hit_a_bug())));
                let end = run_id.map(|_| {
                    run.end(outcome.as_ref().map(drop).map_err(|error| error.clone().into()))
                });
                let _ = handle.call(|session| session.finish_operation(end)).await;
                outcome
            }))
        })
        .await
    }

    pub async fn compact(&self, params: CompactParams) -> Result<Compacted, Error> {
        let handle = self.clone();
        self.operate(|basis, run| async move { handle.compact_in(basis, &run, params).await }).await
    }

    /// An extension may want to write the summary, so they are started for it.
    pub(super) async fn compact_in(
        &self,
        basis: Basis,
        run: &Run,
        params: CompactParams,
    ) -> Result<Compacted, Error> {
        if !basis.live.extensions.is_in_use() {
            run.unless_aborted(self.settle_extensions()).await??;
            run.unless_aborted(basis.live.extensions.begin()).await?;
        }
        blocking(move || basis.compactor()).await?.manually(run, &params).await
    }

    pub async fn shell(
        &self,
        ShellParams { command, hidden, confined, timeout_ms, .. }: ShellParams,
    ) -> Result<ShellRan, Error> {
        if command.trim().is_empty() {
            return Err(Error::new(ErrorKind::InvalidParams, "the command is empty"));
        }
        let begin = |session: &mut Session| {
            Ok((session.basis()?, session.log.clone(), session.shells.clone()))
        };
        let (basis, log, cancel) = self.call(begin).await?;
        let opening = basis.clone();
        let (workspace, secrets) = blocking(move || opening.for_shell(confined)).await?;
        let recording = start_recording(basis, log, &command, confined).await;
        let show = |mut text| {
            secrets.mask_piece(&mut text);
            self.send(|session| {
                session.emit(Event::ToolOutput { call_id: SHELL_CALL.into(), text })
            })
        };
        let limit = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let ran = workspace.user_command(command, limit, &cancel, &show).await;
        let mut entries = Vec::new();
        if let Some(recording) = recording
            && let Ok((_, Some(step))) = recording.finish(None).await
        {
            entries.push(step);
        }
        let mut execution = ran.map_err(|problem| Error::new(ErrorKind::Failed, problem))?;
        execution.exclude_from_context = hidden.then_some(true);
        Masking(secrets.clone()).mask_execution(&mut execution).await;
        let entry = Message::BashExecution(execution.clone()).into();
        let held = self
            .call(|session| {
                session.append(entries)?;
                session.record_shell(entry)
            })
            .await?;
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

    fn begin_operation(&mut self, run_id: Option<String>) -> Result<CancellationToken, Error> {
        if run_id.is_some() || !self.runs.is_lent() {
            self.ensure_idle()?;
            self.runs.caps.policy = None;
        }
        let cancel = self.runs.operation.insert(CancellationToken::new()).clone();
        run_id.into_iter().for_each(|run_id| self.emit(Event::RunStart { run_id }));
        self.refresh_status();
        Ok(cancel)
    }

    fn finish_operation(&mut self, end: Option<RunEnd>) -> Result<(), Error> {
        // A command that began it waits for this.
        self.runs.operation.take().inspect(CancellationToken::cancel);
        self.move_on(end);
        Ok(())
    }

    /// In mid-turn the entry would come between a call and its result, so it is held.
    fn record_shell(&mut self, entry: EntryBody) -> Result<bool, Error> {
        if self.runs.is_active() {
            return self.hold(entry).map(|()| true);
        }
        self.append(vec![entry]).map(|()| false)
    }

    pub(super) fn hold(&mut self, entry: EntryBody) -> Result<(), Error> {
        const MAX_HELD: usize = 256;
        if self.held.len() == MAX_HELD {
            let problem =
                format!("{MAX_HELD} messages already wait for the end of this turn; send it later");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        self.held.push(entry);
        Ok(())
    }

    pub(super) fn store_held(&mut self) -> Result<(), Error> {
        self.append(self.held.clone())?;
        self.held.clear();
        Ok(())
    }
}

/// The user's own command is recorded so that no agent's command is taken to have done its work.
/// A confined one is a check of the session's work, and what it tidies there is the session's.
async fn start_recording(basis: Basis, log: Log, command: &str, is_check: bool) -> Option<Running> {
    let prepare = move || {
        let Guards { ledger, gate, .. } =
            basis.guards(&mut basis.config(), &basis.secrets(None)?)?;
        let mut intent = Intent { claim: Claim::All, ..Intent::default() };
        if is_check && ledger.is_kept() {
            let changes = basis.history(&log)?.in_effect()?.changes;
            intent.session_id = basis.id;
            intent.record = Some(StepRecord::default());
            let root = &ledger.project().root;
            intent.claim = claim_of_a_check(changes.iter().map(|change| root.join(&change.path)));
        }
        Ok((ledger, gate, intent))
    };
    let (ledger, gate, mut intent) = blocking(prepare).await.ok()?;
    let footprint = gate.footprint(command).await;
    if footprint.is_complete {
        intent.claim = Claim::None;
    }
    intent.targets = footprint.targets;
    if !ledger.is_kept() || intent.claim == Claim::None && intent.targets.is_empty() {
        return None;
    }
    Running::start(ledger, intent).await.ok()
}

fn hit_a_bug() -> Error {
    Error::new(ErrorKind::Internal, "that hit a bug; see the daemon's log")
}
