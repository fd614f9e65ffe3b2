//! One extension's process: asking it within a time limit, and what is done when it fails.

mod launch;

use std::{path::Path, sync::Arc, time::Duration};

use agentd_agent::Hook;
use agentd_llm::Secrets;
use agentd_protocol::{
    method::{CommandRun, HookCancel, Method, ToolCancel},
    peer::Peer,
    text::clip,
    *,
};
use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{registration::Registered, warning};
use crate::{
    Daemon,
    assemble::Basis,
    blocking,
    config::Program,
    session::{Handle, WeakHandle},
};

/// A hook is sent a whole conversation at a time.
const MAX_BACKLOG_BYTES: usize = 128 << 20;
const MAX_TIMEOUTS_IN_A_ROW: u32 = 3;
const MAX_FAULT_BYTES: usize = 2000;
/// For the last hook, which a shutdown waits for.
const END_PATIENCE: Duration = Duration::from_secs(10);

pub struct Extension {
    /// One native program, or all of Pi's.
    pub programs: Vec<Program>,
    pub flags: Object,
    pub peer: Peer,
    pub session_id: String,
    pub secrets: Secrets,
    /// What its `beforeRun` hook last made of the system prompt.
    pub(super) shaping: Mutex<RunChange>,
    pub(super) registered: Mutex<Arc<Registered>>,
    session: Option<WeakHandle>,
    daemon: Arc<Daemon>,
    limit: Option<Duration>,
    is_restart: bool,
    state: Mutex<State>,
}

struct State {
    life: Option<DropGuard>,
    /// Why it is not running.
    error: Option<String>,
    has_begun: bool,
    timeouts: u32,
    /// How many of its requests wait for a person or a model, and when the last one ended.
    waits: usize,
    waited_until: Instant,
}

/// Stops the clock of the extension's hooks for as long as it lives.
pub struct Pause<'a>(&'a Extension);

/// Tells the extension when a hook's answer is no longer awaited.
struct Asking<'a>(&'a Peer, Option<HookCancelled>);

impl Extension {
    /// One that does not start is an extension too, with an [`Self::error`].
    pub(super) async fn start(
        basis: &Basis,
        programs: Vec<Program>,
        limit: Option<Duration>,
        session: Option<WeakHandle>,
        before: Option<&Self>,
    ) -> Arc<Self> {
        let looking = basis.clone();
        let state = State {
            life: None,
            error: None,
            has_begun: false,
            timeouts: 0,
            waits: 0,
            waited_until: Instant::now(),
        };
        let extension = Arc::new(Self {
            programs,
            flags: basis.options.overrides.flags.clone(),
            peer: Peer::new(MAX_BACKLOG_BYTES),
            session_id: basis.id.clone(),
            secrets: blocking(move || {
                Ok(looking.config().catalog(looking.env()).secrets(&[&looking.daemon.env]))
            })
            .await
            .unwrap_or_default(),
            shaping: Mutex::default(),
            registered: Mutex::default(),
            session,
            daemon: basis.daemon.clone(),
            limit,
            is_restart: before.is_some_and(|before| before.state.lock().has_begun),
            state: Mutex::new(state),
        });
        if let Err(problem) = extension.launch(basis).await {
            extension.stop(&problem);
        }
        extension
    }

    pub fn path(&self) -> &Path {
        &self.programs[0].path
    }

    pub fn session(&self) -> Result<Handle, Error> {
        let none =
            || Error::new(ErrorKind::NotFound, "this extension has no session, or it has ended");
        self.session.as_ref().and_then(WeakHandle::upgrade).ok_or_else(none)
    }

