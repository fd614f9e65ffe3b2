//! The loop: turns, until no work is left.

use agentd_protocol::Delivery;

use crate::{Agent, Finish, Run, Stop};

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
        loop {
            let needs_answer = self.turn(run).await?;
            if !self.has_work(run, needs_answer).await? {
                return Ok(());
            }
        }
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
