//! The chat while its link to another machine is down: typing goes on, and prompts wait.

use agentd_client::LinkState;
use agentd_protocol::Delivery;
use anyhow::{Result, ensure};

use super::{Chat, keys::Action};
use crate::{link::IS_BACK, show::Style};

impl Chat<'_> {
    pub(super) fn is_link_down(&self) -> bool {
        matches!(*self.pump.link.borrow(), LinkState::Down(_))
    }

    /// For what would call the daemon, and so freeze the chat until the link is back.
    pub(super) fn ensure_link(&self) -> Result<()> {
        ensure!(!self.is_link_down(), "the link is down; try that again once it is back");
        Ok(())
    }

    pub(super) fn link_changed(&mut self, state: LinkState) {
        self.pump.link_changes += 1;
        match state {
            LinkState::Down(news) => self.transcript.say(Style::Yellow, &news),
            LinkState::Up => {
                self.transcript.say(Style::Yellow, IS_BACK);
                self.watch_inbox();
            }
            // The end of the daemon's messages follows.
            LinkState::Lost(_) | LinkState::DaemonGone(_) => {}
        }
    }

    /// An answer is not kept for later, as its question may have changed by then.
    pub(super) fn act_without_link(&mut self, action: Action) -> Result<()> {
        let delivery = match action {
            Action::Send if self.questions.front().is_none() => Delivery::Steer,
            Action::FollowUp => Delivery::FollowUp,
            _ => return self.ensure_link(),
        };
        if !self.editor.is_empty() {
            self.history.stop_walking();
            self.deferred.push_back((self.editor.take(), delivery));
            self.transcript.say(Style::Yellow, "  that will be sent once the link is back");
        }
        Ok(())
    }
}
