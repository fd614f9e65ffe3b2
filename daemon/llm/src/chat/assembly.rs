//! Builds a reply from its chunks. Knows nothing of HTTP.

use agentd_protocol::{AssistantMessage, Block, Content, Event, Object, StopReason, json::encode};
use serde_json::Value;

use super::{
    IN_TAGS, REASONING_FIELDS,
    calls::Calls,
    chunk::{Chunk, Delta, counters},
    think_tags::ThinkTags,
};
use crate::{
    Deltas, Failure, Model,
    decoder::{Decoder, decode},
};

pub(crate) struct Assembly<'a> {
    model: &'a Model,
    deltas: Deltas<'a>,
    text: String,
    thinking: String,
    thinking_field: Option<&'static str>,
    details: Vec<Object>,
    /// The part of `content` that thinking came in, without its text.
    thinking_part: Option<Object>,
    tags: ThinkTags,
    has_tagged_thinking: bool,
    calls: Calls,
    usage: Value,
    response_id: Option<String>,
    finish_reason: Option<String>,
    bytes: usize,
}

impl<'a> Assembly<'a> {
    pub fn new(model: &'a Model, deltas: Deltas<'a>) -> Self {
        Self {
            model,
            deltas,
            text: String::new(),
            thinking: String::new(),
            thinking_field: None,
            details: Vec::new(),
            thinking_part: None,
            tags: ThinkTags::default(),
            has_tagged_thinking: false,
            calls: Calls::default(),
            usage: Value::Null,
            response_id: None,
            finish_reason: None,
            bytes: 0,
        }
    }
}

impl Decoder for Assembly<'_> {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn take(&mut self, data: &str) -> Result<(), Failure> {
        let Some(chunk) = decode::<Option<Chunk>>(data)? else { return Ok(()) };
        let choice = chunk.choices.into_iter().next().unwrap_or_default();
        self.response_id = self.response_id.take().or(chunk.id);
        if let Some(usage) = chunk.usage.or(choice.usage) {
            self.usage = *usage;
        }
        if let Some(error) = chunk.error.or(choice.error) {
            return Err(Failure::from_stream(&error));
        }
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        choice.delta.map_or(Ok(()), |delta| self.take_delta(delta))
    }

    /// Calls count for more than the server's label.
    fn stop_reason(&self) -> Result<StopReason, Failure> {
        match self.finish_reason.as_deref() {
            None if self.model.traits.compat.supports_finish_reason => Err(Failure::transient(
                "the reply ended with no finish reason. If this server never sends one, \
                 set compat.supportsFinishReason to false",
            )),
            Some("length" | "max_tokens" | "model_length") => Ok(StopReason::Length),
            Some("model_context_window_exceeded") => Err(Failure::out_of_window()),
            Some(reason @ "content_filter") => Err(Failure::filtered(reason)),
            Some(
                reason @ ("error" | "network_error" | "abort" | "insufficient_system_resource"),
            ) => Err(Failure::ended_with(reason)),
            _ if self.calls.is_empty() => Ok(StopReason::Stop),
            _ => Ok(StopReason::ToolUse),
        }
    }

    fn into_message(mut self: Box<Self>) -> AssistantMessage {
        let held = self.tags.flush();
        self.take_content(held);
        let mut blocks = Vec::new();
        let details = (!self.details.is_empty()).then(|| encode(&self.details));
        let thinking_signature = details
            .or(self.thinking_part.as_ref().map(encode))
            .or(self.thinking_field.map(String::from));
        if thinking_signature.is_some() || !self.thinking.is_empty() {
            let thinking = self.thinking;
            let mut other = Object::new();
            if self.has_tagged_thinking {
                other.insert(IN_TAGS.into(), true.into());
            }
            blocks.push(Block::Thinking { thinking, thinking_signature, other });
        }
        if !self.text.is_empty() {
            blocks.push(Block::text(self.text));
        }
        blocks.extend(self.calls.finish().into_iter().map(Block::ToolCall));
        AssistantMessage {
            content: Content::Blocks(blocks),
            usage: counters(&self.usage),
            response_id: self.response_id,
            raw_stop_reason: self.finish_reason,
            ..AssistantMessage::default()
        }
    }
}

