//! A client of agentd: connect, call methods, and receive events and dialogs.
//!
//! Methods and their types are those of [`agentd_protocol::method`].

mod launch;

use std::{io, sync::Arc};

use agentd_protocol::{
    method::{DialogAsk, DialogRejected, EventSent, Initialize, Method, StatusChanged},
    peer::{Peer, Router, lines},
    socket::Location,
    *,
};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    process::Command,
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

#[doc(hidden)]
pub use self::launch::connect_or_start;

/// A snapshot can hold the largest prompt several times over.
const MAX_FRAME_BYTES: usize = 256 << 20;
/// A client that leaves this many messages unread is disconnected, and can resume by number.
const MAX_UNREAD: usize = 1 << 20;

pub struct Client {
    peer: Peer,
    incoming: mpsc::Receiver<Incoming>,
    connection: JoinHandle<()>,
}

/// What the daemon sends unasked, in the order sent.
#[non_exhaustive]
pub enum Incoming {
    Event(SessionEvent),
    Dialog(Dialog, Responder),
    Rejected(Rejection),
    Status(SessionState),
}

/// Answers one dialog. Dropping it leaves the dialog to the other frontends.
pub struct Responder(oneshot::Sender<Answer>);

struct Inbox {
    peer: Peer,
    sender: mpsc::Sender<Incoming>,
}

impl Client {
    /// Connects to the user's shared daemon, and starts it if it is not running.
    pub async fn shared() -> io::Result<Self> {
        let (reader, writer) = connect_or_start(&Location::from_env()?).await?.into_split();
        Ok(Self::over(reader, writer, async {}))
    }

    /// Connects to the shared daemon only if it is running.
    pub async fn running() -> io::Result<Option<Self>> {
        let stream = launch::connect(&Location::from_env()?).await?;
        Ok(stream.map(|stream| stream.into_split()).map(|(r, w)| Self::over(r, w, async {})))
    }

    /// Starts a private daemon that ends with this client. `adjust` may change its command.
    pub fn standalone(adjust: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let mut child = launch::standalone(adjust)?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (reader, writer) =
            pipes.ok_or_else(|| io::Error::other("the daemon's stdio is not piped"))?;
        Ok(Self::over(reader, writer, async move { drop(child.wait().await) }))
    }

    /// Fails if the daemon speaks another protocol, and otherwise says which release it is.
    /// Relative paths then start from this process's folder.
    pub async fn initialize(&self, params: InitializeParams) -> Result<DaemonInfo, Error> {
        let cwd = std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some());
        let params = InitializeParams {
            protocol_version: Some(PROTOCOL_VERSION),
            cwd: params.cwd.or(cwd),
            ..params
        };
        self.call::<Initialize>(&params).await
    }

    pub async fn call<M: Method>(&self, params: &M::Params) -> Result<M::Result, Error> {
        self.peer.call(M::NAME, params).await
    }

    /// As [`Self::call`], for a caller that goes on reading messages meanwhile.
    pub fn start<M: Method>(
        &self,
        params: &M::Params,
        done: impl FnOnce(Result<M::Result, Error>) + Send + 'static,
    ) {
        self.peer.request(M::NAME, params, done);
    }

    /// Calls a method that this library may not know.
    pub async fn call_raw(&self, method: &str, params: &Value) -> Result<Value, Error> {
        self.peer.call(method, params).await
    }

    /// The next message, or `None` once the connection has closed.
    pub async fn next(&mut self) -> Option<Incoming> {
        self.incoming.recv().await
    }

    /// Hangs up, and waits until a private daemon has shut down.
    pub async fn close(mut self) {
        self.peer.close();
        let _ = (&mut self.connection).await;
    }

    fn over(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        afterwards: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let peer = Peer::new(usize::MAX);
        let (sender, incoming) = mpsc::channel(MAX_UNREAD);
        let router = Router::new(Arc::new(Inbox { peer: peer.clone(), sender }))
            .on::<EventSent, _>(|inbox, event| inbox.put(Incoming::Event(event)))
            .on::<StatusChanged, _>(|inbox, state| inbox.put(Incoming::Status(state)))
            .on::<DialogRejected, _>(|inbox, rejection| inbox.put(Incoming::Rejected(rejection)))
            .on_slow::<DialogAsk, _>(Inbox::ask);
        let running = peer.clone();
        let connection = tokio::spawn(async move {
            running.run(router, lines::read(reader, MAX_FRAME_BYTES), lines::write(writer)).await;
            afterwards.await;
        });
        Self { peer, incoming, connection }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.peer.close();
    }
}

impl Responder {
    pub fn answer(self, answer: Answer) {
        let _ = self.0.send(answer);
    }
}

impl Inbox {
    async fn put(self: Arc<Self>, message: Incoming) -> Result<(), Error> {
        if self.sender.try_send(message).is_err() {
            self.peer.close();
        }
        Ok(())
    }

    async fn ask(self: Arc<Self>, dialog: Dialog) -> Result<Answer, Error> {
        let (responder, answered) = oneshot::channel();
        self.clone().put(Incoming::Dialog(dialog, Responder(responder))).await?;
        let abstention =
            || Error::new(ErrorKind::Closed, "this frontend leaves the dialog to others");
        tokio::select! {
            biased;
            answer = answered => answer.map_err(|_| abstention()),
            () = self.peer.input_ended() => Err(abstention()),
        }
    }
}

/// What to tell the user of a daemon that is not of this program's release.
pub fn version_warning(daemon: &DaemonInfo) -> Option<String> {
    (daemon.version != VERSION).then(|| {
        format!(
            "the running daemon is version {:?} and this program is {VERSION}; \
             `agentctl daemon stop` lets the next command start a matching one",
            daemon.version
        )
    })
}
