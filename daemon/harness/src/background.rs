//! Tells the model of background commands that have ended, and keeps a run open for those that will.

use std::sync::Arc;

use agentd_agent::{Finish, Hook, Run, Stop, Tool, Verdict};
use agentd_protocol::{Level, ToolCall, standstill::rest};
use agentd_tools::{Ended, Tasks};
use async_trait::async_trait;

use crate::Masking;

pub struct Background(pub Arc<Tasks>, pub Masking);

#[async_trait]
impl Hook for Background {
    async fn before_turn(&self, run: &Run) -> Result<(), Stop> {
        self.0.release_keyboards();
        for Ended { mut report, saved } in self.0.take_news() {
            self.1.mask_all(vec![&mut report], saved.map(Into::into)).await;
            run.notice(Level::Info, report.lines().next().unwrap_or_default().into());
            run.host.append(vec![crate::message("agentd.background", report)]).await?;
        }
        Ok(())
    }

    /// The commands of one reply run side by side, which would mix up what they type.
    async fn before_tool(&self, _: &Run, _: &dyn Tool, call: &mut ToolCall) -> Verdict {
        if self.0.claim_keyboard(call) {
            return Verdict::Allow;
        }
        let reason = "Nothing was typed: an earlier call of this reply types to that task. \
                      See its answer first.";
        Verdict::Deny(reason.into())
    }

    /// A prompt ends the wait, and is answered while the command goes on.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let is_over = |tasks: &Tasks| tasks.has_news() || !tasks.any_awaited();
        if !is_over(&self.0) {
            run.notice(Level::Info, "waiting for a background command".into());
            let is_left_waiting = async || {
                tokio::select! {
                    () = self.0.until(is_over) => Ok(false),
                    queued = run.host.until_queued() => queued.map(|()| false),
                    () = self.0.until_left_waiting() => Ok(true),
                }
            };
            while rest(is_left_waiting()).await? {
                if let Some(mut reminder) = self.0.remind_or_stop() {
                    self.1.mask_all(vec![&mut reminder], None).await;
                    run.host.append(vec![crate::message("agentd.background", reminder)]).await?;
                    return Ok(Finish::Continue);
                }
            }
        }
        Ok(if self.0.has_news() { Finish::Continue } else { Finish::Done })
    }

    /// Nothing would wake a subagent, and the user who aborts wants the work to stop.
    async fn after_run(&self, run: &Run) {
        self.0.stop_terminals();
        if run.parent.is_some() || run.cancel.is_cancelled() {
            self.0.stop_all(run.parent.is_some());
        }
    }
}
