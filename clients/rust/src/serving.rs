//! Serves each connection: what the daemon sends unasked goes to a callback, or to the inbox.

use std::sync::Arc;

use agentd_protocol::{
    method::*,
    peer::{Router, lines},
    socket::Location,
    *,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::oneshot,
};
use tokio_util::sync::CancellationToken;

use crate::{
    inbox::{Incoming, Responder},
    launch,
    link::Link,
};

/// A snapshot can hold the largest prompt several times over.
const MAX_FRAME_BYTES: usize = 256 << 20;

fn routes(link: Arc<Link>) -> Router<Link> {
    Router::new(link)
        .on::<EventSent, _>(Link::event)
        .on::<StatusChanged, _>(|link, state| link.pass(Incoming::Status(state)))
        .on::<JobChanged, _>(|link, state| link.pass(Incoming::Job(Box::new(state))))
        .on::<InboxChanged, _>(|link, change| link.pass(Incoming::Inbox(Box::new(change))))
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
    /// It never starts a daemon: one that was stopped should stay so.
    pub async fn run(
        self: &Arc<Self>,
        reader: impl AsyncRead,
        writer: impl AsyncWrite,
        location: Option<Location>,
    ) {
        self.serve(reader, writer).await;
        while let Some(location) = &location
            && self.should_resume()
            && let Ok(Some(stream)) = launch::connect(location).await
            && self.resume()
        {
            let (reader, writer) = stream.into_split();
            self.serve(reader, writer).await;
        }
        self.close();
    }

    pub async fn serve(self: &Arc<Self>, reader: impl AsyncRead, writer: impl AsyncWrite) {
        let frames = lines::read(reader, MAX_FRAME_BYTES);
        self.peer().run(routes(self.clone()), frames, lines::write(writer)).await;
    }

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
        let peer = self.peer();
        let withdrawn = CancellationToken::new();
        self.state().serving.extend(key.clone().map(|key| (key, withdrawn.clone())));
        let answer = tokio::select! {
            biased;
            answer = callback(params) => answer,
            () = withdrawn.cancelled() => Err(abstention()),
            () = peer.input_ended() => Err(abstention()),
        };
        if let Some(key) = key {
            self.withdraw(key);
        }
        answer
    }

    fn withdraw(&self, key: (String, String)) {
        self.state().serving.remove(&key).inspect(CancellationToken::cancel);
    }
}

fn abstention() -> Error {
    Error::new(ErrorKind::Closed, "this frontend gives no answer")
}
