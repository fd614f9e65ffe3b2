//! One end of a JSON-RPC 2.0 connection. Both ends call and both serve, over any stream and sink
//! of frames. Knows no method's meaning.

mod envelope;
pub mod lines;
mod outbox;
mod restarts;
mod router;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    io,
    pin::pin,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use bytes::Bytes;
use futures_util::{FutureExt, Sink, SinkExt, Stream, StreamExt, future};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::{sync::oneshot, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::{
    envelope::Incoming,
    lines::Frame,
    outbox::Outbox,
    restarts::{InHand, Unserved},
};
pub use self::{
    outbox::Outgoing,
    restarts::{AtStandstill, Remainder},
    router::Router,
};
use crate::{Error, ErrorKind, json::repair_surrogates, method::Method, standstill};

/// The most slow requests that are served at once.
const MAX_SLOW_REQUESTS: usize = 256;
/// The most requests of ours that wait for a response. Past it the oldest is given up.
const MAX_PENDING: usize = 4096;
/// How long a connection that is being closed may take to write what is queued.
const CLOSE_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Peer(Arc<Shared>);

struct Shared {
    outbox: Outbox,
    /// What the writer has taken from the outbox, and the sink has yet to take.
    writing: Mutex<VecDeque<Arc<str>>>,
    unserved: Arc<Unserved>,
    pending: Mutex<Pending>,
    closing: CancellationToken,
    input_ended: CancellationToken,
}

#[derive(Default)]
struct Pending {
    last_id: u64,
    /// Each with its subject, if it was sent with one.
    callbacks: BTreeMap<u64, (Callback, Option<String>)>,
    /// The ids of the requests that were sent before a restart, by their subjects.
    inherited: HashMap<String, u64>,
}

type Callback = Box<dyn FnOnce(Result<&RawValue, Error>) + Send>;

impl Peer {
    /// The connection is dropped when more than `backlog_limit` bytes wait to be written.
    pub fn new(backlog_limit: usize) -> Self {
        let closing = CancellationToken::new();
        let (outbox, input_ended) = (Outbox::new(backlog_limit), closing.child_token());
        Self(Arc::new(Shared {
            outbox,
            writing: Mutex::default(),
            unserved: Arc::default(),
            pending: Mutex::default(),
            closing,
            input_ended,
        }))
    }

    /// Serves until the input ends or [`Self::close`] is called, then writes what is still owed.
    pub async fn run<C: Send + Sync + 'static>(
        &self,
        router: Router<C>,
        frames: impl Stream<Item = io::Result<Frame>>,
        sink: impl Sink<Arc<str>, Error = io::Error>,
    ) {
        let reading = async {
            let slow = self.read(&router, frames).await;
            self.0.input_ended.cancel();
            let unanswered = std::mem::take(&mut self.0.pending.lock().callbacks);
            for (callback, _) in unanswered.into_values() {
                callback(Err(closed()));
            }
            slow.join_all().await;
            self.0.outbox.close(None);
        };
        let writing = async {
            // Requests that arrived before the other end left are still carried out.
            if self.write(sink).await.is_err() {
                self.0.outbox.close(None);
            }
        };
        tokio::select! {
            _ = future::join(reading, writing) => {}
            () = self.0.closing.cancelled().then(|()| tokio::time::sleep(CLOSE_GRACE)) => {}
        }
    }

    /// Stops reading.
    pub fn close(&self) {
        self.0.closing.cancel();
    }

    /// Resolves when nothing more will be read.
    pub async fn input_ended(&self) {
        self.0.input_ended.cancelled().await;
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn send(&self, message: &Outgoing) {
        self.drop_if_behind(self.0.outbox.push(message));
    }

    /// For a handler: what was sent before this call is older than its reply, and goes first.
    pub fn send_ahead_of_reply(&self) {
        self.0.outbox.let_pass();
    }

    pub fn notify<M: Method<Result = ()>>(&self, params: &M::Params) {
        self.notify_named(M::NAME, params);
    }

    pub fn notify_named(&self, method: &str, params: &impl Serialize) {
        self.send(&envelope::named_request(None, method, params).into());
    }

    /// Sends a request, and returns its id. `callback` runs before the message after the response is read.
    pub fn request<R: DeserializeOwned>(
        &self,
        method: &str,
        params: &impl Serialize,
        callback: impl FnOnce(Result<R, Error>) + Send + 'static,
    ) -> u64 {
        self.request_about(None, method, params, callback)
    }

    /// The same. If a request with this `subject` has been open since before a restart, `callback`
    /// gets the response to that, and nothing is sent.
    pub fn request_about<R: DeserializeOwned>(
        &self,
        subject: Option<String>,
        method: &str,
        params: &impl Serialize,
        callback: impl FnOnce(Result<R, Error>) + Send + 'static,
    ) -> u64 {
        let callback = move |outcome: Result<&RawValue, Error>| callback(decode_result(outcome));
        let frame = |id| envelope::named_request(Some(id), method, params);
        self.send_request(subject, &frame, Box::new(callback))
    }

    /// `frame` gives the request with an id.
    fn send_request(
        &self,
        subject: Option<String>,
        frame: &dyn Fn(u64) -> String,
        callback: Callback,
    ) -> u64 {
        let mut pending = self.0.pending.lock();
        if self.0.input_ended.is_cancelled() {
            drop(pending);
            callback(Err(closed()));
            return 0;
        }
        if let Some(id) = subject.as_ref().and_then(|subject| pending.inherited.remove(subject)) {
            pending.callbacks.insert(id, (callback, subject));
            return id;
        }
        pending.last_id += 1;
        let id = pending.last_id;
        pending.callbacks.insert(id, (callback, subject));
        let crowded = pending.callbacks.len() > MAX_PENDING;
        let oldest = crowded.then(|| pending.callbacks.pop_first()).flatten();
        drop(pending);
        if let Some((_, (callback, _))) = oldest {
            callback(Err(Error::new(ErrorKind::Limit, "too many requests are unanswered")));
        }
        self.send(&frame(id).into());
        id
    }

    pub fn is_pending(&self, id: u64) -> bool {
        self.0.pending.lock().callbacks.contains_key(&id)
    }

    /// How many of our requests the other end has yet to answer.
    pub fn unanswered(&self) -> usize {
        self.0.pending.lock().callbacks.len()
    }

    pub async fn call<R: DeserializeOwned + Send + 'static>(
        &self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<R, Error> {
        let (sender, receiver) = oneshot::channel();
        let callback = move |outcome: Result<&RawValue, Error>| {
            drop(sender.send(outcome.map(ToOwned::to_owned)));
        };
        let frame = |id| envelope::named_request(Some(id), method, params);
        self.send_request(None, &frame, Box::new(callback));
        let result = receiver.await.unwrap_or_else(|_| Err(closed()))?;
        decode_result(Ok(&result))
    }

    /// For the daemon's end, before it runs: makes each message [`standstill::Work`].
    pub fn heed_restarts(&self, manner: AtStandstill) {
        self.0.unserved.heed_restarts(manner);
    }

    /// At a standstill, once [`Self::run`] is no longer polled.
    pub fn remainder(&self) -> Remainder {
        let pending = self.0.pending.lock();
        let asked = pending.callbacks.iter();
        let writing = self.0.writing.lock().clone().into_iter();
        Remainder {
            unserved: self.0.unserved.all(),
            unsent: writing.chain(self.0.outbox.all().into_iter().map(Outgoing::encode)).collect(),
            last_id: pending.last_id,
            asked: asked.filter_map(|(&id, (_, subject))| Some((subject.clone()?, id))).collect(),
        }
    }

    /// In the next process, before anything is sent.
    pub fn take_up(&self, Remainder { unserved, unsent, last_id, asked }: Remainder) {
        self.0.unserved.inherit(unserved);
        *self.0.pending.lock() = Pending { last_id, inherited: asked, ..Pending::default() };
        for frame in unsent {
            self.send(&frame.to_string().into());
        }
    }

    /// Returns the slow requests that are still being served.
    async fn read<C: Send + Sync + 'static>(
        &self,
        router: &Router<C>,
        frames: impl Stream<Item = io::Result<Frame>>,
    ) -> JoinSet<()> {
        let frames = self.0.unserved.inherited().chain(frames);
        let mut frames = pin!(frames.take_until(self.0.closing.cancelled()));
        let mut slow = JoinSet::new();
        while let Some(Ok(frame)) = frames.next().await {
            while slow.try_join_next().is_some() {}
            let served = match frame {
                Frame::Message(frame) => self.serve(router, frame, &mut slow).await,
                Frame::TooLarge(limit) => Err(Error::new(
                    ErrorKind::Limit,
                    format!("a message over {} MiB was skipped; send less", limit >> 20),
                )),
            };
            if let Err(error) = served {
                self.send(&envelope::response("null", Err(&error)).into());
            }
            // A burst that is already buffered must not keep the writer from its turn.
            tokio::task::consume_budget().await;
        }
        slow
    }

    async fn serve<C: Send + Sync + 'static>(
        &self,
        router: &Router<C>,
        frame: Bytes,
        slow: &mut JoinSet<()>,
    ) -> Result<(), Error> {
        let text = frame.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&frame).trim_ascii();
        if text.is_empty() {
            return Ok(());
        }
        let text = repair_surrogates(text);
        let (messages, is_batch) = envelope::parse(&text)?;
        let in_hand = self.0.unserved.begin(&frame, &messages).await;
        let serving = self.serve_messages(router, messages, is_batch, slow, in_hand.clone());
        InHand::scope(in_hand, serving).await;
        Ok(())
    }

    async fn serve_messages<C: Send + Sync + 'static>(
        &self,
        router: &Router<C>,
        messages: Vec<Incoming<'_>>,
        is_batch: bool,
        slow: &mut JoinSet<()>,
        in_hand: Option<Arc<InHand>>,
    ) {
        let (mut replies, mut unfinished) = (Vec::new(), Vec::new());
        self.0.outbox.hold();
        for message in messages {
            match message {
                Incoming::Response { id, outcome } => self.resolve(id, outcome),
                Incoming::Invalid { id, error } => {
                    replies.push(envelope::response(id.map_or("null", RawValue::get), Err(&error)));
                }
                Incoming::Request { id, method, .. } if router.is_refused_now(&method) => {
                    let error = Error::new(
                        ErrorKind::Busy,
                        "the daemon is restarting; call that again afterwards",
                    );
                    replies.extend(id.map(|id| envelope::response(id.get(), Err(&error))));
                }
                Incoming::Request { id, method, params } if !router.is_slow(&method) => {
                    replies.extend(router.call(id, &method, params).await);
                }
                Incoming::Request { id, .. }
                    if slow.len() + unfinished.len() >= MAX_SLOW_REQUESTS =>
                {
                    let error =
                        Error::new(ErrorKind::Limit, "too many requests at once; wait for some");
                    replies.extend(id.map(|id| envelope::response(id.get(), Err(&error))));
                }
                Incoming::Request { id, method, params } => {
                    let mut call = router.call(id, &method, params);
                    // After a restart a frame is served again whole, which a batch must not be.
                    if !is_batch && router.is_redoable(&method) {
                        call = standstill::redoable(call).boxed();
                    }
                    match future::poll_fn(|cx| Poll::Ready(call.poll_unpin(cx))).await {
                        Poll::Ready(reply) => replies.extend(reply),
                        Poll::Pending => unfinished.push(call),
                    }
                }
            }
        }
        let mut reply = None;
        if unfinished.is_empty() {
            reply = join(replies, is_batch);
        } else {
            let peer = self.clone();
            slow.spawn(InHand::scope(in_hand, async move {
                replies.extend(future::join_all(unfinished).await.into_iter().flatten());
                join(replies, is_batch).inspect(|reply| peer.send(reply));
            }));
        }
        self.drop_if_behind(self.0.outbox.release(reply));
    }

    fn resolve(&self, id: &RawValue, outcome: Result<&RawValue, Error>) {
        // Some libraries hand a number back as a string.
        let id = id.get().trim_matches('"').parse::<u64>().ok();
        let callback = id.and_then(|id| self.0.pending.lock().callbacks.remove(&id));
        if let Some((callback, _)) = callback {
            callback(outcome);
        }
    }

    async fn write(&self, sink: impl Sink<Arc<str>, Error = io::Error>) -> io::Result<()> {
        let mut sink = pin!(sink);
        // After a restart it may hold the rest of a frame.
        sink.flush().await?;
        while let Some(batch) = self.0.outbox.take().await {
            self.0.writing.lock().extend(batch.into_iter().map(Outgoing::encode));
            loop {
                future::poll_fn(|cx| sink.as_mut().poll_ready(cx)).await?;
                let Some(message) = self.0.writing.lock().pop_front() else { break };
                sink.as_mut().start_send(message)?;
            }
            sink.flush().await?;
        }
        sink.close().await
    }

    fn drop_if_behind(&self, pushed: Result<(), outbox::Overflow>) {
        if pushed.is_err() {
            let advice =
                "this connection fell too far behind; reconnect and attach with `afterSeq`";
            let farewell = envelope::response("null", Err(&Error::new(ErrorKind::Limit, advice)));
            self.0.outbox.close(Some(farewell.into()));
            self.close();
        }
    }
}

fn join(mut replies: Vec<String>, is_batch: bool) -> Option<Outgoing> {
    if is_batch && !replies.is_empty() {
        return Some(format!("[{}]", replies.join(",")).into());
    }
    replies.pop().map(Outgoing::from)
}

fn decode_result<R: DeserializeOwned>(outcome: Result<&RawValue, Error>) -> Result<R, Error> {
    serde_json::from_str(outcome?.get())
        .map_err(|error| Error::new(ErrorKind::Parse, format!("unreadable result: {error}")))
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the connection closed before the reply came")
}
