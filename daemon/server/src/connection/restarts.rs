//! What a connection has set up, and setting that up again after a restart without a word to the frontend.

use std::sync::Arc;

use agentd_assembly::{
    methods::{for_frontends, inbox},
    restart::TakenUp,
};
use agentd_protocol::{
    AttachParams, Error, InboxParams, InitializeParams, RegisterParams, peer::Remainder,
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Connection;
use crate::daemon::Daemon;

/// The calls whose effect lasts for as long as the connection does.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Standing {
    /// Both are by the session's id.
    pub attached: IndexMap<String, AttachParams>,
    pub tools: IndexMap<String, RegisterParams>,
    pub watches_daemon: bool,
    pub watches_inbox: Option<InboxParams>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CarriedConnection {
    defaults: InitializeParams,
    standing: Standing,
    peer: Remainder,
    has_asked_for_restart: bool,
}

impl Connection {
    pub(super) fn carry(&self) -> CarriedConnection {
        CarriedConnection {
            defaults: self.defaults.lock().clone(),
            standing: self.standing.lock().clone(),
            peer: self.peer.remainder(),
            has_asked_for_restart: self
                .daemon
                .restarts
                .caller
                .get()
                .is_some_and(|it| it.is(&self.peer)),
        }
    }

    /// `failure` says why the daemon still has its old program, if it has.
    pub async fn take_up(
        daemon: Arc<Daemon>,
        carried: CarriedConnection,
        sessions: &[TakenUp],
        failure: &Option<Error>,
    ) -> Arc<Self> {
        let CarriedConnection { defaults, standing, peer, has_asked_for_restart } = carried;
        let connection = Self::new(daemon, None, defaults);
        connection.peer.take_up(peer);
        if has_asked_for_restart {
            *connection.restarted.lock() = Some(failure.clone().map_or(Ok(()), Err));
        }
        for taken_up in sessions {
            if let Err(error) = connection.rejoin(&standing, taken_up).await {
                tracing::warn!(
                    session = taken_up.id,
                    "a frontend has lost it in the restart: {error}"
                );
            }
        }
        let services = &connection.daemon.services;
        if standing.watches_daemon {
            services.sessions.feed.sessions(Some(&connection.peer));
        }
        if let Some(params) = standing.watches_inbox.clone() {
            let _ = inbox::list(services, params, Some(connection.peer.clone())).await;
        }
        *connection.standing.lock() = standing;
        connection
    }

    async fn rejoin(
        &self,
        standing: &Standing,
        TakenUp { id, session, seq }: &TakenUp,
    ) -> Result<(), Error> {
        if let Some(params) = standing.attached.get(id) {
            self.held.lock().insert(id.clone(), session.clone());
            let params = AttachParams { after_seq: Some(*seq), ..params.clone() };
            session.handle.attach(self.peer.clone(), params, false).await?;
        }
        if let Some(params) = standing.tools.get(id) {
            self.held.lock().insert(id.clone(), session.clone());
            for_frontends::register_tools(session, &self.peer, params.clone()).await?;
        }
        Ok(())
    }
}
