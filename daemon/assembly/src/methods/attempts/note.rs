//! Until the attempts end, the prompt is only in their own sessions. A note is what a crash leaves of it
//! in the session that it was sent to. Otherwise that note stays behind on a branch of its own.

use agentd_protocol::{Block, Content, EntryBody, Error, Message, PromptParams};
use agentd_runtime::Handle;
use agentd_session::Log;

use super::branches::NOTE_TYPE;
use crate::{agent::apart::ProjectCopy, scope::SessionScope};

pub(super) struct PromptNote(EntryBody);

pub(super) struct StoredNote {
    note: PromptNote,
    pub id: String,
    /// The session as it stood just before.
    before: Log,
}

impl PromptNote {
    /// It searches the project for secrets, so it belongs on a blocking thread.
    pub fn of(prompt: &PromptParams, scope: &SessionScope) -> Result<Self, Error> {
        let mut text = format!(
            "Attempts at this request began. If no result follows, they were cut short.\n\n{}",
            prompt.joined()
        );
        scope.secrets(None)?.mask(&mut text);
        let mut blocks = vec![Block::text(text)];
        blocks.extend(prompt.images.iter().cloned().map(Block::Image));
        Ok(Self(EntryBody::CustomMessage {
            custom_type: NOTE_TYPE.into(),
            content: Content::Blocks(blocks),
            display: true,
            details: None,
        }))
    }

    /// Returns once it would survive a power cut.
    pub async fn store(self, session: &Handle) -> Result<StoredNote, Error> {
        session.save().await?;
        let (before, _) = session.log_and_options().await?;
        let id = session.append_one(self.0.clone()).await?;
        session.sync().await?;
        Ok(StoredNote { note: self, id, before })
    }
}

impl StoredNote {
    /// The conversation that the attempts go on from, in which no model sees the note.
    pub async fn into_start(self, session: &Handle) -> Result<Log, Error> {
        let (log, _) = session.log_and_options().await?;
        if log.leaf() == Some(self.id.as_str()) {
            return Ok(self.before);
        }
        // What has been stored since, as by an extension that starts, has to stay on the active branch.
        let hiding = EntryBody::ContextEdit { target_id: self.id, replacement: None };
        session.append_one(hiding).await?;
        Ok(self.note.store(session).await?.before)
    }
}

/// Follows the prompt's note, so that after a crash the session says where the work is.
pub(super) async fn store_places(session: &Handle, copies: &[ProjectCopy]) -> Result<(), Error> {
    let names = Vec::from_iter(copies.iter().map(|copy| copy.worktree.branch()));
    let text = format!("The attempts work on the branches {}.", names.join(", "));
    session.append_one(agentd_harness::message(NOTE_TYPE, text)).await?;
    session.sync().await
}

/// Keeps the notes from the `first` on out of later requests, once the user knows that no attempt was made.
pub(super) async fn hide_from(session: &Handle, first: &str) -> Result<(), Error> {
    let (mut log, _) = session.log_and_options().await?;
    for placed in &log.context()?.messages {
        let is_note =
            matches!(&*placed.message, Message::Custom(it) if it.custom_type == NOTE_TYPE);
        if is_note && log.number_of(&placed.entry_id) >= log.number_of(first) {
            let target_id = placed.entry_id.to_string();
            session.append_one(EntryBody::ContextEdit { target_id, replacement: None }).await?;
        }
    }
    Ok(())
}
