//! One frontend's connection, whatever its transport. It holds no state that would be missed if the
//! connection dropped. `routes.rs` has what it serves.

mod restarts;

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Weak},
};

use agentd_assembly::{
    Caller, Session, SessionFolders, methods::inbox, methods::packages::FetchedPackage,
};
use agentd_extensions::{Extension, ExtensionLink};
use agentd_protocol::{
    json::to_value,
    method::*,
    peer::{
        AtStandstill, Peer, Router,
        lines::{self, Frame, MAX_FRAME_BYTES},
    },
    *,
};
use futures_util::{FutureExt, Sink, Stream};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

pub use self::restarts::{CarriedConnection, Standing};
use crate::{
    daemon::{Daemon, MAX_CONNECTIONS},
    web::{Browser, Serve, WebHost},
};

/// A frontend that is this far behind is dropped.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

pub struct Connection {
    pub daemon: Arc<Daemon>,
    pub peer: Peer,
    pub defaults: Mutex<InitializeParams>,
    /// The sessions that it keeps loaded, by id.
    pub held: Mutex<HashMap<String, Session>>,
    pub standing: Mutex<Standing>,
    /// How the restart that it had asked for has gone, until it is told.
    pub restarted: Mutex<Option<Result<(), Error>>>,
    pub fetched: Mutex<Option<FetchedPackage>>,
    /// If that is what is at the other end.
    pub extension: Option<Arc<Extension>>,
}

pub async fn serve(
    daemon: &Arc<Daemon>,
    defaults: InitializeParams,
    frames: impl Stream<Item = io::Result<Frame>>,
    sink: impl Sink<Arc<str>, Error = io::Error>,
    hang_up: &CancellationToken,
) {
    Connection::new(daemon.clone(), None, defaults).run(frames, sink, hang_up).await;
}

/// Serves a job, until either hangs up.
pub async fn serve_stream(daemon: Arc<Daemon>, input: impl AsyncRead, output: impl AsyncWrite) {
    let frames = lines::read(input, MAX_FRAME_BYTES);
    serve(&daemon, InitializeParams::default(), frames, lines::write(output), &daemon.hang_up)
        .await;
}

pub fn serve_extension(daemon: &Weak<Daemon>, link: ExtensionLink) {
    let Some(daemon) = daemon.upgrade() else { return };
    let ExtensionLink { extension, defaults, frames, input } = link;
    let connection = Connection::new(daemon.clone(), Some(extension), defaults);
    task::spawn(async move { connection.run(frames, lines::write(input), &daemon.hang_up).await });
}

/// The daemon as the web listener sees it.
pub fn web_host(daemon: &Arc<Daemon>) -> WebHost {
    let serving = daemon.clone();
    let notifier = daemon.services.notifier.clone();
    WebHost {
        connections: daemon.connections.clone(),
        max_connections: MAX_CONNECTIONS,
        hang_up: daemon.hang_up.clone(),
        announce: Box::new(move |page| notifier.set_page(page)),
        connect: Box::new(move |defaults| {
            Connection::new(serving.clone(), None, defaults).for_browser()
        }),
    }
}

