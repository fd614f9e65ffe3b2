//! What the loop, tools and hooks need from the session above them.

use std::sync::Arc;

use agentd_protocol::{CompactionHook, Delivery, EntryBody, Error, Event, Question, Resolution};
use async_trait::async_trait;

use crate::{Context, Log, Run};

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
