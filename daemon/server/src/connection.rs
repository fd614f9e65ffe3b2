//! One frontend's connection: each method, routed to the daemon or to a session's task.
//!
//! Knows no transport, and holds no state that would be missed if the connection dropped.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use agentd_protocol::{
    method::*,
    peer::{Peer, Router, lines::Frame},
    *,
};
use futures_util::{Sink, Stream};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Daemon, blocking, listing,
    session::{Handle, Session},
};

/// A frontend that is this far behind is dropped.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

struct Connection {
    daemon: Arc<Daemon>,
    peer: Peer,
    defaults: Mutex<InitializeParams>,
    attached: Mutex<HashMap<String, Handle>>,
}

type Reply<T> = Result<T, Error>;

pub async fn serve(
    daemon: &Arc<Daemon>,
    frames: impl Stream<Item = io::Result<Frame>>,
    sink: impl Sink<Arc<str>, Error = io::Error>,
    hang_up: &CancellationToken,
) {
    let peer = Peer::new(MAX_BACKLOG_BYTES);
    let connection = Arc::new(Connection {
        daemon: daemon.clone(),
        peer: peer.clone(),
        defaults: Mutex::default(),
        attached: Mutex::default(),
    });
    let closer = async {
        hang_up.cancelled().await;
        peer.close();
        std::future::pending().await
    };
    tokio::select! {
        () = peer.run(routes(connection.clone()), frames, sink) => {}
        () = closer => {}
    }
    daemon.feed.unwatch(&peer);
    for (_, session) in connection.attached.lock().drain() {
        let peer = peer.clone();
        session.send(move |session| session.lose(&peer));
    }
}

/// The line for a connection that is one too many.
pub fn refusal(limit: usize) -> String {
    let error =
        Error::new(ErrorKind::Limit, format!("{limit} frontends are connected; close some"));
    format!("{}\n", serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": error }))
}

fn routes(connection: Arc<Connection>) -> Router<Connection> {
    Router::new(connection)
        .on::<Initialize, _>(Connection::initialize)
        .on::<Discover, _>(|_, _| async { Ok(schema::openrpc()) })
        .on::<DaemonStatus, _>(|c, _| async move { Ok(c.state(None)) })
        .on::<DaemonWatch, _>(|c, _| async move { Ok(c.state(Some(&c.peer))) })
        .on::<DaemonShutdown, _>(Connection::shut_down)
        .on::<SessionCreate, _>(Connection::create)
        .on::<SessionOpen, _>(Connection::open)
        .on_slow::<SessionList, _>(Connection::list)
        .on::<SessionAttach, _>(Connection::attach)
        .on::<SessionDetach, _>(Connection::detach)
        .on::<SessionEntries, _>(|c, p| c.tell(p.session_id, move |s| s.history(p.before, p.limit)))
        .on::<SessionPrompt, _>(Connection::prompt)
        .on::<SessionAbort, _>(|c, p| c.tell(p.session_id, Session::abort))
        .on::<SessionNotify, _>(|c, p| c.tell(p.session_id, move |s| s.notify(p.level, p.message)))
        .on::<QueueList, _>(|c, p| c.tell(p.session_id, |s| Ok(s.queued())))
        .on::<QueueClear, _>(|c, p| c.tell(p.session_id, Session::clear_queue))
        .on_slow::<DialogOpen, _>(Connection::open_dialog)
        .on::<DialogAnswer, _>(|c, p| {
            c.tell(p.session_id, move |s| s.answer(&p.dialog_id, p.answer))
        })
}

impl Connection {
    async fn initialize(self: Arc<Self>, params: InitializeParams) -> Reply<DaemonInfo> {
        if let Some(theirs) = params.protocol_version.filter(|&theirs| theirs != PROTOCOL_VERSION) {
            return Err(Error::new(
                ErrorKind::Version,
                format!(
                    "this daemon ({VERSION}) speaks protocol {PROTOCOL_VERSION} and the frontend \
                     speaks {theirs}; update the older one, then run `agentctl daemon stop`"
                ),
            ));
        }
        let mut defaults = self.defaults.lock();
        defaults.cwd = params.cwd.or(defaults.cwd.take());
        defaults.env = params.env.or(defaults.env.take());
        Ok(self.daemon.info())
    }

    async fn shut_down(self: Arc<Self>, _: Empty) -> Reply<DaemonInfo> {
        self.daemon.shutdown.cancel();
        Ok(self.daemon.info())
    }

    async fn create(self: Arc<Self>, CreateParams { cwd, options }: CreateParams) -> Reply<Opened> {
        let session = self.daemon.create(&self.absolute(&cwd)?)?;
        self.configure(&session, options).await
    }

    async fn open(
        self: Arc<Self>,
        OpenParams { mut session, options }: OpenParams,
    ) -> Reply<Opened> {
        let as_path = self.absolute(session.as_ref());
        // A name may have a slash in it too, so only a file that exists or `.jsonl` makes a path.
        if session.ends_with(".jsonl")
            || session.contains('/') && as_path.as_ref().is_ok_and(|p| p.exists())
        {
            session = as_path?.to_string_lossy().into_owned();
        }
        self.configure(&self.daemon.open(session).await?, options).await
    }

    async fn list(self: Arc<Self>, params: ListParams) -> Reply<Listing> {
        let cwd = params.cwd.map(|cwd| self.absolute(&cwd)).transpose()?;
        blocking(move || listing::list(&self.daemon, ListParams { cwd, ..params })).await
    }

    async fn attach(self: Arc<Self>, params: AttachParams) -> Reply<Snapshot> {
        let (session, peer) = (self.daemon.session(&params.session_id).await?, self.peer.clone());
        self.attached.lock().insert(params.session_id.clone(), session.clone());
        session.call(move |session| session.attach(peer, &params)).await
    }

    async fn detach(self: Arc<Self>, params: SessionParams) -> Reply<Empty> {
        let (attached, peer) = (self.attached.lock().remove(&params.session_id), self.peer.clone());
        match attached {
            Some(session) => session.call(move |session| session.detach(&peer)).await,
            None => Ok(Empty {}),
        }
    }

    async fn prompt(self: Arc<Self>, params: PromptParams) -> Reply<Accepted> {
        self.daemon.session(&params.session_id).await?.prompt(params).await
    }

    async fn open_dialog(self: Arc<Self>, params: OpenDialogParams) -> Reply<Resolution> {
        self.daemon.session(&params.session_id).await?.ask(params.question).await
    }

    /// Runs `command` in the session's task.
    async fn tell<T: Send + 'static>(
        self: Arc<Self>,
        session_id: String,
        command: impl FnOnce(&mut Session) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        self.daemon.session(&session_id).await?.call(command).await
    }

    async fn configure(&self, session: &Handle, mut options: SessionOptions) -> Reply<Opened> {
        options.env = options.env.or_else(|| self.defaults.lock().env.clone());
        session.call(move |session| session.configure(options)).await
    }

    fn state(&self, watcher: Option<&Peer>) -> DaemonState {
        DaemonState { daemon: self.daemon.info(), sessions: self.daemon.feed.sessions(watcher) }
    }

    /// The daemon's own folder means nothing to a frontend, so it is never the base.
    fn absolute(&self, path: &Path) -> Reply<PathBuf> {
        let path = self.defaults.lock().cwd.as_ref().map_or(path.into(), |cwd| cwd.join(path));
        if path.is_absolute() {
            return Ok(path);
        }
        let problem =
            format!("{path:?} is relative; give an absolute path, or `cwd` in `initialize`");
        Err(Error::new(ErrorKind::InvalidParams, problem))
    }
}
