//! What the loop, tools and hooks share: the run, and through it the session above them.

use std::sync::Arc;

use agentd_protocol::{
    CompactionHook, Delivery, EntryBody, Error, ErrorKind, Event, Level, Outcome, Question,
    Resolution, RunEnd, Usage,
};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use crate::{Context, Log, place::Place};

/// One run, as the loop, hooks and tools share it.
#[derive(Clone)]
pub struct Run {
    pub host: Arc<dyn Host>,
    pub cancel: CancellationToken,
    /// The run that this one is a subagent of.
    pub parent: Option<Arc<Run>>,
    /// It is a subagent with a copy of the files to itself.
    pub works_apart: bool,
    /// It had its agent before a restart of the daemon, and so has been opened once already.
    pub is_resumed: bool,
    tally: Arc<Mutex<RunEnd>>,
    place: Arc<Mutex<Place>>,
}

/// Why a run ends before its work is done.
#[derive(Debug, Clone)]
pub struct Stop {
    pub outcome: Outcome,
    pub reason: String,
}

#[async_trait]
pub trait Host: Send + Sync {
    /// Tells the frontends. It never waits for one.
    fn emit(&self, event: Event);

    /// Writes all of the entries under the leaf or none, and then announces them.
    async fn append(&self, entries: Vec<EntryBody>) -> Result<(), Error>;

    async fn context(&self) -> Result<Arc<Context>, Error>;

    /// The whole session as it stands, for reading. Drop it soon: an append meanwhile must copy it.
    async fn log(&self) -> Result<Log, Error>;

    async fn has_queued(&self) -> Result<bool, Error>;

    /// Returns once a prompt is waiting.
    async fn until_queued(&self) -> Result<(), Error>;

    /// Moves prompts from the queue into the conversation, and says whether there were any.
    /// Once there is no follow-up, the run takes no more prompts and has to end.
    async fn deliver(&self, run: &Run, delivery: Delivery) -> Result<bool, Error>;

    /// Lets the session's own hooks call a compaction off, which is an error, or write its summary.
    async fn propose_compaction(&self, about: &CompactionHook) -> Result<Option<String>, Error>;

    /// Whether any frontend takes dialogs at the moment.
    async fn can_ask(&self) -> Result<bool, Error>;

    /// Opens a dialog and waits for its end. Dropping the future withdraws it.
    async fn ask(&self, question: Question) -> Result<Resolution, Error>;
}

impl Run {
    pub fn new(id: String, host: Arc<dyn Host>, cancel: CancellationToken) -> Self {
        let tally = Arc::new(Mutex::new(RunEnd { run_id: id, ..RunEnd::default() }));
        Self {
            host,
            cancel,
            parent: None,
            works_apart: false,
            is_resumed: false,
            tally,
            place: Arc::default(),
        }
    }

    /// The run that the user started.
    pub fn root(&self) -> &Self {
        self.parent.as_deref().map_or(self, Self::root)
    }

    /// The run whose files this one changes, and whose session records those changes.
    pub fn owner_of_files(&self) -> &Self {
        match &self.parent {
            Some(parent) if !self.works_apart => parent.owner_of_files(),
            _ => self,
        }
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

    pub(crate) fn place(&self) -> MutexGuard<'_, Place> {
        self.place.lock()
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
