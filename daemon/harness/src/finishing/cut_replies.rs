//! Has the model go on with a reply that was cut off at its output limit.

use agentd_agent::{Carried, Finish, Hook, Run, Stop};
use agentd_protocol::{AssistantMessage, Level, Outcome, StopReason};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::CUSTOM_TYPE;

/// A model that overruns its output limit this many times in a row is not going to stop doing so.
const MAX_IN_A_ROW: u32 = 3;
const GO_ON: &str = "Your reply was cut off at the output limit. Go on from exactly where it \
                     stopped, with no repetition and no apology.";

#[derive(Default)]
pub struct CutReplies(Mutex<State>);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    in_a_row: u32,
    /// The text of which the next reply is the rest.
    start: String,
}

#[async_trait]
impl Hook for CutReplies {
    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        let mut state = self.0.lock();
        let start = std::mem::take(&mut state.start);
        run.tally().text.insert_str(0, &start);
        if reply.stop_reason != StopReason::Length {
            state.in_a_row = 0;
            return Ok(());
        }
        state.in_a_row += 1;
        if state.in_a_row < MAX_IN_A_ROW {
            return Ok(());
        }
        let reason = format!(
            "the reply was cut off at the model's output limit {MAX_IN_A_ROW} times in a row; \
             raise maxTokens, or ask it to continue"
        );
        Err(Stop { outcome: Outcome::Limit, reason })
    }

    /// A reply that was cut within a call never gets here: the call's result asks for less.
    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        if self.0.lock().in_a_row == 0 {
            return Ok(Finish::Done);
        }
        self.0.lock().start = run.tally().text.clone();
        run.notice(Level::Info, "the reply reached the output limit, and is continued".into());
        run.host.append(vec![crate::message(CUSTOM_TYPE, GO_ON.into())]).await?;
        Ok(Finish::Continue)
    }

    fn carry(&self, state: &mut Carried) {
        state.put("cutReplies", &*self.0.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.0.lock() = state.get("cutReplies")?;
        Ok(())
    }
}
