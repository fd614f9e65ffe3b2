//! Joins deltas that come in a burst, as from a buffering proxy, so that what is downstream handles
//! one event and not thousands. A delta that follows a pause goes out at once.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use agentd_protocol::Event;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Deltas;

/// About the longest that a delta is held.
const BURST: Duration = Duration::from_millis(1);
const MAX_JOINED_BYTES: usize = 16 * 1024;

pub(crate) struct Pacer<'a> {
    deltas: Deltas<'a>,
    state: Mutex<State>,
    is_holding: Notify,
}

#[derive(Default)]
struct State {
    held: Option<Event>,
    last_sent: Option<Instant>,
}

impl<'a> Pacer<'a> {
    pub fn new(deltas: Deltas<'a>) -> Self {
        Self { deltas, state: Mutex::default(), is_holding: Notify::new() }
    }

    pub fn push(&self, event: Event) {
        let mut state = self.state.lock();
        let has_room =
            |held: &&mut Event| held.piece().is_some_and(|text| text.len() < MAX_JOINED_BYTES);
        if state.held.as_mut().filter(has_room).is_some_and(|held| held.absorb(&event)) {
            return;
        }
        let is_burst =
            event.piece().is_some() && state.last_sent.is_some_and(|at| at.elapsed() < BURST);
        self.send(&mut state);
        state.held = Some(event);
        if is_burst { self.is_holding.notify_one() } else { self.send(&mut state) }
    }

    /// Has to be polled while deltas come.
    pub async fn keep_up(&self) -> Infallible {
        loop {
            self.is_holding.notified().await;
            tokio::time::sleep(BURST).await;
            self.flush();
        }
    }

    pub fn flush(&self) {
        self.send(&mut self.state.lock());
    }

    fn send(&self, state: &mut State) {
        if let Some(held) = state.held.take() {
            state.last_sent = Some(Instant::now());
            (self.deltas)(held);
        }
    }
}
