//! The state that a session's task owns, and each step that changes it.
//!
//! Nothing here waits, spawns or calls a hook. What has to follow a step is left as a [`Due`] for the
//! task. A step that writes expects the log to be current, which `Handle::write` sees to.

mod intake;
mod lifecycle;
mod restarts;

use std::{sync::Arc, time::Duration};

use agentd_agent::CarriedRun;
use agentd_protocol::{standstill::Work, *};
use agentd_session::Log;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    dialogs::Dialogs,
    feed::Feed,
    file::{SessionFile, name_entry},
    frontends::Frontends,
    options::{Options, Reconfiguration},
    policy::OnBehalfOf,
    prompt_ends::PromptEnds,
    run_options::RunOptions,
    runs::{Parent, Runs},
    shutting_down,
    view::SessionView,
};

pub use self::intake::{Delivered, TAKEN_OFF};

/// How long an idle session stays loaded, so that a frontend whose connection dropped can resume.
pub const LINGER: Duration = Duration::from_secs(60);
/// The same after the last frontend said goodbye. Unloading frees the file for other processes.
pub const LINGER_AFTER_DETACH: Duration = Duration::from_millis(20);

pub struct Session {
    pub file: SessionFile,
    pub frontends: Arc<Frontends>,
    pub dialogs: Dialogs,
    pub runs: Runs,
    pub prompts: PromptEnds,
    /// While it runs as a subagent.
    pub parent: Option<Arc<Parent>>,
    pub linger: Duration,
    /// Whether a session with no file is worth keeping for a first prompt.
    pub awaits_prompt: bool,
    pub is_stopping: bool,
    pub due: Vec<Due>,
    /// After a restart, the run that is to go on once its frontends are back.
    resting: Option<Box<RunToOpen>>,
    options: Options,
    revision: u64,
    /// As last announced.
    status: Status,
    feed: Arc<Feed>,
}

/// What the task has to see to after a step.
pub enum Due {
    Run(Box<RunToOpen>, Work),
    StatusChanged(SessionState),
    BecameIdle,
}

pub struct RunToOpen {
    pub id: String,
    pub options: RunOptions,
    pub cancel: CancellationToken,
    /// Whether it ends with no turn if no prompt is left for the model.
    pub needs_prompt: bool,
    /// Set if it had its agent before a restart.
    pub carried: Option<CarriedRun>,
}

impl Session {
    pub fn new(log: Log, options: Options, feed: Arc<Feed>) -> Result<Self, Error> {
        let frontends = Arc::new(Frontends::new(&log.header().id, feed.clone()));
        Ok(Self::with_file(SessionFile::open(log, frontends.clone())?, frontends, options, feed))
    }

    fn with_file(
        file: SessionFile,
        frontends: Arc<Frontends>,
        options: Options,
        feed: Arc<Feed>,
    ) -> Self {
        Self {
            awaits_prompt: file.log.path().is_absolute(),
            file,
            frontends,
            dialogs: Dialogs::default(),
            runs: Runs::default(),
            prompts: PromptEnds::default(),
            parent: None,
            linger: LINGER,
            is_stopping: false,
            due: Vec::new(),
            resting: None,
            options,
            revision: 0,
            status: Status::Idle,
            feed,
        }
    }

