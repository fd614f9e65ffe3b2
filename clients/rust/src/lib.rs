//! A client of agentd: connect, call methods, receive events, answer dialogs and serve tools.
//!
//! Methods and their types are those of [`protocol::method`]. `examples/ask.rs` is a whole frontend.

mod browser;
mod inbox;
mod launch;
mod link;
mod redialling;
mod remote;
mod repeating;
mod serving;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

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
    sync::{Mutex, mpsc, oneshot, watch},
};

pub use self::{
    inbox::{Incoming, Responder},
    remote::{LinkState, Remote},
};
#[doc(hidden)]
pub use self::{
    launch::{agentd_program, connect, connect_or_start, log_tail, until_ended},
    remote::errand,
};
use self::{
    link::Link,
    redialling::Redialler,
    remote::{
        errand::{Errand, Report},
        ssh::{self, Attempt},
    },
    repeating::has_ended,
};

/// If its socket drops while the daemon lives, it connects again and resumes each attached session
/// after the last event. Calls that were under way fail, and are not repeated, except as
/// [`Self::remote`] says.
pub struct Client {
    link: Arc<Link>,
    /// Set if the daemon is on another machine.
    far_folder: Option<PathBuf>,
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

    /// Connects to the shared daemon of another machine, and starts it if it is not running.
    ///
    /// If the link drops, the client connects again, and calls wait for that. Prompts and calls that
    /// only read are sent again if their replies were lost. No prompt is taken twice.
    pub async fn remote(remote: &Remote) -> io::Result<Self> {
        let client = Self::over_ssh(remote, true).await?;
        client.ok_or_else(|| io::Error::other("the far daemon did not start"))
    }

    /// The same only if that daemon is running.
    pub async fn remote_running(remote: &Remote) -> io::Result<Option<Self>> {
        Self::over_ssh(remote, false).await
    }

    /// Speaks over any byte stream. It cannot reconnect.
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
    /// `params` has others, sessions then get this process's folder and environment. On another
    /// machine they get those of the login there.
    pub async fn initialize(&self, mut params: InitializeParams) -> Result<DaemonInfo, Error> {
        params.protocol_version = Some(PROTOCOL_VERSION);
        if self.far_folder.is_none() {
            let cwd = std::env::current_dir().ok().filter(|cwd| cwd.to_str().is_some());
            params.cwd = params.cwd.or(cwd);
            params.env.get_or_insert_with(socket::environment);
        }
        self.link.state().greeting = params.clone();
        self.call::<Initialize>(&params).await
    }

    /// With a daemon on another machine, the real path of the folder that relative paths start from.
    pub fn far_folder(&self) -> Option<&Path> {
        self.far_folder.as_deref()
    }

    /// How the link to another machine stands. Once it is back, `inbox/watch` and `daemon/watch`
    /// have to be called again.
    pub fn link_state(&self) -> watch::Receiver<LinkState> {
        self.link.standing.subscribe()
    }

    /// As `session/attach`, and again after each reconnection.
    pub async fn attach(&self, params: AttachParams) -> Result<Snapshot, Error> {
        if self.far_folder.is_none() {
            return self.attach_once(params).await;
        }
        loop {
            let peer = self.link.live_peer().await?;
            match self.attach_once(params.clone()).await {
                Err(error) if error.is(ErrorKind::Closed) && has_ended(&peer) => {}
                snapshot => return snapshot,
            }
        }
    }

    async fn attach_once(&self, params: AttachParams) -> Result<Snapshot, Error> {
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
        let params = SessionParams { session_id: session_id.into() };
        // Whoever is leaving does not wait for a link to come back.
        if matches!(*self.link.standing.borrow(), LinkState::Down(_)) {
            self.start::<SessionDetach>(&params, drop);
            return Ok(());
        }
        self.call::<SessionDetach>(&params).await.map(drop)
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
        if self.far_folder.is_some() {
            return self.link.call_far(M::NAME, json::to_value(params)).await;
        }
        self.link.peer().call(M::NAME, params).await
    }

    /// As [`Self::call`], but never sent again. `done` runs before any event that follows the reply is received.
    pub fn start<M: Method>(
        &self,
        params: &M::Params,
        done: impl FnOnce(Result<M::Result, Error>) + Send + 'static,
    ) {
        self.link.peer().request(M::NAME, params, done);
    }

    /// Calls a method that this library may not know.
    pub async fn call_raw(&self, method: &str, params: &Value) -> Result<Value, Error> {
        if self.far_folder.is_some() {
            return self.link.call_far(method, params.clone()).await;
        }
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
        task::spawn(async move {
            running.run(reader, writer, location).await;
            afterwards.await;
            running.ended.cancel();
        });
        Self { link, far_folder: None, incoming: Mutex::new(incoming) }
    }

    async fn over_ssh(remote: &Remote, start: bool) -> io::Result<Option<Self>> {
        let patience = redialling::patience()?;
        let errand = Errand::Connect { folder: remote.folder().map(Into::into), start };
        let (report, ssh, pipes) = ssh::send(remote, &errand, Attempt::First).await?;
        let Report::Connected { folder } = report else {
            ssh.release();
            return Ok(None);
        };
        let (link, incoming) = Link::new();
        let redialler = Redialler::new(link.clone(), remote.clone(), patience);
        let ended = link.ended.clone();
        task::spawn(async move {
            redialler.run(ssh, pipes).await;
            ended.cancel();
        });
        Ok(Some(Self { link, far_folder: Some(folder), incoming: Mutex::new(incoming) }))
    }
}

/// The last lines of the log of another machine's daemon, which need not be running.
#[doc(hidden)]
pub async fn far_log_tail(remote: &Remote, lines: usize) -> io::Result<Vec<String>> {
    let (report, ssh, _) = ssh::send(remote, &Errand::ReadLog { lines }, Attempt::First).await?;
    ssh.release();
    match report {
        Report::Log { lines } => Ok(lines),
        _ => Err(io::Error::other("the far agentd sent no log; update it")),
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
