//! The Agent Client Protocol, version 1: the editor's requests, each turned into calls of ours.

mod calls;
mod dialogs;
mod far_side;
mod input;
mod logins;
mod options;
mod prompts;
mod transcript;
mod view;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_client_protocol_schema::{ProtocolVersion, v1 as acp};
use agentd_cli::far_side::aim_hints;
use agentd_client::{Client, Incoming, LinkState, Remote};
use agentd_protocol::{
    method::*,
    peer::{Peer, Router, lines},
    *,
};
use anyhow::bail;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::{
    sync::{mpsc, oneshot},
    task::unconstrained,
};

use self::{
    far_side::FarSide,
    options::Menu,
    prompts::Unanswered,
    view::{Note, View},
};
use crate::{DAEMON_GONE, MAX_FRAME_BYTES, greet};

/// An editor that is this far behind is dropped. Loading a long session takes much of it.
const MAX_BACKLOG_BYTES: usize = 256 << 20;
const MAX_REPLAYED: usize = 10_000;
/// With this many notes waiting for a view, whoever has another waits too. A view waits only for
/// the daemon's replies, which do not pass through here, so it always catches up.
const MAX_NOTES: usize = 1024;
const RESOURCE_NOT_FOUND: i32 = -32002;
const AUTH_REQUIRED: i32 = -32000;

struct Adapter {
    daemon: Client,
    editor: Peer,
    /// Set if the daemon is on another machine.
    far_side: Option<FarSide>,
    /// For new sessions.
    options: SessionOptions,
    abilities: Mutex<acp::ClientCapabilities>,
    views: Mutex<HashMap<String, Open>>,
}

struct Open {
    view: mpsc::Sender<Note>,
    /// The session's folder as the editor spells it, which may be through a link.
    cwd: PathBuf,
}

type Reply<T> = Result<T, Error>;

/// Serves until the editor's input ends. Its sessions go on without it.
pub async fn serve(daemon: Client, options: SessionOptions) -> anyhow::Result<()> {
    serve_with(daemon, None, options).await
}

/// The same with the daemon of another machine.
pub async fn serve_remote(remote: &Remote, options: SessionOptions) -> anyhow::Result<()> {
    let daemon = Client::remote(remote).await?;
    let folder = remote.folder().and(daemon.far_folder()).map(Into::into);
    let far_side = FarSide { machine: remote.destination().into(), folder };
    serve_with(daemon, Some(far_side), options).await
}

async fn serve_with(
    daemon: Client,
    far_side: Option<FarSide>,
    options: SessionOptions,
) -> anyhow::Result<()> {
    greet(&daemon, InitializeParams::default()).await?;
    let editor = Peer::new(MAX_BACKLOG_BYTES);
    let adapter = Arc::new(Adapter {
        daemon,
        editor: editor.clone(),
        far_side,
        options,
        abilities: Mutex::default(),
        views: Mutex::default(),
    });
    adapter.lend_buffers();
    let (frames, sink) =
        (lines::read(stdio::input(), MAX_FRAME_BYTES), lines::write(stdio::output()));
    let relaying = async {
        let is_gone = tokio::select! {
            biased;
            () = editor.input_ended() => false,
            () = adapter.relay() => true,
            () = adapter.tell_of_link() => true,
        };
        adapter.views.lock().clear();
        editor.close();
        is_gone
    };
    let ((), is_gone) = tokio::join!(editor.run(routes(adapter.clone()), frames, sink), relaying);
    adapter.daemon.close().await;
    if let LinkState::Lost(problem) = &*adapter.daemon.link_state().borrow() {
        bail!("{problem}");
    }
    if is_gone {
        bail!(DAEMON_GONE);
    }
    Ok(())
}

