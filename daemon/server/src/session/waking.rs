//! Starts a run when a background command ends in an idle session.

use agentd_protocol::{Event, Level, Outcome};

use super::{
    Session,
    runs::{Preparation, new_id},
};
use crate::blocking;

impl Session {
    /// The run has what the one before it left of the prompt's limits.
    pub(super) fn wake(&mut self) {
        let caps = self
            .runs
            .last
            .as_ref()
            .filter(|_| self.should_wake())
            .and_then(|end| self.runs.caps.left_after(end));
        let Some((handle, caps)) = self.me.upgrade().zip(caps) else { return };
        let basis = self.basis();
        tokio::spawn(async move {
            let assembled =
                blocking(move || basis.and_then(|basis| basis.assemble(basis.config(), caps)))
                    .await;
            handle.send(|session| match assembled {
                _ if !session.should_wake() => {}
                Ok(ready) => {
                    session.start(new_id(), Preparation::Ready(Box::new(ready)), Ok(Vec::new()))
                }
                Err(error) => {
                    session.emit(Event::Notice { level: Level::Error, message: error.message })
                }
            });
        });
    }

    /// After a run that was stopped, it is for the user to go on. The news then goes with their prompt.
    fn should_wake(&self) -> bool {
        let was_finished = self
            .runs
            .last
            .as_ref()
            .is_some_and(|end| matches!(end.outcome, Outcome::Done | Outcome::Unverified));
        self.live.tasks.has_news()
            && was_finished
            && self.ensure_idle().is_ok()
            && self.queue.prompts().is_empty()
    }
}
