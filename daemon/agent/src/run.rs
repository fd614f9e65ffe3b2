//! The loop: turns, until no work is left.

use agentd_protocol::{Delivery, Outcome, StopReason};

use crate::{Agent, Finish, Run, Stop};

/// A model that overruns its output limit this many times in a row is not going to stop doing so.
const MAX_CUT_REPLIES: u32 = 3;

impl Agent {
    /// Answers the conversation as it stands.
    pub async fn run(&self, run: &Run) -> Result<(), Stop> {
        let ending = self.turns(run).await;
        let end = run.end(ending.clone());
        *run.tally() = end;
        for hook in &self.hooks {
            hook.after_run(run).await;
        }
        ending
    }

    async fn turns(&self, run: &Run) -> Result<(), Stop> {
        for hook in &self.hooks {
            run.unless_aborted(hook.before_run(run)).await??;
        }
        let mut cut_replies = 0;
        loop {
            let reply = self.turn(run).await?;
            cut_replies = if reply.stop_reason == StopReason::Length { cut_replies + 1 } else { 0 };
            if cut_replies == MAX_CUT_REPLIES || !self.has_work(run, reply.needs_answer).await? {
                break;
            }
        }
        if cut_replies > 0 {
            let reason = "the reply was cut off at the model's output limit; \
                          raise maxTokens, or ask it to continue";
            return Err(Stop { outcome: Outcome::Limit, reason: reason.into() });
        }
        Ok(())
    }

    async fn has_work(&self, run: &Run, needs_answer: bool) -> Result<bool, Stop> {
        if run.host.deliver(run, Delivery::Steer).await? || needs_answer {
            return Ok(true);
        }
        for hook in &self.hooks {
            if run.unless_aborted(hook.before_finish(run)).await?? == Finish::Continue {
                return Ok(true);
            }
        }
        Ok(run.host.deliver(run, Delivery::FollowUp).await?)
    }
}
