//! What outlasts a connection, and what each new one has to be told.

use std::{any::Any, collections::HashMap, sync::Arc};

use agentd_protocol::{
    method::{Initialize, Method, PromptWait, SessionAttach, SessionOpen, ToolsRegister},
    peer::Peer,
    *,
};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::{inbox::Incoming, remote::LinkState};

/// The connection is dropped if the daemon leaves this much unread.
const MAX_UNSENT_BYTES: usize = 1 << 30;
/// A client that leaves this many messages unread is disconnected.
const MAX_UNREAD: usize = 1 << 20;

pub(crate) type Callback<M> = Arc<
    dyn Fn(<M as Method>::Params) -> BoxFuture<'static, Result<<M as Method>::Result, Error>>
        + Send
        + Sync,
>;

pub(crate) struct Link {
    state: Mutex<State>,
    /// Only a link to another machine is ever anything but up.
    pub standing: watch::Sender<LinkState>,
    /// Cancelled once no connection is to follow.
    pub closed: CancellationToken,
    pub ended: CancellationToken,
}

pub(crate) struct State {
    peer: Peer,
    /// `None` once no connection is to follow.
    sender: Option<mpsc::Sender<Incoming>>,
    /// A daemon that drops us unheard would do so again.
    was_heard: bool,
    pub greeting: InitializeParams,
    /// Each `after_seq` is kept current.
    pub attached: HashMap<String, AttachParams>,
    pub tools: HashMap<String, RegisterParams>,
    /// The prompts whose ends have yet to come, by their ids.
    waits: HashMap<String, WaitParams>,
    callbacks: HashMap<&'static str, Box<dyn Any + Send>>,
    /// The callbacks at work, by session and by the id of their dialog or call.
    pub serving: HashMap<(String, String), CancellationToken>,
}

impl Link {
    pub fn new() -> (Arc<Self>, mpsc::Receiver<Incoming>) {
        let (sender, incoming) = mpsc::channel(MAX_UNREAD);
        let state = State {
            peer: Peer::new(MAX_UNSENT_BYTES),
            sender: Some(sender),
            was_heard: true,
            greeting: InitializeParams::default(),
            attached: HashMap::new(),
            tools: HashMap::new(),
            waits: HashMap::new(),
            callbacks: HashMap::new(),
            serving: HashMap::new(),
        };
        let link = Self {
            state: Mutex::new(state),
            standing: watch::Sender::new(LinkState::Up),
            closed: CancellationToken::new(),
            ended: CancellationToken::new(),
        };
        (Arc::new(link), incoming)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn peer(&self) -> Peer {
        self.state().peer.clone()
    }

    pub fn close(&self) {
        let mut state = self.state();
        state.peer.close();
        state.sender = None;
        self.closed.cancel();
        // A callback may hold the client.
        let callbacks = std::mem::take(&mut state.callbacks);
        drop(state);
        drop(callbacks);
    }

    pub fn put(&self, message: Incoming) {
        let is_full =
            self.state().sender.as_ref().is_some_and(|sender| sender.try_send(message).is_err());
        if is_full {
            self.close();
        }
    }

    pub fn on<M: Method>(&self, callback: Callback<M>) {
        self.state().callbacks.insert(M::NAME, Box::new(callback));
    }

    pub fn callback<M: Method>(&self) -> Option<Callback<M>> {
        self.state().callbacks.get(M::NAME)?.downcast_ref().cloned()
    }

    pub fn attached(&self, params: AttachParams, snapshot: &Snapshot) {
        let params = AttachParams { after_seq: Some(snapshot.seq), ..params };
        self.state().attached.insert(params.session_id.clone(), params);
    }

    pub fn wait(self: &Arc<Self>, params: WaitParams) {
        self.state().waits.insert(params.prompt_id.clone(), params.clone());
        self.ask_for_end(&self.peer(), &params);
    }

    pub fn forget(&self, session_id: &str) {
        let mut state = self.state();
        state.attached.remove(session_id);
        state.tools.remove(session_id);
    }

    /// Whether the daemon has answered on the latest connection.
    pub fn was_heard(&self) -> bool {
        self.state().was_heard
    }

    pub fn should_resume(&self) -> bool {
        let state = self.state();
        state.sender.is_some()
            && state.was_heard
            && !(state.attached.is_empty() && state.tools.is_empty() && state.waits.is_empty())
    }

    /// Queues all that the new connection has to say, ahead of any call of the user's.
    pub fn resume(self: &Arc<Self>) -> bool {
        let mut state = self.state();
        let peer = Peer::new(MAX_UNSENT_BYTES);
        let link = self.clone();
        state.was_heard = false;
        peer.request(Initialize::NAME, &state.greeting, move |daemon: Result<DaemonInfo, _>| {
            match daemon {
                Ok(_) => link.state().was_heard = true,
                Err(error) if error.is(ErrorKind::Closed) => {}
                Err(_) => link.close(),
            }
        });
        let awaited = state.waits.values().map(|wait| &wait.session_id);
        for session in state.attached.keys().chain(state.tools.keys()).chain(awaited) {
            let open =
                OpenParams { session: session.clone(), keep_env: true, ..OpenParams::default() };
            peer.request(SessionOpen::NAME, &open, |_: Result<Opened, _>| {});
        }
        for params in state.tools.values() {
            let link = self.clone();
            let session_id = params.session_id.clone();
            peer.request(ToolsRegister::NAME, params, move |done: Result<Empty, _>| {
                if let Err(error) = done {
                    link.lose(&session_id, error);
                }
            });
        }
        for params in state.attached.values() {
            let link = self.clone();
            let kept = params.clone();
            peer.request(SessionAttach::NAME, params, move |snapshot: Result<Snapshot, _>| {
                match snapshot {
                    Ok(snapshot) if snapshot.resumed => {}
                    Ok(snapshot) => {
                        link.attached(kept, &snapshot);
                        link.put(Incoming::Restarted(Box::new(snapshot)));
                    }
                    Err(error) => link.lose(&kept.session_id, error),
                }
            });
        }
        for params in state.waits.values() {
            self.ask_for_end(&peer, params);
        }
        state.peer = peer;
        state.sender.is_some()
    }

    fn ask_for_end(self: &Arc<Self>, peer: &Peer, params: &WaitParams) {
        let link = self.clone();
        let connection = peer.clone();
        let prompt_id = params.prompt_id.clone();
        peer.request(PromptWait::NAME, params, move |end| {
            // The next connection asks again.
            if connection.input_ended().now_or_never().is_some() {
                return;
            }
            let awaited = link.state().waits.remove(&prompt_id);
            if let Some(params) = awaited {
                link.put(Incoming::PromptEnded(params, end));
            }
        });
    }

    fn lose(&self, session_id: &str, error: Error) {
        if !error.is(ErrorKind::Closed) {
            self.forget(session_id);
            self.put(Incoming::Lost(session_id.into(), error));
        }
    }
}
