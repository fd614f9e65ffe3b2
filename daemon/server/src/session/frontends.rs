//! Numbers a session's events, sends them to its frontends, and keeps the latest for replay.

use std::{collections::VecDeque, sync::Arc};

use agentd_protocol::{
    Event, SessionEvent, now_ms,
    peer::{Outgoing, Peer},
};

/// Well under a connection's backlog limit, so that a replay cannot get its reader dropped.
const MAX_REPLAY_BYTES: usize = 8 << 20;

pub struct Frontends {
    session_id: Arc<str>,
    attached: Vec<Frontend>,
    /// The number of the latest event.
    seq: u64,
    /// The events up to `seq`, from the start of the run before the latest one at most.
    replay: VecDeque<Outgoing>,
    replay_bytes: usize,
    /// The number just before the latest `run_start`.
    before_run: u64,
}

struct Frontend {
    peer: Peer,
    takes_dialogs: bool,
    is_extension: bool,
}

impl Frontends {
    pub fn new(session_id: &str) -> Self {
        // Counting on from the clock's microseconds leaves every number of an earlier load behind,
        // and still fits a JavaScript number.
        let seq = now_ms() * 1000;
        let session_id = session_id.into();
        Self {
            session_id,
            attached: vec![],
            seq,
            replay: VecDeque::new(),
            replay_bytes: 0,
            before_run: seq,
        }
    }

    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn is_empty(&self) -> bool {
        self.attached.iter().all(|frontend| frontend.is_extension)
    }

    pub fn can_replay(&self, after: u64) -> bool {
        (self.before_replay()..=self.seq).contains(&after)
    }

    /// Sends the frontend every event after `after`, from now on too.
    pub fn add(&mut self, peer: Peer, takes_dialogs: bool, is_extension: bool, after: u64) {
        self.remove(&peer);
        let known = after.saturating_sub(self.before_replay()) as usize;
        self.replay.iter().skip(known).for_each(|event| peer.send(event));
        self.attached.push(Frontend { peer, takes_dialogs, is_extension });
    }

    pub fn remove(&mut self, peer: &Peer) {
        if let Some(at) = self.attached.iter().position(|frontend| frontend.peer.is(peer)) {
            self.attached.remove(at).peer.send_ahead_of_reply();
        }
    }

    pub fn taking_dialogs(&self) -> impl Iterator<Item = &Peer> {
        self.attached
            .iter()
            .filter(|frontend| frontend.takes_dialogs)
            .map(|frontend| &frontend.peer)
    }

    pub fn emit(&mut self, event: Event) {
        let starts_run = matches!(event, Event::RunStart { .. });
        let stale_up_to =
            if starts_run { std::mem::replace(&mut self.before_run, self.seq) } else { 0 };
        self.seq += 1;
        let session_id = self.session_id.clone();
        let event =
            Outgoing::event(SessionEvent { session_id, seq: self.seq, first_seq: None, event });
        self.attached.iter().for_each(|frontend| frontend.peer.send(&event));
        self.replay_bytes += event.bytes();
        self.replay.push_back(event);
        while self.replay_bytes > MAX_REPLAY_BYTES || self.before_replay() < stale_up_to {
            self.replay_bytes -= self.replay.pop_front().map_or(0, |oldest| oldest.bytes());
        }
    }

    fn before_replay(&self) -> u64 {
        self.seq - self.replay.len() as u64
    }
}
