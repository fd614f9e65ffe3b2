//! Ends a run that has had its number of turns and still has work left.

use std::num::NonZeroU32;

use agentd_agent::{Hook, Run, Stop};
use agentd_protocol::{AssistantMessage, Outcome};
use async_trait::async_trait;

pub struct TurnLimit(pub NonZeroU32);

impl TurnLimit {
    fn check(&self, run: &Run) -> Result<(), Stop> {
        if run.tally().turns < self.0.get() {
            return Ok(());
        }
        let reason = format!("stopped at the limit of {} turn(s); prompt again to go on", self.0);
        Err(Stop { outcome: Outcome::Limit, reason })
    }
}

#[async_trait]
impl Hook for TurnLimit {
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        self.check(run)
    }

    /// Stopping here leaves waiting prompts in the queue, and not delivered and unanswered.
    async fn after_turn(&self, run: &Run, _: &AssistantMessage) -> Result<(), Stop> {
        match self.check(run) {
            Err(stop) if run.host.has_queued().await? => Err(stop),
            _ => Ok(()),
        }
    }
}
