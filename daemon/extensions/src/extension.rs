//! One extension's process: asking it within a time limit, and what is done when it fails.

use std::{path::Path, sync::Arc, time::Duration};

use agentd_config::Program;
use agentd_harness::schema::{MAX_DEPTH, is_too_deep};
use agentd_protocol::{
    json::encode,
    method::{CommandRun, HookCancel, Method, OnSessionEnd, OnSessionStart, ToolCancel},
    peer::Peer,
    text::clip,
    *,
};
use agentd_runtime::{Handle, OnBehalfOf, WeakHandle};
use agentd_secrets::Secrets;
use agentd_tools::images;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    faults::{Faults, warning},
    registration::Registered,
};

/// A hook is sent a whole conversation at a time.
const MAX_BACKLOG_BYTES: usize = 128 << 20;
const MAX_TIMEOUTS_IN_A_ROW: u32 = 3;
/// For a piece of data, a text, or a tool's result apart from its images.
pub const MAX_DATA_BYTES: usize = 1 << 20;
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
    pub(crate) shaping: Mutex<RunChange>,
    registered: Mutex<Arc<Registered>>,
    terms: Terms,
    state: Mutex<State>,
}

/// What an extension is started under.
pub struct Terms {
    /// `None` if it is only being inspected.
    pub session: Option<WeakHandle>,
    /// For its start, and for each hook.
    pub limit: Option<Duration>,
    /// Whether it takes the place of one that had been told of the session's start.
    pub is_restart: bool,
    pub faults: Arc<Faults>,
    pub shutdown: CancellationToken,
}

/// Why an extension is not running.
#[derive(Clone, PartialEq)]
pub enum Trouble {
    NoPiModules,
    Other(String),
}

struct State {
    /// Dropping it ends the process.
    life: Option<DropGuard>,
    trouble: Option<Trouble>,
    has_begun: bool,
    timeouts: u32,
    /// How many of its requests wait for a person or a model, and when the last one ended.
    waits: usize,
    waited_until: Instant,
    /// The prompts whose commands it is carrying out beside the session's run.
    commands_beside_run: Vec<String>,
}

/// Keeps a prompt among the `commands_beside_run` for as long as it lives.
struct BesideRun<'a> {
    extension: &'a Extension,
    prompt_id: String,
}

/// Stops the clock of the extension's hooks for as long as it lives.
pub struct Pause<'a>(&'a Extension);

/// Sends the extension this notification, unless it has answered.
struct UnlessAnswered<'a, M: Method<Result = ()>>(&'a Peer, Option<M::Params>);

impl Extension {
    pub(crate) fn new(
        programs: Vec<Program>,
        flags: Object,
        session_id: String,
        secrets: Secrets,
        terms: Terms,
    ) -> Self {
        let state = State {
            life: None,
            trouble: None,
            has_begun: false,
            timeouts: 0,
            waits: 0,
            waited_until: Instant::now(),
            commands_beside_run: Vec::new(),
        };
        Self {
            programs,
            flags,
            peer: Peer::new(MAX_BACKLOG_BYTES),
            session_id,
            secrets,
            shaping: Mutex::default(),
            registered: Mutex::default(),
            terms,
            state: Mutex::new(state),
        }
    }

    pub fn path(&self) -> &Path {
        &self.programs[0].path
    }

    pub fn session(&self) -> Result<Handle, Error> {
        let none =
            || Error::new(ErrorKind::NotFound, "this extension has no session, or it has ended");
        self.terms.session.as_ref().and_then(WeakHandle::upgrade).ok_or_else(none)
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
        session.notice(Level::Error, fault.to_string());
        fault.message = format!("in session {}: {}", self.session_id, fault.message);
        self.terms.faults.note(fault);
    }

    /// Dropping the future cancels it.
    pub async fn command(&self, name: &str, arguments: &str) -> Result<String, Error> {
        let call_id = uuid::Uuid::new_v4().to_string();
        let about = CallParams { session_id: self.session_id.clone(), call_id: call_id.clone() };
        let mut cancellation = UnlessAnswered::<ToolCancel>(&self.peer, Some(about));
        let call = CommandCall { call_id, name: name.into(), arguments: arguments.into() };
        let reply = self.peer.call::<Option<CommandReply>>(CommandRun::NAME, &call).await;
        cancellation.1 = None;
        match reply {
            Ok(reply) => Ok(reply.unwrap_or_default().text),
            Err(error) => Err(Error::new(
                ErrorKind::Failed,
                self.presentable(&format!("/{name} failed: {error}")),
            )),
        }
    }

