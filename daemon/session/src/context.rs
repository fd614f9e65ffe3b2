//! From the active branch to the messages that the model is given, by Pi's rules.

use std::{collections::HashMap, sync::Arc};

use agentd_protocol::{
    Content, CustomMessage, Entry, EntryBody, Message, Object, Replacement, Summary, ThinkingLevel,
    ToolCall, json::to_value,
};
use serde_json::Value;

use crate::{
    Error, Log, SystemState,
    index::{Kind, Slot},
};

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

    pub fn last_reply_was_cut_off(&self) -> bool {
        let last_reply = self.messages.iter().rev().find_map(|placed| match &*placed.message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        last_reply.is_some_and(|reply| reply.stop_reason == agentd_protocol::StopReason::Length)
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

    /// Decodes only the entries that the last compaction left in view.
    pub(crate) fn rebuild(log: &Log) -> Result<Self, Error> {
        let mut path: Vec<Slot> = log.index.ancestry(log.index.leaf).collect();
        path.reverse();
        let (selected, later) = select(log, &path)?;
        let edits: HashMap<&str, &Option<Replacement>> = (selected.iter())
            .filter_map(|entry| match &entry.body {
                EntryBody::ContextEdit { target_id, replacement } => {
                    Some((&**target_id, replacement))
                }
                _ => None,
            })
            .collect();

        let mut context = Self::default();
        let first_later = selected.len() - later;
        for (at, entry) in selected.iter().enumerate() {
            for message in messages_of(entry) {
                match edits.get(&*entry.id) {
                    None => context.push(entry, message),
                    Some(Some(edit)) => context.push(entry, replaced(message, &edit.content)),
                    Some(None) => {}
                }
            }
            if at < first_later || matches!(entry.body, EntryBody::ContextEdit { .. }) {
                context.fresh_from = context.messages.len();
            }
        }
        context.compaction = selected.first().filter(|_| first_later > 0).cloned().map(Arc::new);
        for kinds in [
            &[Kind::ThinkingChange][..],
            &[Kind::ModelChange],
            &[Kind::ModelChange, Kind::Assistant],
        ] {
            if let Some(&slot) = path.iter().rfind(|&&s| kinds.contains(&log.index.node(s).kind)) {
                context.note_settings(&log.entry(slot)?);
            }
        }
        Ok(context)
    }

    /// Takes in a new leaf. False if that changes earlier messages, which needs a rebuild.
    pub(crate) fn extend(&mut self, entry: &Entry) -> bool {
        if matches!(entry.body, EntryBody::Compaction { .. } | EntryBody::ContextEdit { .. }) {
            return false;
        }
        messages_of(entry).into_iter().for_each(|message| self.push(entry, message));
        self.note_settings(entry);
        true
    }

    fn push(&mut self, entry: &Entry, message: Arc<Message>) {
        self.messages.push(Placed { entry_id: entry.id.as_str().into(), message });
    }

    fn note_settings(&mut self, entry: &Entry) {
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

impl Log {
    /// The context's messages with every member as it is stored, but for edited content.
    pub fn stored_context(&mut self) -> Result<Vec<Value>, Error> {
        let mut messages = Vec::new();
        for Placed { entry_id, message } in &self.context()?.messages {
            let mut decoded = to_value(message);
            let mut stored = self.json(self.slot(entry_id)?)?;
            if let (true, Some(stored)) =
                (stored["type"] == "message", stored["message"].as_object_mut())
            {
                if let Some(content) = decoded.get_mut("content").map(Value::take) {
                    stored.insert(
                        "content".into(),
                        if content.is_null() { "".into() } else { content },
                    );
                }
                decoded = std::mem::take(stored).into();
            }
            messages.push(decoded);
        }
        Ok(messages)
    }
}

/// The last compaction, then what it kept, then what follows it. With none, the whole path.
/// Also returns how many entries follow it.
fn select(log: &Log, path: &[Slot]) -> Result<(Vec<Entry>, usize), Error> {
    let kind = |slot: Slot| log.index.node(slot).kind;
    let (mut selected, mut kept, mut later) = (Vec::new(), &path[..0], path);
    if let Some(at) = path.iter().rposition(|&slot| kind(slot) == Kind::Compaction) {
        let compaction = log.entry(path[at])?;
        if let EntryBody::Compaction { first_kept_entry_id, .. } = &compaction.body {
            let first = log.index.find(first_kept_entry_id);
            kept = &path[path[..at].iter().position(|&s| Some(s) == first).unwrap_or(at)..at];
        }
        selected.push(compaction);
        later = &path[at + 1..];
    }
    let kept = kept.iter().filter(|&&slot| !matches!(kind(slot), Kind::System | Kind::Compaction));
    let later = later.iter().filter(|&&slot| kind(slot) != Kind::Custom);
    for &slot in kept.chain(later.clone()) {
        selected.push(log.entry(slot)?);
    }
    Ok((selected, later.count()))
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

fn replaced(mut message: Arc<Message>, content: &Content) -> Arc<Message> {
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
