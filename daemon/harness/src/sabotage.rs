//! Panics on request, so that tests can see what a bug in one session costs. No release build has it.

use agentd_agent::{Hook, Output, Run, Stop, Tool, Verdict};
use agentd_protocol::ToolCall;
use async_trait::async_trait;

/// The name of the point at which to panic.
pub struct Sabotage(pub String);

impl Sabotage {
    pub const VARIABLE: &str = "AGENTD_SABOTAGE";

    fn strike(&self, point: &str) {
        assert_ne!(self.0, point, "{} asks for this panic", Self::VARIABLE);
    }
}

#[async_trait]
impl Hook for Sabotage {
    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        self.strike("before_turn");
        Ok(())
    }

    async fn before_tool(&self, _: &Run, _: &dyn Tool, _: &mut ToolCall) -> Verdict {
        self.strike("before_tool");
        Verdict::Allow
    }

    async fn after_tool(&self, _: &Run, _: &ToolCall, _: &mut Output) {
        self.strike("after_tool");
    }

    async fn after_run(&self, _: &Run) {
        self.strike("after_run");
    }
}
