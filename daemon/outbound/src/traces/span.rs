//! A span, and the ids that place it in a trace. It knows no encoding.

use std::time::SystemTime;

use agentd_protocol::Usage;

pub type TraceId = [u8; 16];
pub type SpanId = [u8; 8];

pub struct Span {
    pub trace_id: TraceId,
    pub id: SpanId,
    pub parent: Option<SpanId>,
    pub name: String,
    pub kind: Kind,
    pub start: SystemTime,
    pub end: SystemTime,
    pub attributes: Vec<(&'static str, Attribute)>,
    /// It has failed. The text is empty unless content is captured.
    pub error: Option<String>,
}

/// With OTLP's numbers.
#[derive(Clone, Copy)]
pub enum Kind {
    Internal = 1,
    Client = 3,
}

pub enum Attribute {
    Text(String),
    Texts(Vec<String>),
    Count(u64),
    Number(f64),
    Flag(bool),
}

impl Span {
    /// It starts now, and has the conventions' name for that operation on `target`.
    pub fn new(trace_id: TraceId, parent: Option<SpanId>, operation: &str, target: &str) -> Self {
        let now = SystemTime::now();
        Self {
            trace_id,
            id: hashed(uuid::Uuid::new_v4().as_bytes()),
            parent,
            name: format!("{operation} {target}"),
            kind: Kind::Internal,
            start: now,
            end: now,
            attributes: vec![("gen_ai.operation.name", Attribute::Text(operation.into()))],
            error: None,
        }
    }

    pub fn set(&mut self, key: &'static str, value: Attribute) {
        self.attributes.retain(|(known, _)| *known != key);
        self.attributes.push((key, value));
    }

    pub fn set_text(&mut self, key: &'static str, text: impl Into<String>) {
        self.set(key, Attribute::Text(text.into()));
    }

    /// By the conventions, input tokens include those of the cache.
    pub fn set_usage(&mut self, usage: &Usage) {
        if usage.total() == 0 {
            return;
        }
        self.set("gen_ai.usage.input_tokens", Attribute::Count(usage.prompt()));
        self.set("gen_ai.usage.output_tokens", Attribute::Count(usage.output));
        let parts = [
            ("gen_ai.usage.cache_read.input_tokens", usage.cache_read),
            ("gen_ai.usage.cache_creation.input_tokens", usage.cache_write),
            ("gen_ai.usage.reasoning.output_tokens", usage.reasoning.unwrap_or(0)),
        ];
        for (key, count) in parts {
            if count > 0 {
                self.set(key, Attribute::Count(count));
            }
        }
        if !usage.cost.unknown {
            self.set("agentd.cost", Attribute::Number(usage.cost.total));
        }
    }

    pub fn fail(&mut self, kind: impl Into<String>, description: Option<String>) {
        self.set_text("error.type", kind);
        self.error = Some(description.unwrap_or_default());
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        let size = |(key, value): &(&str, Attribute)| match value {
            Attribute::Text(text) => key.len() + text.len(),
            Attribute::Texts(_)
            | Attribute::Count(_)
            | Attribute::Number(_)
            | Attribute::Flag(_) => key.len(),
        };
        let error = self.error.as_ref().map_or(0, String::len);
        size_of::<Self>() + error + self.attributes.iter().map(size).sum::<usize>()
    }
}

/// An id that is the same whenever it is made from these bytes.
pub fn hashed<const LENGTH: usize>(bytes: &[u8]) -> [u8; LENGTH] {
    let mut id = [0; LENGTH];
    blake3::Hasher::new().update(bytes).finalize_xof().fill(&mut id);
    id
}
