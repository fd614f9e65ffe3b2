//! Builds a reply from its events. Events of unknown types are passed over, as the API asks.

use std::collections::HashMap;

use agentd_protocol::{AssistantMessage, StopReason};
use serde_json::Value;

use crate::{
    Deltas, Failure,
    decoder::{Decoder, decode},
    draft::{Draft, Kind},
    failure::clip,
};

pub(crate) struct Assembly<'a> {
    draft: Draft<'a>,
    /// Each block's place in the draft, by the stream's `index`.
    places: HashMap<Option<u64>, usize>,
    /// Why the model refused.
    stop_details: Value,
    is_over: bool,
}

impl<'a> Assembly<'a> {
    pub fn new(deltas: Deltas<'a>) -> Self {
        let draft = Draft::new(deltas);
        Self { draft, places: HashMap::new(), stop_details: Value::Null, is_over: false }
    }

    fn open(&mut self, index: Option<u64>, block: &Value) -> Result<(), Failure> {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let at = self.draft.open(match field("type") {
            "text" => Kind::Text,
            "thinking" => Kind::Thinking,
            "redacted_thinking" => Kind::Redacted,
            "tool_use" => Kind::Call { id: field("id").into(), name: field("name").into() },
            _ => Kind::Opaque(block.as_object().cloned().unwrap_or_default()),
        })?;
        self.places.insert(index, at);
        match &self.draft.parts[at].kind {
            Kind::Opaque(_) => self.draft.bytes += block.to_string().len(),
            Kind::Redacted => self.draft.sign(at, field("data")),
            // Some gateways send the arguments whole, and no delta after them.
            Kind::Call { .. } if block["input"].as_object().is_some_and(|i| !i.is_empty()) => {
                self.draft.extend(at, &block["input"].to_string());
            }
            Kind::Text | Kind::Thinking | Kind::Call { .. } => self.extend(at, block),
        }
        Ok(())
    }

    fn extend(&mut self, at: usize, piece: &Value) {
        let text =
            ["text", "thinking", "partial_json"].iter().find_map(|name| piece[name].as_str());
        self.draft.extend(at, text.unwrap_or_default());
        self.draft.sign(at, piece["signature"].as_str().unwrap_or_default());
    }

    /// The counts are totals so far, and an event may leave any of them out.
    fn count(&mut self, reported: &Value) {
        let usage = &mut self.draft.usage;
        for (name, counter) in [
            ("input_tokens", &mut usage.input),
            ("output_tokens", &mut usage.output),
            ("cache_read_input_tokens", &mut usage.cache_read),
            ("cache_creation_input_tokens", &mut usage.cache_write),
        ] {
            *counter = reported[name].as_u64().filter(|&count| count > 0).unwrap_or(*counter);
        }
        let thinking = reported["output_tokens_details"]["thinking_tokens"].as_u64();
        usage.reasoning = thinking.or(usage.reasoning);
    }
}

impl Decoder for Assembly<'_> {
    fn take(&mut self, data: &str) -> Result<(), Failure> {
        let event: Value = decode(data)?;
        let index = event["index"].as_u64();
        let delta = &event["delta"];
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                self.draft.response_id = event["message"]["id"].as_str().map(Into::into);
                self.count(&event["message"]["usage"]);
            }
            "content_block_start" => self.open(index, &event["content_block"])?,
            "content_block_delta" => {
                let stray = || Failure::transient("a piece came for a block that never began");
                self.extend(*self.places.get(&index).ok_or_else(stray)?, delta);
            }
            "message_delta" => {
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.draft.ending = Some(reason.into());
                    self.stop_details = delta["stop_details"].clone();
                }
                self.count(&event["usage"]);
            }
            "message_stop" => self.is_over = true,
            "error" | "" if !event["error"].is_null() => {
                return Err(Failure::from_stream(&event["error"]));
            }
            _ => {}
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.draft.bytes
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn is_paused(&self) -> bool {
        self.draft.ending.as_deref() == Some("pause_turn")
    }

    fn stop_reason(&self) -> Result<StopReason, Failure> {
        match self.draft.ending.as_deref() {
            _ if !self.is_over => Err(Failure::cut_short()),
            Some("max_tokens") => Ok(StopReason::Length),
            Some("model_context_window_exceeded") => Err(Failure::out_of_window()),
            Some("refusal") => {
                let why = ["explanation", "category"]
                    .iter()
                    .find_map(|name| self.stop_details[name].as_str());
                let why = clip(why.unwrap_or_default());
                Err(Failure::lasting(format!(
                    "the model refused: {why}. Rephrase, or use another model"
                )))
            }
            Some(reason @ "schema_enforcement_failed") => Err(Failure::ended_with(reason)),
            _ => Ok(self.draft.finished()),
        }
    }

    fn into_message(self: Box<Self>) -> AssistantMessage {
        self.draft.into_message()
    }
}
