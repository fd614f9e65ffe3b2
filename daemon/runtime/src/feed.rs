//! The status of every loaded session, and the connections that watch it.

use std::collections::BTreeMap;

use agentd_protocol::{
    JobState, SessionState, Status,
    method::{JobChanged, StatusChanged},
    peer::Peer,
};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    sessions: BTreeMap<String, SessionState>,
    watchers: Vec<Peer>,
}

impl Feed {
    pub fn publish(&self, session: SessionState) {
        let mut state = self.0.lock();
        if state.sessions.get(&session.session_id) == Some(&session) {
            return;
        }
        for watcher in &state.watchers {
            watcher.notify::<StatusChanged>(&session);
        }
        if session.loaded {
            state.sessions.insert(session.session_id.clone(), session);
        } else {
            state.sessions.remove(&session.session_id);
        }
    }

    pub fn publish_job(&self, job: &JobState) {
        for watcher in &self.0.lock().watchers {
            watcher.notify::<JobChanged>(job);
        }
    }

    /// Those that are not idle.
    pub fn working(&self) -> Vec<SessionState> {
        self.0.lock().sessions.values().filter(|it| it.status != Status::Idle).cloned().collect()
    }

    pub fn session(&self, session_id: &str) -> Option<SessionState> {
        self.0.lock().sessions.get(session_id).cloned()
    }

    pub fn status(&self, session_id: &str) -> Status {
        self.0.lock().sessions.get(session_id).map_or(Status::Idle, |session| session.status)
    }

    /// With a `watcher`, it is also sent every change after this list.
    pub fn sessions(&self, watcher: Option<&Peer>) -> Vec<SessionState> {
        let mut state = self.0.lock();
        if let Some(new) = watcher
            && !state.watchers.iter().any(|known| known.is(new))
        {
            state.watchers.push(new.clone());
        }
        state.sessions.values().cloned().collect()
    }

    pub fn unwatch(&self, watcher: &Peer) {
        self.0.lock().watchers.retain(|known| !known.is(watcher));
    }
}
