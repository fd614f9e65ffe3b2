//! A reply's deltas as Pi's `message_update`s, which also say where each block starts and ends.

use agentd_protocol::{json::to_value, *};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Streamed {
    blocks: Vec<Piece>,
    /// That of the last block, if it is text or thinking.
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Piece {
    Text,
    Thinking,
    Call(usize),
}

impl Streamed {
    /// `start` has what the block's opening says beside its place.
    pub fn add(&mut self, piece: Piece, start: Value, delta: String, out: &mut Vec<Value>) {
        let known = match piece {
            Piece::Call(_) => self.blocks.iter().position(|&block| block == piece),
            _ => self.blocks.len().checked_sub(1).filter(|&last| self.blocks[last] == piece),
        };
        let at = known.unwrap_or(self.blocks.len());
        if known.is_none() {
            self.pause(out);
            self.blocks.push(piece);
            out.push(update(piece, "start", at, start));
        }
        if !matches!(piece, Piece::Call(_)) {
            self.text.push_str(&delta);
        }
        if !delta.is_empty() {
            out.push(update(piece, "delta", at, json!({ "delta": delta })));
        }
    }

    pub fn finish(&mut self, reply: &AssistantMessage, out: &mut Vec<Value>) {
        self.pause(out);
        for (at, piece) in self.blocks.drain(..).enumerate() {
            let Piece::Call(index) = piece else { continue };
            let call = reply
                .content
                .tool_calls()
                .nth(index)
                .map(|call| to_value(&Block::ToolCall(call.clone())));
            out.extend(call.map(|call| update(piece, "end", at, json!({ "toolCall": call }))));
        }
    }

    /// Ends the text or the thinking that was being written, or else begins the message.
    fn pause(&mut self, out: &mut Vec<Value>) {
        match self.blocks.last() {
            Some(Piece::Call(_)) => {}
            Some(&piece) => out.push(update(
                piece,
                "end",
                self.blocks.len() - 1,
                json!({ "content": std::mem::take(&mut self.text) }),
            )),
            None => {
                let message = json!({ "role": "assistant", "content": [], "usage": no_usage(), "stopReason": "pending", "timestamp": now_ms() });
                out.push(json!({ "type": "message_start", "message": message }));
            }
        }
    }
}

fn update(piece: Piece, phase: &str, at: usize, fields: Value) -> Value {
    let kind = match piece {
        Piece::Text => "text",
        Piece::Thinking => "thinking",
        Piece::Call(_) => "toolcall",
    };
    let mut event = json!({ "type": format!("{kind}_{phase}"), "contentIndex": at });
    json::merge(&mut event, fields);
    json!({ "type": "message_update", "usage": no_usage(), "assistantMessageEvent": event })
}

/// It is known only at the reply's end.
fn no_usage() -> Usage {
    Usage { total_tokens: Some(0), ..Usage::default() }
}
