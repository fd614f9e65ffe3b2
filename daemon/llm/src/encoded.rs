//! Tool results as JSON, kept from one request of a run to the next.
//!
//! Each request repeats the whole history, and most of that is results. Copying their JSON is many
//! times quicker than escaping their text again.

use std::{borrow::Cow, collections::HashMap, ptr, sync::Arc};

use agentd_protocol::{Message, ToolResult};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// By each result's address. Holding its message keeps that address its own, and its text unchanged.
#[derive(Default)]
pub struct EncodedResults(HashMap<usize, (Arc<Message>, Box<RawValue>)>);

/// A string in a request.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Text<'a> {
    Plain(Cow<'a, str>),
    Encoded(&'a RawValue),
}

impl EncodedResults {
    /// Encodes the results that are new among `messages`, and forgets those that have left.
    pub fn update(&mut self, messages: &[Arc<Message>]) {
        let mut before = std::mem::take(&mut self.0);
        self.0.reserve(before.len() + 1);
        for message in messages {
            let Message::ToolResult(result) = &**message else { continue };
            if let Some(known) = before.remove(&address(result)) {
                self.0.insert(address(result), known);
            } else if let Some(json) = encode(result) {
                self.0.insert(address(result), (message.clone(), json));
            }
        }
    }

    pub(crate) fn of(&self, result: &ToolResult) -> Option<&RawValue> {
        self.0.get(&address(result)).map(|(_, json)| &**json)
    }
}

/// `None` for a result that is blank or has images, as a request may word it otherwise.
fn encode(result: &ToolResult) -> Option<Box<RawValue>> {
    let text = result.content.text();
    if text.trim().is_empty() || result.content.images().next().is_some() {
        return None;
    }
    to_raw_value(&text).ok()
}

fn address(result: &ToolResult) -> usize {
    ptr::from_ref(result).addr()
}