/// The line for a connection that is one too many.
pub fn refusal() -> String {
    let error = Error::new(
        ErrorKind::Limit,
        format!("{MAX_CONNECTIONS} frontends are connected; close some"),
    );
    format!("{}\n", serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": error }))
}

impl Connection {
    pub fn caller(&self) -> Caller {
        let InitializeParams { cwd, session_dir, env, .. } = self.defaults.lock().clone();
        let session_dir = session_dir.map(|dir| cwd.clone().unwrap_or_default().join(dir));
        let services = self.daemon.services.clone();
        Caller {
            folders: SessionFolders { homes: services.homes.clone(), cwd, session_dir },
            services,
            env: env.map(Arc::new),
            is_extension: self.extension.is_some(),
        }
    }

    /// It is loaded if need be, unless it is the own session of an extension that outlives it.
    pub async fn session(&self, id: &str) -> Result<Session, Error> {
        if self.is_extension_of(id) {
            return self.own_session();
        }
        match Session::loaded(&self.daemon.services, id) {
            Some(session) => Ok(session),
            None => self.caller().session(id).await,
        }
    }

    /// The same, and it stays loaded until this connection detaches or ends. An extension does not
    /// keep its own session loaded.
    pub async fn hold_session(&self, id: &str) -> Result<Session, Error> {
        let session = self.session(id).await?;
        if !self.is_extension_of(id) {
            self.held.lock().insert(id.into(), session.clone());
        }
        Ok(session)
    }

    pub fn is_extension_of(&self, session_id: &str) -> bool {
        self.extension.as_ref().is_some_and(|extension| extension.session_id == session_id)
    }

    /// For a method that only an extension may call.
    pub fn extension(&self) -> Result<&Extension, Error> {
        self.extension.as_deref().ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidRequest,
                "only an extension may call that; start this program with -e",
            )
        })
    }

    pub fn own_session(&self) -> Result<Session, Error> {
        Session::of_extension(&self.daemon.services, self.extension()?)
    }

    /// For work that nobody but the caller has any use for.
    pub async fn unless_gone<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.peer.input_ended() => Err(Error::new(ErrorKind::Aborted, "the caller has gone")),
        }
    }

    pub fn new(
        daemon: Arc<Daemon>,
        extension: Option<Arc<Extension>>,
        defaults: InitializeParams,
    ) -> Arc<Self> {
        let peer = match &extension {
            Some(extension) => extension.peer.clone(),
            None => Peer::new(MAX_BACKLOG_BYTES),
        };
        peer.heed_restarts(if extension.is_some() {
            AtStandstill::GoesOn
        } else {
            AtStandstill::Waits
        });
        let defaults = Mutex::new(defaults);
        Arc::new(Self {
            daemon,
            peer,
            defaults,
            held: Mutex::default(),
            standing: Mutex::default(),
            restarted: Mutex::default(),
            fetched: Mutex::default(),
            extension,
        })
    }

    pub fn for_browser(self: Arc<Self>) -> Serve {
        Box::new(|Browser { frames, sink, stop }| {
            async move { Some(to_value(&self.run_until_restart(frames, sink, &stop).await?)) }
                .boxed()
        })
    }

    /// As [`Self::run`]. At a restart it ends nothing, and returns what the next process needs.
    pub async fn run_until_restart(
        self: Arc<Self>,
        frames: impl Stream<Item = io::Result<Frame>>,
        sink: impl Sink<Arc<str>, Error = io::Error>,
        hang_up: &CancellationToken,
    ) -> Option<CarriedConnection> {
        let mut running = Box::pin(self.clone().run(frames, sink, hang_up));
        tokio::select! {
            biased;
            () = self.daemon.restarts.parting.cancelled() => {}
            () = &mut running => return None,
        }
        // It is being closed, as when its device has been revoked.
        if hang_up.is_cancelled() {
            return None;
        }
        // Dropping it would end the requests that rest, and withdraw their dialogs.
        std::mem::forget(running);
        Some(self.carry())
    }

    async fn run(
        self: Arc<Self>,
        frames: impl Stream<Item = io::Result<Frame>>,
        sink: impl Sink<Arc<str>, Error = io::Error>,
        hang_up: &CancellationToken,
    ) {
        let closer = async {
            hang_up.cancelled().await;
            self.peer.close();
            std::future::pending().await
        };
        tokio::select! {
            () = self.peer.run(router(self.clone()), frames, sink) => {}
            () = closer => {}
        }
        self.daemon.services.sessions.feed.unwatch(&self.peer);
        inbox::unwatch(&self.daemon.services, self.peer.clone());
        if let Some(Ok(own)) = self.extension.as_ref().map(|extension| extension.session()) {
            own.forget(&self.peer);
        }
        for (_, session) in self.held.lock().drain() {
            session.handle.lose(&self.peer);
        }
    }
}

/// What an extension may call while a restart ends it.
const LAST_WORDS: &[&str] = &[
    ExtensionStatus::NAME,
    ExtensionStore::NAME,
    ExtensionBadge::NAME,
    ExtensionReport::NAME,
    SessionNotify::NAME,
    SessionLabel::NAME,
    SessionRename::NAME,
    SessionEntries::NAME,
    SessionLog::NAME,
    SessionTree::NAME,
    SessionContext::NAME,
    SessionStats::NAME,
];

/// It is neither generic nor async, so that every handler is compiled once, and in this crate.
fn router(connection: Arc<Connection>) -> Router<Connection> {
    let is_extension = connection.extension.is_some();
    let router = route_all(Router::new(connection)).redoing(PromptWait::NAME);
    // An extension is started afresh, and would not ask again.
    if is_extension {
        router.at_standstill_only(LAST_WORDS)
    } else {
        router.redoing(DialogOpen::NAME).redoing(DaemonRestart::NAME)
    }
}
