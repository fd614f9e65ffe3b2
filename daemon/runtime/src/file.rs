//! A session's file, and the state that follows from its entries: the queue and the user's choices.
//!
//! That state changes only by taking in an entry that is already stored, so memory and file agree.

use std::sync::Arc;

use agentd_agent::{Queue, interrupted_results};
use agentd_protocol::*;
use agentd_session::{Choices, Log};
use tokio::sync::watch;

use crate::frontends::Frontends;

const MAX_NAME_CHARS: usize = 200;
const MAX_LABEL_CHARS: usize = 200;
const MAX_HELD: usize = 256;

pub struct SessionFile {
    pub log: Log,
    queue: Queue,
    choices: Choices,
    /// The chosen mode, which runs read at each step.
    mode: watch::Sender<Option<Mode>>,
    has_queued: watch::Sender<bool>,
    /// Entries that came in mid-turn, where they would have parted a call from its result.
    held: Vec<EntryBody>,
    frontends: Arc<Frontends>,
}

impl SessionFile {
    /// Picks up where the file ends: restores the queue, and closes calls that a crash left open. It
    /// reads the file, so it belongs on a blocking thread.
    pub fn open(mut log: Log, frontends: Arc<Frontends>) -> Result<Self, Error> {
        let results = interrupted_results(&*log.context()?);
        // On a full disk the session can still be read. The next prompt tries again.
        if let Err(error) = log.append(results) {
            tracing::warn!("{error}");
        }
        Self::as_it_is(log, Vec::new(), frontends)
    }

    /// The same for a session whose open calls are still going on.
    pub fn as_it_is(
        log: Log,
        held: Vec<EntryBody>,
        frontends: Arc<Frontends>,
    ) -> Result<Self, Error> {
        let mut queue = Queue::default();
        for change in log.custom_data(Queue::CUSTOM_TYPE)? {
            queue.apply(&change);
        }
        let choices = Choices::of(&log)?;
        Ok(Self {
            mode: watch::Sender::new(choices.mode),
            has_queued: watch::Sender::new(!queue.prompts().is_empty()),
            log,
            queue,
            choices,
            held,
            frontends,
        })
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn held(&self) -> &[EntryBody] {
        &self.held
    }

    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    pub fn watch_mode(&self) -> watch::Receiver<Option<Mode>> {
        self.mode.subscribe()
    }

    pub fn watch_queue(&self) -> watch::Receiver<bool> {
        self.has_queued.subscribe()
    }

    pub fn append(&mut self, bodies: Vec<EntryBody>) -> Result<(), Error> {
        let entries = self.log.append(bodies)?;
        self.announce(entries);
        Ok(())
    }

    /// A move may have ended on calls, whose results have to come ahead of any message.
    pub fn append_between_runs(&mut self, mut bodies: Vec<EntryBody>) -> Result<(), Error> {
        let is_message = |body: &EntryBody| {
            matches!(body, EntryBody::Message { .. } | EntryBody::CustomMessage { .. })
        };
        if bodies.iter().any(is_message) {
            bodies.splice(..0, interrupted_results(&*self.log.context()?));
        }
        self.append(bodies)
    }

    /// Takes in entries that have been written to the log, and tells the frontends.
    pub fn announce(&mut self, entries: Vec<Arc<Entry>>) {
        for entry in entries {
            let has_queue_changed = self.take_in(entry);
            if has_queue_changed {
                self.has_queued.send_replace(!self.queue.prompts().is_empty());
                self.frontends.emit(Event::Queue { prompts: self.queue.prompts().to_vec() });
            }
        }
    }

    pub fn enqueue(&mut self, prompt: QueuedPrompt) -> Result<(), Error> {
        let entry = self.queue.adding(prompt)?;
        self.log.save()?;
        self.append(vec![entry])
    }

    /// For the prompt that a run opens with. It waits for no other, so frontends are told of no queue.
    pub fn enqueue_quietly(&mut self, prompt: QueuedPrompt) -> Result<(), Error> {
        let entry = self.queue.adding(prompt)?;
        self.log.save()?;
        for entry in self.log.append(vec![entry])? {
            self.take_in(entry);
        }
        Ok(())
    }

    pub fn dequeue(&mut self, prompts: &[QueuedPrompt]) -> Result<(), Error> {
        self.append(Vec::from_iter(Queue::removing(prompts)))
    }

    pub fn hold(&mut self, entry: EntryBody) -> Result<(), Error> {
        if self.held.len() == MAX_HELD {
            let problem =
                format!("{MAX_HELD} messages already wait for the end of this turn; send it later");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        self.held.push(entry);
        Ok(())
    }

    /// For when no call is running.
    pub fn store_held(&mut self) -> Result<(), Error> {
        self.append_between_runs(self.held.clone())?;
        self.held.clear();
        Ok(())
    }

    pub fn label(&mut self, entry: &str, label: &str) -> Result<(), Error> {
        let label = Some(one_line(label, MAX_LABEL_CHARS)?).filter(|label| !label.is_empty());
        let target_id = self.log.find(entry)?.id;
        self.append(vec![EntryBody::Label { target_id, label }])
    }

    /// Makes the active branch go on under `destination`, with these entries.
    pub fn move_to(
        &mut self,
        destination: Option<String>,
        bodies: Vec<EntryBody>,
    ) -> Result<(), Error> {
        let entries = self.log.append_under(destination.clone(), bodies)?;
        self.frontends.emit(Event::BranchChanged { leaf_id: destination });
        self.announce(entries);
        Ok(())
    }

    /// For when the log has been read again. A run cannot change branches under way, so then the
    /// log has `stayed` on ours, and the file does fork.
    pub fn announce_outside_change(&self, has_stayed: bool) {
        let what = if has_stayed {
            "Its entries are now another branch"
        } else {
            "The session continues from its last entry"
        };
        let news = format!("another program wrote to the session's file. {what}");
        for message in [news].into_iter().chain(self.log.describe().warnings) {
            self.frontends.emit(Event::Notice { level: Level::Warning, message });
        }
        if !has_stayed {
            self.frontends.emit(Event::BranchChanged { leaf_id: self.log.leaf().map(Into::into) });
        }
    }

    /// Says whether the entry changes the queue.
    fn take_in(&mut self, entry: Arc<Entry>) -> bool {
        if let Some(change) = Choices::in_entry(&entry) {
            self.choices = change.over(&self.choices);
            self.mode.send_replace(self.choices.mode);
        }
        let queue_change = entry.custom_data(Queue::CUSTOM_TYPE);
        if let Some(change) = queue_change {
            self.queue.apply(change);
        }
        let has_queue_changed = queue_change.is_some();
        self.frontends.emit(Event::Entry { entry });
        has_queue_changed
    }
}

pub fn name_entry(name: &str) -> Result<EntryBody, Error> {
    Ok(EntryBody::SessionInfo { name: Some(one_line(name, MAX_NAME_CHARS)?) })
}

fn one_line(text: &str, max_chars: usize) -> Result<String, Error> {
    if text.chars().nth(max_chars).is_some() {
        let problem = format!("that is over {max_chars} characters; shorten it");
        return Err(Error::new(ErrorKind::Limit, problem));
    }
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}
