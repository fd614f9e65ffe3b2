//! The seam through which features enter the loop.

use std::sync::Arc;

use agentd_llm::{Failure, Reply, Tap};
use agentd_protocol::{
    AssistantMessage, EntryBody, Message, QueuedPrompt, ToolCall, carried::Carried,
};
use async_trait::async_trait;

use crate::{Output, Reach, Run, Stop, SystemState, Tool};

/// The methods are listed in the order of a run. Returning a [`Stop`] ends the run, and an abort
/// drops the future of whichever method is waiting.
#[async_trait]
pub trait Hook: Send + Sync {
    /// Before the prompt that opens a run is stored, and with it the system prompt, which `system`
    /// gives as it now stands. The entries go after the prompt.
    async fn before_start(
        &self,
        _prompt: &QueuedPrompt,
        _system: &(dyn Fn() -> SystemState + Sync),
    ) -> Vec<EntryBody> {
        Vec::new()
    }

    /// The tools that it gives the model. They may change between two requests.
    fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }

    /// What to tell a model that calls a tool which no hook gives.
    fn missing_tool(&self, _name: &str) -> Option<String> {
        None
    }

    /// Shapes the system prompt and the tool list. Whatever changes is recorded as a diff, and
    /// costs the provider's cache, so nothing here may depend on the time or on frontends.
    fn system(&self, _state: &mut SystemState, _tools: &[Arc<dyn Tool>]) {}

    async fn before_run(&self, _run: &Run) -> Result<(), Stop> {
        Ok(())
    }

    async fn before_turn(&self, _run: &Run) -> Result<(), Stop> {
        Ok(())
    }

    /// Before each attempt. Changes to `messages` hold for this request only.
    async fn before_request(
        &self,
        _run: &Run,
        _messages: &mut Vec<Arc<Message>>,
    ) -> Result<(), Stop> {
        Ok(())
    }

    /// For the headers and the body of each attempt, and the head of its response.
    fn tap(&self) -> Option<&dyn Tap> {
        None
    }

    /// After each attempt, failed ones too, before it is stored.
    fn after_response(&self, _run: &Run, _reply: &mut AssistantMessage) {}

    /// After an attempt is stored. Returning true says that it fell short and that the hook has
    /// seen to it: the turn asks again at once. It must heed an abort itself.
    async fn recover(&self, _run: &Run, _reply: &Reply) -> Result<bool, Stop> {
        Ok(false)
    }

    /// When no retry is left for a failure. Returning true says that the hook has changed
    /// something, and the retries start over.
    fn rescue(&self, _run: &Run, _failure: &Failure) -> bool {
        false
    }

    /// May change the call's arguments, so a hook that judges them goes last.
    async fn before_tool(&self, _run: &Run, _tool: &dyn Tool, _call: &mut ToolCall) -> Verdict {
        Verdict::Allow
    }

    /// After `before_tool` has seen every call of the reply. The calls wait here side by side, so
    /// this is the place for a question.
    async fn approve(&self, _run: &Run, _tool: &dyn Tool, _call: &ToolCall) -> Verdict {
        Verdict::Allow
    }

    /// What a command that `before_tool` has seen is about, if the hook can tell.
    fn reach(&self, _call: &ToolCall) -> Option<Reach> {
        None
    }

    /// Right before an admitted call runs, once the calls that it had to wait for have ended. It must
    /// heed an abort itself. If it allows the call, `after_tool` or `after_denial` follows.
    async fn before_execute(&self, _run: &Run, _tool: &dyn Tool, _call: &ToolCall) -> Verdict {
        Verdict::Allow
    }

    /// When a later hook's `before_execute` has stopped a call that this one allowed.
    async fn after_denial(&self, _call: &ToolCall) {}

    /// Before frontends are shown a piece of what a running call prints.
    fn before_output(&self, _text: &mut String) {}

    /// Before a result is stored. It runs after an abort too, so it must be quick.
    async fn after_tool(&self, _run: &Run, _call: &ToolCall, _output: &mut Output) {}

    /// Once every hook has seen the output. Returning true runs the call once more, from
    /// `before_execute` on. It must heed an abort itself.
    async fn repeats(
        &self,
        _run: &Run,
        _tool: &dyn Tool,
        _call: &ToolCall,
        _output: &mut Output,
    ) -> bool {
        false
    }

    /// Once the turn's reply and results are stored.
    async fn after_turn(&self, _run: &Run, _reply: &AssistantMessage) -> Result<(), Stop> {
        Ok(())
    }

    /// When the model has nothing more to do, ahead of any follow-up.
    async fn before_finish(&self, _run: &Run) -> Result<Finish, Stop> {
        Ok(Finish::Done)
    }

    /// However the run ended, which its tally says. An abort does not cut it short.
    async fn after_run(&self, _run: &Run) {}

    /// Before a restart of the daemon, while the run rests: puts down what the hook could not work
    /// out again. A later release has to read it.
    fn carry(&self, _state: &mut Carried) {}

    /// After the restart, in place of `before_run`. It must heed an abort itself.
    async fn resume(&self, _run: &Run, _state: &Carried) -> Result<(), Stop> {
        Ok(())
    }
}

pub enum Verdict {
    Allow,
    /// The call does not run, and the model is given this reason.
    Deny(String),
}

#[derive(PartialEq, Eq)]
pub enum Finish {
    Done,
    /// The hook has appended something for the model to answer.
    Continue,
}
