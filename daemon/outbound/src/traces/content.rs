//! Prompts, replies and calls in the conventions' JSON. All content passes here, and is masked and bounded.

use std::sync::Arc;

use agentd_protocol::{AssistantMessage, Block, Content, Message, Object, StopReason, text::clip};
use agentd_secrets::Secrets;
use serde_json::{Value, json};

const MAX_TEXT_BYTES: usize = 16 * 1024;
/// Of a request's messages, the latest are kept until they pass this. So are a message's first parts.
const MAX_LIST_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Capture(pub Secrets);

impl Capture {
    /// It is masked before it is cut, as half a secret might not be known for one.
    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.0.mask(&mut text);
        clip(&text, MAX_TEXT_BYTES).into_owned()
    }

    pub fn instructions(&self, prompt: &str) -> String {
        json!([self.text_part("text", prompt)]).to_string()
    }

    pub fn input(&self, messages: &[Arc<Message>]) -> String {
        let mut kept = bounded(messages.iter().rev().filter_map(|message| self.message(message)));
        kept.reverse();
        Value::from(kept).to_string()
    }

    pub fn output(&self, reply: &AssistantMessage) -> String {
        output(self.parts(&reply.content), finish_reason(reply.stop_reason))
    }

    /// For the last words of a run.
    pub fn answer(&self, text: &str, stop_reason: StopReason) -> String {
        output(vec![self.text_part("text", text)], finish_reason(stop_reason))
    }

    /// Arguments that are too long even with each text cut become one text.
    pub fn arguments(&self, arguments: &Object) -> Value {
        let mut arguments = Value::Object(arguments.clone());
        let mut pending = vec![&mut arguments];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = self.text(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        // A secret may also be a key, or be known only by the key that it follows.
        let whole = arguments.to_string();
        if whole.len() > MAX_LIST_BYTES || self.0.is_in(&whole) {
            return self.text(&whole).into();
        }
        arguments
    }

    fn message(&self, message: &Message) -> Option<Value> {
        let (role, parts) = match message {
            Message::User(user) => ("user", self.parts(&user.content)),
            Message::Custom(note) => ("user", self.parts(&note.content)),
            Message::BranchSummary(summary) | Message::CompactionSummary(summary) => {
                ("user", vec![self.text_part("text", &summary.summary)])
            }
            Message::BashExecution(shell) if shell.exclude_from_context != Some(true) => {
                let text = format!("$ {}\n{}", shell.command, shell.output);
                ("user", vec![self.text_part("text", &text)])
            }
            Message::Assistant(reply) if !reply.failed() => {
                ("assistant", self.parts(&reply.content))
            }
            Message::ToolResult(result) => {
                let part = json!({
                    "type": "tool_call_response",
                    "id": result.tool_call_id,
                    "response": self.text(&result.content.text()),
                });
                ("tool", vec![part])
            }
            Message::System(_)
            | Message::BashExecution(_)
            | Message::Assistant(_)
            | Message::Other(_) => return None,
        };
        Some(json!({ "role": role, "parts": parts }))
    }

    fn parts(&self, content: &Content) -> Vec<Value> {
        match content {
            Content::Plain(text) => vec![self.text_part("text", text)],
            Content::Blocks(blocks) => bounded(blocks.iter().filter_map(|block| self.part(block))),
        }
    }

    /// Masking cannot look into an image, so none is exported.
    fn part(&self, block: &Block) -> Option<Value> {
        match block {
            Block::Text { text, .. } => Some(self.text_part("text", text)),
            Block::Thinking { thinking, .. } => Some(self.text_part("reasoning", thinking)),
            Block::Image(_) => Some(self.text_part("text", "[an image]")),
            Block::ToolCall(call) => Some(json!({
                "type": "tool_call",
                "id": call.id,
                "name": self.text(&call.name),
                "arguments": self.arguments(&call.arguments),
            })),
            Block::Other(_) => None,
        }
    }

    fn text_part(&self, kind: &str, text: &str) -> Value {
        json!({ "type": kind, "content": self.text(text) })
    }
}

pub fn finish_reason(stop_reason: StopReason) -> &'static str {
    match stop_reason {
        StopReason::Stop | StopReason::Deferred => "stop",
        StopReason::Length => "length",
        StopReason::ToolUse => "tool_call",
        StopReason::Error | StopReason::Aborted => "error",
    }
}

fn output(parts: Vec<Value>, finish_reason: &str) -> String {
    json!([{ "role": "assistant", "parts": parts, "finish_reason": finish_reason }]).to_string()
}

fn bounded(items: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut kept = Vec::new();
    let mut bytes = 0;
    for item in items {
        bytes += item.to_string().len();
        kept.push(item);
        if bytes > MAX_LIST_BYTES {
            break;
        }
    }
    kept
}
