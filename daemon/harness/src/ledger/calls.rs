//! A session's steps by the calls that made them.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

use agentd_protocol::{Entry, Error, Message, patch, subject_of, text::clip};
use agentd_session::Log;
use agentd_workspace::Change;

use super::history::{History, KnownStep};
use crate::gate::CHECK_CALL_ID;

const MAX_CALL_BYTES: usize = 200;

/// What one call has changed, with its subagents.
pub struct CallChanges {
    /// The call's result, or the step's own entry if no call of the model's made it.
    pub entry_id: String,
    pub description: String,
    pub changes: Vec<Change>,
}

impl History {
    /// The calls whose changes are in the files, in the order in which those were made.
    pub fn calls(&self, log: &Log) -> Result<Vec<CallChanges>, Error> {
        let mut by_step = HashMap::new();

        for entry in log.all_json() {
            let Ok(result) = serde_json::from_value::<Entry>(entry?) else { continue };
            if !matches!(result.message(), Some(Message::ToolResult(_))) {
                continue;
            }
            let steps = self.steps_of(log, &result)?;
            if !steps.is_empty() {
                let description = call_of(log, &result)?;
                for step in steps {
                    by_step.insert(step.id(), (result.id.clone(), description.clone()));
                }
            }
        }
        let mut calls = Vec::<CallChanges>::new();
        for step in &self.steps {
            let changes = self.still_known([step])?.changes;
            if changes.is_empty() {
                continue;
            }
            let (entry_id, description) =
                by_step.remove(step.id()).unwrap_or((step.entry_id.clone(), without_call(step)));
            match calls.iter_mut().find(|call| call.entry_id == entry_id) {
                Some(call) => call.changes.extend(changes),
                None => calls.push(CallChanges { entry_id, description, changes }),
            }
        }
        calls.sort_by_key(|call| call.changes[0].order);
        Ok(calls)
    }

    /// The files whose text the model wrote out, in a call that runs no command.
    pub fn written_by_tools(&self, log: &Log) -> Result<BTreeSet<PathBuf>, Error> {
        let mut calls = self.calls(log)?;
        calls.retain(|call| {
            matches!(call.description.split(' ').next(), Some("write" | "edit" | patch::TOOL))
        });
        Ok(calls.into_iter().flat_map(|call| call.changes).map(|change| change.path).collect())
    }

    /// The files that a check has made, and that no call has changed since.
    pub fn made_by_checks(&self) -> Result<BTreeSet<PathBuf>, Error> {
        let (of_checks, of_calls): (Vec<_>, Vec<_>) =
            self.steps.iter().partition(|it| is_check(it));
        let new = self.still_known(of_checks)?.changes.into_iter().filter(|it| it.before.is_none());
        let mut made: BTreeSet<_> = new.map(|change| change.path).collect();
        for change in self.still_known(of_calls)?.changes {
            made.remove(&change.path);
        }
        Ok(made)
    }
}

fn is_check(step: &KnownStep) -> bool {
    step.record.call_id.as_deref() == Some(CHECK_CALL_ID)
}

fn without_call(step: &KnownStep) -> String {
    let what = if step.record.reverts.is_some() {
        "a revert"
    } else if is_check(step) {
        "the project's check"
    } else {
        "a step with no result"
    };
    what.into()
}

fn call_of(log: &Log, result: &Entry) -> Result<String, Error> {
    let Some(Message::ToolResult(answer)) = result.message() else { return Ok(String::new()) };
    for earlier in log.ancestry(Some(&result.id)) {
        if let Some(Message::Assistant(reply)) = earlier?.message() {
            let call = reply.content.tool_calls().find(|call| call.id == answer.tool_call_id);
            let subject = call.and_then(|call| subject_of(&call.arguments)).unwrap_or_default();
            let line = format!("{} {}", answer.tool_name, clip(subject, MAX_CALL_BYTES));
            return Ok(line.trim_end().into());
        }
    }
    Ok(answer.tool_name.clone())
}