    /// Like [`Self::command`], for one that is no part of the run that is going on.
    pub async fn command_beside_run(
        &self,
        prompt_id: String,
        name: &str,
        arguments: &str,
    ) -> Result<String, Error> {
        self.state.lock().commands_beside_run.push(prompt_id.clone());
        let _listed = BesideRun { extension: self, prompt_id };
        self.command(name, arguments).await
    }

    /// For whom it acts, if it opens a dialog or sends a message now. With a command and other work
    /// in hand, that cannot be told.
    pub fn on_behalf_of(&self) -> OnBehalfOf {
        match self.state.lock().commands_beside_run.as_slice() {
            [] => OnBehalfOf::Run,
            [only] if self.peer.unanswered() == 1 => OnBehalfOf::Prompt(only.clone()),
            _ => OnBehalfOf::Itself,
        }
    }

    /// A tool or a command that cannot be used is reported, and the rest holds. The answer to
    /// `extension/start` is the `first`, and gives way to one that has overtaken it.
    pub async fn register(&self, declared: Registration, is_first: bool) -> Result<(), Error> {
        let before = self.registered();
        let report = |path: Option<&Path>, problem: &str| self.fault(path, problem);
        let new =
            before.replaced_by(declared, &self.session_id, &self.peer, self.path(), report).await?;
        let has_new_commands = !is_first && new.declared.commands != before.declared.commands;
        let mut registered = self.registered.lock();
        if !(is_first && registered.is_given) {
            *registered = Arc::new(new);
        }
        if has_new_commands && let Ok(session) = self.session() {
            agentd_agent::Host::emit(&session, Event::ExtensionsChanged);
        }
        Ok(())
    }

