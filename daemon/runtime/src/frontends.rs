//! Numbers a session's events, sends them to its frontends, and keeps the latest for replay.
//!
//! An event goes straight into each frontend's bounded outbox, from whichever task has it. So a run's
//! deltas wait in no queue, and cost the session's task nothing.

use std::{collections::VecDeque, sync::Arc};

use agentd_protocol::{
    AttachParams, Badge, Badges, Error, ErrorKind, Event, Progress, RunningShell, SessionEvent,
    now_ms,
    peer::{Outgoing, Peer},
    text::clip,
};
use parking_lot::Mutex;

use crate::{carried::CarriedEvents, feed::Feed, progress};

/// Well under a connection's backlog limit, so that a replay cannot get its reader dropped.
const MAX_REPLAY_BYTES: usize = 8 << 20;
const MAX_BADGES: usize = 32;
const MAX_BADGE_BYTES: usize = 200;

pub struct Frontends(Mutex<State>);

/// Where a frontend that has just attached stands.
pub struct Joined {
    /// It is sent every event after this number.
    pub seq: u64,
    pub is_resumed: bool,
    pub run: Option<Progress>,
    pub shell: Option<RunningShell>,
    pub badges: Badges,
}

struct State {
    session_id: Arc<str>,
    attached: Vec<Frontend>,
    /// The number of the latest event.
    seq: u64,
    /// The events up to `seq`, from the start of the run before the latest one at most.
    replay: VecDeque<Outgoing>,
    replay_bytes: usize,
    /// The number just before the latest `run_start`.
    before_run: u64,
    /// What the run that is going on has streamed.
    run: Option<Progress>,
    shell: Option<RunningShell>,
    badges: Badges,
    feed: Arc<Feed>,
}

struct Frontend {
    peer: Peer,
    takes_dialogs: bool,
    /// A person reads along.
    is_attended: bool,
    keeps_loaded: bool,
}

impl Frontends {
    pub fn new(session_id: &str, feed: Arc<Feed>) -> Self {
        // Counting on from the clock's microseconds leaves every number of an earlier load behind,
        // and still fits a JavaScript number.
        let seq = now_ms() * 1000;
        Self(Mutex::new(State {
            session_id: session_id.into(),
            attached: Vec::new(),
            seq,
            replay: VecDeque::new(),
            replay_bytes: 0,
            before_run: seq,
            run: None,
            shell: None,
            badges: Badges::new(),
            feed,
        }))
    }

    pub fn emit(&self, event: Event) {
        self.0.lock().emit(event);
    }

    /// Sends the frontend the events that it has missed, if they are still kept, and all later ones.
    pub fn add(&self, peer: Peer, params: &AttachParams, keeps_loaded: bool) -> Joined {
        let mut state = self.0.lock();
        state.remove(&peer);
        let mut joined = Joined {
            seq: state.seq,
            is_resumed: false,
            run: None,
            shell: None,
            badges: Badges::new(),
        };
        match params.after_seq {
            Some(after) if (state.before_replay()..=state.seq).contains(&after) => {
                let known = (after - state.before_replay()) as usize;
                for event in state.replay.iter().skip(known) {
                    peer.send(event);
                }
                joined.seq = after;
                joined.is_resumed = true;
            }
            _ => {
                joined.run.clone_from(&state.run);
                joined.shell.clone_from(&state.shell);
                joined.badges.clone_from(&state.badges);
            }
        }
        let is_attended = params.dialogs && !params.unattended && keeps_loaded;
        state.attached.push(Frontend {
            peer,
            takes_dialogs: params.dialogs,
            is_attended,
            keeps_loaded,
        });
        joined
    }

    pub fn remove(&self, peer: &Peer) {
        self.0.lock().remove(peer);
    }

    pub fn keep_loaded(&self) -> bool {
        self.0.lock().attached.iter().any(|frontend| frontend.keeps_loaded)
    }

    pub fn is_attended(&self) -> bool {
        self.0.lock().attached.iter().any(|frontend| frontend.is_attended)
    }

    pub fn taking_dialogs(&self) -> Vec<Peer> {
        let state = self.0.lock();
        let taking = state.attached.iter().filter(|frontend| frontend.takes_dialogs);
        taking.map(|frontend| frontend.peer.clone()).collect()
    }

    pub fn set_badge(&self, Badge { key, text }: Badge) -> Result<(), Error> {
        let brief = |text: &str| {
            let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
            clip(&line, MAX_BADGE_BYTES).into_owned()
        };
        let key = brief(&key);
        let text = text.as_deref().map(brief).filter(|text| !text.is_empty());
        let mut state = self.0.lock();
        let before = match &text {
            Some(_) if state.badges.len() >= MAX_BADGES && !state.badges.contains_key(&key) => {
                let problem = format!("a session has at most {MAX_BADGES} badges; clear some");
                return Err(Error::new(ErrorKind::Limit, problem));
            }
            Some(text) => state.badges.insert(key.clone(), text.clone()),
            None => state.badges.shift_remove(&key),
        };
        if before != text {
            state.emit(Event::Badge(Badge { key, text }));
        }
        Ok(())
    }

    pub fn carry(&self) -> CarriedEvents {
        let state = self.0.lock();
        CarriedEvents {
            seq: state.seq,
            replay: state.replay.iter().cloned().map(Outgoing::encode).collect(),
            before_run: state.before_run,
            run: state.run.clone(),
            badges: state.badges.clone(),
        }
    }

    /// Before any event.
    pub fn take_up(&self, CarriedEvents { seq, replay, before_run, run, badges }: CarriedEvents) {
        let mut state = self.0.lock();
        state.seq = seq;
        state.replay = replay.iter().map(|frame| frame.to_string().into()).collect();
        state.replay_bytes = state.replay.iter().map(Outgoing::bytes).sum();
        state.before_run = before_run;
        state.run = run;
        state.badges = badges;
    }

    pub fn forget_badges(&self) {
        self.0.lock().badges.clear();
    }
}

impl State {
    fn emit(&mut self, event: Event) {
        progress::observe(&mut self.run, &event);
        progress::observe_shell(&mut self.shell, &event);
        self.feed.observe(&self.session_id, &event);
        let mut stale_up_to = 0;
        if let Event::RunStart { .. } = event {
            stale_up_to = std::mem::replace(&mut self.before_run, self.seq);
        }
        self.seq += 1;
        let session_id = self.session_id.clone();
        let event =
            Outgoing::event(SessionEvent { session_id, seq: self.seq, first_seq: None, event });
        for frontend in &self.attached {
            frontend.peer.send(&event);
        }
        self.replay_bytes += event.bytes();
        self.replay.push_back(event);
        while self.replay_bytes > MAX_REPLAY_BYTES || self.before_replay() < stale_up_to {
            self.replay_bytes -= self.replay.pop_front().map_or(0, |oldest| oldest.bytes());
        }
    }

    fn remove(&mut self, peer: &Peer) {
        if let Some(at) = self.attached.iter().position(|frontend| frontend.peer.is(peer)) {
            self.attached.remove(at).peer.send_ahead_of_reply();
        }
    }

    fn before_replay(&self) -> u64 {
        self.seq - self.replay.len() as u64
    }
}
