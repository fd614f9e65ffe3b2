//! A reply that arrives as a list of parts, each in pieces. Knows no wire format.

use agentd_protocol::{
    AssistantMessage, Block, Content, Event, Object, StopReason, ToolCall, Usage,
    json::repair_surrogates,
};

use crate::{Deltas, Failure};

/// The most calls in one reply.
pub(crate) const MAX_CALLS: usize = 128;
const MAX_PARTS: usize = 4096;
/// Starts the id of a call to which the provider gave none.
pub(crate) const MADE_UP_ID: &str = "call_local";

pub(crate) struct Draft<'a> {
    deltas: Deltas<'a>,
    pub parts: Vec<Part>,
    pub bytes: usize,
    pub usage: Usage,
    pub response_id: Option<String>,
    /// The provider's own word for why the reply ended.
    pub ending: Option<String>,
}

pub(crate) struct Part {
    pub kind: Kind,
    /// For a call, its arguments as JSON.
    pub text: String,
    pub signature: Option<String>,
}

#[derive(PartialEq)]
pub(crate) enum Kind {
    Text,
    Thinking,
    /// Thinking of which there is only the signature.
    Redacted,
    Call {
        id: String,
        name: String,
    },
    /// The provider's own business, such as a tool that it runs itself. `text` is its `input`.
    Opaque(Object),
}

impl<'a> Draft<'a> {
    pub fn new(deltas: Deltas<'a>) -> Self {
        let usage = Usage::default();
        Self { deltas, parts: Vec::new(), bytes: 0, usage, response_id: None, ending: None }
    }

    /// Returns the new part's place.
    pub fn open(&mut self, kind: Kind) -> Result<usize, Failure> {
        let at = self.parts.len();
        if at == MAX_PARTS {
            return Err(Failure::lasting(format!("the reply has over {MAX_PARTS} parts")));
        }
        if let Kind::Call { id, name } = &kind {
            let index = self.calls_before(at);
            if index == MAX_CALLS {
                return Err(too_many_calls());
            }
            (self.deltas)(Event::ToolCallDelta {
                index,
                call_id: id.clone(),
                name: name.clone(),
                text: String::new(),
            });
        }
        self.bytes += 1;
        self.parts.push(Part { kind, text: String::new(), signature: None });
        Ok(at)
    }

    pub fn extend(&mut self, at: usize, more: &str) {
        if more.is_empty() {
            return;
        }
        self.bytes += more.len();
        self.parts[at].text.push_str(more);
        let text = more.to_owned();
        (self.deltas)(match &self.parts[at].kind {
            Kind::Text => Event::TextDelta { text },
            Kind::Thinking => Event::ThinkingDelta { text },
            Kind::Call { id, name } => Event::ToolCallDelta {
                index: self.calls_before(at),
                call_id: id.clone(),
                name: name.clone(),
                text,
            },
            Kind::Redacted | Kind::Opaque(_) => return,
        });
    }

    /// Takes a part's final text from the provider. What it adds to the text so far is streamed.
    pub fn set_whole_text(&mut self, at: usize, whole: &str) {
        match whole.strip_prefix(&self.parts[at].text) {
            Some(rest) => self.extend(at, rest),
            None if whole.is_empty() => {}
            None => self.parts[at].text = whole.into(),
        }
    }

    pub fn sign(&mut self, at: usize, more: &str) {
        if !more.is_empty() {
            self.bytes += more.len();
            self.parts[at].signature.get_or_insert_default().push_str(more);
        }
    }

    /// For a reply that ended well. Calls count for more than the provider's label.
    pub fn finished(&self) -> StopReason {
        if self.calls_before(self.parts.len()) > 0 { StopReason::ToolUse } else { StopReason::Stop }
    }

    /// Signatures go where Pi keeps them.
    pub fn into_message(self) -> AssistantMessage {
        let mut blocks = Vec::new();
        let mut ids = Vec::new();
        for Part { kind, text, signature } in self.parts {
            let signed = |field: &str| {
                signature
                    .iter()
                    .map(|signature| (field.into(), signature.as_str().into()))
                    .collect()
            };
            blocks.push(match kind {
                Kind::Text | Kind::Thinking if text.is_empty() && signature.is_none() => continue,
                Kind::Text => Block::Text { text, other: signed("textSignature") },
                Kind::Thinking | Kind::Redacted => Block::Thinking {
                    thinking: text,
                    thinking_signature: signature,
                    other: Object::from_iter(
                        (kind == Kind::Redacted).then(|| ("redacted".into(), true.into())),
                    ),
                },
                Kind::Call { id, name } => Block::ToolCall(ToolCall {
                    other: signed("thoughtSignature"),
                    ..whole_call(id, name, text, &mut ids)
                }),
                Kind::Opaque(mut block) => {
                    block.extend(serde_json::from_str(&text).map(|input| ("input".into(), input)));
                    Block::Other(block)
                }
            });
        }
        AssistantMessage {
            content: Content::Blocks(blocks),
            usage: self.usage,
            response_id: self.response_id,
            raw_stop_reason: self.ending,
            ..AssistantMessage::default()
        }
    }

    fn calls_before(&self, at: usize) -> usize {
        self.parts[..at].iter().filter(|part| matches!(part.kind, Kind::Call { .. })).count()
    }
}

pub(crate) fn too_many_calls() -> Failure {
    Failure::lasting(format!("the reply has over {MAX_CALLS} tool calls"))
}

/// Gives the call an id that is not yet `taken`. Broken arguments are never repaired.
pub(crate) fn whole_call(
    mut id: String,
    name: String,
    arguments: String,
    taken: &mut Vec<String>,
) -> ToolCall {
    if id.is_empty() || taken.contains(&id) {
        id = format!("{MADE_UP_ID}{:024x}", uuid::Uuid::new_v4().as_u128() >> 32);
    }
    taken.push(id.clone());
    let parsed = match arguments.trim() {
        "" => Ok(None),
        json => serde_json::from_slice::<Option<Object>>(&repair_surrogates(json.as_bytes())),
    };
    ToolCall {
        id,
        // Strict servers refuse a history in which a call has no name.
        name: if name.is_empty() { "unnamed".into() } else { name },
        invalid_arguments: parsed.is_err().then_some(arguments),
        arguments: parsed.ok().flatten().unwrap_or_default(),
        other: Object::new(),
    }
}
