//! The status of every loaded session, and the connections that watch it.

use std::{collections::BTreeMap, sync::OnceLock};

use agentd_protocol::{
    Event, JobState, SessionState, Status,
    method::{JobChanged, StatusChanged},
    peer::Peer,
};
use parking_lot::Mutex;

use crate::glance::Glance;

#[derive(Default)]
pub struct Feed {
    state: Mutex<State>,
    on_glance: OnceLock<GlanceListener>,
}

/// It is given a session's id, and must not wait.
type GlanceListener = Box<dyn Fn(&str) + Send + Sync>;

#[derive(Default)]
struct State {
    sessions: BTreeMap<String, SessionState>,
    glances: BTreeMap<String, Glance>,
    watchers: Vec<Peer>,
}

impl Feed {
    pub fn publish(&self, session: SessionState) {
        let mut state = self.state.lock();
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
            state.glances.remove(&session.session_id);
        }
    }

    pub(crate) fn observe(&self, session_id: &str, event: &Event) {
        if !Glance::depends_on(event) {
            return;
        }
        self.state.lock().glances.entry(session_id.into()).or_default().observe(event);
        if let Some(listener) = self.on_glance.get() {
            listener(session_id);
        }
    }

    pub fn glance(&self, session_id: &str) -> Glance {
        self.state.lock().glances.get(session_id).cloned().unwrap_or_default()
    }

    pub(crate) fn set_glance(&self, session_id: &str, glance: Glance) {
        self.state.lock().glances.insert(session_id.into(), glance);
    }

    /// The one listener is told whenever a session's [`Glance`] may have changed.
    pub fn on_glance(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        let _ = self.on_glance.set(Box::new(listener));
    }

    pub fn publish_job(&self, job: &JobState) {
        for watcher in &self.state.lock().watchers {
            watcher.notify::<JobChanged>(job);
        }
    }

    /// Those that are not idle.
    pub fn working(&self) -> Vec<SessionState> {
        self.state
            .lock()
            .sessions
            .values()
            .filter(|it| it.status != Status::Idle)
            .cloned()
            .collect()
    }

    pub fn session(&self, session_id: &str) -> Option<SessionState> {
        self.state.lock().sessions.get(session_id).cloned()
    }

    pub fn status(&self, session_id: &str) -> Status {
        self.state.lock().sessions.get(session_id).map_or(Status::Idle, |session| session.status)
    }

    /// With a `watcher`, it is also sent every change after this list.
    pub fn sessions(&self, watcher: Option<&Peer>) -> Vec<SessionState> {
        let mut state = self.state.lock();
        if let Some(new) = watcher
            && !state.watchers.iter().any(|known| known.is(new))
        {
            state.watchers.push(new.clone());
        }
        state.sessions.values().cloned().collect()
    }

    pub fn unwatch(&self, watcher: &Peer) {
        self.state.lock().watchers.retain(|known| !known.is(watcher));
    }
}