    pub fn pause(&self) -> Pause<'_> {
        self.state.lock().waits += 1;
        Pause(self)
    }

    /// Tells the frontends and the doctor.
    pub fn fault(&self, path: Option<&Path>, problem: &str) {
        let path = path.or((self.programs.len() == 1).then(|| self.path()));
        let mut fault = warning(self.presentable(problem));
        match path {
            Some(path) => fault = fault.at(path),
            None => fault.message.insert_str(0, "the host of Pi's extensions: "),
        }
        let Ok(session) = self.session() else { return };
        let notice = Event::Notice { level: Level::Error, message: fault.to_string() };
        agentd_agent::Host::emit(&session, notice);
        fault.message = format!("in session {}: {}", self.session_id, fault.message);
        self.daemon.extension_faults.note(fault);
    }

    pub async fn command(
        &self,
        name: &str,
        arguments: &str,
        cancel: &CancellationToken,
    ) -> Result<String, Error> {
        let call = CommandCall {
            call_id: uuid::Uuid::new_v4().to_string(),
            name: name.into(),
            arguments: arguments.into(),
        };
        match cancel
            .run_until_cancelled(self.peer.call::<Option<CommandReply>>(CommandRun::NAME, &call))
            .await
        {
            Some(Ok(reply)) => Ok(reply.unwrap_or_default().text),
            Some(Err(error)) => Err(Error::new(
                ErrorKind::Failed,
                self.presentable(&format!("/{name} failed: {error}")),
            )),
            None => {
                self.peer.notify::<ToolCancel>(&CallParams {
                    session_id: self.session_id.clone(),
                    call_id: call.call_id,
                });
                Err(Error::new(ErrorKind::Aborted, "the command was aborted"))
            }
        }
    }

    /// `None` if it has not subscribed. An error has been reported.
    pub(super) async fn try_hook<M: Method<Result: Default>>(
        &self,
        hook: HookName,
        params: impl FnOnce() -> M::Params,
    ) -> Option<Result<M::Result, String>> {
        if !self.wants(hook) {
            return None;
        }
        if let Some(error) = self.error() {
            return Some(Err(error));
        }
        let is_long = matches!(hook, HookName::BeforeCompaction | HookName::BeforeMove);
        let limit = self.limit.map(|limit| if is_long { limit.saturating_mul(10) } else { limit });
        let (reply, replied) = oneshot::channel();
        let request_id = self
            .peer
            .request::<Option<M::Result>>(M::NAME, &params(), |answer| drop(reply.send(answer)));
        let mut asking = Asking(&self.peer, Some(HookCancelled { hook, request_id }));
        let answer = self.within(limit, replied).await.and_then(Result::ok);
        asking.1.take_if(|_| answer.is_some());
        let timeouts = {
            let mut state = self.state.lock();
            state.timeouts = if answer.is_some() { 0 } else { state.timeouts + 1 };
            state.timeouts
        };
        let problem = match answer {
            Some(Ok(answer)) => return Some(Ok(answer.unwrap_or_default())),
            // Its end is reported once, with its last words.
            Some(Err(error)) if error.is(ErrorKind::Closed) => {
                return Some(Err("it has ended".into()));
            }
            Some(Err(error)) => format!("{} failed: {error}", M::NAME),
            None => format!(
                "{} took over {:?} (extensionTimeoutMs)",
                M::NAME,
                limit.unwrap_or_default()
            ),
        };
        self.fault(None, &problem);
        if timeouts >= MAX_TIMEOUTS_IN_A_ROW {
            self.give_up(&format!("it was stopped after {timeouts} hooks in a row timed out"));
        }
        Some(Err(self.presentable(&problem)))
    }

    /// A hook that fails changes nothing.
    pub(super) async fn hook<M: Method<Result: Default>>(
        &self,
        hook: HookName,
        params: impl FnOnce() -> M::Params,
    ) -> M::Result {
        self.try_hook::<M>(hook, params).await.and_then(Result::ok).unwrap_or_default()
    }

    pub(super) async fn begin(&self) {
        if !std::mem::replace(&mut self.state.lock().has_begun, true) {
            self.session_start(self.is_restart).await;
        }
    }

    pub(super) async fn end(&self, is_reload: bool) {
        let has_begun = self.state.lock().has_begun;
        if has_begun && timeout(END_PATIENCE, self.session_end(is_reload)).await.is_err() {
            self.fault(None, &format!("hook/sessionEnd took over {END_PATIENCE:?}"));
        }
        self.stop("it was ended");
    }

    /// Says whether it was running.
    pub(super) fn stop(&self, why: &str) -> bool {
        let (why, mut state) = (self.presentable(why), self.state.lock());
        state.life = None;
        self.peer.close();
        state.error.is_none().then(|| state.error = Some(why)).is_some()
    }

    pub(super) fn error(&self) -> Option<String> {
        self.state.lock().error.clone()
    }

    pub(super) fn is_same_program(&self, programs: &[Program]) -> bool {
        self.path() == programs[0].path || !self.programs[0].is_native() && !programs[0].is_native()
    }

    /// `None` if the time ran out.
    async fn within<T>(&self, limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
        let started = Instant::now();
        let Some(limit) = limit.filter(|&limit| started.checked_add(limit).is_some()) else {
            return Some(work.await);
        };
        let deadline = || {
            let state = self.state.lock();
            limit
                + if state.waits > 0 {
                    started.elapsed()
                } else {
                    state.waited_until.saturating_duration_since(started)
                }
        };
        let expiry = async {
            while started.elapsed() < deadline() {
                sleep_until(started + deadline()).await;
            }
        };
        tokio::select! {
            done = work => Some(done),
            () = expiry => None,
        }
    }

    fn give_up(&self, why: &str) {
        if self.stop(why) && !self.daemon.shutdown.is_cancelled() {
            self.fault(None, &format!("{why}\nIt is started again for the next run"));
        }
    }

    pub(super) fn presentable(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.secrets.mask(&mut text);
        clip(&text, MAX_FAULT_BYTES).into()
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.waits, state.waited_until) = (state.waits - 1, Instant::now());
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|cancelled| self.0.notify::<HookCancel>(cancelled));
    }
}
