//! The loop: turns, until no work is left.

use agentd_protocol::{Delivery, Level, standstill};

use crate::{Agent, CarriedRun, Finish, Run, Stop, place::Place};

impl Agent {
    /// Answers the conversation as it stands.
    pub async fn run(&self, run: &Run) -> Result<(), Stop> {
        let turns = async {
            for hook in &self.hooks {
                run.unless_aborted(hook.before_run(run)).await??;
            }
            self.turns(run, Place::BeforeTurn).await
        };
        self.conclude(run, turns.await).await
    }

    /// Goes on with a run from before a restart.
    pub async fn resume(&self, run: &Run, carried: CarriedRun) -> Result<(), Stop> {
        *run.tally() = carried.tally;
        let turns = async {
            for hook in &self.hooks {
                hook.resume(run, &carried.hooks).await?;
            }
            self.turns(run, carried.place).await
        };
        self.conclude(run, turns.await).await
    }

    async fn turns(&self, run: &Run, from: Place) -> Result<(), Stop> {
        let mut has_work = match from {
            Place::BeforeTurn => true,
            Place::InCalls(calls) => self.has_work(run, self.end_turn(run, *calls).await?).await?,
            Place::Finishing => self.is_unfinished(run).await?,
        };
        while has_work {
            *run.place() = Place::BeforeTurn;
            let explain = || run.notice(Level::Info, "waiting for the daemon's restart".into());
            run.unless_aborted(standstill::between_turns(explain)).await?;
            let needs_answer = self.turn(run).await?;
            has_work = self.has_work(run, needs_answer).await?;
        }
        Ok(())
    }

    async fn has_work(&self, run: &Run, needs_answer: bool) -> Result<bool, Stop> {
        if run.host.deliver(run, Delivery::Steer).await? || needs_answer {
            return Ok(true);
        }
        self.is_unfinished(run).await
    }

    async fn is_unfinished(&self, run: &Run) -> Result<bool, Stop> {
        *run.place() = Place::Finishing;
        for hook in &self.hooks {
            if run.unless_aborted(hook.before_finish(run)).await?? == Finish::Continue {
                return Ok(true);
            }
        }
        Ok(run.host.deliver(run, Delivery::FollowUp).await?)
    }

    async fn conclude(&self, run: &Run, ending: Result<(), Stop>) -> Result<(), Stop> {
        let end = run.end(ending.clone());
        *run.tally() = end;
        for hook in &self.hooks {
            hook.after_run(run).await;
        }
        ending
    }
}
