//! The seam through which features enter a session. What belongs to one run is an agent's `Hook`.

use std::path::Path;

use agentd_agent::Run;
use agentd_protocol::{peer::Peer, *};
use async_trait::async_trait;

use crate::{options::Options, run_options::RunOptions};

/// A hook lives as long as its session, and reaches it through a `WeakHandle` of its own. Methods
/// that are not `async` may be called in the session's task, and must not wait.
#[async_trait]
pub trait SessionHook: Send + Sync {
    fn attached(&self, _frontend: &Peer, _params: &AttachParams, _is_own_extension: bool) {}

    fn detached(&self, _frontend: &Peer) {}

    /// Carries out a prompt that is not for the model, and starts no run for it. `None` passes it on.
    async fn command(&self, _prompt: &PromptParams) -> Option<Result<Accepted, Error>> {
        None
    }

    /// May mend or refuse a prompt as it comes. Unless it `will_wait` in the queue, `input` sees it
    /// before its sender has a reply.
    async fn check(
        &self,
        _prompt: &mut QueuedPrompt,
        _options: &RunOptions,
        _will_wait: bool,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// First in every run. Until the run's prompt is stored, its sender waits for the reply, and an
    /// error refuses it. So a hook calls `Handle::store_first_prompt` before it waits for a person or
    /// a program, here and in `input`.
    async fn before_open(&self, _run: &Run) -> Result<(), Error> {
        Ok(())
    }

    /// In place of the user, for a project whose trust is not decided.
    async fn trust(&self, _folder: &Path) -> TrustDecision {
        TrustDecision::default()
    }

    /// Before a prompt enters the conversation. An error takes it off the queue.
    async fn input(
        &self,
        _run: &Run,
        _prompt: &mut QueuedPrompt,
        _opens_run: bool,
    ) -> Result<Input, Error> {
        Ok(Input::Deliver)
    }

    async fn before_change(&self, _proposal: Proposal<'_>) -> Intervention {
        Intervention::default()
    }

    async fn after_change(&self, _change: &Change) {}

    fn status_changed(&self, _state: &SessionState, _options: &Options) {}

    /// Once a run has ended, and before frontends are told.
    async fn after_run(&self, _end: &RunEnd) {}

    /// After a run or an operation that no other follows.
    fn became_idle(&self) {}

    /// After a restart of the daemon, once the session's frontends are back. Its status has not changed.
    fn restarted(&self) {}

    /// With no `only`, it is a full abort or a shutdown.
    fn aborted(&self, _only: Option<Work>) {}

    /// Whether it has work that an idle session stays loaded for.
    fn keeps_loaded(&self) -> bool {
        false
    }

    /// Whether it has anything to [`Self::end`].
    fn is_running(&self) -> bool {
        false
    }

    /// Before the session is unloaded. The session still takes requests meanwhile.
    async fn end(&self) {}
}

#[derive(PartialEq, Eq)]
pub enum Input {
    Deliver,
    /// The hook has dealt with it, and the model is not given it.
    Handled,
}

/// What is about to be done to a session, and can still be called off.
#[derive(Clone, Copy)]
pub enum Proposal<'a> {
    Compaction(&'a CompactionHook),
    Move(&'a MoveHook),
    Fork(&'a ForkHook),
    Leave(&'a LeaveParams),
}

pub enum Change {
    Move(MoveHook),
    Model(ModelHook),
}
