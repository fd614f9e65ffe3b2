//! From the active branch to the messages that the model is given, by Pi's rules.

use std::{collections::HashMap, sync::Arc};

use agentd_protocol::{Entry, EntryBody, Replacement, json::to_value};
use serde_json::Value;

use crate::{
    Error, Log,
    context::{Context, Placed, messages_of, replaced},
    index::Slot,
    outline::Kind,
};

impl Log {
    /// Decodes only the entries that the last compaction left in view.
    pub(crate) fn build_context(&self) -> Result<Context, Error> {
        let mut path: Vec<Slot> = self.index.ancestry(self.index.leaf).collect();
        path.reverse();
        let (selected, later) = select(self, &path)?;
        let edits: HashMap<&str, &Option<Replacement>> = (selected.iter())
            .filter_map(|entry| match &entry.body {
                EntryBody::ContextEdit { target_id, replacement } => {
                    Some((&**target_id, replacement))
                }
                _ => None,
            })
            .collect();

        let mut context = Context::default();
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
        if first_later > 0 {
            context.compaction = selected.first().cloned().map(Arc::new);
        }
        for kinds in [
            &[Kind::ThinkingChange][..],
            &[Kind::ModelChange],
            &[Kind::ModelChange, Kind::Assistant],
        ] {
            if let Some(&slot) = path.iter().rfind(|&&s| kinds.contains(&self.index.node(s).kind)) {
                context.note_settings(&self.entry(slot)?);
            }
        }
        Ok(context)
    }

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
