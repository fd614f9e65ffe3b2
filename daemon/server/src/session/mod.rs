//! A loaded session. One task owns it, and everything else reaches it through a [`Handle`].
//!
//! The task writes an entry before it announces it, and never waits for a frontend or for fsync.

mod dialogs;
mod frontends;
mod handle;
mod host;
mod progress;
mod runs;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Queue, interrupted_results};
use agentd_protocol::{peer::Peer, *};
use agentd_session::Log;
use tokio::time::timeout;

pub use self::handle::Handle;
use self::{
    frontends::Frontends,
    handle::{Commands, WeakHandle},
};
use crate::{Daemon, Env, storage};

/// How long an idle session stays loaded, so that a frontend whose connection dropped can resume.
const LINGER: Duration = Duration::from_secs(60);
/// The same after the last frontend said goodbye. Unloading frees the file for other processes.
const LINGER_AFTER_DETACH: Duration = Duration::from_millis(20);
/// The same for a session with no file yet, which unloading ends for good.
const LINGER_UNSAVED: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_PAGE: usize = 200;
const MAX_NAME_CHARS: usize = 200;
const MAX_NOTICE_BYTES: usize = 64 * 1024;

pub struct Session {
    daemon: Arc<Daemon>,
    me: WeakHandle,
    log: Log,
    pub options: Options,
    queue: Queue,
    frontends: Frontends,
    dialogs: Vec<dialogs::Open>,
    runs: runs::Runs,
    /// As last announced.
    status: Status,
    linger: Duration,
    stopping: bool,
}

/// What frontends chose for the session. It is held in memory only.
#[derive(Clone, Default)]
pub struct Options {
    pub env: Option<Env>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub tools: Option<Vec<String>>,
    pub ask: Vec<String>,
}

impl Session {
    /// Picks up where the file ends: restores the queue, and closes calls that a crash left open.
    pub fn new(daemon: Arc<Daemon>, mut log: Log) -> Result<(Self, Handle, Commands), Error> {
        let mut queue = Queue::default();
        log.custom_data(Queue::CUSTOM_TYPE)
            .map_err(storage)?
            .iter()
            .for_each(|data| queue.apply(data));
        let results = interrupted_results(&*log.context().map_err(storage)?);
        // On a full disk the session can still be read. The next prompt tries again.
        if let Err(error) = log.append(results) {
            tracing::warn!("{error}");
        }
        let (handle, commands) = Handle::new();
        let session = Self {
            daemon,
            me: handle.downgrade(),
            frontends: Frontends::new(&log.header().id),
            log,
            options: Options::default(),
            queue,
            dialogs: Vec::new(),
            runs: runs::Runs::default(),
            status: Status::Idle,
            linger: LINGER,
            stopping: false,
        };
        Ok((session, handle, commands))
    }

    /// The session's task.
    pub async fn serve(mut self, mut commands: Commands) {
        self.refresh_status();
        while !self.stopping || self.runs.is_active() {
            let is_needed = self.status != Status::Idle || !self.frontends.is_empty();
            let linger = if self.log.is_saved() { self.linger } else { LINGER_UNSAVED };
            let next = if is_needed {
                Ok(commands.recv().await)
            } else {
                timeout(linger, commands.recv()).await
            };
            match next {
                // A bug costs the one request that hit it, whose caller is told.
                Ok(Some(command)) => drop(catch_unwind(AssertUnwindSafe(|| command(&mut self)))),
                Ok(None) => break,
                Err(_)
                    if self
                        .daemon
                        .sessions
                        .retire(self.id(), self.log.is_saved().then_some(&self.options)) =>
                {
                    break;
                }
                Err(_) => {}
            }
        }
        self.daemon.feed.publish(SessionState { loaded: false, ..self.state() });
    }

    pub fn configure(&mut self, new: SessionOptions) -> Result<Opened, Error> {
        let SessionOptions { env, model, base_url, thinking, tools, ask, name } = new;
        if let Some(name) = name {
            self.rename(&name)?;
        }
        let options = &mut self.options;
        options.env = env.map(Arc::new).or(options.env.take());
        // A server belongs to the model that it was named with.
        options.base_url = base_url.or(options.base_url.take().filter(|_| model.is_none()));
        options.model = model.or(options.model.take());
        options.thinking = thinking.or(options.thinking);
        options.tools = tools.or(options.tools.take());
        options.ask = ask.unwrap_or(std::mem::take(&mut options.ask));
        self.linger = LINGER;
        Ok(self.opened())
    }

