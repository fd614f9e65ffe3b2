//! Lets a model go on with a reply that its provider paused.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use agentd_agent::{Hook, Run, Stop};
use agentd_llm::Reply;
use agentd_protocol::Outcome;
use async_trait::async_trait;

const MAX_IN_A_ROW: u32 = 10;

#[derive(Default)]
pub struct Pauses(AtomicU32);

#[async_trait]
impl Hook for Pauses {
    /// It is part of the turn, as no message may come between a paused reply and its rest.
    async fn recover(&self, _: &Run, reply: &Reply) -> Result<bool, Stop> {
        if !reply.is_paused {
            self.0.store(0, Relaxed);
        } else if self.0.fetch_add(1, Relaxed) == MAX_IN_A_ROW {
            let reason = format!(
                "the provider paused the reply over {MAX_IN_A_ROW} times; prompt again to go on"
            );
            return Err(Stop { outcome: Outcome::Limit, reason });
        }
        Ok(reply.is_paused)
    }
}
