//! A session's open questions. The first fitting answer wins, and silence never grants.

use std::time::Duration;

use agentd_protocol::{
    method::{DialogAsk, DialogRejected, Method},
    peer::Peer,
    *,
};
use tokio::sync::oneshot;

use super::{Handle, Session};
use crate::shutting_down;

const MAX_OPEN: usize = 64;
const MAX_ID_BYTES: usize = 128;
const MAX_OPTIONS: usize = 1000;

pub struct Open {
    pub dialog: Dialog,
    asker: oneshot::Sender<Resolution>,
}

/// Withdraws the dialog of an asker that stops waiting.
struct Asking<'a>(&'a Handle, String);

impl Handle {
    pub async fn ask(&self, question: Question) -> Result<Resolution, Error> {
        self.ask_as(None, question).await
    }

    pub async fn ask_as(
        &self,
        id: Option<String>,
        question: Question,
    ) -> Result<Resolution, Error> {
        if let Some(id) = id.clone() {
            self.call(move |session| session.ensure_unused(&id)).await?;
        }
        let asking = Asking(self, id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
        let (asker, mut resolved) = oneshot::channel();
        let (id, timeout_ms) = (asking.1.clone(), question.timeout_ms.filter(|&ms| ms > 0));
        self.call(move |session| session.open_dialog(id, question, asker)).await?;
        if let Some(limit) = timeout_ms.map(Duration::from_millis) {
            match tokio::time::timeout(limit, &mut resolved).await {
                Ok(resolution) => return resolution.map_err(|_| shutting_down()),
                // The session's task decides, as an answer may be on its way there.
                Err(_) => asking.close(Resolution::TimedOut),
            }
        }
        resolved.await.map_err(|_| shutting_down())
    }
}

impl Asking<'_> {
    fn close(&self, resolution: Resolution) {
        let id = self.1.clone();
        self.0.send(move |session| session.close_dialog(&id, resolution));
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.close(Resolution::Withdrawn);
    }
}

impl Session {
    pub fn answer(&mut self, dialog_id: &str, answer: Answer) -> Result<Empty, Error> {
        let open = self.dialogs.iter().find(|open| open.dialog.dialog_id == dialog_id);
        let answer = fitted(&open.ok_or_else(closed)?.dialog.question, answer)?;
        self.close_dialog(dialog_id, Resolution::Answered { answer });
        Ok(Empty {})
    }

    pub(super) fn can_ask(&self) -> bool {
        self.frontends.taking_dialogs().next().is_some()
    }

    pub(super) fn withdraw_if(&mut self, is_moot: impl Fn(&Question) -> bool) {
        let moot = self.dialogs.iter().filter(|open| is_moot(&open.dialog.question));
        for id in moot.map(|open| open.dialog.dialog_id.clone()).collect::<Vec<_>>() {
            self.close_dialog(&id, Resolution::Withdrawn);
        }
    }

    /// Sends `dialog/ask`. A response cannot be replied to, so a bad one gets `dialog/rejected`.
    pub(super) fn put_to(&self, frontend: &Peer, dialog: &Dialog) {
        let (session, peer) = (self.me.clone(), frontend.clone());
        let (session_id, dialog_id) = (dialog.session_id.clone(), dialog.dialog_id.clone());
        let rejection = Rejection { session_id, dialog_id: dialog_id.clone(), error: closed() };
        let reject = move |error| peer.notify::<DialogRejected>(&Rejection { error, ..rejection });
        frontend.request(DialogAsk::NAME, dialog, move |response| {
            match (response, session.upgrade()) {
                (Ok(answer), Some(session)) => {
                    session.send(move |session| {
                        drop(session.answer(&dialog_id, answer).map_err(reject))
                    });
                }
                (Ok(_), None) => reject(closed()),
                (Err(unreadable), _) if unreadable.is(ErrorKind::Parse) => reject(unreadable),
                (Err(_abstention), _) => {}
            }
        });
    }

    fn ensure_unused(&self, id: &str) -> Result<(), Error> {
        if id.len() > MAX_ID_BYTES || self.dialogs.iter().any(|open| open.dialog.dialog_id == id) {
            let problem = format!(
                "`dialogId` has at most {MAX_ID_BYTES} bytes, and is that of no open dialog"
            );
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        Ok(())
    }

    fn open_dialog(
        &mut self,
        dialog_id: String,
        question: Question,
        asker: oneshot::Sender<Resolution>,
    ) -> Result<(), Error> {
        if self.stopping {
            return Err(shutting_down());
        }
        if self.dialogs.len() >= MAX_OPEN {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("{MAX_OPEN} dialogs are open; answer some"),
            ));
        }
        let dialog = Dialog {
            session_id: self.id().into(),
            dialog_id,
            prompt_ids: Vec::new(),
            question: completed(question)?,
        };
        self.dialogs.push(Open { dialog: dialog.clone(), asker });
        self.refresh_status();
        self.emit(Event::DialogOpen { dialog: Box::new(dialog.clone()) });
        self.frontends.taking_dialogs().for_each(|frontend| self.put_to(frontend, &dialog));
        Ok(())
    }

    fn close_dialog(&mut self, id: &str, resolution: Resolution) {
        let Some(at) = self.dialogs.iter().position(|open| open.dialog.dialog_id == id) else {
            return;
        };
        let Open { dialog, asker } = self.dialogs.remove(at);
        self.refresh_status();
        self.emit(Event::DialogClose {
            dialog_id: dialog.dialog_id,
            resolution: resolution.clone(),
        });
        let _ = asker.send(resolution);
    }
}

fn completed(mut question: Question) -> Result<Question, Error> {
    if question.kind == DialogKind::Confirm && question.options.is_empty() {
        question.options = vec![DialogOption::new("yes", "Yes"), DialogOption::new("no", "No")];
    }
    let count = question.options.len();
    if question.kind.has_options() != (count > 0) || count > MAX_OPTIONS {
        let problem = format!(
            "`select` needs from 1 to {MAX_OPTIONS} options; `input` and `editor` take none"
        );
        return Err(Error::new(ErrorKind::InvalidParams, problem));
    }
    Ok(question)
}

/// Matches by id, and never by label.
fn fitted(question: &Question, answer: Answer) -> Result<Answer, Error> {
    let ids: Vec<_> = question.options.iter().map(|option| &option.id).collect();
    let problem = match (answer.cancelled, question.kind.has_options()) {
        (true, _) => return Ok(Answer { option_id: None, text: None, ..answer }),
        (_, true) if answer.option_id.as_ref().is_some_and(|id| ids.contains(&id)) => {
            return Ok(answer);
        }
        (_, false) if answer.text.is_some() => return Ok(Answer { option_id: None, ..answer }),
        (_, true) => format!("`optionId` must be one of {ids:?}"),
        (_, false) => "the answer needs `text`".into(),
    };
    Err(Error::new(ErrorKind::InvalidParams, format!("{problem}; the dialog is still open")))
}

fn closed() -> Error {
    Error::new(
        ErrorKind::DialogClosed,
        "the dialog is no longer open, so this answer has no effect",
    )
}
