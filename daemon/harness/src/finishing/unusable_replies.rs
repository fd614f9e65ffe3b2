//! Asks again for a reply that is neither an answer nor a call, and fails the run if that does not help.

use agentd_agent::{Carried, Finish, Hook, Run, Stop};
use agentd_llm::Reply;
use agentd_protocol::{AssistantMessage, Level, StopReason};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{CUSTOM_TYPE, calls_in_text};

const MAX_REQUESTS: u32 = 2;

pub struct UnusableReplies {
    /// The answer is to be JSON, so none is taken for a call.
    expects_json: bool,
    state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    /// The text of the last reply, if it had no call and was not cut off.
    answer: Option<String>,
    /// How often the model has been asked again since its last usable reply.
    requests: u32,
}

struct Flaw {
    /// What the model did, as the end of a sentence.
    what: &'static str,
    /// For the model.
    help: &'static str,
    /// What is added the last time. A weak model does whatever it has read last.
    last_help: &'static str,
    /// For the user.
    advice: &'static str,
}

const EMPTY: Flaw = Flaw {
    what: "sent an empty reply",
    help: "Your reply was empty. If work is left, go on with a tool call. Otherwise give your answer.",
    last_help: "",
    advice: "prompt again, or try another model",
};

const CALL_IN_TEXT: Flaw = Flaw {
    what: "wrote a tool call as text",
    help: "That was text and not a tool call, so nothing ran. Send the call again in exactly the format \
           that your instructions give for calling tools, with any tags around it.",
    last_help: " If that text was your answer, put it in a code block and add a sentence after it.",
    advice: "check that the server has tool calling switched on, with the parser or chat template \
             for this model",
};

impl UnusableReplies {
    pub fn new(expects_json: bool) -> Self {
        Self { expects_json, state: Mutex::default() }
    }

    async fn flaw(&self, run: &Run, text: &str) -> Result<Option<Flaw>, Stop> {
        if text.trim().is_empty() {
            return Ok(Some(EMPTY));
        }
        let is_wanted_json = self.expects_json && serde_json::from_str::<IgnoredAny>(text).is_ok();
        if is_wanted_json || !text.contains(['<', '{', '[']) {
            return Ok(None);
        }
        let tools = run.host.context().await?.system().tools;
        let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        let is_call = calls_in_text::has_tagged_call(text, &names)
            || !self.expects_json && calls_in_text::ends_in_json_call(text, &names);
        Ok(is_call.then_some(CALL_IN_TEXT))
    }
}

#[async_trait]
impl Hook for UnusableReplies {
    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        let mut state = self.state.lock();
        if reply.content.tool_calls().next().is_some() {
            *state = State::default();
        } else {
            state.answer =
                (reply.stop_reason != StopReason::Length).then(|| run.tally().text.clone());
        }
        Ok(())
    }

    /// Some servers check a call themselves, and fail the reply if it is wrong.
    async fn recover(&self, run: &Run, reply: &Reply) -> Result<bool, Stop> {
        let Some(refusal) = reply.failure.as_ref().filter(|it| it.is_malformed_call()) else {
            return Ok(false);
        };
        if self.state.lock().requests == MAX_REQUESTS {
            return Ok(false);
        }
        self.state.lock().requests += 1;
        run.hide_last().await?;
        run.notice(
            Level::Warning,
            "the server refused the model's call, and the model is asked again".into(),
        );
        let help = format!(
            "Your tool call was refused, so nothing ran. Send it again, with a tool's exact name and \
             arguments that fit its schema. The server said: {}",
            refusal.message
        );
        run.host.append(vec![crate::message(CUSTOM_TYPE, help)]).await?;
        Ok(true)
    }

    async fn before_finish(&self, run: &Run) -> Result<Finish, Stop> {
        let Some(answer) = self.state.lock().answer.take() else { return Ok(Finish::Done) };
        let Some(Flaw { what, help, last_help, advice }) = self.flaw(run, &answer).await? else {
            self.state.lock().requests = 0;
            return Ok(Finish::Done);
        };
        run.tally().text.clear();
        if self.state.lock().requests == MAX_REQUESTS {
            let times = MAX_REQUESTS + 1;
            return Err(Stop::failed(format!("the model {what}, after {times} tries; {advice}")));
        }
        self.state.lock().requests += 1;
        let is_last = self.state.lock().requests == MAX_REQUESTS;
        let help = if is_last { format!("{help}{last_help}") } else { help.into() };
        run.notice(Level::Warning, format!("the model {what}, and is asked again"));
        run.host.append(vec![crate::message(CUSTOM_TYPE, help)]).await?;
        Ok(Finish::Continue)
    }

    fn carry(&self, state: &mut Carried) {
        state.put("unusableReplies", &*self.state.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("unusableReplies")?;
        Ok(())
    }
}
