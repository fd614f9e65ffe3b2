//! Tells the model what it could only find out by spending turns, or not at all: its surroundings, a
//! subfolder's instructions, and what others have changed. After a compaction it tells them again.
//!
//! Each is a message of its own, as the system prompt holds no state. Frontends do not show them.

mod conflicts;
mod environment;
mod folder_instructions;

use std::sync::Arc;

use agentd_agent::{Carried, Effect, Hook, Run, Stop, Tool, Verdict};
use agentd_platform::blocking;
use agentd_protocol::{EntryBody, Error, Message, ToolCall};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::{
    conflicts::ConflictWatch, environment::Environment, folder_instructions::FolderInstructions,
};
use crate::{
    checklist,
    ledger::OthersChanges,
    note::{Note, as_note},
};

pub struct Briefing {
    environment: Option<Environment>,
    instructions: Arc<FolderInstructions>,
    others: Arc<OthersChanges>,
    conflicts: Option<Arc<ConflictWatch>>,
    /// It knows which files a command names.
    gate: Arc<dyn Hook>,
    state: Mutex<State>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    has_begun: bool,
    /// The time of the summary after which all has been told again.
    summary: Option<u64>,
}

impl Briefing {
    pub fn new(
        environment: Option<Environment>,
        instructions: FolderInstructions,
        others: OthersChanges,
        conflicts: Option<ConflictWatch>,
        gate: Arc<dyn Hook>,
    ) -> Self {
        let instructions = Arc::new(instructions);
        Self {
            environment,
            instructions,
            others: Arc::new(others),
            conflicts: conflicts.map(Arc::new),
            gate,
            state: Mutex::default(),
        }
    }

    /// What is to be stored ahead of the next request.
    async fn due(&self, run: &Run, messages: &[Arc<Message>]) -> Result<Vec<EntryBody>, Error> {
        let summary = messages.iter().take(2).find_map(|message| match &**message {
            Message::CompactionSummary(summary) => Some(summary.timestamp),
            _ => None,
        });
        let (is_first, is_compacted) = {
            let mut state = self.state.lock();
            let earlier = std::mem::replace(&mut *state, State { has_begun: true, summary });
            (!earlier.has_begun, earlier.summary != summary)
        };
        let told = messages.iter().filter_map(|message| as_note(message)?.details.clone());
        let told: Vec<_> = told.collect();
        let mut entries = Vec::new();
        if let Some(environment) = &self.environment
            && (is_first || is_compacted)
        {
            entries.extend(environment.note(run, &told).await?.map(Note::entry));
        }
        if let Some(conflicts) = &self.conflicts {
            entries.extend(conflicts.note(&told).await?.map(Note::entry));
        }
        let knows_files = messages.iter().any(
            |message| matches!(&**message, Message::ToolResult(result) if result.tool_name != "bash"),
        );
        if !knows_files && !is_compacted && !self.instructions.has_unread_folders() {
            return Ok(entries);
        }
        let has_checklist = messages.iter().any(|message| checklist::is_in(message));
        let log = run.host.log().await?;
        let instructions = self.instructions.clone();
        let others = self.others.clone();
        blocking(move || {
            if is_compacted {
                instructions.recall(&log)?;
                if !has_checklist {
                    entries.extend(checklist::reminder(&log, &told)?.map(Note::entry));
                }
            }
            entries.extend(instructions.entries(&told));
            if knows_files {
                entries.extend(others.note(&log, &told)?.map(Note::entry));
            }
            Ok(entries)
        })
        .await
    }
}

#[async_trait]
impl Hook for Briefing {
    async fn before_request(
        &self,
        run: &Run,
        messages: &mut Vec<Arc<Message>>,
    ) -> Result<(), Stop> {
        // No message may come between a paused reply and its rest.
        if !matches!(messages.last().map(Arc::as_ref), Some(Message::Assistant(_))) {
            let entries = self.due(run, messages).await?;
            let notes =
                entries.iter().filter(|it| matches!(it, EntryBody::CustomMessage { .. })).count();
            if !entries.is_empty() {
                run.host.append(entries).await?;
                let context = run.host.context().await?;
                let added = context.messages.iter().rev().take(notes).rev();
                messages.extend(added.map(|placed| placed.message.clone()));
            }
        }
        put_prompts_last(messages);
        Ok(())
    }

    async fn before_execute(&self, _: &Run, tool: &dyn Tool, call: &ToolCall) -> Verdict {
        let files = match tool.effect() {
            Effect::Runs | Effect::Starts => self.gate.reach(call).unwrap_or_default().files,
            Effect::Reads | Effect::Writes | Effect::Delegates | Effect::Asks => {
                tool.files(&call.arguments)
            }
        };
        self.instructions.touch(&files);
        Verdict::Allow
    }

    fn carry(&self, state: &mut Carried) {
        state.put("briefing", &*self.state.lock());
        state.put("folders", &*self.instructions.state.lock());
    }

    async fn resume(&self, _: &Run, state: &Carried) -> Result<(), Stop> {
        *self.state.lock() = state.get("briefing")?;
        *self.instructions.state.lock() = state.get("folders")?;
        Ok(())
    }
}

/// A note is stored after its prompt, so that undoing the prompt takes it along. The model reads it
/// first, so that the last thing that it reads is the request.
fn put_prompts_last(messages: &mut [Arc<Message>]) {
    let mut prompt = None;
    for at in 0..messages.len() {
        match (&*messages[at], prompt) {
            (Message::User(_), _) => prompt = Some(at),
            (Message::Assistant(_), _) => prompt = None,
            (message, Some(first)) if as_note(message).is_some() => {
                messages[first..=at].rotate_right(1);
                prompt = Some(first + 1);
            }
            _ => {}
        }
    }
}
