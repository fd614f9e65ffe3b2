//! The methods of the inbox, and what it adds to other methods.

use std::sync::Arc;

use agentd_platform::blocking;
use agentd_protocol::{peer::Peer, *};

use crate::{Caller, Services};

/// With a `watcher`, it is also sent every change after this list.
pub async fn list(
    services: &Services,
    params: InboxParams,
    watcher: Option<Peer>,
) -> Result<InboxItems, Error> {
    let inbox = services.inbox.clone();
    blocking(move || Ok(InboxItems { items: inbox.items(params.all, watcher.as_ref()) })).await
}

pub fn unwatch(services: &Services, watcher: Peer) {
    let inbox = services.inbox.clone();
    if inbox.may_be_watched() {
        tokio::task::spawn_blocking(move || inbox.unwatch(&watcher));
    }
}

pub async fn clear(caller: &Caller, params: ClearParams) -> Result<InboxItems, Error> {
    let ClearParams { session, all } = params;
    let sessions = match session {
        Some(wanted) => vec![caller.read(wanted).await?.0.header().id.clone()],
        None => {
            let items = list(&caller.services, InboxParams { all }, None).await?.items;
            items.into_iter().map(|item| item.session_id).collect()
        }
    };
    let inbox = caller.services.inbox.clone();
    blocking(move || {
        for session_id in sessions {
            if all {
                inbox.dismiss(&session_id);
            }
            inbox.see(&session_id);
        }
        Ok(InboxItems { items: inbox.items(all, None) })
    })
    .await
}

/// Adds what the inbox knows to a snapshot. A person who opens the session has seen its item.
pub async fn on_attach(
    services: &Services,
    mut snapshot: Snapshot,
    is_seen: bool,
) -> Result<Snapshot, Error> {
    let inbox = services.inbox.clone();
    blocking(move || {
        let session_id = &snapshot.session.session_id;
        snapshot.interrupted = !snapshot.resumed && inbox.was_interrupted(session_id);
        if is_seen {
            inbox.see(session_id);
        }
        Ok(snapshot)
    })
    .await
}

/// A session that was loaded after its last run does not know how that ended.
pub async fn with_outcomes(
    services: &Arc<Services>,
    mut sessions: Vec<SessionState>,
) -> Result<Vec<SessionState>, Error> {
    let inbox = services.inbox.clone();
    blocking(move || {
        for session in &mut sessions {
            session.outcome = inbox.outcome(&session.session_id).or(session.outcome);
        }
        Ok(sessions)
    })
    .await
}
