//! Builds a reply from its chunks. A call comes whole, and text comes in pieces.

use agentd_protocol::{AssistantMessage, StopReason, Usage};
use serde_json::Value;

use crate::{
    Deltas, Failure,
    decoder::{Decoder, decode},
    draft::{Draft, Kind},
};

pub(crate) struct Assembly<'a>(Draft<'a>);

impl<'a> Assembly<'a> {
    pub fn new(deltas: Deltas<'a>) -> Self {
        Self(Draft::new(deltas))
    }

    fn take_part(&mut self, part: &Value) -> Result<(), Failure> {
        let draft = &mut self.0;
        let signature = part["thoughtSignature"].as_str().unwrap_or_default();
        if let Some(call) = part.get("functionCall") {
            let field = |name: &str| call[name].as_str().unwrap_or_default().to_owned();
            let at = draft.open(Kind::Call { id: field("id"), name: field("name") })?;
            draft.extend(at, &call.get("args").map_or("{}".into(), Value::to_string));
            draft.sign(at, signature);
            return Ok(());
        }
        let text = part["text"].as_str().unwrap_or_default();
        if text.is_empty() && signature.is_empty() {
            return Ok(());
        }
        let kind = if part["thought"] == true { Kind::Thinking } else { Kind::Text };
        // A part has one signature, and one that comes with no text is a part of its own.
        let goes_on = draft.parts.last().is_some_and(|last| {
            last.kind == kind
                && (signature.is_empty() || last.signature.is_none() && !text.is_empty())
        });
        let at = if goes_on { draft.parts.len() - 1 } else { draft.open(kind)? };
        draft.extend(at, text);
        draft.sign(at, signature);
        Ok(())
    }
}

impl Decoder for Assembly<'_> {
    fn take(&mut self, data: &str) -> Result<(), Failure> {
        let chunk: Value = decode(data)?;
        if !chunk["error"].is_null() {
            return Err(Failure::from_stream(&chunk["error"]));
        }
        if let Some(id) = chunk["responseId"].as_str() {
            self.0.response_id = Some(id.into());
        }
        if chunk["usageMetadata"]["promptTokenCount"].is_u64() {
            self.0.usage = counters(&chunk["usageMetadata"]);
        }
        if let Some(reason) = chunk["promptFeedback"]["blockReason"].as_str() {
            return Err(Failure::filtered(reason));
        }
        let candidate = &chunk["candidates"][0];
        if let Some(why) = candidate["finishReason"].as_str() {
            self.0.ending = Some(why.into());
        }
        for part in candidate["content"]["parts"].as_array().into_iter().flatten() {
            self.take_part(part)?;
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.0.bytes
    }

    fn stop_reason(&self) -> Result<StopReason, Failure> {
        match self.0.ending.as_deref().ok_or_else(Failure::cut_short)? {
            "STOP" => Ok(self.0.finished()),
            "MAX_TOKENS" | "CONTINUATION" => Ok(StopReason::Length),
            reason @ ("MALFORMED_RESPONSE"
            | "MALFORMED_FUNCTION_CALL"
            | "UNEXPECTED_TOOL_CALL"
            | "FINISH_REASON_UNSPECIFIED"
            | "OTHER") => Err(Failure::ended_with(reason)),
            "MISSING_THOUGHT_SIGNATURE" => Err(Failure::lasting(
                "the provider wants a signature on every call; set compat.requiresThoughtSignature to true",
            )),
            reason => Err(Failure::filtered(reason)),
        }
    }

    fn into_message(self: Box<Self>) -> AssistantMessage {
        self.0.into_message()
    }
}

/// The prompt's count includes the cached tokens, and the candidates' leaves out the thoughts.
fn counters(reported: &Value) -> Usage {
    let count = |name: &str| reported[name].as_u64().unwrap_or(0);
    let cache_read = count("cachedContentTokenCount");
    Usage {
        input: count("promptTokenCount").saturating_sub(cache_read),
        output: count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount")),
        cache_read,
        reasoning: reported["thoughtsTokenCount"].as_u64(),
        ..Usage::default()
    }
}
