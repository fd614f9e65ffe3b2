//! A loaded session. One task owns it, and everything else reaches it through a [`Handle`].
//!
//! The task writes an entry before it announces it, and never waits for a frontend or for fsync.

mod children;
mod commands;
mod dialogs;
mod extensions;
mod frontends;
mod handle;
mod handover;
mod host;
mod loans;
mod moves;
mod opening;
mod operations;
mod options;
mod outcomes;
mod progress;
mod prompts;
mod restores;
mod runs;
mod waking;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use agentd_agent::{Queue, interrupted_results};
use agentd_harness::{
    gate::Gate,
    ledger::{MoveRecord, Record as _, RestoreRecord},
};
use agentd_protocol::{peer::Peer, *};
use agentd_session::Log;
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use self::{frontends::Frontends, handle::Commands};
use crate::{Daemon, assemble::Basis, extensions::Roster, notifier::Notifier};

pub use self::{
    children::{Lineage, Nursery},
    handle::{Handle, WeakHandle},
    loans::{Lent, LentTools, Loan, Loans},
    moves::handed_back,
    options::{Options, recorded_profile},
};

/// The `custom` entries that are about this very session, and stay out of its copies.
pub const PRIVATE_TYPES: [&str; 5] = [
    Queue::CUSTOM_TYPE,
    Gate::GRANT_TYPE,
    MoveRecord::TYPE,
    RestoreRecord::TYPE,
    outcomes::CUSTOM_TYPE,
];

/// How long an idle session stays loaded, so that a frontend whose connection dropped can resume.
const LINGER: Duration = Duration::from_secs(60);
/// The same after the last frontend said goodbye. Unloading frees the file for other processes.
const LINGER_AFTER_DETACH: Duration = Duration::from_millis(20);
/// The same for a session with no file yet, which unloading ends for good.
const LINGER_UNSAVED: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_PAGE: usize = 200;
const MAX_NAME_CHARS: usize = 200;
const MAX_NOTICE_BYTES: usize = 64 * 1024;

/// What a session keeps running between its runs.
#[derive(Clone, Default)]
pub struct Live {
    pub tasks: Arc<agentd_tools::Tasks>,
    pub servers: Arc<agentd_mcp::Pool>,
    pub loans: Arc<Loans>,
    pub extensions: Arc<Roster>,
}

pub struct Session {
    pub live: Live,
    /// While it runs as a subagent.
    lineage: Option<Arc<Lineage>>,
    /// Whether a prompt is waiting.
    has_queued: watch::Sender<bool>,
    daemon: Arc<Daemon>,
    me: WeakHandle,
    log: Log,
    options: Options,
    queue: Queue,
    frontends: Frontends,
    dialogs: Vec<dialogs::Open>,
    runs: runs::Runs,
    wishes: extensions::Wishes,
    /// Cancels the user's own shell commands.
    shells: CancellationToken,
    /// Those that finished in mid-turn.
    held: Vec<EntryBody>,
    /// Whether a session with no file is worth keeping for a first prompt.
    awaits_prompt: bool,
    /// As last announced.
    status: Status,
    linger: Duration,
    stopping: bool,
}

impl Session {
    /// Picks up where the file ends: restores the queue, and closes calls that a crash left open.
    pub fn new(
        daemon: Arc<Daemon>,
        mut log: Log,
        options: Options,
    ) -> Result<(Self, Handle, Commands), Error> {
        let mut queue = Queue::default();
        log.custom_data(Queue::CUSTOM_TYPE)?.iter().for_each(|data| queue.apply(data));
        let results = interrupted_results(&*log.context()?);
        // On a full disk the session can still be read. The next prompt tries again.
        if let Err(error) = log.append(results) {
            tracing::warn!("{error}");
        }
        let (handle, commands) = Handle::new();
        let (live, me) = (Live::default(), handle.downgrade());
        let _ = live
            .tasks
            .on_end
            .set(Box::new(move || me.upgrade().into_iter().for_each(|me| me.send(Self::wake))));
        let session = Self {
            live,
            lineage: None,
            has_queued: watch::Sender::new(!queue.prompts().is_empty()),
            daemon,
            me: handle.downgrade(),
            frontends: Frontends::new(&log.header().id),
            awaits_prompt: log.path().is_absolute(),
            log,
            options,
            shells: CancellationToken::new(),
            held: Vec::new(),
            queue,
            dialogs: Vec::new(),
            runs: runs::Runs::default(),
            wishes: extensions::Wishes::default(),
            status: Status::Idle,
            linger: LINGER,
            stopping: false,
        };
        Ok((session, handle, commands))
    }

