//! A frontend's coming and going.

use std::time::Duration;

use agentd_platform::blocking;
use agentd_protocol::{peer::Peer, *};

use crate::{
    asking::put_to,
    handle::Handle,
    outcomes,
    requests::page_of,
    session::{LINGER, LINGER_AFTER_DETACH},
};

impl Handle {
    /// One of the session's own extensions watches without keeping it loaded.
    pub async fn attach(
        &self,
        peer: Peer,
        params: AttachParams,
        is_own_extension: bool,
    ) -> Result<Snapshot, Error> {
        let me = self.downgrade();
        let frontend = peer.clone();
        let asked = params.clone();
        let joining = self.call_refreshed(move |session| {
            let joined = session.frontends.add(frontend.clone(), &asked, !is_own_extension);
            let mut snapshot = Snapshot {
                session: session.file.log.describe(),
                seq: joined.seq,
                status: session.status(),
                resumed: joined.is_resumed,
                history: History::default(),
                run: joined.run,
                last_run: None,
                queue: Vec::new(),
                dialogs: Vec::new(),
                badges: joined.badges,
                shell: joined.shell,
                interrupted: false,
            };
            if !joined.is_resumed {
                snapshot.last_run.clone_from(&session.runs.last);
                snapshot.queue = session.file.queue().prompts().to_vec();
                snapshot.dialogs = session.dialogs.iter().cloned().collect();
            }
            if asked.dialogs {
                for dialog in session.dialogs.iter() {
                    put_to(&frontend, dialog, me.clone());
                }
            }
            if !is_own_extension {
                session.linger = LINGER;
            }
            Ok((snapshot, session.file.log.clone()))
        });
        let (mut snapshot, log) = joining.await?;
        if !snapshot.resumed {
            let limit = params.limit;
            let reading = blocking(move || {
                snapshot.history = page_of(&log, None, limit)?;
                snapshot.last_run = snapshot.last_run.or_else(|| outcomes::latest(&log));
                Ok(snapshot)
            });
            snapshot = reading.await.inspect_err(|_| self.lose(&peer))?;
        }
        for hook in self.hooks() {
            hook.attached(&peer, &params, is_own_extension);
        }
        Ok(snapshot)
    }

    /// The frontend has said goodbye.
    pub fn detach(&self, peer: &Peer) {
        self.part_with(peer, Some(LINGER_AFTER_DETACH));
    }

    /// The frontend's connection ended without a goodbye, so it may come back.
    pub fn lose(&self, peer: &Peer) {
        self.part_with(peer, Some(LINGER));
    }

    /// For one of the session's own extensions, which has no say in how long it stays loaded.
    pub fn forget(&self, peer: &Peer) {
        self.part_with(peer, None);
    }

    fn part_with(&self, peer: &Peer, linger: Option<Duration>) {
        self.0.frontends.remove(peer);
        for hook in self.hooks() {
            hook.detached(peer);
        }
        self.send(move |session| session.linger = linger.unwrap_or(session.linger));
    }
}
