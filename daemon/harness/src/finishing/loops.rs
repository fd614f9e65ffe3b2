//! Points out to a model that it repeats itself, and then stops the run.
//!
//! A turn is a repeat if its calls, their results and the run's changes to files are all as in
//! earlier turns. So a cycle of any length is noticed, and a poll whose answer moves is not.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use agentd_agent::{Carried, Context, Hook, Run, Stop};
use agentd_protocol::{AssistantMessage, Level, Message, ToolCall, ToolResult, json::encode};
use agentd_tools::arguments;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::CUSTOM_TYPE;
use crate::ledger::ChangedFiles;

/// A turn counts as a repeat from its third time on.
const FREE_TIMES: u32 = 2;
/// What a repeat weighs. One that waits for something outside may well be right to.
const REPEAT: u32 = 10;
const WAIT: u32 = 1;
const POINTED_OUT_AT: u32 = 2 * REPEAT;
const STOPPED_AT: u32 = 6 * REPEAT;
const REMARK: &str = "You are repeating the same calls and getting the same results. More of that \
                      will stop the run. Try another way, or say what is blocking you.";

pub struct Loops {
    changed: Arc<ChangedFiles>,
    state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    /// The entry of the prompt that the turns are for.
    prompt_id: Option<Arc<str>>,
    /// How often each turn has been taken, by its digest.
    times: HashMap<u64, u32>,
    /// Of the repeats since the last new turn.
    weight: u32,
}

impl Loops {
    pub fn new(changed: Arc<ChangedFiles>) -> Self {
        Self { changed, state: Mutex::default() }
    }

    /// Returns the weight of the repeats without this turn, and with it.
    fn count(&self, context: &Context, reply: &AssistantMessage) -> (u32, u32) {
        let mut digest = DefaultHasher::new();
        self.changed.digest().hash(&mut digest);
        for call in reply.content.tool_calls() {
            (&call.name, encode(&call.arguments), &call.invalid_arguments).hash(&mut digest);
        }
        for message in context.iter().rev().take_while(|it| !matches!(it, Message::Assistant(_))) {
            if let Message::ToolResult(result) = message {
                hash_output(result, &mut digest);
            }
        }

        let mut state = self.state.lock();
        // A compaction may have taken the prompt out of view.
        if let Some(prompt_id) = crate::latest_prompt(context)
            && state.prompt_id.as_ref() != Some(&prompt_id)
        {
            *state = State { prompt_id: Some(prompt_id), ..State::default() };
        }
        let earlier = state.weight;
        let times = state.times.entry(digest.finish()).or_default();
        *times += 1;
        if *times == 1 {
            state.weight = 0;
        } else if *times > FREE_TIMES {
            state.weight += if reply.content.tool_calls().any(waits) { WAIT } else { REPEAT };
        }
        (earlier, state.weight)
    }
}

#[async_trait]
impl Hook for Loops {
    async fn after_turn(&self, run: &Run, reply: &AssistantMessage) -> Result<(), Stop> {
        let Some(call) = reply.content.tool_calls().next() else { return Ok(()) };
        let (earlier, weight) = self.count(&*run.host.context().await?, reply);
        if weight >= STOPPED_AT {
            return Err(Stop::failed(format!(
                "the model kept repeating its `{}` call with no progress, though it was told; \
                 prompt again with a hint, or try another model",
                agentd_protocol::text::clip(&call.name, 100)
            )));
        }
        if earlier < POINTED_OUT_AT && weight >= POINTED_OUT_AT {
            run.notice(Level::Warning, "the model repeats itself, and is told so".into());
            run.host.append(vec![crate::message(CUSTOM_TYPE, REMARK.into())]).await?;
        }
        Ok(())
    }

    fn carry(&self, state: &mut Carried) {
        state.put("loops", &*self.state.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("loops")?;
        Ok(())
    }
}

fn waits(call: &ToolCall) -> bool {
    let mut words = arguments::text(&call.arguments, "command").split([' ', ';', '&', '\n']);
    call.name == "background_task" || words.any(|word| word == "sleep")
}

/// The same tests take another time at each try, and long output is saved under another name. Neither
/// is progress.
fn hash_output(result: &ToolResult, digest: &mut impl Hasher) {
    let text = result.content.text();
    let saved = result.details.as_ref().and_then(|details| details["fullOutputPath"].as_str());
    let words: Vec<_> =
        text.split_ascii_whitespace().map(|it| it.trim_matches(['(', ')', ','])).collect();
    for (at, word) in words.iter().enumerate() {
        let number = word.trim_end_matches(['m', 's']);
        let unit = if number == *word {
            words.get(at + 1).copied().unwrap_or_default()
        } else {
            &word[number.len()..]
        };
        let is_timed = unit == "ms"
            || unit == "s" && number.contains('.')
            || at > 0 && words[at - 1].starts_with("duration");
        let is_time = is_timed && number.parse::<f64>().is_ok();
        if !is_time && saved.is_none_or(|path| !word.contains(path)) {
            word.hash(digest);
        }
    }
    for image in result.content.images() {
        image.data.hash(digest);
    }
}
