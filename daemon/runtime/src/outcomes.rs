//! How a run ended, stored for whoever asks after the session has been unloaded.

use agentd_protocol::{EntryBody, Message, RunEnd, json::to_value};
use agentd_session::Log;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::prompt_ends::Conclusion;

pub const CUSTOM_TYPE: &str = "agentd.outcome";
const VERSION: u32 = 1;
/// How many entries of bookkeeping may follow the record.
const LOOK_BACK: usize = 50;

/// A prompt whose own end is the run's is stored as `null`, so that the answer is there once.
pub fn entry(end: &RunEnd, of_prompts: IndexMap<String, Conclusion>) -> EntryBody {
    let mut data = to_value(end);
    data["version"] = VERSION.into();
    for (id, conclusion) in of_prompts {
        let is_runs = conclusion.clone().within(end) == *end;
        data["prompts"][id] = if is_runs { Value::Null } else { to_value(&conclusion) };
    }
    EntryBody::Custom { custom_type: CUSTOM_TYPE.into(), data: Some(data) }
}

/// That of the active branch's latest run. A record says nothing of a conversation that went on.
pub fn latest(log: &Log) -> Option<RunEnd> {
    log.custom_data(CUSTOM_TYPE).ok()?.pop()?;
    let entries = log.history(None, LOOK_BACK).ok()?.entries;
    let mut since_last_message = entries.iter().rev().take_while(|entry| {
        !matches!(entry.message(), Some(Message::User(_) | Message::Assistant(_)))
    });
    RunEnd::deserialize(since_last_message.find_map(|entry| entry.custom_data(CUSTOM_TYPE))?).ok()
}

pub fn of_prompt(log: &Log, prompt_id: &str) -> Option<RunEnd> {
    let records = log.custom_data(CUSTOM_TYPE).ok()?;
    let record = records.iter().rfind(|record| record["prompts"].get(prompt_id).is_some())?;
    let of_run = RunEnd::deserialize(record).ok()?;
    match Option::<Conclusion>::deserialize(&record["prompts"][prompt_id]).ok()? {
        Some(conclusion) => Some(conclusion.within(&of_run)),
        None => Some(of_run),
    }
}
