//! Ends a run that has had its number of turns and still has work left.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use agentd_agent::{Carried, Hook, Run, Stop};
use agentd_protocol::{AssistantMessage, Outcome, text::counted};
use async_trait::async_trait;

/// It keeps its own count, as subagents share it.
pub struct TurnLimit {
    limit: NonZeroU32,
    begun: AtomicU32,
}

impl TurnLimit {
    pub fn new(limit: NonZeroU32) -> Self {
        Self { limit, begun: AtomicU32::new(0) }
    }

    fn check(&self, begun: u32) -> Result<(), Stop> {
        if begun < self.limit.get() {
            return Ok(());
        }
        let reason = format!(
            "stopped at the limit of {}; prompt again to go on",
            counted(self.limit, "turn")
        );
        Err(Stop { outcome: Outcome::Limit, reason })
    }
}

#[async_trait]
impl Hook for TurnLimit {
    async fn before_turn(&self, _: &Run) -> Result<(), Stop> {
        self.check(self.begun.fetch_add(1, Relaxed))
    }

    /// Stopping here leaves waiting prompts in the queue, and not delivered and unanswered.
    async fn after_turn(&self, run: &Run, _: &AssistantMessage) -> Result<(), Stop> {
        match self.check(self.begun.load(Relaxed)) {
            Err(stop) if run.host.has_queued().await? => Err(stop),
            _ => Ok(()),
        }
    }

    fn carry(&self, state: &mut Carried) {
        state.put("turns", &self.begun);
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        self.begun.store(state.get("turns")?, Relaxed);
        Ok(())
    }
}
