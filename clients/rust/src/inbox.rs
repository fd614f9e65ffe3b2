//! What the daemon sends unasked: it goes to a callback, or waits for [`Client::next`](crate::Client::next).

use std::sync::Arc;

use agentd_protocol::{method::*, peer::Router, *};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::link::Link;

/// In the order sent.
#[non_exhaustive]
pub enum Incoming {
    Event(SessionEvent),
    /// Only if no callback serves dialogs. After a reconnection, those still open come again.
    Dialog(Dialog, Responder),
    Rejected(Rejection),
    Status(SessionState),
    Job(Box<JobState>),
    /// The end of a prompt that [`Client::wait`](crate::Client::wait) was given. It follows the
    /// `run_end` of the prompt's run. The error `not_found` says that the daemon no longer knows it.
    PromptEnded(WaitParams, Result<Box<RunEnd>, Error>),
    /// The connection dropped and events were missed. This is the session now.
    Restarted(Box<Snapshot>),
    /// The connection dropped, and the session with this id could not be resumed.
    Lost(String, Error),
}

/// Answers one dialog. Dropping it leaves the dialog to the other frontends.
pub struct Responder(oneshot::Sender<Answer>);

impl Responder {
    pub fn answer(self, answer: Answer) {
        let _ = self.0.send(answer);
    }
}

pub(crate) fn routes(link: Arc<Link>) -> Router<Link> {
    Router::new(link)
        .on::<EventSent, _>(Link::event)
        .on::<StatusChanged, _>(|link, state| link.pass(Incoming::Status(state)))
        .on::<JobChanged, _>(|link, state| link.pass(Incoming::Job(Box::new(state))))
        .on::<DialogRejected, _>(|link, rejection| link.pass(Incoming::Rejected(rejection)))
        .on::<ToolCancel, _>(|link, CallParams { session_id, call_id }| async move {
            link.withdraw((session_id, call_id));
            Ok(())
        })
        .on_slow::<DialogAsk, _>(Link::ask)
        .on_slow::<ToolInvoke, _>(|link, call| {
            link.answer::<ToolInvoke>(Some((call.session_id.clone(), call.call_id.clone())), call)
        })
        .on_slow::<BufferRead, _>(|link, params| link.answer::<BufferRead>(None, params))
        .on_slow::<BufferWrite, _>(|link, params| link.answer::<BufferWrite>(None, params))
}

impl Link {
    async fn pass(self: Arc<Self>, message: Incoming) -> Result<(), Error> {
        self.put(message);
        Ok(())
    }

    async fn event(self: Arc<Self>, event: SessionEvent) -> Result<(), Error> {
        if let Some(attached) = self.state().attached.get_mut(&*event.session_id) {
            attached.after_seq = Some(event.seq);
        }
        if let Event::DialogClose { dialog_id, .. } = &event.event {
            self.withdraw((event.session_id.to_string(), dialog_id.clone()));
        }
        self.pass(Incoming::Event(event)).await
    }

    async fn ask(self: Arc<Self>, dialog: Dialog) -> Result<Answer, Error> {
        if self.callback::<DialogAsk>().is_some() {
            let key = (dialog.session_id.clone(), dialog.dialog_id.clone());
            return self.answer::<DialogAsk>(Some(key), dialog).await;
        }
        let (peer, (responder, answered)) = (self.peer(), oneshot::channel());
        self.put(Incoming::Dialog(dialog, Responder(responder)));
        tokio::select! {
            biased;
            answer = answered => answer.map_err(|_| abstention()),
            () = peer.input_ended() => Err(abstention()),
        }
    }

    async fn answer<M: Method>(
        self: Arc<Self>,
        key: Option<(String, String)>,
        params: M::Params,
    ) -> Result<M::Result, Error> {
        let unserved = || {
            Error::new(
                ErrorKind::MethodNotFound,
                format!("this frontend does not serve {}", M::NAME),
            )
        };
        let callback = self.callback::<M>().ok_or_else(unserved)?;
        let (peer, withdrawn) = (self.peer(), CancellationToken::new());
        self.state().serving.extend(key.clone().map(|key| (key, withdrawn.clone())));
        let answer = tokio::select! {
            biased;
            answer = callback(params) => answer,
            () = withdrawn.cancelled() => Err(abstention()),
            () = peer.input_ended() => Err(abstention()),
        };
        key.into_iter().for_each(|key| self.withdraw(key));
        answer
    }

    fn withdraw(&self, key: (String, String)) {
        self.state().serving.remove(&key).inspect(CancellationToken::cancel);
    }
}

fn abstention() -> Error {
    Error::new(ErrorKind::Closed, "this frontend gives no answer")
}