impl Assembly<'_> {
    fn take_delta(&mut self, delta: Delta) -> Result<(), Failure> {
        let said = |text: Option<String>| text.filter(|text| !text.is_empty());
        // Some servers send the same thinking under several names.
        let thoughts = [delta.reasoning_content, delta.reasoning, delta.reasoning_text];
        let mut thought = thoughts.into_iter().zip(REASONING_FIELDS).find_map(|(text, field)| {
            let text = said(text)?;
            self.thinking_field.get_or_insert(field);
            Some(text)
        });
        let details = delta.reasoning_details.unwrap_or_default();
        if thought.is_none() {
            let texts = details.iter().filter_map(|d| d.get("text").or(d.get("summary"))?.as_str());
            thought = said(Some(texts.collect()));
        }
        for detail in details {
            self.take_detail(detail);
        }
        let (content, listed_thought) = self.text_and_thinking(delta.content);
        if let Some(text) = thought.or(said(Some(listed_thought))) {
            self.thinking.push_str(&text);
            self.announce(text.len(), Event::ThinkingDelta { text });
        }
        if let Some(text) = said(Some(content)).or(said(delta.refusal)) {
            // A server that parts the thinking itself means any tag as text.
            let is_parted = !self.thinking.is_empty() && !self.has_tagged_thinking;
            let pieces = if is_parted {
                (String::new(), self.tags.flush().1 + &text)
            } else {
                self.tags.take(text)
            };
            self.take_content(pieces);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            if let Some(event) = self.calls.take(fragment)? {
                let Event::ToolCallDelta { text, .. } = &event else { continue };
                self.announce(text.len().max(1), event);
            }
        }
        Ok(())
    }

    fn take_content(&mut self, (thinking, text): (String, String)) {
        if !thinking.is_empty() {
            self.has_tagged_thinking = true;
            self.thinking.push_str(&thinking);
            self.announce(thinking.len(), Event::ThinkingDelta { text: thinking });
        }
        if !text.is_empty() {
            self.text.push_str(&text);
            self.announce(text.len(), Event::TextDelta { text });
        }
    }

    fn text_and_thinking(&mut self, content: Value) -> (String, String) {
        let parts = match content {
            Value::String(text) => return (text, String::new()),
            Value::Array(parts) => parts,
            _ => Vec::new(),
        };
        let mut thinking = String::new();
        for (part, thoughts) in
            parts.iter().filter_map(|part| Some((part, part["thinking"].as_array()?)))
        {
            thinking.extend(thoughts.iter().filter_map(|thought| thought["text"].as_str()));
            let kept = self.thinking_part.get_or_insert_default();
            kept.extend(
                ["type", "signature"]
                    .into_iter()
                    .filter(|name| part[name].is_string())
                    .map(|name| (name.into(), part[name].clone())),
            );
        }
        (parts.iter().filter_map(|part| part["text"].as_str()).collect(), thinking)
    }

    /// Joins the pieces of one `reasoning_details` entry. Encrypted entries are never touched.
    fn take_detail(&mut self, detail: Object) {
        self.bytes += detail.values().filter_map(Value::as_str).map(str::len).sum::<usize>();
        let is_filled = |value: &Value| !value.is_null() && value != "";
        let is_signed = |entry: &Object| entry.get("signature").is_some_and(is_filled);
        let continued = self.details.last_mut().filter(|last| {
            let same = |key| last.get(key) == detail.get(key);
            same("type") && same("index") && !detail.contains_key("data") && !is_signed(last)
        });
        let Some(last) = continued else { return self.details.push(detail) };
        for (key, value) in detail.into_iter().filter(|(_, value)| is_filled(value)) {
            match (key.as_str(), last.get_mut(&key), value) {
                ("text" | "summary", Some(Value::String(text)), Value::String(more)) => {
                    text.push_str(&more);
                }
                (_, _, value) => drop(last.insert(key, value)),
            }
        }
    }

    fn announce(&mut self, bytes: usize, event: Event) {
        self.bytes += bytes;
        (self.deltas)(event);
    }
}