    /// The session's task.
    pub async fn serve(mut self, mut commands: Commands) {
        self.refresh_status();
        let mut needed_at = Instant::now();
        while !self.stopping || self.runs.is_active() || self.end_extensions() {
            let is_needed = self.status != Status::Idle
                || !self.frontends.is_empty()
                || self.live.tasks.any_running();
            let linger = if self.awaits_prompt && !self.log.is_saved() {
                LINGER_UNSAVED
            } else {
                self.linger
            };
            let has_extensions = self.has_extensions_to_end();
            let next = match (is_needed, has_extensions) {
                (true, _) => Ok(commands.recv().await),
                // Their own requests must not keep the session loaded.
                (_, true) => timeout_at(needed_at + self.linger, commands.recv()).await,
                (_, false) => timeout(linger, commands.recv()).await,
            };
            if is_needed || !has_extensions {
                needed_at = Instant::now();
            }
            match next {
                // A bug costs the one request that hit it, whose caller is told.
                Ok(Some(command)) => drop(catch_unwind(AssertUnwindSafe(|| command(&mut self)))),
                Ok(None) => break,
                Err(_) if self.end_extensions() => {}
                Err(_) if self.daemon.sessions.retire(self.id(), false) => {
                    break;
                }
                Err(_) => {}
            }
        }
        self.live.tasks.stop_all(true);
        self.live.tasks.until(|tasks| !tasks.any_running()).await;
        self.daemon.feed.publish(SessionState { loaded: false, ..self.state() });
    }

    /// An extension watches without counting as a frontend.
    pub fn attach(
        &mut self,
        peer: Peer,
        params: &AttachParams,
        is_extension: bool,
    ) -> Result<Snapshot, Error> {
        let _ = self.refresh();
        let resume = params.after_seq.filter(|&seq| self.frontends.can_replay(seq));
        let mut snapshot = Snapshot {
            session: self.log.describe(),
            seq: resume.unwrap_or(self.frontends.seq()),
            status: self.status,
            resumed: resume.is_some(),
            history: History::default(),
            run: None,
            last_run: None,
            queue: Vec::new(),
            dialogs: Vec::new(),
            badges: Badges::new(),
        };
        if resume.is_none() {
            snapshot.history = self.history(None, params.limit)?;
            (snapshot.run, snapshot.last_run) = self.runs.snapshot();
            snapshot.last_run = snapshot.last_run.or_else(|| self.recorded_outcome());
            snapshot.badges.clone_from(&self.wishes.badges);
            snapshot.queue = self.queue.prompts().to_vec();
            snapshot.dialogs = self.dialogs.iter().map(|open| open.dialog.clone()).collect();
        }
        self.frontends.add(peer.clone(), params.dialogs, is_extension, snapshot.seq);
        self.live.loans.lend_buffers(self.id(), &peer, params.buffers);
        if params.dialogs {
            self.dialogs.iter().for_each(|open| self.put_to(&peer, &open.dialog));
        }
        if !is_extension {
            self.linger = LINGER;
        }
        if params.dialogs && !is_extension {
            self.start_extensions();
        }
        Ok(snapshot)
    }

    pub fn detach(&mut self, peer: &Peer) -> Result<Empty, Error> {
        self.lose(peer);
        self.linger = LINGER_AFTER_DETACH;
        Ok(Empty {})
    }

    /// The frontend's connection ended without a goodbye, so it may come back.
    pub fn lose(&mut self, peer: &Peer) {
        self.forget(peer);
        self.linger = LINGER;
    }

    pub fn forget(&mut self, peer: &Peer) {
        self.frontends.remove(peer);
        self.live.loans.take_back(peer);
    }

    pub fn history(&self, before: Option<String>, limit: Option<usize>) -> Result<History, Error> {
        Ok(self.log.history(before.as_deref(), limit.unwrap_or(DEFAULT_PAGE))?)
    }

