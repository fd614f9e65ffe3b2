//! The methods of the inbox, and what it adds to other methods.

use std::sync::Arc;

use agentd_platform::blocking;
use agentd_protocol::{peer::Peer, *};

use crate::{Caller, Services};

/// With a `watcher`, it is also sent every change after this list.
pub async fn list(services: &Services, watcher: Option<Peer>) -> Result<InboxItems, Error> {
    let inbox = services.inbox.clone();
    blocking(move || Ok(InboxItems { items: inbox.items(watcher.as_ref()) })).await
}

pub fn unwatch(services: &Services, watcher: Peer) {
    let inbox = services.inbox.clone();
    if inbox.may_be_watched() {
        tokio::task::spawn_blocking(move || inbox.unwatch(&watcher));
    }
}

pub async fn clear(caller: &Caller, params: ClearParams) -> Result<InboxItems, Error> {
    let sessions = match params.session {
        Some(wanted) => vec![caller.read(wanted).await?.0.header().id.clone()],
        None => {
            let all = list(&caller.services, None).await?.items;
            all.into_iter().map(|item| item.session_id).collect()
        }
    };
    for session_id in sessions {
        see(&caller.services, session_id).await?;
    }
    list(&caller.services, None).await
}

/// For a session that a person has opened.
pub async fn see(services: &Services, session_id: String) -> Result<(), Error> {
    let inbox = services.inbox.clone();
    blocking(move || {
        inbox.see(&session_id);
        Ok(())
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