    pub fn id(&self) -> &str {
        &self.file.log.header().id
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn view(&mut self) -> Result<SessionView, Error> {
        let choices = self.file.choices().clone();
        let mode = self.file.watch_mode();
        Ok(SessionView {
            revision: self.revision,
            activity: self.runs.activity(),
            is_subagent: self.parent.is_some(),
            has_queued: !self.file.queue().prompts().is_empty(),
            run_takes_prompts: self.runs.takes_prompts(),
            has_dialog_frontend: self.can_ask(),
            policy: self.runs.policy(),
            ..SessionView::idle(&mut self.file.log, self.options.clone(), choices, mode)?
        })
    }

    pub fn ensure_idle(&self) -> Result<(), Error> {
        if self.is_stopping {
            return Err(shutting_down());
        }
        if self.runs.is_busy() {
            return Err(Error::new(
                ErrorKind::Busy,
                "the session is working; wait for it, or abort it",
            ));
        }
        Ok(())
    }

    pub fn append(&mut self, bodies: Vec<EntryBody>) -> Result<(), Error> {
        // An answer from before a restart must not count for what a later reply brings up.
        if bodies.iter().any(is_reply) {
            self.drop_unclaimed_dialogs(|_| true);
        }
        if self.runs.is_busy() {
            self.file.append(bodies)
        } else {
            self.file.append_between_runs(bodies)
        }
    }

    pub fn rename(&mut self, name: &str) -> Result<(), Error> {
        if self.file.log.name().unwrap_or_default() != name {
            self.file.append(vec![name_entry(name)?])?;
            self.refresh_status();
        }
        Ok(())
    }

    pub fn notice(&self, level: Level, message: impl Into<String>) {
        self.frontends.emit(Event::Notice { level, message: message.into() });
    }

    /// Comes before the event that explains it, so whoever acts on that event finds it current.
    pub fn refresh_status(&mut self) {
        let state = self.state();
        self.feed.publish(state.clone());
        if self.status != state.status {
            self.status = state.status;
            self.frontends.emit(Event::Status { status: state.status });
            self.due.push(Due::StatusChanged(state));
        }
    }

    pub fn publish(&self) {
        self.feed.publish(self.state());
    }

    pub fn announce_unloading(&self) {
        self.feed.publish(SessionState { loaded: false, ..self.state() });
    }

    fn state(&self) -> SessionState {
        let header = self.file.log.header();
        let waiting_for = self.dialogs.iter().next().map(|dialog| dialog.question.title.clone());
        let status = match waiting_for {
            Some(_) => Status::Blocked,
            None if self.runs.is_working() => Status::Working,
            None => Status::Idle,
        };
        SessionState {
            session_id: header.id.clone(),
            cwd: header.cwd.clone(),
            name: self.file.log.name().map(Into::into),
            status,
            outcome: self.runs.last.as_ref().map(|end| end.outcome),
            waiting_for,
            parent_id: header.subagent_of.clone(),
            loaded: true,
        }
    }

    pub fn change_options(&mut self, change: impl FnOnce(&mut Options)) {
        change(&mut self.options);
        self.revision += 1;
    }

    /// Says whether the change was made. It is not if the session has moved on from its view.
    pub fn reconfigure(&mut self, change: Reconfiguration) -> Result<bool, Error> {
        if change.revision != self.revision {
            return Ok(false);
        }
        self.ensure_run_can_take(&change)?;
        let mut entries = change.choices.entries_over(self.file.choices());
        if let Some(model) = &change.model
            && change.records_model
            && !self.runs.is_busy()
        {
            entries.extend(model.changes(&*self.file.log.context()?));
        }
        self.file.append(entries)?;
        if let Some(name) = &change.name {
            self.rename(name)?;
        }
        if let Some(controls) = self.runs.controls() {
            if let Some(model) = change.model {
                controls.selection.set(model);
            }
            if let Some(tools) = change.tools {
                controls.tools.set(tools);
            }
        }
        self.change_options(|options| *options = change.options);
        if change.decides_trust {
            self.withdraw_dialogs(Question::is_about_trust);
        }
        self.linger = LINGER;
        Ok(true)
    }

    /// A run keeps its profile and its sandbox, and a subagent has its root's mode.
    fn ensure_run_can_take(&self, change: &Reconfiguration) -> Result<(), Error> {
        let now = self.file.choices();
        let profile = &change.options.profile;
        let is_new_profile = *profile != self.options.profile && *profile != now.profile;
        let is_new_sandbox =
            change.choices.sandbox.is_some() && change.choices.sandbox != now.sandbox;
        let is_subagents_mode = change.choices.mode.is_some() && self.parent.is_some();
        if is_new_profile || is_new_sandbox || is_subagents_mode {
            self.ensure_idle()?;
        }
        if let Some(what) = change.needs_new_run
            && self.runs.controls().is_some()
        {
            let problem = format!(
                "the session is working, and its run cannot take up {what}; wait for it, or abort it"
            );
            return Err(Error::new(ErrorKind::Busy, problem));
        }
        Ok(())
    }

    /// What answers dialogs in place of a person.
    pub fn policy(&self, on_behalf_of: OnBehalfOf) -> Option<Policy> {
        match self.runs.narrowed(on_behalf_of) {
            OnBehalfOf::Run => self.runs.policy(),
            OnBehalfOf::Prompt(id) => self.prompts.policy(&id),
            // The run's policy says that nobody is there, and its approval does not reach this far.
            OnBehalfOf::Itself => self.runs.policy().and(Some(Policy::Deny)),
        }
    }

    pub fn open_dialog(
        &mut self,
        on_behalf_of: OnBehalfOf,
        dialog_id: String,
        question: Question,
        asker: oneshot::Sender<Resolution>,
    ) -> Result<Dialog, Error> {
        if self.is_stopping {
            return Err(shutting_down());
        }
        self.drop_unclaimed_dialogs(|old| {
            old.call_id == question.call_id && old.title == question.title
        });
        let of_command =
            self.runs.operation.as_ref().and_then(|operation| operation.run_id.as_deref());
        let run_id = self.runs.announced_id().or(of_command);
        let prompt_ids = match (self.runs.narrowed(on_behalf_of), run_id) {
            (OnBehalfOf::Run, Some(run_id)) => self.prompts.owners_in_hand(run_id),
            (OnBehalfOf::Prompt(id), _) => self.prompts.owners(&id),
            (OnBehalfOf::Run, None) | (OnBehalfOf::Itself, _) => Vec::new(),
        };
        let dialog = Dialog { session_id: self.id().into(), dialog_id, prompt_ids, question };
        let dialog = self.dialogs.open(dialog, asker)?;
        self.refresh_status();
        self.frontends.emit(Event::DialogOpen { dialog: Box::new(dialog.clone()) });
        Ok(dialog)
    }

    pub fn answer_dialog(&mut self, id: &str, answer: Answer) -> Result<(), Error> {
        let answer = self.dialogs.fit(id, answer)?;
        self.close_dialog(id, Resolution::Answered { answer });
        Ok(())
    }

    pub fn close_dialog(&mut self, id: &str, resolution: Resolution) {
        let Some(asker) = self.dialogs.close(id, resolution.clone()) else { return };
        self.refresh_status();
        self.frontends
            .emit(Event::DialogClose { dialog_id: id.into(), resolution: resolution.clone() });
        if let Some(asker) = asker {
            let _ = asker.send(resolution);
        }
    }

    /// For a dialog whose asker has stopped waiting.
    pub fn drop_dialog(&mut self, id: &str) {
        self.close_dialog(id, Resolution::Withdrawn);
        self.dialogs.forget(id);
    }

    /// Drops questions from before a restart that will not be asked again as they were.
    pub fn drop_unclaimed_dialogs(&mut self, is_moot: impl Fn(&Question) -> bool) {
        let moot = self.dialogs.unclaimed().filter(|dialog| is_moot(&dialog.question));
        for id in moot.map(|dialog| dialog.dialog_id.clone()).collect::<Vec<_>>() {
            self.drop_dialog(&id);
        }
    }

    /// Whether a dialog would be put to a frontend, as one has been that is still to be asked again.
    pub fn can_ask(&self) -> bool {
        !self.frontends.taking_dialogs().is_empty() || self.dialogs.unclaimed().next().is_some()
    }

    pub fn withdraw_dialogs(&mut self, is_moot: impl Fn(&Question) -> bool) {
        let moot = self.dialogs.iter().filter(|dialog| is_moot(&dialog.question));
        for id in moot.map(|dialog| dialog.dialog_id.clone()).collect::<Vec<_>>() {
            self.close_dialog(&id, Resolution::Withdrawn);
        }
    }
}

fn is_reply(body: &EntryBody) -> bool {
    matches!(body, EntryBody::Message { message, .. } if matches!(**message, Message::Assistant(_)))
}
