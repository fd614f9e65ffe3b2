//! `session/attempts`: the attempts that the active branch has had last, for setting side by side.

use agentd_harness::ledger::Record;
use agentd_protocol::*;
use agentd_session::Log;

use super::branches::AttemptsRecord;
use crate::{caller::Caller, methods::changes::is_secret, scope::SessionScope};

pub async fn show(caller: &Caller, selector: Selector) -> Result<Attempts, Error> {
    caller.with_log_and_scope(selector.session, |log, scope| latest(log, &scope)).await
}

/// The record and each attempt's end are on branches of their own, and the session is on one of them.
fn latest(log: &Log, scope: &SessionScope) -> Result<Attempts, Error> {
    let is_on_path = log.is_on_path_to(log.leaf());
    let is_active = |id: &String| log.number_of(id).is_some_and(&is_on_path);
    for entry in log.custom_entries(AttemptsRecord::TYPE)?.iter().rev() {
        let Some(AttemptsRecord { mut attempts }) = AttemptsRecord::of(entry) else { continue };
        for attempt in &mut attempts {
            attempt.applied = attempt.entry_id.as_ref().is_some_and(is_active);
        }
        if is_active(&entry.id) || attempts.iter().any(|attempt| attempt.applied) {
            return describe(attempts, &entry.id, log, scope);
        }
    }
    Ok(Attempts::default())
}

fn describe(
    attempts: Vec<Attempt>,
    start: &str,
    log: &Log,
    scope: &SessionScope,
) -> Result<Attempts, Error> {
    let history = scope.history(log)?;
    let secrets = scope.secrets(None)?;
    let mut all = Vec::new();
    for attempt in attempts {
        // A copy of the session has one branch only.
        let end = attempt.entry_id.as_deref().filter(|id| log.number_of(id).is_some());
        let mut patch = history.compare(log, start, end.or(Some(start)), is_secret(scope))?;
        secrets.mask(&mut patch.text);
        let text = last_reply(log, end)?;
        all.push(ReviewedAttempt { attempt, text, patch: patch.text, truncated: patch.is_cut });
    }
    Ok(Attempts { attempts: all })
}

fn last_reply(log: &Log, end: Option<&str>) -> Result<String, Error> {
    for entry in log.ancestry(end) {
        match entry?.message() {
            Some(Message::Assistant(reply)) => return Ok(reply.content.text().into()),
            Some(Message::User(_)) => break,
            _ => {}
        }
    }
    Ok(String::new())
}
