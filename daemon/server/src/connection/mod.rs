//! One frontend's connection: each method, routed to the daemon or to a session's task.
//!
//! Knows no transport, and holds no state that would be missed if the connection dropped.

mod changes;
mod completion;
mod extensions;
mod extras;
mod handover;
mod jobs;
mod listing;
mod setup;
mod stored;

use std::{collections::HashMap, io, sync::Arc};

use agentd_protocol::{
    method::*,
    peer::{Peer, Router, lines::Frame},
    *,
};
use agentd_session::{Extent, Header, Log};
use futures_util::{Sink, Stream, future::BoxFuture};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    Daemon, blocking,
    extensions::Extension,
    packages::Fetched,
    reports,
    search::Search,
    session::{Handle, Options, PRIVATE_TYPES, Session},
};

/// A frontend that is this far behind is dropped.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

struct Connection {
    daemon: Arc<Daemon>,
    peer: Peer,
    defaults: Mutex<InitializeParams>,
    attached: Mutex<HashMap<String, Handle>>,
    fetched: Mutex<Option<Fetched>>,
    /// If that is what is at the other end.
    extension: Option<Arc<Extension>>,
}

type Reply<T> = Result<T, Error>;

pub async fn serve(
    daemon: &Arc<Daemon>,
    defaults: InitializeParams,
    frames: impl Stream<Item = io::Result<Frame>>,
    sink: impl Sink<Arc<str>, Error = io::Error>,
    hang_up: &CancellationToken,
) {
    run(daemon, None, defaults, frames, sink, hang_up).await;
}

/// Boxed, as a request can start an extension, whose requests are served here again.
pub fn serve_extension(
    daemon: Arc<Daemon>,
    extension: Arc<Extension>,
    defaults: InitializeParams,
    frames: impl Stream<Item = io::Result<Frame>> + Send + 'static,
    sink: impl Sink<Arc<str>, Error = io::Error> + Send + 'static,
) -> BoxFuture<'static, ()> {
    Box::pin(
        async move { run(&daemon, Some(extension), defaults, frames, sink, &daemon.hang_up).await },
    )
}

