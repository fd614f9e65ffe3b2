//! The modes. One [`Definition`] gives each its prompt, its tools and what the gate makes of it.

use std::sync::Arc;

use agentd_agent::{Context, Effect, Hook, Log, Run, Settle, Stop, SystemState, Tool};
use agentd_protocol::{
    Answer, DialogKind, DialogOption, EntryBody, Error, Level, Mode, Question, Resolution, Sandbox,
    json::to_value,
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
const SECTION: &str = "mode";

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

#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    Gated,
    Confirmed,
    Never,
}

/// The mode of a run, which the user may change between any two steps of it.
#[derive(Clone)]
pub struct Switch(Arc<Mutex<Mode>>);

/// What a session records of its mode and its sandbox. The latest word on each counts.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
}

pub struct Modes {
    pub switch: Switch,
    /// The mode of a session that has chosen none.
    pub usual: Mode,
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

    pub fn offers(&self, effect: Effect) -> bool {
        match effect {
            Effect::Writes => self.changes != Changes::Never,
            Effect::Asks => self.asks,
            Effect::Reads | Effect::Runs | Effect::Starts | Effect::Delegates => true,
        }
    }
}

impl Switch {
    pub fn new(mode: Mode) -> Self {
        Self(Arc::new(Mutex::new(mode)))
    }

    pub fn get(&self) -> Mode {
        *self.0.lock()
    }

    pub fn set(&self, mode: Mode) {
        *self.0.lock() = mode;
    }
}

impl Record {
    const CUSTOM_TYPE: &str = "agentd.mode";

    pub fn of(log: &Log) -> Result<Self, Error> {
        Ok(Self::all(log)?.into_iter().fold(Self::default(), |earlier, later| later.over(earlier)))
    }

    pub fn over(self, earlier: Self) -> Self {
        Self { mode: self.mode.or(earlier.mode), sandbox: self.sandbox.or(earlier.sandbox) }
    }

    pub fn entry(self) -> EntryBody {
        let mut data = to_value(&self);
        data["version"] = VERSION.into();
        EntryBody::Custom { custom_type: Self::CUSTOM_TYPE.into(), data: Some(data) }
    }

    fn all(log: &Log) -> Result<Vec<Self>, Error> {
        Ok(log
            .custom_data(Self::CUSTOM_TYPE)?
            .iter()
            .filter_map(|data| Self::deserialize(data).ok())
            .collect())
    }
}

impl Modes {
    /// The tools that the model last had, and those that the mode kept from it. The latter are read
    /// from the prompt, which unlike any other entry follows compactions, forks and moves.
    pub fn all_tools(context: &Context) -> Vec<String> {
        let state = context.system();
        let names = state
            .sections
            .get(SECTION)
            .and_then(|text| text.split("without=\"").nth(1)?.split('"').next());
        let withheld = names.into_iter().flat_map(str::split_whitespace).map(Into::into);
        state.tools.into_iter().map(|tool| tool.name).chain(withheld).collect()
    }

    /// Goes back to the mode from before the planning.
    async fn execute(&self, run: &Run) -> Result<&'static str, Stop> {
        let earlier =
            Record::all(&run.host.log().await?)?.into_iter().rev().filter_map(|record| record.mode);
        let mode = earlier
            .chain([self.usual])
            .find(|&mode| Definition::of(mode).changes != Changes::Never)
            .unwrap_or_default();
        run.host.append(vec![Record { mode: Some(mode), sandbox: None }.entry()]).await?;
        self.switch.set(mode);
        run.notice(Level::Info, format!("the plan is approved, and the mode is now {mode}"));
        Ok("The plan is approved. Carry it out.")
    }
}

#[async_trait]
impl Hook for Modes {
    fn system(&self, state: &mut SystemState, tools: &[Arc<dyn Tool>]) {
        let definition = Definition::of(self.switch.get());
        let withheld = tools.iter().filter(|tool| !definition.offers(tool.effect()));
        let withheld: Vec<_> = withheld.map(|tool| tool.name()).collect();
        state.tools.retain(|tool| !withheld.contains(&tool.name.as_str()));
        if let Some(prompt) = definition.prompt {
            let (name, without) = (definition.mode, withheld.join(" "));
            state.sections.insert(
                SECTION.into(),
                format!("<mode name=\"{name}\" without=\"{without}\">\n{prompt}\n</mode>"),
            );
        }
    }

    /// Only a person can approve a plan. With nobody to ask, it is the run's answer.
    async fn before_settle(&self, run: &Run) -> Result<Settle, Stop> {
        let is_due =
            Definition::of(self.switch.get()).ends_in_plan && !run.tally().text.trim().is_empty();
        if !is_due
            || run.parent.is_some()
            || run.host.has_queued().await?
            || !run.host.can_ask().await?
        {
            return Ok(Settle::Done);
        }
        let options = [("execute", "Execute"), ("revise", "Revise"), ("cancel", "Cancel")];
        let options = options.map(|(id, label)| DialogOption::new(id, label)).into();
        let question = Question {
            kind: DialogKind::Select,
            title: "Carry out this plan?".into(),
            options,
            ..Question::default()
        };
        let Answer { option_id, text, .. } = by_person(run.host.ask(question).await?);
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
        let Some(reply) = reply.filter(|reply| !reply.trim().is_empty()) else {
            return Ok(Settle::Done);
        };
        run.host.append(vec![crate::message("agentd.plan", reply)]).await?;
        Ok(Settle::Continue)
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
