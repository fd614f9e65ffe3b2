//! How a run ended, stored for whoever asks after the session has been unloaded.

use agentd_protocol::{EntryBody, Message, RunEnd, json::to_value};
use agentd_session::Log;
use serde::Deserialize;

pub const CUSTOM_TYPE: &str = "agentd.outcome";
const VERSION: u32 = 1;
/// How many entries of bookkeeping may follow the record.
const LOOK_BACK: usize = 50;

/// `prompt_ids` are the prompts that the run's last answer is for.
pub fn entry(end: &RunEnd, prompt_ids: Vec<String>) -> EntryBody {
    let mut data = to_value(end);
    data["version"] = VERSION.into();
    data["promptIds"] = prompt_ids.into();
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
    let record = records.iter().rfind(|record| {
        record["promptIds"].as_array().is_some_and(|ids| ids.iter().any(|id| id == prompt_id))
    });
    RunEnd::deserialize(record?).ok()
}