async fn run(
    daemon: &Arc<Daemon>,
    extension: Option<Arc<Extension>>,
    defaults: InitializeParams,
    frames: impl Stream<Item = io::Result<Frame>>,
    sink: impl Sink<Arc<str>, Error = io::Error>,
    hang_up: &CancellationToken,
) {
    let peer = extension
        .as_ref()
        .map_or_else(|| Peer::new(MAX_BACKLOG_BYTES), |extension| extension.peer.clone());
    let connection = Arc::new(Connection {
        daemon: daemon.clone(),
        peer: peer.clone(),
        defaults: Mutex::new(defaults),
        attached: Mutex::default(),
        fetched: Mutex::default(),
        extension,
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
    if let Some(Ok(own)) = connection.extension.as_ref().map(|extension| extension.session()) {
        let peer = peer.clone();
        own.send(move |session| session.forget(&peer));
    }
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
    jobs::routes(extensions::routes(Router::new(connection)))
        .on::<Initialize, _>(Connection::initialize)
        .on::<Discover, _>(|_, _| async { Ok(schema::openrpc()) })
        .on::<DaemonStatus, _>(|c, _| c.state(false))
        .on::<DaemonWatch, _>(|c, _| c.state(true))
        .on::<DaemonShutdown, _>(Connection::shut_down)
        .on::<WebStart, _>(|c, p| async move {
            let defaults = c.defaults.lock().clone();
            c.daemon.web.start(&c.daemon, p, defaults).await
        })
        .on::<WebStop, _>(|c, _| async move {
            c.daemon.web.stop().await;
            Ok(Empty {})
        })
        .on::<SessionCreate, _>(Connection::create)
        .on::<SessionOpen, _>(Connection::open)
        .on::<SessionConfigure, _>(|c, p| async move {
            c.session(&p.session_id).await?.configure(p.options).await
        })
        .on_slow::<SessionList, _>(Connection::list)
        .on::<SessionAttach, _>(Connection::attach)
        .on::<SessionDetach, _>(Connection::detach)
        .on::<SessionEntries, _>(|c, p| c.tell(p.session_id, move |s| s.history(p.before, p.limit)))
        .on::<SessionPrompt, _>(Connection::prompt)
        .on::<SessionAbort, _>(|c, p| c.tell(p.session_id, move |s| s.abort(p.only)))
        .on::<SessionNotify, _>(|c, p| c.tell(p.session_id, move |s| s.notify(p.level, p.message)))
        .on_slow::<SessionShell, _>(
            |c, p| async move { c.session(&p.session_id).await?.shell(p).await },
        )
        .on_slow::<SessionCompact, _>(|c, p| async move {
            c.session(&p.session_id).await?.compact(p).await
        })
        .on_slow::<SessionTree, _>(Connection::tree)
        .on::<SessionLabel, _>(|c, p| c.tell(p.session_id.clone(), |s| s.label(p)))
        .on_slow::<SessionGoto, _>(
            |c, p| async move { c.session(&p.session_id).await?.goto(p).await },
        )
        .on_slow::<SessionUndo, _>(|c, p| async move {
            c.session(&p.session_id).await?.undo(p.force).await
        })
        .on_slow::<SessionRedo, _>(|c, p| async move {
            c.session(&p.session_id).await?.redo(p.force).await
        })
        .on_slow::<SessionRevert, _>(|c, p| async move {
            c.session(&p.session_id).await?.revert(p).await
        })
        .on_slow::<SessionRecover, _>(|c, p| async move {
            c.session(&p.session_id).await?.recover(p).await
        })
        .on_slow::<SessionChanges, _>(Connection::changes)
        .on_slow::<SessionDiff, _>(Connection::diff)
        .on_slow::<SessionReplaced, _>(Connection::replaced)
        .on_slow::<SessionExtract, _>(Connection::extract)
        .on_slow::<SessionWithdraw, _>(Connection::withdraw)
        .on_slow::<SessionFork, _>(Connection::fork)
        .on_slow::<SessionClone, _>(Connection::clone_branch)
        .on_slow::<SessionLog, _>(|c, p| {
            c.search().read(p.selector.session, move |_, log, _| Ok(log.page(p.from)?))
        })
        .on_slow::<SessionContext, _>(Connection::context)
        .on_slow::<SessionStats, _>(Connection::stats)
        .on_slow::<SessionExport, _>(Connection::export)
        .on::<SessionRename, _>(|c, p| c.tell(p.session_id, move |s| s.rename(&p.name)))
        .on::<SessionDelete, _>(|c, p| async move {
            c.search().open(&p.session).await?.call(Session::delete).await
        })
        .on::<SessionRestore, _>(Connection::restore)
        .on::<QueueList, _>(|c, p| c.tell(p.session_id, |s| Ok(s.queued())))
        .on::<QueueClear, _>(|c, p| c.tell(p.session_id, Session::clear_queue))
        .on_slow::<ModelsList, _>(|c, p| c.in_scope(p, reports::models))
        .on_slow::<AuthList, _>(|c, p| c.in_scope(p, reports::credentials))
        .on::<AuthSet, _>(Connection::set_key)
        .on::<AuthRemove, _>(Connection::remove_key)
        .on_slow::<UsageReport, _>(Connection::usage)
        .on_slow::<ConfigShow, _>(|c, p| c.in_scope(p, reports::config))
        .on_slow::<ConfigCheck, _>(Connection::check)
        .on_slow::<ContextShow, _>(|c, p| c.with_extensions(p, true, reports::context))
        .on_slow::<PermissionsCheck, _>(Connection::ruling)
        .on_slow::<VerifyShow, _>(Connection::project_check)
        .on_slow::<CommandsList, _>(|c, p| c.with_extensions(p, false, reports::commands))
        .on_slow::<FilesComplete, _>(|c, CompleteParams { scope, query, folders }| {
            c.in_scope(scope, move |basis| {
                Ok(Completions { paths: completion::complete(&basis.cwd, &query, folders) })
            })
        })
        .on_slow::<SkillsList, _>(|c, p| c.in_scope(p, reports::skills))
        .on::<SkillsAdd, _>(Connection::add_skill)
        .on::<SkillsRemove, _>(Connection::remove_skill)
        .on::<ProjectTrust, _>(Connection::trust)
        .on_slow::<McpList, _>(Connection::mcp_servers)
        .on::<McpAdd, _>(Connection::add_mcp_server)
        .on::<McpRemove, _>(Connection::remove_mcp_server)
        .on_slow::<MemorySearch, _>(Connection::facts)
        .on::<MemoryForget, _>(Connection::forget)
        .on::<ToolsRegister, _>(Connection::register)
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
        defaults.session_dir = params.session_dir.or(defaults.session_dir.take());
        defaults.env = params.env.or(defaults.env.take());
        Ok(self.daemon.info())
    }

    async fn shut_down(self: Arc<Self>, _: Empty) -> Reply<DaemonInfo> {
        self.daemon.shutdown.cancel();
        Ok(self.daemon.info())
    }

    async fn create(self: Arc<Self>, params: CreateParams) -> Reply<Opened> {
        let CreateParams { cwd, fork, id, path, parent_session, no_session, options } = params;
        if fork.is_some() && (id.is_some() || path.is_some() || parent_session.is_some()) {
            return Err(Error::new(
                ErrorKind::InvalidParams,
                "a fork takes no `id`, `path` or `parentSession`",
            ));
        }
        let cwd = self.search().folder(&cwd)?;
        let (here, path) =
            (self.search().from(&cwd), path.map(|path| self.search().absolute(&path)).transpose()?);
        let start = move |source: Option<Log>, options| {
            let folder = (!no_session)
                .then(|| here.roots())
                .transpose()?
                .map(|roots| roots.folder_for(&cwd));
            let log = match source {
                Some(source) => {
                    source.copy(Extent::EveryBranch, &PRIVATE_TYPES, cwd, folder.as_deref())?
                }
                None => {
                    let mut header = Header::new(cwd);
                    header.id = id.map_or(Ok(header.id), |id| here.unused_id(id))?;
                    header.parent_session = parent_session;
                    match path.filter(|_| !no_session) {
                        Some(path) if path.symlink_metadata().is_ok() => {
                            return Err(Error::new(
                                ErrorKind::InvalidParams,
                                format!(
                                    "{} exists; open it, or choose another path",
                                    path.display()
                                ),
                            ));
                        }
                        Some(path) => Log::begin_at(path, header)?,
                        None => Log::begin(folder.as_deref(), header)?,
                    }
                }
            };
            here.daemon.start(log, options)
        };
        let session = match fork {
            Some(source) => {
                self.search().read(source, |_, log, options| start(Some(log), options)).await?
            }
            None => blocking(|| start(None, Options::default())).await?,
        };
        self.configure(&session, options, false).await
    }

    async fn open(
        self: Arc<Self>,
        OpenParams { session, keep_env, options }: OpenParams,
    ) -> Reply<Opened> {
        self.configure(&self.search().open(&session).await?, options, keep_env).await
    }

    async fn list(self: Arc<Self>, params: ListParams) -> Reply<Listing> {
        let search = self.search();
        blocking(move || listing::list(search, params)).await
    }

    async fn attach(self: Arc<Self>, params: AttachParams) -> Reply<Snapshot> {
        let (session, peer) = (self.session(&params.session_id).await?, self.peer.clone());
        let is_extension = self.hold(&params.session_id, &session).is_some();
        session.call(move |session| session.attach(peer, &params, is_extension)).await
    }

    async fn detach(self: Arc<Self>, params: SessionParams) -> Reply<Empty> {
        let (attached, peer) = (self.attached.lock().remove(&params.session_id), self.peer.clone());
        match attached.or_else(|| self.daemon.sessions.loaded(&params.session_id)) {
            Some(session) => session.call(move |session| session.detach(&peer)).await,
            None => Ok(Empty {}),
        }
    }

    async fn prompt(self: Arc<Self>, params: PromptParams) -> Reply<Accepted> {
        let (session, peer) = (self.session(&params.session_id).await?, self.peer.clone());
        session.send(move |session| session.live.loans.editor.prefer(&peer));
        session.prompt(params).await
    }

    async fn register(
        self: Arc<Self>,
        RegisterParams { session_id, tools }: RegisterParams,
    ) -> Reply<Empty> {
        let (session, peer) = (self.session(&session_id).await?, self.peer.clone());
        self.hold(&session_id, &session);
        session.register(peer, tools).await
    }

    /// A caller that has gone must not leave the session blocked.
    async fn open_dialog(self: Arc<Self>, params: OpenDialogParams) -> Reply<Resolution> {
        let session = self.session(&params.session_id).await?;
        let OpenDialogParams { dialog_id, question, .. } = params;
        let asking = async {
            match self.extension.as_ref().map(|extension| extension.pause()) {
                Some(_pause) => session.ask_for_extension(dialog_id, question).await,
                None => session.ask_as(dialog_id, question).await,
            }
        };
        tokio::select! {
            biased;
            resolution = asking => resolution,
            () = self.peer.input_ended() => Ok(Resolution::Withdrawn),
        }
    }

    /// Keeps the session loaded, unless this connection is one of its own extensions, which it returns.
    fn hold(&self, id: &str, session: &Handle) -> Option<&Extension> {
        let own = self.extension_of(id);
        self.attached.lock().extend(own.is_none().then(|| (id.to_owned(), session.clone())));
        own
    }

    fn extension_of(&self, session_id: &str) -> Option<&Extension> {
        self.extension.as_deref().filter(|extension| extension.session_id == session_id)
    }

    /// Runs `command` in the session's task.
    async fn tell<T: Send + 'static>(
        self: Arc<Self>,
        session_id: String,
        command: impl FnOnce(&mut Session) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        self.session(&session_id).await?.call(command).await
    }

    async fn configure(
        &self,
        session: &Handle,
        mut options: SessionOptions,
        keep_env: bool,
    ) -> Reply<Opened> {
        options.env = options.env.or_else(|| self.defaults.lock().env.clone());
        session.adopt(options, keep_env).await
    }

    /// A job's change may be both in the reply and in the feed, but never in neither.
    async fn state(self: Arc<Self>, watches: bool) -> Reply<DaemonState> {
        let sessions = self.daemon.feed.sessions(watches.then_some(&self.peer));
        let mut jobs: Vec<_> =
            self.daemon.jobs.all().await?.0.iter().map(|job| job.state()).collect();
        jobs.retain(|job| {
            matches!(job.status, JobStatus::Running | JobStatus::Interrupted | JobStatus::Paused)
        });
        Ok(DaemonState { daemon: self.daemon.info(), sessions, jobs })
    }

    async fn session(&self, id: &str) -> Reply<Handle> {
        match (self.extension_of(id), self.daemon.sessions.loaded(id)) {
            (Some(extension), _) => extension.session(),
            (_, Some(session)) => Ok(session),
            (_, None) => self.search().session(id).await,
        }
    }

    fn search(&self) -> Search {
        let InitializeParams { cwd, session_dir, .. } = &*self.defaults.lock();
        let session_dir =
            session_dir.as_ref().map(|dir| cwd.as_ref().map_or(dir.clone(), |cwd| cwd.join(dir)));
        Search { daemon: self.daemon.clone(), cwd: cwd.clone(), session_dir }
    }
}