/// All but a prompt are served in turn, so a session is announced before any update of it.
fn routes(adapter: Arc<Adapter>) -> Router<Adapter> {
    Router::new(adapter)
        .named("initialize", Adapter::initialize)
        .named("authenticate", |adapter, request| translated(adapter.authenticate(request)))
        .named("session/new", |adapter, request| translated(adapter.create(request)))
        .named("session/load", |adapter, request| translated(adapter.load(request)))
        .named("session/resume", |adapter, request| translated(adapter.resume(request)))
        .named("session/list", |adapter, request| translated(adapter.list(request)))
        .named("session/close", |adapter, request| translated(adapter.close(request)))
        .named("session/delete", |adapter, request| translated(adapter.delete(request)))
        .named("session/set_mode", |adapter, request| translated(adapter.set_mode(request)))
        .named("session/set_config_option", |adapter, request| {
            translated(adapter.set_option(request))
        })
        .named("session/cancel", |adapter, request| translated(adapter.cancel(request)))
        .named("session/prompt", |adapter, request| translated(adapter.prompt(request)))
        .slowly("session/prompt")
        .slowly("authenticate")
}

/// ACP gives other meanings to the codes that JSON-RPC leaves to servers.
async fn translated<T>(reply: impl Future<Output = Reply<T>>) -> Reply<T> {
    let aimed = |error: Error| Error { message: aim_hints(&error.message), ..error };
    reply.await.map_err(|error| match aimed(error) {
        error if error.is(ErrorKind::InvalidParams) => error,
        error if error.needs_key() => Error { code: AUTH_REQUIRED, ..error },
        error if error.is(ErrorKind::NotFound) => Error { code: RESOURCE_NOT_FOUND, ..error },
        error => Error { code: ErrorKind::Internal as i32, ..error },
    })
}

impl Open {
    /// Ends the view, for another to take over.
    async fn hand_over(self) -> Unanswered {
        let (heir, prompts) = oneshot::channel();
        let _ = self.view.send(Note::Yield(heir)).await;
        prompts.await.unwrap_or_default()
    }
}

impl Adapter {
    async fn initialize(
        self: Arc<Self>,
        request: acp::InitializeRequest,
    ) -> Reply<acp::InitializeResponse> {
        let logins = logins::methods(&self.daemon, &request.client_capabilities);
        *self.abilities.lock() = request.client_capabilities;
        let sessions = acp::SessionCapabilities::new()
            .list(acp::SessionListCapabilities::new())
            .resume(acp::SessionResumeCapabilities::new())
            .close(acp::SessionCloseCapabilities::new())
            .delete(acp::SessionDeleteCapabilities::new());
        let abilities = acp::AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        let response = acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(abilities)
            .auth_methods(logins);
        Ok(response.agent_info(acp::Implementation::new("agentd", VERSION)))
    }

    async fn authenticate(
        self: Arc<Self>,
        request: acp::AuthenticateRequest,
    ) -> Reply<acp::AuthenticateResponse> {
        logins::authenticate(&self.daemon, request).await.map(|()| acp::AuthenticateResponse::new())
    }

    async fn create(
        self: Arc<Self>,
        request: acp::NewSessionRequest,
    ) -> Reply<acp::NewSessionResponse> {
        let (overrides, warnings) = self.servers(request.mcp_servers);
        let options =
            SessionOptions { overrides, interactive: self.takes_forms(), ..self.options.clone() };
        let cwd = self.folder_for(&request.cwd);
        let params = CreateParams { cwd, options, ..CreateParams::default() };
        let id = match (self.daemon.call::<SessionCreate>(&params).await, &self.far_side) {
            (Err(error), Some(far_side)) => return Err(far_side.explain(error)),
            (opened, _) => opened?.session_id,
        };
        let menu = self.watch(&id, request.cwd, 0, warnings).await?;
        Ok(acp::NewSessionResponse::new(id).modes(menu.modes()).config_options(menu.options()))
    }

    async fn load(
        self: Arc<Self>,
        request: acp::LoadSessionRequest,
    ) -> Reply<acp::LoadSessionResponse> {
        let menu = self
            .reopen(&request.session_id.0, request.cwd, request.mcp_servers, MAX_REPLAYED)
            .await?;
        Ok(acp::LoadSessionResponse::new().modes(menu.modes()).config_options(menu.options()))
    }

