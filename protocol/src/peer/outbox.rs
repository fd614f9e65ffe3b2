//! What a connection has yet to write. Pushing never waits, so no sender is slowed by a reader.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::envelope;
use crate::{SessionEvent, method::EventSent};

/// About what a delta's envelope takes, on the wire and in memory.
const DELTA_OVERHEAD: usize = 160;
/// Deltas are merged up to this size.
const MERGED_BYTES: usize = 64 * 1024;
/// How much the writer takes at a time. What it leaves still counts as backlog.
const BATCH_BYTES: usize = 256 * 1024;

/// A message that is ready for any number of connections.
#[derive(Clone)]
pub struct Outgoing(Form);

#[derive(Clone)]
enum Form {
    Encoded(Arc<str>),
    /// Encoded last, so that it can still be merged while it waits.
    Delta(Box<SessionEvent>),
}

impl Outgoing {
    pub fn event(event: SessionEvent) -> Self {
        match event.event.piece() {
            Some(_) => Self(Form::Delta(Box::new(event))),
            None => envelope::request::<EventSent>(None, &event).into(),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.0 {
            Form::Encoded(frame) => frame.len(),
            Form::Delta(delta) => DELTA_OVERHEAD + delta.event.piece().map_or(0, str::len),
        }
    }

    pub fn encode(self) -> Arc<str> {
        match self.0 {
            Form::Encoded(frame) => frame,
            Form::Delta(delta) => envelope::request::<EventSent>(None, &delta).into(),
        }
    }

    fn absorb(&mut self, next: &Self) -> bool {
        let has_room = self.bytes() + next.bytes() <= MERGED_BYTES;
        match (&mut self.0, &next.0) {
            (Form::Delta(delta), Form::Delta(next)) => has_room && delta.absorb(next),
            (Form::Encoded(_), _) | (_, Form::Encoded(_)) => false,
        }
    }
}

impl From<String> for Outgoing {
    fn from(frame: String) -> Self {
        Self(Form::Encoded(frame.into()))
    }
}

pub(super) struct Outbox {
    state: Mutex<State>,
    filled: Notify,
    limit: usize,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Outgoing>,
    /// While a request is being served, what has to wait for its reply.
    held: Option<VecDeque<Outgoing>>,
    backlog: usize,
    closed: bool,
}

/// The reader is more than the limit behind.
pub(super) struct Overflow;

impl Outbox {
    pub fn new(limit: usize) -> Self {
        Self { state: Mutex::default(), filled: Notify::new(), limit }
    }

    pub fn push(&self, message: &Outgoing) -> Result<(), Overflow> {
        let state = &mut *self.state.lock();
        if state.closed {
            return Ok(());
        }
        let queue = state.held.as_mut().unwrap_or(&mut state.ready);
        let merged = queue.back_mut().and_then(|last| {
            let before = self.weight(last);
            last.absorb(message).then(|| self.weight(last) - before)
        });
        state.backlog += merged.unwrap_or_else(|| {
            queue.push_back(message.clone());
            self.weight(message)
        });
        self.filled.notify_one();
        if state.backlog > self.limit { Err(Overflow) } else { Ok(()) }
    }

    /// Keeps back all that is pushed from now until [`Self::release`].
    pub fn hold(&self) {
        self.state.lock().held.get_or_insert_default();
    }

    /// Lets what is held so far go ahead of the reply.
    pub fn let_pass(&self) {
        let state = &mut *self.state.lock();
        if let Some(held) = &mut state.held {
            state.ready.append(held);
        }
    }

    /// Queues `reply`, and behind it what was held.
    pub fn release(&self, reply: Option<Outgoing>) -> Result<(), Overflow> {
        let state = &mut *self.state.lock();
        if state.closed {
            return Ok(());
        }
        state.backlog += reply.as_ref().map_or(0, |reply| self.weight(reply));
        state.ready.extend(reply);
        state.ready.extend(state.held.take().into_iter().flatten());
        self.filled.notify_one();
        if state.backlog > self.limit { Err(Overflow) } else { Ok(()) }
    }

    /// Takes nothing more. With `farewell`, that message replaces the backlog.
    pub fn close(&self, farewell: Option<Outgoing>) {
        let mut state = self.state.lock();
        if let Some(farewell) = farewell {
            let backlog = self.weight(&farewell);
            *state = State { ready: [farewell].into(), held: None, backlog, closed: true };
        }
        state.closed = true;
        self.filled.notify_one();
    }

    /// All that waits, in order.
    pub fn all(&self) -> Vec<Outgoing> {
        let state = self.state.lock();
        state.ready.iter().chain(state.held.iter().flatten()).cloned().collect()
    }

    /// The next messages to write, or `None` once closed and empty.
    pub async fn take(&self) -> Option<Vec<Outgoing>> {
        loop {
            {
                let mut state = self.state.lock();
                let (mut batch, mut bytes) = (Vec::new(), 0);
                while bytes < BATCH_BYTES
                    && let Some(message) = state.ready.pop_front()
                {
                    bytes += message.bytes();
                    state.backlog -= self.weight(&message);
                    batch.push(message);
                }
                if !batch.is_empty() {
                    return Some(batch);
                }
                if state.closed {
                    return None;
                }
            }
            self.filled.notified().await;
        }
    }

    /// No message counts for over a sixteenth, so a few huge prompts do not drop a healthy reader.
    fn weight(&self, message: &Outgoing) -> usize {
        message.bytes().min(self.limit / 16)
    }
}
