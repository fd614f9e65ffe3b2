//! A message of ours that only the model sees, and by which it is known later what it was told.

use agentd_protocol::{CustomMessage, EntryBody, Message};
use serde_json::Value;

const CUSTOM_TYPE: &str = "agentd.briefing";

pub(crate) struct Note {
    pub text: String,
    /// It is stored as the message's `details`.
    pub about: Value,
}

impl Note {
    pub fn entry(self) -> EntryBody {
        EntryBody::CustomMessage {
            custom_type: CUSTOM_TYPE.into(),
            content: self.text.into(),
            display: false,
            details: Some(self.about),
        }
    }
}

pub(crate) fn as_note(message: &Message) -> Option<&CustomMessage> {
    match message {
        Message::Custom(custom) if custom.custom_type == CUSTOM_TYPE => Some(custom),
        _ => None,
    }
}