    async fn resume(
        self: Arc<Self>,
        request: acp::ResumeSessionRequest,
    ) -> Reply<acp::ResumeSessionResponse> {
        let menu = self.reopen(&request.session_id.0, request.cwd, request.mcp_servers, 0).await?;
        Ok(acp::ResumeSessionResponse::new().modes(menu.modes()).config_options(menu.options()))
    }

    async fn list(
        self: Arc<Self>,
        request: acp::ListSessionsRequest,
    ) -> Reply<acp::ListSessionsResponse> {
        let folder = request.cwd.as_deref().map(|cwd| self.folder_for(cwd));
        let params =
            ListParams { cwd: folder.clone(), cursor: request.cursor, ..ListParams::default() };
        let Listing { sessions, next_cursor } = self.daemon.call::<SessionList>(&params).await?;
        let describe = |Listed { session_id, cwd, name, preview, modified, .. }| {
            let modified = jiff::Timestamp::from_millisecond(modified as i64).ok();
            // An editor may show only the sessions of the folder that it asked for.
            let cwd = match &request.cwd {
                Some(editors) if Some(&cwd) == folder.as_ref() => editors.clone(),
                _ => cwd,
            };
            acp::SessionInfo::new(session_id, cwd)
                .title(name.unwrap_or_else(|| calls::one_line(&preview)))
                .updated_at(modified.map(|time| time.to_string()))
        };
        Ok(acp::ListSessionsResponse::new(sessions.into_iter().map(describe).collect())
            .next_cursor(next_cursor))
    }

    async fn close(self: Arc<Self>, request: acp::CloseSessionRequest) -> Reply<Empty> {
        let (id, (done, closed)) = (&*request.session_id.0, oneshot::channel());
        self.tell(id, Note::Close(done)).await?;
        let _ = closed.await;
        self.views.lock().remove(id);
        self.daemon.detach(id).await.map(|()| Empty {})
    }

    /// A session that is gone already counts as deleted.
    async fn delete(self: Arc<Self>, request: acp::DeleteSessionRequest) -> Reply<Empty> {
        let id = &*request.session_id.0;
        match self.open(id, SessionOptions::default()).await {
            Err(error) if error.is(ErrorKind::NotFound) => return Ok(Empty {}),
            opened => opened?,
        };
        self.daemon.call::<SessionDelete>(&Selector { session: id.into() }).await?;
        self.views.lock().remove(id);
        let _ = self.daemon.detach(id).await;
        Ok(Empty {})
    }

    async fn set_mode(self: Arc<Self>, request: acp::SetSessionModeRequest) -> Reply<Empty> {
        let options = options::chosen(options::MODE, &request.mode_id.0)?;
        self.configure(&request.session_id.0, options).await.map(|_| Empty {})
    }

    async fn set_option(
        self: Arc<Self>,
        request: acp::SetSessionConfigOptionRequest,
    ) -> Reply<acp::SetSessionConfigOptionResponse> {
        let value = request.value.as_value_id().map_or("", |value| &value.0);
        let menu = self
            .configure(&request.session_id.0, options::chosen(&request.config_id.0, value)?)
            .await?;
        Ok(acp::SetSessionConfigOptionResponse::new(menu.options()))
    }

    async fn cancel(self: Arc<Self>, request: acp::CancelNotification) -> Reply<()> {
        self.tell(&request.session_id.0, Note::Cancel).await
    }

    async fn prompt(
        self: Arc<Self>,
        mut request: acp::PromptRequest,
    ) -> Reply<acp::PromptResponse> {
        let (id, (done, ended)) = (&*request.session_id.0, oneshot::channel());
        if let Some(FarSide { folder: Some(folder), .. }) = &self.far_side
            && let Some(open) = self.views.lock().get(id)
        {
            far_side::relink(&mut request.prompt, &open.cwd, folder);
        }
        let params = PromptParams { session_id: id.into(), ..input::prompt(request.prompt)? };
        self.tell(id, Note::Prompt(Box::new(params), done)).await?;
        let left = || {
            Error::new(
                ErrorKind::Closed,
                "the connection to the session ended; load it again to see how the run went",
            )
        };
        ended.await.unwrap_or_else(|_| Err(left()))
    }

