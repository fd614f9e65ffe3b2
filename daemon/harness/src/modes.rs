//! The modes. One [`Definition`] gives each its prompt, its tools and what the gate makes of it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use agentd_agent::{Carried, Effect, Finish, Hook, Run, Stop, SystemState, Tool};
use agentd_platform::blocking;
use agentd_protocol::standstill::redoable;
use agentd_protocol::{Answer, DialogKind, DialogOption, Level, Mode, Question, Resolution};
use agentd_session::Choices;
use async_trait::async_trait;
use tokio::sync::watch;

use crate::Masking;

const PLAN: &str = "Change nothing. Look into the request, then end with a plan: the steps, the \
                    files that each touches, and how the result will be checked. The user decides \
                    whether it is carried out.";
const TEACHER: &str = "The user wants to learn, and makes every change themselves. Read their code, \
                       explain the idea behind it, and give the next small step or a hint in place \
                       of the solution. Check their understanding with a question.";
const AUTO: &str = "Nobody can be asked. Decide for yourself, and say what you assumed.";

#[derive(Clone, Copy)]
pub struct Definition {
    pub mode: Mode,
    pub changes: Changes,
    /// Whether dialogs open.
    pub asks: bool,
    ends_in_plan: bool,
    prompt: Option<&'static str>,
}

/// From the loosest to the strictest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Changes {
    Gated,
    Confirmed,
    Never,
}

/// The mode of a run, which the user may change between any two steps of it. Only the session can
/// set it.
#[derive(Clone)]
pub struct CurrentMode {
    pub chosen: watch::Receiver<Option<Mode>>,
    /// The mode of a session that has chosen none.
    pub usual: Mode,
}

/// The hook that gives a mode its prompt and its tools, and puts a plan to the user.
pub struct Modes {
    mode: CurrentMode,
    masking: Masking,
    /// A restart has a plan's open question asked again, whatever has been queued since.
    is_asking: AtomicBool,
}

impl Definition {
    pub fn of(mode: Mode) -> Self {
        let usual =
            Self { mode, changes: Changes::Gated, asks: true, ends_in_plan: false, prompt: None };
        match mode {
            Mode::Ask => Self { changes: Changes::Confirmed, ..usual },
            Mode::Plan => {
                Self { changes: Changes::Never, ends_in_plan: true, prompt: Some(PLAN), ..usual }
            }
            Mode::Teacher => Self { changes: Changes::Never, prompt: Some(TEACHER), ..usual },
            Mode::Auto => Self { asks: false, prompt: Some(AUTO), ..usual },
            _ => usual,
        }
    }

    /// Whether a call that was admitted in the `earlier` mode may not be in this one. A mode that
    /// changes nothing admits commands only because it confines them.
    pub fn may_hold_back_calls_of(&self, earlier: &Self) -> bool {
        let is_stricter = self.changes > earlier.changes || self.asks && !earlier.asks;
        is_stricter || earlier.changes == Changes::Never && self.changes != Changes::Never
    }

    pub fn offers(&self, effect: Effect) -> bool {
        match effect {
            Effect::Writes => self.changes != Changes::Never,
            Effect::Asks => self.asks,
            Effect::Reads | Effect::Runs | Effect::Starts | Effect::Delegates => true,
        }
    }
}

impl CurrentMode {
    pub fn get(&self) -> Mode {
        self.chosen.borrow().unwrap_or(self.usual)
    }
}

impl Modes {
    pub fn new(mode: CurrentMode, masking: Masking) -> Self {
        Self { mode, masking, is_asking: false.into() }
    }

    /// Goes back to the mode from before the planning.
    async fn execute(&self, run: &Run) -> Result<&'static str, Stop> {
        let log = run.host.log().await?;
        let history = blocking(move || Ok(Choices::history(&log)?)).await?;
        let earlier = history.into_iter().rev().filter_map(|change| change.mode);
        let mode = earlier
            .chain([self.mode.usual])
            .find(|&mode| Definition::of(mode).changes != Changes::Never)
            .unwrap_or_default();
        let change = Choices { mode: Some(mode), ..Choices::default() };
        run.host.append(change.entries_over(&Choices::default())).await?;
        run.notice(Level::Info, format!("the plan is approved, and the mode is now {mode}"));
        Ok("The plan is approved. Carry it out.")
    }
}

#[async_trait]
impl Hook for Modes {
    fn system(&self, state: &mut SystemState, tools: &[Arc<dyn Tool>]) {
        let definition = Definition::of(self.mode.get());
        let withheld = tools.iter().filter(|tool| !definition.offers(tool.effect()));
        let withheld: Vec<_> = withheld.map(|tool| tool.name()).collect();
        state.tools.retain(|tool| !withheld.contains(&tool.name.as_str()));
        if let Some(prompt) = definition.prompt {
            let name = definition.mode;
            let without = withheld.join(" ");
            state.sections.insert(
                SystemState::MODE_SECTION.into(),
                format!("<mode name=\"{name}\" without=\"{without}\">\n{prompt}\n</mode>"),
            );
        }
        state.withheld = withheld.into_iter().map(Into::into).collect();
    }

    /// Only a person can approve a plan. With nobody to ask, it is the run's answer.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let is_due =
            Definition::of(self.mode.get()).ends_in_plan && !run.tally().text.trim().is_empty();
        let was_asking = self.is_asking.swap(false, Relaxed);
        if !is_due || run.parent.is_some() {
            return Ok(Finish::Done);
        }
        if !was_asking && (run.host.has_queued().await? || !run.host.can_ask().await?) {
            return Ok(Finish::Done);
        }
        let options = [("execute", "Execute"), ("revise", "Revise"), ("cancel", "Cancel")];
        let options = options.map(|(id, label)| DialogOption::new(id, label)).into();
        let question = Question {
            kind: DialogKind::Select,
            title: "Carry out this plan?".into(),
            options,
            ..Question::default()
        };
        self.is_asking.store(true, Relaxed);
        let resolution = redoable(run.host.ask(question)).await;
        self.is_asking.store(false, Relaxed);
        let Answer { option_id, text, .. } = by_person(resolution?);
        let reply = match (option_id.as_deref(), text) {
            (Some("execute"), _) => Some(self.execute(run).await?.into()),
            (Some("revise"), Some(wish)) => Some(wish),
            (Some("revise"), None) => {
                let question = Question {
                    kind: DialogKind::Input,
                    title: "What should change in the plan?".into(),
                    ..Question::default()
                };
                by_person(run.host.ask(question).await?).text
            }
            _ => None,
        };
        let Some(mut reply) = reply.filter(|reply| !reply.trim().is_empty()) else {
            return Ok(Finish::Done);
        };
        self.masking.mask_text(&mut reply).await;
        run.host.append(vec![crate::message("agentd.plan", reply)]).await?;
        Ok(Finish::Continue)
    }

    fn carry(&self, state: &mut Carried) {
        state.put("plan", &self.is_asking);
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        self.is_asking.store(state.get("plan")?, Relaxed);
        Ok(())
    }
}

/// An empty answer, unless a person gave one.
pub(crate) fn by_person(resolution: Resolution) -> Answer {
    match resolution {
        Resolution::Answered { answer } if !answer.automatic => answer,
        Resolution::Answered { .. } | Resolution::TimedOut | Resolution::Withdrawn => {
            Answer::default()
        }
    }
}
