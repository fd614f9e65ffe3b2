//! How a run ended, stored for whoever asks after the session has been unloaded.

use agentd_protocol::{EntryBody, Error, Message, RunEnd, json::to_value};
use serde::Deserialize;

use super::Session;

pub(super) const CUSTOM_TYPE: &str = "agentd.outcome";
const VERSION: u32 = 1;
/// How many entries of bookkeeping may follow the record.
const LOOK_BACK: usize = 50;

impl Session {
    pub(super) fn record_outcome(&mut self, end: &RunEnd) -> Result<(), Error> {
        if !(self.runs.to_record.remove(&end.run_id) || self.runs.caps.keeps_outcome) {
            return Ok(());
        }
        let mut data = to_value(end);
        data["version"] = VERSION.into();
        self.append(vec![EntryBody::Custom { custom_type: CUSTOM_TYPE.into(), data: Some(data) }])
    }

    /// That of the active branch's latest run. A record says nothing of a conversation that went on.
    pub(super) fn recorded_outcome(&self) -> Option<RunEnd> {
        self.log.custom_data(CUSTOM_TYPE).ok()?.pop()?;
        let entries = self.log.history(None, LOOK_BACK).ok()?.entries;
        let latest = entries.iter().rev().take_while(|entry| {
            !matches!(entry.message(), Some(Message::User(_) | Message::Assistant(_)))
        });
        RunEnd::deserialize(latest.filter_map(|entry| entry.custom_data(CUSTOM_TYPE)).next()?).ok()
    }
}
