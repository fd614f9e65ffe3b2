//! The agent loop, and its three seams: [`Tool`]s below it, [`Hook`]s beside it and the [`Host`]
//! above it. Knows no transport, no file and no vendor's format.

mod active_tools;
mod call;
mod calls;
mod hook;
mod host;
mod order;
mod output;
mod place;
mod queue;
mod retry;
mod run;
mod selection;
mod tool;
mod turn;

use std::{sync::Arc, time::Duration};

use agentd_llm::{Client, EncodedResults};
pub use agentd_protocol::carried::Carried;
use agentd_protocol::{EntryBody, Message};
pub use agentd_session::{Context, Log, SystemState};

pub use self::{
    active_tools::ActiveTools,
    call::{admit, perform},
    hook::{Finish, Hook, Verdict},
    host::{Host, Run, Stop},
    order::Reach,
    output::{FileChange, FileUse, Output},
    place::CarriedRun,
    queue::Queue,
    retry::RetryPolicy,
    selection::{Selected, Selection, SelectionSlot},
    tool::{Call, Destination, Effect, FileWrite, Tool},
};

/// Everything that one run is made of.
pub struct Agent {
    pub client: Arc<Client>,
    pub selection: Selection,
    /// Names the conversation to the provider's cache.
    pub cache_key: String,
    /// Called in this order.
    pub hooks: Vec<Arc<dyn Hook>>,
    pub retry: RetryPolicy,
    pub idle_timeout: Option<Duration>,
    pub encoded: tokio::sync::Mutex<EncodedResults>,
}

impl Agent {
    /// The entries that make `context` whole, and make it say what this agent works with.
    pub fn catch_up(&self, context: &Context) -> Vec<EntryBody> {
        let mut entries = interrupted_results(context);
        entries.extend(self.selection.get().changes(context));
        let wanted = system(&self.hooks, context);
        entries.extend(context.system().diff(&wanted).map(|diff| Message::System(diff).into()));
        entries
    }
}

/// What [`Agent::resume`] needs of a run that is at rest.
pub fn carry(run: &Run, hooks: &[Arc<dyn Hook>]) -> CarriedRun {
    let mut states = Carried::default();
    for hook in hooks {
        hook.carry(&mut states);
    }
    CarriedRun { tally: run.tally().clone(), place: run.place().clone(), hooks: states }
}

/// The prompt and the tools of the next request.
pub fn system(hooks: &[Arc<dyn Hook>], context: &Context) -> SystemState {
    system_up_to(hooks, hooks.len(), context)
}

/// With every hook's tools, and as only the first `count` hooks shape it.
pub fn system_up_to(hooks: &[Arc<dyn Hook>], count: usize, context: &Context) -> SystemState {
    let mut state = SystemState::default();
    let mut tools = tools(hooks);
    tools.retain(|tool| tool.is_offered(context));
    state.tools = tools.iter().map(|tool| tool.definition()).collect();
    for hook in &hooks[..count] {
        hook.system(&mut state, &tools);
    }
    state
}

/// A later tool takes the place of an earlier one of its name.
fn tools(hooks: &[Arc<dyn Hook>]) -> Vec<Arc<dyn Tool>> {
    let mut tools = Vec::<Arc<dyn Tool>>::new();
    for tool in hooks.iter().flat_map(|hook| hook.tools()) {
        match tools.iter_mut().find(|earlier| earlier.name() == tool.name()) {
            Some(earlier) => *earlier = tool,
            None => tools.push(tool),
        }
    }
    tools
}

/// Results for the calls that a crash left without one. They are never run again.
pub fn interrupted_results(context: &Context) -> Vec<EntryBody> {
    let unknown = "This call was interrupted and its outcome is unknown: it may have run fully, \
                   in part or not at all. Check before you repeat it.";
    let calls = context.unanswered_calls().into_iter();
    calls.map(|call| Output::error(unknown).into_entry(call, None)).collect()
}
