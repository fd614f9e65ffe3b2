//! A session as it stood at one moment, for work outside its task.

use std::{sync::Arc, time::SystemTime};

use agentd_protocol::{Error, Mode, Opened, Policy};
use agentd_session::{Choices, Context, Log};
use tokio::sync::watch;

use crate::options::Options;

#[derive(Clone)]
pub struct SessionView {
    /// Its id, its folder, and its file if it is to have one.
    pub about: Opened,
    pub name: Option<String>,
    pub started: SystemTime,
    /// Counts the changes of options and choices. Whatever was built from an older view is not used.
    pub revision: u64,
    pub options: Options,
    pub choices: Choices,
    /// The chosen mode. Unlike the rest, it follows the session.
    pub mode: watch::Receiver<Option<Mode>>,
    pub context: Arc<Context>,
    pub activity: Activity,
    /// Whether it is running as a subagent.
    pub is_subagent: bool,
    pub has_queued: bool,
    /// Whether a prompt would join the run that is going on.
    pub run_takes_prompts: bool,
    /// Whether any frontend takes dialogs.
    pub has_dialog_frontend: bool,
    /// What answers the dialogs of the run that is going on, in place of a person.
    pub policy: Option<Policy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Idle,
    /// A run has begun, and its agent is not put together yet.
    Opening,
    /// In a run's opening, a command has the session as if it were idle.
    Command,
    /// The run has its agent, and its first prompt is about to be stored.
    Starting,
    Turns,
    /// A compaction, a move or a restore has the session to itself.
    Operation,
}

impl SessionView {
    /// Of a session that is not loaded, or that would start. It reads the file.
    pub fn of_stored(log: &mut Log, options: Options) -> Result<Self, Error> {
        let choices = Choices::of(log)?;
        let mode = watch::channel(choices.mode).1;
        Self::idle(log, options, choices, mode)
    }

    /// The view as it would be with these choices. Its mode no longer follows the session.
    pub fn with_choices(self, change: Choices) -> Self {
        let choices = change.over(&self.choices);
        Self { mode: watch::channel(choices.mode).1, choices, ..self }
    }

    /// Whether a dialog would be put to a person now.
    pub fn can_reach_person(&self) -> bool {
        self.has_dialog_frontend && self.policy.is_none()
    }

    pub(crate) fn idle(
        log: &mut Log,
        options: Options,
        choices: Choices,
        mode: watch::Receiver<Option<Mode>>,
    ) -> Result<Self, Error> {
        Ok(Self {
            about: log.describe(),
            name: log.name().map(Into::into),
            started: log.header().started(),
            revision: 0,
            options,
            choices,
            mode,
            context: log.context()?,
            activity: Activity::Idle,
            is_subagent: false,
            has_queued: false,
            run_takes_prompts: false,
            has_dialog_frontend: false,
            policy: None,
        })
    }
}

impl Activity {
    /// Whether an entry could come between a call and its result.
    pub fn is_mid_turn(self) -> bool {
        matches!(self, Self::Turns | Self::Operation)
    }

    pub fn has_agent(self) -> bool {
        matches!(self, Self::Starting | Self::Turns)
    }
}
