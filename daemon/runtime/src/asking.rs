//! Putting a question to a session's frontends, and waiting for how it ends.

use std::time::Duration;

use agentd_protocol::{
    method::{DialogAsk, DialogRejected, Method},
    peer::Peer,
    *,
};
use tokio::sync::oneshot;

use crate::{
    dialogs::no_longer_open,
    handle::{Handle, WeakHandle},
    policy::OnBehalfOf,
    shutting_down,
};

/// Withdraws the dialog of an asker that stops waiting.
struct Asking<'a> {
    session: &'a Handle,
    dialog_id: String,
}

impl Handle {
    /// No policy answers it. With an `id`, the asker can cancel it by that.
    pub async fn open_dialog(
        &self,
        on_behalf_of: OnBehalfOf,
        id: Option<String>,
        question: Question,
    ) -> Result<Resolution, Error> {
        if let Some(id) = id.clone() {
            self.call(move |session| session.dialogs.ensure_unused(&id)).await?;
        }
        let dialog_id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let asking = Asking { session: self, dialog_id: dialog_id.clone() };
        let limit = question.timeout_ms.filter(|&ms| ms > 0).map(Duration::from_millis);
        let (asker, mut resolved) = oneshot::channel();
        let me = self.downgrade();
        self.call(move |session| {
            let dialog = session.open_dialog(on_behalf_of, dialog_id, question, asker)?;
            for frontend in session.frontends.taking_dialogs() {
                put_to(&frontend, &dialog, me.clone());
            }
            Ok(())
        })
        .await?;
        if let Some(limit) = limit {
            match tokio::time::timeout(limit, &mut resolved).await {
                Ok(resolution) => return resolution.map_err(|_| shutting_down()),
                // The session's task decides, as an answer may be on its way there.
                Err(_) => asking.close(Resolution::TimedOut),
            }
        }
        resolved.await.map_err(|_| shutting_down())
    }

    /// What answers in place of a person.
    pub async fn policy(&self, on_behalf_of: OnBehalfOf) -> Result<Option<Policy>, Error> {
        self.call(move |session| Ok(session.policy(on_behalf_of))).await
    }

    pub async fn answer(&self, dialog_id: String, answer: Answer) -> Result<(), Error> {
        self.call(move |session| session.answer_dialog(&dialog_id, answer)).await
    }
}

/// Sends `dialog/ask`. A response cannot be replied to, so a bad one gets `dialog/rejected`.
pub(crate) fn put_to(frontend: &Peer, dialog: &Dialog, session: WeakHandle) {
    let peer = frontend.clone();
    let dialog_id = dialog.dialog_id.clone();
    let Dialog { session_id, dialog_id: rejected, .. } = dialog.clone();
    let reject = move |error| {
        peer.notify::<DialogRejected>(&Rejection { session_id, dialog_id: rejected, error });
    };
    frontend.request(DialogAsk::NAME, dialog, move |response| {
        match (response, session.upgrade()) {
            (Ok(answer), Some(session)) => session.send(move |session| {
                if let Err(error) = session.answer_dialog(&dialog_id, answer) {
                    reject(error);
                }
            }),
            (Ok(_), None) => reject(no_longer_open()),
            (Err(unreadable), _) if unreadable.is(ErrorKind::Parse) => reject(unreadable),
            (Err(_abstention), _) => {}
        }
    });
}

impl Asking<'_> {
    fn close(&self, resolution: Resolution) {
        let id = self.dialog_id.clone();
        self.session.send(move |session| session.close_dialog(&id, resolution));
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.close(Resolution::Withdrawn);
    }
}