    /// It keeps its own model and mode, but a server that is named by its URL is not stored.
    async fn reopen(
        self: &Arc<Self>,
        id: &str,
        cwd: PathBuf,
        servers: Vec<acp::McpServer>,
        replayed: usize,
    ) -> Reply<Menu> {
        let (overrides, warnings) = self.servers(servers);
        let SessionOptions { base_url, api, model, trust, sandbox, .. } = self.options.clone();
        let model = if base_url.is_some() { model } else { None };
        self.open(
            id,
            SessionOptions {
                base_url,
                api,
                model,
                trust,
                sandbox,
                overrides,
                ..SessionOptions::default()
            },
        )
        .await?;
        self.watch(id, cwd, replayed, warnings).await
    }

    /// By its whole id, as the editor will go on using what it gave.
    async fn open(&self, id: &str, options: SessionOptions) -> Reply<()> {
        self.daemon.call::<QueueList>(&SessionParams { session_id: id.into() }).await?;
        self.daemon
            .call::<SessionOpen>(&OpenParams { session: id.into(), keep_env: true, options })
            .await
            .map(drop)
    }

    /// Attaches, shows the last `replayed` entries, and leaves a task that shows all that follows.
    async fn watch(
        self: &Arc<Self>,
        id: &str,
        cwd: PathBuf,
        replayed: usize,
        warnings: Vec<String>,
    ) -> Reply<Menu> {
        let (sender, notes) = mpsc::channel(MAX_NOTES);
        let acp::FileSystemCapabilities { read_text_file, write_text_file, .. } =
            self.abilities.lock().fs.clone();
        // The editor's buffers hold this machine's files, which are not the far side's.
        let lends = read_text_file && self.far_side.is_none();
        let buffers =
            lends.then_some(if write_text_file { Buffers::ReadWrite } else { Buffers::Read });
        let earlier = self.views.lock().insert(id.into(), Open { view: sender, cwd: cwd.clone() });
        let prompts = match earlier {
            Some(earlier) => earlier.hand_over().await,
            None => Unanswered::default(),
        };
        let attach = AttachParams {
            unattended: false,
            reports_ends: false,
            session_id: id.into(),
            dialogs: true,
            buffers,
            limit: Some(replayed),
            after_seq: None,
        };
        let (snapshot, menu) = tokio::join!(
            self.daemon.attach(attach),
            Menu::fetch(&self.daemon, id, SessionOptions::default())
        );
        let mut snapshot = snapshot?;
        let menu = menu.unwrap_or_default();
        let History { entries, has_older } = &mut snapshot.history;
        while *has_older
            && entries.len() < replayed
            && let Some(first) = entries.first()
        {
            let page = EntriesParams {
                session_id: id.into(),
                before: Some(first.id.clone()),
                limit: Some(replayed - entries.len()),
            };
            let older = self.daemon.call::<SessionEntries>(&page).await?;
            entries.splice(..0, older.entries);
            *has_older = older.has_older;
        }
        snapshot.session.warnings.extend(warnings);
        let is_same = self.far_side.is_none()
            && cwd.canonicalize().is_ok_and(|real| real == snapshot.session.cwd);
        let mut view = View::new(
            self.clone(),
            &snapshot,
            if is_same { cwd } else { snapshot.session.cwd.clone() },
            menu.clone(),
        );
        view.prompts = prompts;
        if replayed > 0 {
            view.transcript.replay(&snapshot.history);
            self.editor.send_ahead_of_reply();
        }
        task::spawn(view.run(snapshot, notes));
        Ok(menu)
    }

    async fn configure(&self, id: &str, options: SessionOptions) -> Reply<Menu> {
        let menu = Menu::fetch(&self.daemon, id, options).await?;
        self.tell(id, Note::Chosen(Box::new(menu.clone()))).await.map(|()| menu)
    }

