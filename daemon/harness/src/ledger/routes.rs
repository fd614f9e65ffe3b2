//! Where an undo or a redo leads in the conversation. Touches no file.

use agentd_agent::Log;
use agentd_protocol::{Entry, EntryBody, Error, ErrorKind, Message, Moment, RestoreKind};

use super::records::{CheckpointRecord, MoveRecord, Record, RestoreRecord, RunRecord, StepRecord};

pub enum Route {
    /// To just before this entry, taking back the steps since.
    Before(Box<Entry>),
    /// Back to the leaf that a move left. With `files`, that is the entry of its restore.
    Back { to: Option<String>, files: bool },
}

/// Earlier undos are passed over, so that each goes one step further back.
pub fn undo(log: &Log) -> Result<Route, Error> {
    let mut has_undone = false;
    let mut is_in_run = false;
    let mut is_in_revert = false;
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        if let Some(MoveRecord { kind, from, files, .. }) = MoveRecord::of(&entry) {
            if kind != RestoreKind::Undo {
                return Ok(Route::Back { to: from, files });
            }
            has_undone = true;
        } else if let Some(RestoreRecord { kind, .. }) = RestoreRecord::of(&entry) {
            if is_in_revert {
                return Ok(Route::Before(entry.into()));
            }
            // Nothing follows it, so it broke off and the files are a mixture.
            if !has_undone && !is_in_run && kind != RestoreKind::Recover {
                return Ok(Route::Back { to: Some(entry.id), files: true });
            }
        } else if StepRecord::of(&entry).is_some_and(|step| step.reverts.is_some()) {
            is_in_revert = true;
        } else if matches!(entry.body, EntryBody::Compaction { .. }) && !is_in_run {
            return Ok(Route::Before(entry.into()));
        } else if let Some(Message::User(_) | Message::Assistant(_)) = entry.message() {
            is_in_run = true;
            if let Some(Message::User(_)) = entry.message() {
                break;
            }
        }
    }
    let prompt = last_prompt(log)?;
    prompt.map(|prompt| Route::Before(prompt.into())).ok_or_else(|| nothing("undo"))
}

pub fn redo(log: &Log) -> Result<Route, Error> {
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        match MoveRecord::of(&entry) {
            Some(MoveRecord { kind: RestoreKind::Undo, from, files, .. }) => {
                return Ok(Route::Back { to: from, files });
            }
            Some(MoveRecord { kind: RestoreKind::Goto, .. }) => break,
            _ if matches!(entry.message(), Some(Message::User(_))) => break,
            _ => {}
        }
    }
    Err(nothing("redo; `session tree` shows every branch"))
}

/// Fails if an undo or a redo may no longer do what it would have when that entry was the leaf.
pub fn ensure_still_at(log: &Log, leaf_id: &str) -> Result<(), Error> {
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        if entry.id == leaf_id {
            return Ok(());
        }
        let counts = matches!(entry.message(), Some(Message::User(_) | Message::Assistant(_)))
            || matches!(entry.body, EntryBody::Compaction { .. })
            || MoveRecord::of(&entry).is_some()
            || RestoreRecord::of(&entry).is_some()
            || StepRecord::of(&entry).is_some();
        if counts {
            break;
        }
    }
    let problem = "nothing was changed, as the session has gone on since; look at it again first";
    Err(Error::new(ErrorKind::Failed, problem))
}

/// The prompt that began the last run. Steering belongs to the run that it steered.
pub(super) fn last_prompt(log: &Log) -> Result<Option<Entry>, Error> {
    let mut is_between_checkpoints = false;
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        if let Some(RunRecord { prompt_id }) = RunRecord::of(&entry)
            && let Ok(prompt) = log.find(&prompt_id)
        {
            return Ok(Some(prompt));
        }
        if let Some(checkpoint) = CheckpointRecord::of(&entry) {
            is_between_checkpoints = checkpoint.moment == Moment::AfterRun;
        }
        if !is_between_checkpoints && matches!(entry.message(), Some(Message::User(_))) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

fn nothing(to_do: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is nothing to {to_do}"))
}