    /// As it may be stored.
    pub fn storable(&self, value: Value) -> Result<Value, Error> {
        let mut text = encode(&value);
        if is_too_deep(&value) || text.len() > MAX_DATA_BYTES {
            let problem = format!(
                "the data is over {} MiB or {} levels deep; store less",
                MAX_DATA_BYTES >> 20,
                MAX_DEPTH
            );
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        Ok(if self.secrets.mask(&mut text) == 0 {
            value
        } else {
            serde_json::from_str(&text).unwrap_or_default()
        })
    }

    /// Checks a message for the model.
    pub fn message(
        &self,
        Injection { mut text, images, mut sender }: Injection,
    ) -> Result<QueuedPrompt, Error> {
        let invalid = |problem: String| Error::new(ErrorKind::InvalidParams, problem);
        if text.trim().is_empty() && images.is_empty() {
            return Err(invalid("the message is empty; give `text` or `images`".into()));
        }
        sender.custom_type.as_deref().map_or(Ok(()), Self::check_type)?;
        sender.details = sender.details.map(|details| self.storable(details)).transpose()?;
        self.secrets.mask(&mut text);
        let images = images
            .iter()
            .map(images::check)
            .collect::<Result<_, _>>()
            .map_err(|problem| invalid(format!("an image: {problem}")))?;
        Ok(QueuedPrompt {
            id: String::new(),
            delivery: Delivery::Steer,
            text,
            command: None,
            images,
            sender: Some(sender),
        })
    }

    /// The daemon believes entries of its own types, such as what the user has allowed.
    pub fn check_type(custom_type: &str) -> Result<(), Error> {
        if custom_type.starts_with("agentd.") || !(1..=200).contains(&custom_type.len()) {
            let problem = "`customType` has from 1 to 200 bytes, and does not start with `agentd.`";
            return Err(Error::new(ErrorKind::InvalidParams, problem));
        }
        Ok(())
    }

    pub(crate) fn registered(&self) -> Arc<Registered> {
        self.registered.lock().clone()
    }

    pub(crate) fn wants(&self, hook: HookName) -> bool {
        self.registered.lock().declared.hooks.contains(&hook)
    }

    /// For one that guarded calls, and has failed to come back.
    pub(crate) fn keep_blocking(&self) {
        let declared = Registration { hooks: vec![HookName::ToolCall], ..Registration::default() };
        *self.registered.lock() = Arc::new(Registered { declared, ..Registered::default() });
    }

    pub(crate) fn describe(&self) -> Vec<ExtensionInfo> {
        let registered = self.registered();
        let describe = |program| {
            let info = registered.describe(program);
            let error = info.error.map(|own| self.presentable(&own)).or(self.error());
            ExtensionInfo { error, ..info }
        };
        self.programs.iter().map(describe).collect()
    }

    /// `None` if it has not subscribed. An error has been reported.
    pub(crate) async fn try_hook<M: Method<Result: Default>>(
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
        let limit =
            self.terms.limit.map(|limit| if is_long { limit.saturating_mul(10) } else { limit });
        let (reply, replied) = oneshot::channel();
        let request_id = self
            .peer
            .request::<Option<M::Result>>(M::NAME, &params(), |answer| drop(reply.send(answer)));
        let mut cancellation =
            UnlessAnswered::<HookCancel>(&self.peer, Some(HookCancelled { hook, request_id }));
        let answer = self.within(limit, replied).await.and_then(Result::ok);
        if answer.is_some() {
            cancellation.1 = None;
        }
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
    pub(crate) async fn hook<M: Method<Result: Default>>(
        &self,
        hook: HookName,
        params: impl FnOnce() -> M::Params,
    ) -> M::Result {
        self.try_hook::<M>(hook, params).await.and_then(Result::ok).unwrap_or_default()
    }

    /// Tells it that the session has started, unless it has been told.
    pub(crate) async fn begin(&self) {
        if !std::mem::replace(&mut self.state.lock().has_begun, true) {
            let about = || SessionHook { is_reload: self.terms.is_restart };
            self.hook::<OnSessionStart>(HookName::SessionStart, about).await;
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.state.lock().has_begun
    }

    pub(crate) async fn end(&self, is_reload: bool) {
        let last_hook =
            self.hook::<OnSessionEnd>(HookName::SessionEnd, || SessionHook { is_reload });
        if self.has_begun() && timeout(END_PATIENCE, last_hook).await.is_err() {
            self.fault(None, &format!("hook/sessionEnd took over {END_PATIENCE:?}"));
        }
        self.stop("it was ended".into());
    }

    pub(crate) fn set_process(&self, life: DropGuard) {
        self.state.lock().life = Some(life);
    }

    /// Says whether it was running.
    pub(crate) fn stop(&self, why: Trouble) -> bool {
        let mut state = self.state.lock();
        state.life = None;
        self.peer.close();
        let was_running = state.trouble.is_none();
        state.trouble.get_or_insert(why);
        was_running
    }

    pub(crate) fn trouble(&self) -> Option<Trouble> {
        self.state.lock().trouble.clone()
    }

    /// Why it is not running, for a person.
    pub(crate) fn error(&self) -> Option<String> {
        Some(match self.trouble()? {
            Trouble::NoPiModules => "it needs Pi's packages. Run `agentctl extensions setup`, or set AGENTD_PI_MODULES to a folder whose node_modules has them".into(),
            Trouble::Other(why) => self.presentable(&why),
        })
    }

    pub(crate) fn is_same_program(&self, programs: &[Program]) -> bool {
        self.path() == programs[0].path || !self.programs[0].is_native() && !programs[0].is_native()
    }

    /// `None` if the time ran out.
    pub(crate) async fn within<T>(
        &self,
        limit: Option<Duration>,
        work: impl Future<Output = T>,
    ) -> Option<T> {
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

    pub(crate) fn give_up(&self, why: &str) {
        if self.stop(why.into()) && !self.terms.shutdown.is_cancelled() {
            self.fault(None, &format!("{why}\nIt is started again for the next run"));
        }
    }

    pub(crate) fn presentable(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.secrets.mask(&mut text);
        clip(&text, MAX_FAULT_BYTES).into()
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waits -= 1;
        state.waited_until = Instant::now();
    }
}

impl Drop for BesideRun<'_> {
    fn drop(&mut self) {
        self.extension.state.lock().commands_beside_run.retain(|id| *id != self.prompt_id);
    }
}

impl<M: Method<Result = ()>> Drop for UnlessAnswered<'_, M> {
    fn drop(&mut self) {
        if let Some(cancellation) = &self.1 {
            self.0.notify::<M>(cancellation);
        }
    }
}

impl<T: Into<String>> From<T> for Trouble {
    fn from(why: T) -> Self {
        Self::Other(why.into())
    }
}
