//! The loop: turns, until no work is left.

use std::sync::Arc;

use agentd_protocol::{
    Delivery, EntryBody, Error, ErrorKind, Event, Level, Outcome, RunEnd, StopReason, Usage,
};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use crate::{Agent, Finish, Host};

/// A model that overruns its output limit this many times in a row is not going to stop doing so.
const MAX_CUT_REPLIES: u32 = 3;

/// One run, as the loop, hooks and tools share it.
#[derive(Clone)]
pub struct Run {
    pub host: Arc<dyn Host>,
    pub cancel: CancellationToken,
    /// The run that this one is a subagent of.
    pub parent: Option<Arc<Run>>,
    tally: Arc<Mutex<RunEnd>>,
}

/// Why a run ends before its work is done.
#[derive(Debug, Clone)]
pub struct Stop {
    pub outcome: Outcome,
    pub reason: String,
}

impl Agent {
    /// Answers the conversation as it stands.
    pub async fn run(&self, run: &Run) -> Result<(), Stop> {
        let ending = self.turns(run).await;
        let end = run.end(ending.clone());
        *run.tally() = end;
        for hook in &self.hooks {
            hook.after_run(run).await;
        }
        ending
    }

    async fn turns(&self, run: &Run) -> Result<(), Stop> {
        for hook in &self.hooks {
            run.unless_aborted(hook.before_run(run)).await??;
        }
        let mut cut_replies = 0;
        loop {
            let reply = self.turn(run).await?;
            cut_replies = if reply.stop_reason == StopReason::Length { cut_replies + 1 } else { 0 };
            if cut_replies == MAX_CUT_REPLIES || !self.has_work(run, reply.needs_answer).await? {
                break;
            }
        }
        if cut_replies > 0 {
            let reason = "the reply was cut off at the model's output limit; \
                          raise maxTokens, or ask it to continue";
            return Err(Stop { outcome: Outcome::Limit, reason: reason.into() });
        }
        Ok(())
    }

    async fn has_work(&self, run: &Run, needs_answer: bool) -> Result<bool, Stop> {
        if run.host.deliver(run, Delivery::Steer).await? || needs_answer {
            return Ok(true);
        }
        for hook in &self.hooks {
            if run.unless_aborted(hook.before_finish(run)).await?? == Finish::Continue {
                return Ok(true);
            }
        }
        Ok(run.host.deliver(run, Delivery::FollowUp).await?)
    }
}

impl Run {
    pub fn new(id: String, host: Arc<dyn Host>, cancel: CancellationToken) -> Self {
        let tally = Arc::new(Mutex::new(RunEnd { run_id: id, ..RunEnd::default() }));
        Self { host, cancel, parent: None, tally }
    }

    /// The run that the user started.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    /// It counts for every run above too.
    pub fn spend(&self, usage: &Usage) {
        self.tally().usage += usage;
        if let Some(parent) = &self.parent {
            parent.spend(usage);
        }
    }

    /// The closing event as it stands so far.
    pub fn tally(&self) -> MutexGuard<'_, RunEnd> {
        self.tally.lock()
    }

    pub fn end(&self, ending: Result<(), Stop>) -> RunEnd {
        let tally = self.tally().clone();
        match ending {
            Ok(()) => tally,
            Err(Stop { outcome, reason }) => RunEnd { outcome, error: Some(reason), ..tally },
        }
    }

    pub fn notice(&self, level: Level, message: String) {
        self.host.emit(Event::Notice { level, message });
    }

    /// Takes the latest message out of the model's sight. It stays in the file.
    pub async fn hide_last(&self) -> Result<(), Error> {
        let last = self.host.context().await?.messages.last().map(|last| last.entry_id.to_string());
        let hide = last.map(|target_id| EntryBody::ContextEdit { target_id, replacement: None });
        self.host.append(Vec::from_iter(hide)).await
    }

    pub async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Stop::aborted()),
            done = work => Ok(done),
        }
    }
}

impl Stop {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self { outcome: Outcome::Failed, reason: reason.into() }
    }

    pub fn aborted() -> Self {
        Self { outcome: Outcome::Aborted, reason: "the run was aborted".into() }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let outcome = if error.is(ErrorKind::Aborted) { Outcome::Aborted } else { Outcome::Failed };
        Self { outcome, reason: error.message }
    }
}

impl From<Stop> for Error {
    fn from(Stop { outcome, reason }: Stop) -> Self {
        Self::new(
            if outcome == Outcome::Aborted { ErrorKind::Aborted } else { ErrorKind::Failed },
            reason,
        )
    }
}
