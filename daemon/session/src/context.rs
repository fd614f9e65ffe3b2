//! The messages that the model is given, and what each kind of entry adds to them.

use std::sync::Arc;

use agentd_protocol::{
    Content, CustomMessage, Entry, EntryBody, Message, Object, Summary, ThinkingLevel, ToolCall,
};

use crate::SystemState;

#[derive(Clone, Default)]
pub struct Context {
    /// Failed replies are still here. The provider adapter leaves them out.
    pub messages: Vec<Placed>,
    /// The provider and id of the model last chosen or used.
    pub model: Option<(String, String)>,
    /// Those of the model last chosen.
    pub chosen: Option<(String, String)>,
    pub thinking: Option<ThinkingLevel>,
    /// The latest compaction, which the first messages come from.
    pub compaction: Option<Arc<Entry>>,
    /// The usage of replies before this one counted a context that has changed since.
    pub(crate) fresh_from: usize,
}

/// A message, and the entry that it comes from.
#[derive(Clone)]
pub struct Placed {
    pub entry_id: Arc<str>,
    pub message: Arc<Message>,
}

impl Context {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().map(|placed| &*placed.message)
    }

    /// The system prompt and the tools as last recorded.
    pub fn system(&self) -> SystemState {
        let mut state = SystemState::default();
        for message in self.iter() {
            if let Message::System(change) = message {
                state.apply(change);
            }
        }
        state
    }

    /// The calls of the last reply that have no result, as after a crash.
    pub fn unanswered_calls(&self) -> Vec<&ToolCall> {
        let mut answered = Vec::new();
        for message in self.iter().rev() {
            match message {
                Message::ToolResult(result) => answered.push(&result.tool_call_id),
                Message::System(_) => {}
                Message::Assistant(reply) if !reply.failed() => {
                    let calls = reply.content.tool_calls();
                    return calls.filter(|call| !answered.contains(&&call.id)).collect();
                }
                _ => break,
            }
        }
        Vec::new()
    }

    /// Takes in a new leaf. False if that changes earlier messages, which needs a rebuild.
    pub(crate) fn extend(&mut self, entry: &Entry) -> bool {
        if matches!(entry.body, EntryBody::Compaction { .. } | EntryBody::ContextEdit { .. }) {
            return false;
        }
        for message in messages_of(entry) {
            self.push(entry, message);
        }
        self.note_settings(entry);
        true
    }

    pub(crate) fn push(&mut self, entry: &Entry, message: Arc<Message>) {
        self.messages.push(Placed { entry_id: entry.id.as_str().into(), message });
    }

    pub(crate) fn note_settings(&mut self, entry: &Entry) {
        match (&entry.body, entry.message()) {
            (EntryBody::ThinkingLevelChange { thinking_level }, _) => {
                self.thinking = Some(*thinking_level);
            }
            (EntryBody::ModelChange { provider, model_id }, _) => {
                self.model = Some((provider.clone(), model_id.clone()));
                self.chosen.clone_from(&self.model);
            }
            (_, Some(Message::Assistant(reply))) => {
                self.model = Some((reply.provider.clone(), reply.model.clone()));
            }
            _ => {}
        }
    }
}

/// What an entry gives the model.
pub fn messages_of(entry: &Entry) -> Vec<Arc<Message>> {
    let timestamp = || {
        let parsed = entry.timestamp.parse::<jiff::Timestamp>();
        parsed.map_or(0, |time| time.as_millisecond().max(0) as u64)
    };
    let summarise = |text: &String| Summary {
        summary: text.clone(),
        timestamp: timestamp(),
        ..Summary::default()
    };
    match &entry.body {
        EntryBody::Message { message } => vec![message.clone()],
        EntryBody::Compaction { summary, tokens_before, system_message, .. } => {
            let summary = Summary { tokens_before: Some(*tokens_before), ..summarise(summary) };
            let summary = Arc::new(Message::CompactionSummary(summary));
            system_message.iter().cloned().chain([summary]).collect()
        }
        EntryBody::BranchSummary { from_id, summary, .. } if !summary.is_empty() => {
            let summary = Summary { from_id: Some(from_id.clone()), ..summarise(summary) };
            vec![Arc::new(Message::BranchSummary(summary))]
        }
        EntryBody::CustomMessage { custom_type, content, display, details } => {
            vec![Arc::new(Message::Custom(CustomMessage {
                custom_type: custom_type.clone(),
                content: content.clone(),
                display: *display,
                details: details.clone(),
                timestamp: timestamp(),
                other: Object::new(),
            }))]
        }
        EntryBody::BranchSummary { .. }
        | EntryBody::ModelChange { .. }
        | EntryBody::ThinkingLevelChange { .. }
        | EntryBody::ContextEdit { .. }
        | EntryBody::Custom { .. }
        | EntryBody::Label { .. }
        | EntryBody::SessionInfo { .. }
        | EntryBody::Usage { .. }
        | EntryBody::Other(_) => Vec::new(),
    }
}

pub(crate) fn replaced(mut message: Arc<Message>, content: &Content) -> Arc<Message> {
    let as_blocks = || match content {
        Content::Plain(text) => text.clone().into(),
        Content::Blocks(_) => content.clone(),
    };
    match Arc::make_mut(&mut message) {
        Message::User(user) => user.content = content.clone(),
        Message::Custom(custom) => custom.content = content.clone(),
        Message::Assistant(reply) => reply.content = as_blocks(),
        Message::ToolResult(result) => result.content = as_blocks(),
        _ => {}
    }
    message
}
