//! Where a session gets its hooks, and each run its agent.

use std::sync::Arc;

use agentd_agent::{ActiveTools, Agent, Carried};
use agentd_protocol::{Error, Finding};
use async_trait::async_trait;

use crate::{hook::SessionHook, run_options::RunOptions, view::SessionView};

/// Each session has its own.
#[async_trait]
pub trait AgentFactory: Send + Sync {
    /// In the order in which they are called. The list may differ from one moment to the next.
    fn hooks(&self) -> Vec<Arc<dyn SessionHook>>;

    /// It is called again if the session's options change before the run has the agent. `carried` is
    /// empty, unless the run goes on after a restart.
    async fn assemble(
        &self,
        view: SessionView,
        options: RunOptions,
        carried: &Carried,
    ) -> Result<Assembled, Error>;
}

pub struct Assembled {
    pub agent: Agent,
    pub tools: ActiveTools,
    pub delivers_all: DeliversAll,
    /// What frontends have to be told.
    pub problems: Vec<Finding>,
}

/// For each kind of waiting prompt, whether all enter together and not one for each turn.
#[derive(Clone, Copy)]
pub struct DeliversAll {
    pub steering: bool,
    pub follow_ups: bool,
}