    pub fn attach(&mut self, peer: Peer, params: &AttachParams) -> Result<Snapshot, Error> {
        let resume = params.after_seq.filter(|&seq| self.frontends.can_replay(seq));
        let mut snapshot = Snapshot {
            session: self.opened(),
            seq: resume.unwrap_or(self.frontends.seq()),
            status: self.status,
            resumed: resume.is_some(),
            history: History::default(),
            run: None,
            last_run: None,
            queue: Vec::new(),
            dialogs: Vec::new(),
        };
        if resume.is_none() {
            snapshot.history = self.history(None, params.limit)?;
            (snapshot.run, snapshot.last_run) = self.runs.snapshot();
            snapshot.queue = self.queue.prompts().to_vec();
            snapshot.dialogs = self.dialogs.iter().map(|open| open.dialog.clone()).collect();
        }
        self.frontends.add(peer.clone(), params.dialogs, snapshot.seq);
        if params.dialogs {
            self.dialogs.iter().for_each(|open| self.put_to(&peer, &open.dialog));
        }
        self.linger = LINGER;
        Ok(snapshot)
    }

    pub fn detach(&mut self, peer: &Peer) -> Result<Empty, Error> {
        self.frontends.remove(peer);
        self.linger = LINGER_AFTER_DETACH;
        Ok(Empty {})
    }

    /// The frontend's connection ended without a goodbye, so it may come back.
    pub fn lose(&mut self, peer: &Peer) {
        self.frontends.remove(peer);
        self.linger = LINGER;
    }

    pub fn history(&self, before: Option<String>, limit: Option<usize>) -> Result<History, Error> {
        self.log.history(before.as_deref(), limit.unwrap_or(DEFAULT_PAGE)).map_err(storage)
    }

    pub fn notify(&mut self, level: Level, message: String) -> Result<Empty, Error> {
        if message.len() > MAX_NOTICE_BYTES {
            let problem = format!("a notice has at most {MAX_NOTICE_BYTES} bytes; shorten it");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        self.emit(Event::Notice { level, message });
        Ok(Empty {})
    }

    /// For shutdown. Unlike an abort, it leaves the queue in the file.
    pub fn stop(&mut self) {
        self.stopping = true;
        self.interrupt();
    }

    fn id(&self) -> &str {
        &self.log.header().id
    }

    fn rename(&mut self, name: &str) -> Result<(), Error> {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        if name.chars().count() > MAX_NAME_CHARS {
            let problem = format!("a name has at most {MAX_NAME_CHARS} characters; shorten it");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if self.log.name().unwrap_or_default() != name {
            self.append(vec![EntryBody::SessionInfo { name: Some(name) }])?;
            self.refresh_status();
        }
        Ok(())
    }

    fn append(&mut self, bodies: Vec<EntryBody>) -> Result<(), Error> {
        let entries = self.log.append(bodies).map_err(storage)?;
        self.announce(entries);
        Ok(())
    }

    fn announce(&mut self, entries: Vec<Arc<Entry>>) {
        for entry in entries {
            let change = match &entry.body {
                EntryBody::Custom { custom_type, data } if custom_type == Queue::CUSTOM_TYPE => {
                    data.as_ref()
                }
                _ => None,
            };
            let changed = change.map(|data| self.queue.apply(data));
            self.emit(Event::Entry { entry });
            if changed.is_some() {
                self.emit(Event::Queue { prompts: self.queue.prompts().to_vec() });
            }
        }
    }

    fn emit(&mut self, event: Event) {
        self.runs.observe(&event);
        self.frontends.emit(event);
    }

    /// Comes before the event that explains it, so whoever acts on that event finds it current.
    fn refresh_status(&mut self) {
        let state = self.state();
        let status = state.status;
        self.daemon.feed.publish(state);
        if std::mem::replace(&mut self.status, status) != status {
            self.emit(Event::Status { status });
        }
    }

    fn state(&self) -> SessionState {
        let waiting_for = self.dialogs.first().map(|open| open.dialog.question.title.clone());
        SessionState {
            session_id: self.id().into(),
            cwd: self.log.header().cwd.clone(),
            name: self.log.name().map(Into::into),
            status: match (&waiting_for, self.runs.is_active()) {
                (Some(_), _) => Status::Blocked,
                (None, true) => Status::Working,
                (None, false) => Status::Idle,
            },
            waiting_for,
            loaded: true,
        }
    }

    fn opened(&self) -> Opened {
        Opened {
            session_id: self.id().into(),
            cwd: self.log.header().cwd.clone(),
            path: Some(self.log.path().into()),
            warnings: self.log.warnings().to_vec(),
        }
    }
}
