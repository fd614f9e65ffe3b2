//! The agent loop, and its three seams: [`Tool`]s below it, [`Hook`]s beside it and the [`Host`]
//! above it. Knows no transport, no file and no vendor's format.

mod calls;
mod hook;
mod host;
mod queue;
mod retry;
mod run;
mod tool;
mod turn;

use std::{sync::Arc, time::Duration};

use agentd_llm::{Client, Model};
use agentd_protocol::{EntryBody, Message, ThinkingLevel};
pub use agentd_session::{Context, Log, SystemState};

pub use self::{
    hook::{Hook, Settle, Verdict},
    host::Host,
    queue::Queue,
    retry::RetryPolicy,
    run::{Run, Stop},
    tool::{Call, Output, Tool},
};

/// Everything that one run is made of.
pub struct Agent {
    pub client: Arc<Client>,
    pub model: Model,
    pub thinking: ThinkingLevel,
    pub tools: Vec<Box<dyn Tool>>,
    /// Called in this order.
    pub hooks: Vec<Box<dyn Hook>>,
    pub retry: RetryPolicy,
    pub idle_timeout: Option<Duration>,
}

impl Agent {
    /// The entries that make `context` whole, and make it say what this agent works with.
    pub fn catch_up(&self, context: &Context) -> Vec<EntryBody> {
        let mut entries = interrupted_results(context);
        let (provider, model_id) = (self.model.provider.clone(), self.model.id.clone());
        if context.model.as_ref().is_none_or(|(p, id)| (p, id) != (&provider, &model_id)) {
            entries.push(EntryBody::ModelChange { provider, model_id });
        }
        if context.thinking != Some(self.thinking) {
            entries.push(EntryBody::ThinkingLevelChange { thinking_level: self.thinking });
        }
        let mut wanted = SystemState::default();
        wanted.tools = self
            .tools
            .iter()
            .filter(|tool| tool.is_offered(context))
            .map(|tool| tool.definition())
            .collect();
        self.hooks.iter().for_each(|hook| hook.system(&mut wanted));
        entries.extend(context.system().diff(&wanted).map(|diff| Message::System(diff).into()));
        entries
    }
}

/// Results for the calls that a crash left without one. They are never run again.
pub fn interrupted_results(context: &Context) -> Vec<EntryBody> {
    let unknown = "This call was interrupted and its outcome is unknown: it may have run fully, \
                   in part or not at all. Check before you repeat it.";
    let calls = context.unanswered_calls().into_iter();
    calls.map(|call| Output::error(unknown).into_entry(call, None)).collect()
}
