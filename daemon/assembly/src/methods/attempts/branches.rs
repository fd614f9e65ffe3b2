//! An attempt that has ended, and its conversation as a branch for the session that it was made for.

use std::{path::Path, sync::Arc};

use agentd_harness::ledger::{Record, changed_files, grafted};
use agentd_protocol::*;
use agentd_session::Log;
use agentd_workspace::Change;
use serde::{Deserialize, Serialize};

use crate::{
    methods::{creating::PRIVATE_TYPES, review::is_hidden},
    scope::SessionScope,
};

/// The type of the messages that tell the model where an attempt works.
pub(super) const NOTE_TYPE: &str = "agentd.attempt";

/// Follows the point from which the attempts' branches begin.
#[derive(Serialize, Deserialize)]
pub(super) struct AttemptsRecord {
    pub attempts: Vec<Attempt>,
}

impl Record for AttemptsRecord {
    const TYPE: &str = "agentd.attempts";
}

pub(super) struct Finished {
    pub number: usize,
    pub model: String,
    pub end: RunEnd,
    /// Those within the project.
    pub changes: Vec<Change>,
    /// With no secret in it.
    pub patch: String,
    pub entries: Vec<Entry>,
    /// Where its files are that the ledger could not save.
    pub leftovers: String,
    session_id: String,
    tip: Option<String>,
}

impl Finished {
    /// `log` is the attempt's, and `folder` the root of its copy. `parent` and `scope` are the session's.
    pub fn of(
        number: usize,
        model: String,
        end: RunEnd,
        log: &Log,
        parent: &Log,
        folder: &Path,
        scope: &SessionScope,
    ) -> Result<Self, Error> {
        let history = scope.history(log)?;
        let root = &history.ledger.project().root;
        let mut entries = Vec::new();
        let mut start = 0;
        for entry in log.ancestry(log.leaf()) {
            let entry = entry?;
            if is_note(&entry) || parent.number_of(&entry.id).is_some() {
                start = log.number_of(&entry.id).unwrap_or_default();
                break;
            }
            if !PRIVATE_TYPES.iter().any(|private| entry.custom_data(private).is_some()) {
                entries.extend(without_cost(grafted(entry, folder, root)));
            }
        }
        entries.reverse();
        if let Some(last) = entries.last() {
            let note = format!(
                "That work was done in a copy of the project, which is gone. Its changes are in {}, where you work from now on.",
                root.display()
            );
            entries.push(Entry {
                id: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0),
                parent_id: None,
                timestamp: last.timestamp.clone(),
                body: hidden(agentd_harness::message(NOTE_TYPE, note)),
            });
        }
        let mut changes = history.in_effect_since(log, start)?.changes;
        changes.retain(|change| change.path.is_relative());
        let secret = history.secrets(&changes, is_hidden(scope));
        let proven = changes.iter().filter(|change| !change.is_unproven).cloned().collect();
        let mut patch = history.ledger.patch(&history.ledger.sum(proven)?, &secret)?.text;
        scope.secrets(None)?.mask(&mut patch);
        let tip = entries.last().map(|entry| entry.id.clone());
        Ok(Self {
            number,
            model,
            end,
            changes,
            patch,
            entries,
            leftovers: String::new(),
            session_id: log.header().id.clone(),
            tip,
        })
    }

    pub fn summary(&self) -> Attempt {
        Attempt {
            session_id: self.session_id.clone(),
            model: self.model.clone(),
            outcome: self.end.outcome,
            verified: self.end.verified,
            error: self.end.error.clone(),
            entry_id: self.tip.clone(),
            file_count: self.file_count(),
            applied: false,
        }
    }

    /// What follows "attempt N".
    pub fn standing(&self) -> String {
        match &self.end.error {
            Some(error) => format!("has ended: {}", error.lines().next().unwrap_or_default()),
            None if self.end.verified => "has passed the check".into(),
            None if self.file_count() == 0 => "has changed no files".into(),
            None => "has finished, and is not verified".into(),
        }
    }

    fn file_count(&self) -> usize {
        changed_files(self.changes.iter().filter(|it| !it.is_unproven).cloned().collect()).len()
    }
}

fn is_note(entry: &Entry) -> bool {
    matches!(&entry.body, EntryBody::CustomMessage { custom_type, .. } if custom_type == NOTE_TYPE)
}

fn hidden(mut message: EntryBody) -> EntryBody {
    if let EntryBody::CustomMessage { display, .. } = &mut message {
        *display = false;
    }
    message
}

/// The session has recorded what an attempt spent while it ran, so the branch must not count it again.
fn without_cost(mut entry: Entry) -> Option<Entry> {
    match &mut entry.body {
        EntryBody::Usage { .. } | EntryBody::SessionInfo { .. } => return None,
        EntryBody::Message { message } => match Arc::make_mut(message) {
            Message::Assistant(reply) => reply.usage = Usage::default(),
            Message::ToolResult(result) => _ = result.other.shift_remove("usage"),
            _ => {}
        },
        EntryBody::Compaction { summarised, .. } => summarised.usage = None,
        _ => {}
    }
    Some(entry)
}