    /// Waits while the view is behind. Notes still reach it in the order of these calls.
    async fn tell(&self, id: &str, note: Note) -> Reply<()> {
        let view = self.views.lock().get(id).map(|open| open.view.clone());
        // Tokio's budget could otherwise put a note off before it has its place in the line.
        if let Some(view) = view
            && unconstrained(view.send(note)).await.is_ok()
        {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::NotFound,
            format!("the session {id:?} is not open here; load or resume it first"),
        ))
    }

    async fn relay(&self) {
        while let Some(incoming) = self.daemon.next().await {
            let id = match &incoming {
                Incoming::Event(event) => event.session_id.to_string(),
                Incoming::Dialog(dialog, _) => dialog.session_id.clone(),
                Incoming::Restarted(snapshot) => snapshot.session.session_id.clone(),
                Incoming::PromptEnded(prompt, _) => prompt.session_id.clone(),
                Incoming::Lost(id, _) => id.clone(),
                _ => continue,
            };
            let _ = self.tell(&id, Note::Daemon(Box::new(incoming))).await;
        }
    }

    /// It goes on for as long as the client lives.
    async fn tell_of_link(&self) {
        let mut link = self.daemon.link_state();
        while link.changed().await.is_ok() {
            let (level, news) = match link.borrow_and_update().clone() {
                LinkState::Down(news) => (Level::Warning, news),
                LinkState::Up => (Level::Info, "the link is back".into()),
                LinkState::Lost(_) | LinkState::DaemonGone(_) => continue,
            };
            let ids = Vec::from_iter(self.views.lock().keys().cloned());
            for id in ids {
                let _ = self.tell(&id, Note::Notice(level, news.clone())).await;
            }
        }
    }

    fn folder_for(&self, editors: &Path) -> PathBuf {
        self.far_side.as_ref().map_or(editors.into(), |far_side| far_side.folder_for(editors))
    }

    /// Also returns why any were left out.
    fn servers(&self, servers: Vec<acp::McpServer>) -> (Option<Box<Overrides>>, Vec<String>) {
        let Some(far_side) = &self.far_side else { return input::servers(servers) };
        let (none, _) = input::servers(Vec::new());
        (none, servers.iter().map(|server| far_side.why_left_out(server)).collect())
    }

    fn lend_buffers(self: &Arc<Self>) {
        if self.far_side.is_some() {
            return;
        }
        let adapter = self.clone();
        self.daemon.on::<BufferRead, _>(move |BufferParams { session_id, path }| {
            let (editor, path) = (adapter.editor.clone(), adapter.as_spelt(&session_id, path));
            async move {
                let request = acp::ReadTextFileRequest::new(session_id, path);
                let file: acp::ReadTextFileResponse =
                    editor.call("fs/read_text_file", &request).await?;
                Ok(BufferText { text: file.content })
            }
        });
        let adapter = self.clone();
        self.daemon.on::<BufferWrite, _>(move |BufferChange { session_id, path, text }| {
            let (editor, path) = (adapter.editor.clone(), adapter.as_spelt(&session_id, path));
            let request = acp::WriteTextFileRequest::new(session_id, path, text);
            async move {
                editor.call::<IgnoredAny>("fs/write_text_file", &request).await.map(|_| Empty {})
            }
        });
    }

    /// The daemon gives real paths, and an editor finds a buffer only under the name that it opened.
    fn as_spelt(&self, id: &str, real: PathBuf) -> PathBuf {
        let cwd = self.views.lock().get(id).map(|open| open.cwd.clone());
        cwd.and_then(|cwd| Some(cwd.join(real.strip_prefix(cwd.canonicalize().ok()?).ok()?)))
            .unwrap_or(real)
    }

    /// Whether the editor can ask its user for text.
    fn takes_forms(&self) -> bool {
        self.abilities.lock().elicitation.as_ref().is_some_and(|ability| ability.form.is_some())
    }
}
