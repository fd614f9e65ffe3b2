//! A client of agentd: connect, call methods, receive events, answer dialogs and serve tools.
//!
//! Methods and their types are those of [`protocol::method`]. `examples/ask.rs` is a whole frontend.

mod browser;
mod inbox;
mod launch;
mod link;
mod serving;

use std::{io, sync::Arc};

pub use self::browser::open_in_browser;
#[doc(no_inline)]
pub use agentd_protocol as protocol;
use agentd_protocol::{
    method::{Initialize, Method, SessionAttach, SessionDetach, ToolsRegister},
    socket::Location,
    *,
};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    process::Command,
    sync::{Mutex, mpsc, oneshot},
};

pub use self::inbox::{Incoming, Responder};
#[doc(hidden)]
pub use self::launch::{agentd_program, connect_or_start};
use self::link::Link;

/// If its socket drops while the daemon lives, it connects again and resumes each attached session
/// after the last event. Calls that were under way fail, and are not repeated.
pub struct Client {
    link: Arc<Link>,
    incoming: Mutex<mpsc::Receiver<Incoming>>,
}

impl Client {
    /// Connects to the user's shared daemon, and starts it if it is not running.
    pub async fn shared() -> io::Result<Self> {
        Self::at(Location::from_env()?).await
    }

    /// Connects to the shared daemon only if it is running.
    pub async fn running() -> io::Result<Option<Self>> {
        let location = Location::from_env()?;
        let halves = launch::connect(&location).await?.map(|stream| stream.into_split());
        Ok(halves.map(|(reader, writer)| Self::new(reader, writer, Some(location), async {})))
    }

    /// Starts a private daemon that ends with this client. `adjust` may change its command.
    pub fn standalone(adjust: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let mut child = launch::standalone(adjust)?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (reader, writer) =
            pipes.ok_or_else(|| io::Error::other("the daemon's stdio is not piped"))?;
        Ok(Self::new(reader, writer, None, async move { drop(child.wait().await) }))
    }

    /// Speaks over any byte stream, such as `agentd stdio` through SSH. It cannot reconnect.
    pub fn over(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Self {
        Self::new(reader, writer, None, async {})
    }

    #[doc(hidden)]
    pub async fn at(location: Location) -> io::Result<Self> {
        let (reader, writer) = connect_or_start(&location).await?.into_split();
        Ok(Self::new(reader, writer, Some(location), async {}))
    }

    /// Fails if the daemon speaks another protocol, and otherwise says which release it is. Unless
    /// `params` has others, sessions then get this process's folder and environment.
    pub async fn initialize(&self, params: InitializeParams) -> Result<DaemonInfo, Error> {
        let cwd = std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some());
        let params = InitializeParams {
            protocol_version: Some(PROTOCOL_VERSION),
            cwd: params.cwd.or(cwd),
            env: params.env.or_else(|| Some(socket::environment())),
            ..params
        };
        self.link.state().greeting = params.clone();
        self.call::<Initialize>(&params).await
    }

    /// As `session/attach`, and again after each reconnection.
    pub async fn attach(&self, params: AttachParams) -> Result<Snapshot, Error> {
        let (sender, snapshot) = oneshot::channel();
        let link = self.link.clone();
        let kept = params.clone();
        self.start::<SessionAttach>(&params, move |snapshot| {
            if let Ok(snapshot) = &snapshot {
                link.attached(kept.clone(), snapshot);
            }
            let _ = sender.send(snapshot);
        });
        snapshot
            .await
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Closed, "the connection closed")))
    }

    /// As `tools/register`, and again after each reconnection. [`Self::on`] serves their calls.
    pub async fn register(&self, params: RegisterParams) -> Result<(), Error> {
        self.call::<ToolsRegister>(&params).await?;
        self.link.state().tools.insert(params.session_id.clone(), params);
        Ok(())
    }

    /// As `prompt/wait`, and again after each reconnection. [`Self::next`] gives the end once, as
    /// [`Incoming::PromptEnded`], so that it cannot overtake the run's events. It needs no attachment.
    pub fn wait(&self, params: WaitParams) {
        self.link.wait(params);
    }

    /// Undoes [`Self::attach`] and [`Self::register`].
    pub async fn detach(&self, session_id: &str) -> Result<(), Error> {
        self.link.forget(session_id);
        self.call::<SessionDetach>(&SessionParams { session_id: session_id.into() }).await.map(drop)
    }

    /// Serves `dialog/ask`, `tool/call`, `buffer/read` or `buffer/write`, several at once. The future
    /// is dropped if its dialog closes or its call is cancelled.
    pub fn on<M: Method, F>(&self, callback: impl Fn(M::Params) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<M::Result, Error>> + Send + 'static,
    {
        self.link.on::<M>(Arc::new(move |params| Box::pin(callback(params))));
    }

    pub async fn call<M: Method>(&self, params: &M::Params) -> Result<M::Result, Error> {
        self.link.peer().call(M::NAME, params).await
    }

    /// As [`Self::call`]. `done` runs before any event that follows the reply is received.
    pub fn start<M: Method>(
        &self,
        params: &M::Params,
        done: impl FnOnce(Result<M::Result, Error>) + Send + 'static,
    ) {
        self.link.peer().request(M::NAME, params, done);
    }

    /// Calls a method that this library may not know.
    pub async fn call_raw(&self, method: &str, params: &Value) -> Result<Value, Error> {
        self.link.peer().call(method, params).await
    }

    /// The next message, or `None` once the daemon is gone. Dropping the future loses nothing.
    pub async fn next(&self) -> Option<Incoming> {
        self.incoming.lock().await.recv().await
    }

    /// Hangs up, and waits until a private daemon has shut down.
    pub async fn close(&self) {
        self.link.close();
        self.link.ended.cancelled().await;
    }

    fn new(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        location: Option<Location>,
        afterwards: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (link, incoming) = Link::new();
        let running = link.clone();
        tokio::spawn(async move {
            running.run(reader, writer, location).await;
            afterwards.await;
            running.ended.cancel();
        });
        Self { link, incoming: Mutex::new(incoming) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.link.close();
    }
}

/// What to tell the user of a daemon that is not of this program's release, or not the installed one.
pub fn version_warning(daemon: &DaemonInfo) -> Option<String> {
    let what = if daemon.version != VERSION {
        format!("the running daemon is version {:?} and this program is {VERSION}", daemon.version)
    } else if daemon.outdated != Some(false) {
        "the running daemon is from before the last upgrade".into()
    } else {
        return None;
    };
    Some(format!("{what}; `agentctl daemon restart` replaces it, and aborts no run"))
}