    pub fn notify(&mut self, level: Level, message: String) -> Result<Empty, Error> {
        if message.len() > MAX_NOTICE_BYTES {
            let problem = format!("a notice has at most {MAX_NOTICE_BYTES} bytes; shorten it");
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        self.emit(Event::Notice { level, message });
        Ok(Empty {})
    }

    pub fn rename(&mut self, name: &str) -> Result<Empty, Error> {
        if self.log.name().unwrap_or_default() != name {
            self.append(vec![name_entry(name)?])?;
            self.refresh_status();
        }
        Ok(Empty {})
    }

    /// Returns where the file is now. The session's task ends.
    pub fn delete(&mut self) -> Result<Opened, Error> {
        self.ensure_idle()?;
        let path = self
            .log
            .is_saved()
            .then(|| agentd_session::folder::trash(self.log.path()))
            .transpose()?;
        self.emit(Event::Notice {
            level: Level::Warning,
            message: "the session was deleted".into(),
        });
        self.emit(Event::Deleted);
        self.daemon.sessions.retire(self.id(), true);
        self.stop();
        Ok(Opened { path, ..self.log.describe() })
    }

    /// The session for another thread to read.
    pub fn view(&mut self) -> (Log, Options) {
        let _ = self.refresh();
        (self.log.clone(), self.options.clone())
    }

    /// For shutdown. Unlike an abort, it leaves the queue in the file.
    pub fn stop(&mut self) {
        self.stopping = true;
        if self.runs.is_active() {
            self.emit(Event::Notice {
                level: Level::Warning,
                message: "the daemon is shutting down".into(),
            });
        }
        self.interrupt();
        if !self.runs.is_active() {
            self.end_extensions();
        }
    }

    pub fn is_idle(&self) -> bool {
        self.ensure_idle().is_ok()
    }

    fn id(&self) -> &str {
        &self.log.header().id
    }

    /// For a session whose first request was refused, and which nobody is likely to use.
    fn abandon_if_unused(&mut self) {
        self.awaits_prompt = false;
    }

    pub fn basis(&mut self) -> Result<Basis, Error> {
        self.refresh()?;
        let mut basis = Basis::new(self.daemon.clone(), &mut self.log, self.options.clone())?;
        (basis.live, basis.lineage) = (self.live.clone(), self.lineage.clone());
        Ok(basis)
    }

    /// Takes in what another program has written. A run cannot change branches under way, so then
    /// the file does fork, and the frontends are told.
    fn refresh(&mut self) -> Result<(), Error> {
        let stay = self.runs.is_active();
        if !self.log.refresh(stay)? {
            return Ok(());
        }
        let what = if stay {
            "Its entries are now another branch"
        } else {
            "The session continues from its last entry"
        };
        self.emit(Event::Notice {
            level: Level::Warning,
            message: format!("another program wrote to the session's file. {what}"),
        });
        for message in self.log.describe().warnings {
            self.emit(Event::Notice { level: Level::Warning, message });
        }
        if !stay {
            self.emit(Event::BranchChanged { leaf_id: self.log.leaf().map(Into::into) });
        }
        Ok(())
    }

    fn append(&mut self, mut bodies: Vec<EntryBody>) -> Result<(), Error> {
        if !bodies.is_empty() {
            self.refresh()?;
            // A move may have ended on calls, whose results have to come next.
            let is_said = |body: &EntryBody| {
                matches!(body, EntryBody::Message { .. } | EntryBody::CustomMessage { .. })
            };
            if !self.runs.is_active() && bodies.iter().any(is_said) {
                bodies.splice(..0, interrupted_results(&*self.log.context()?));
            }
            let entries = self.log.append(bodies)?;
            self.announce(entries);
        }
        Ok(())
    }

    fn announce(&mut self, entries: Vec<Arc<Entry>>) {
        for entry in entries {
            let changed = entry.custom_data(Queue::CUSTOM_TYPE).map(|data| self.queue.apply(data));
            self.emit(Event::Entry { entry });
            if changed.is_some() {
                self.has_queued.send_replace(!self.queue.prompts().is_empty());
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
        self.daemon.feed.publish(state.clone());
        if std::mem::replace(&mut self.status, status) != status {
            Notifier::changed(
                &self.daemon,
                state,
                self.options.env.clone().unwrap_or(self.daemon.env.clone()),
            );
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
            parent_id: self.log.header().subagent_of.clone(),
            loaded: true,
        }
    }
}

pub fn name_entry(name: &str) -> Result<EntryBody, Error> {
    Ok(EntryBody::SessionInfo { name: Some(one_line(name, MAX_NAME_CHARS)?) })
}

fn one_line(text: &str, max_chars: usize) -> Result<String, Error> {
    if text.chars().nth(max_chars).is_some() {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("that is over {max_chars} characters; shorten it"),
        ));
    }
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}
