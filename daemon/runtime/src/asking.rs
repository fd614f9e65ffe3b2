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
struct Asking {
    session: WeakHandle,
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
        let limit = question.timeout_ms.filter(|&ms| ms > 0).map(Duration::from_millis);
        let me = self.downgrade();
        let opening = self.call(move |session| {
            if let Some((dialog_id, resolved)) = session.dialogs.claim(&question) {
                return Ok((Asking { session: me, dialog_id }, resolved));
            }
            let dialog_id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            session.dialogs.ensure_unused(&dialog_id)?;
            let (asker, resolved) = oneshot::channel();
            let dialog = session.open_dialog(on_behalf_of, dialog_id.clone(), question, asker)?;
            for frontend in session.frontends.taking_dialogs() {
                put_to(&frontend, &dialog, me.clone());
            }
            Ok((Asking { session: me, dialog_id }, resolved))
        });
        let (asking, mut resolved) = opening.await?;
        let waiting = async {
            if let Some(limit) = limit {
                match tokio::time::timeout(limit, &mut resolved).await {
                    Ok(resolution) => return resolution,
                    // The session's task decides, as an answer may be on its way there.
                    Err(_) => asking.time_out(),
                }
            }
            resolved.await
        };
        standstill::rest_if_redoable(waiting).await.map_err(|_| shutting_down())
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
    let subject = format!("{} {dialog_id}", dialog.session_id);
    frontend.request_about(Some(subject), DialogAsk::NAME, dialog, move |response| {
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

impl Asking {
    fn time_out(&self) {
        let id = self.dialog_id.clone();
        if let Some(session) = self.session.upgrade() {
            session.send(move |session| session.close_dialog(&id, Resolution::TimedOut));
        }
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        let id = std::mem::take(&mut self.dialog_id);
        if let Some(session) = self.session.upgrade() {
            session.send(move |session| session.drop_dialog(&id));
        }
    }
}
