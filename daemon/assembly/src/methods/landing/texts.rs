//! What a session's file gives its commit and its pull request to say.

use agentd_protocol::*;
use agentd_session::Log;
use agentd_worktrees::Worktree;

use crate::agent::worktrees::LandingRecord;

const SUBJECT_BYTES: usize = 72;

/// The first line of the first prompt since the last landing.
pub(super) fn usual_message(log: &Log, worktree: &Worktree) -> Result<String, Error> {
    let since = LandingRecord::latest(log)?;
    let mut first = None;
    for entry in log.ancestry(log.leaf()) {
        let entry = entry?;
        if first.is_some() && log.number_of(&entry.id).is_some_and(|number| number < since) {
            break;
        }
        if let Some(Message::User(prompt)) = entry.message() {
            first = Some(prompt.content.text().into_owned());
        }
    }
    let prompt = first.unwrap_or_default();
    // Attached files go ahead of what the user has typed.
    let typed = prompt.rsplit("</file>").next().unwrap_or_default();
    let line =
        typed.trim().lines().next().unwrap_or(worktree.name()).replace(char::is_control, " ");
    if line.len() <= SUBJECT_BYTES {
        return Ok(line);
    }
    let start = &line[..line.floor_char_boundary(SUBJECT_BYTES - 1)];
    Ok(format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)))
}

/// For the body of a pull request. It is a code block, so that no name in it is read as Markdown.
pub(super) fn receipt_for(log: &Log, landing: &Landing) -> Result<String, Error> {
    let mut receipt = Receipt::default();
    let since = LandingRecord::latest(log)?;
    let entries: Result<Vec<_>, _> = log.customs_on_branch(RECEIPT_ENTRY).collect();
    for entry in entries?.iter().rev().filter(|it| log.number_of(&it.id) > Some(since)) {
        let Some(of_run) = entry.receipt() else { continue };
        receipt.commands.extend(of_run.commands);
        receipt.command_count += of_run.command_count;
        receipt.changed_tests.extend(of_run.changed_tests);
    }
    receipt.files.clone_from(&landing.files);
    receipt.file_count = landing.files.len();
    match &landing.verification {
        Some(verification) => {
            receipt.checks.clone_from(&verification.checks);
            receipt.unchecked.clone_from(&verification.detail);
        }
        None => receipt.unchecked = Some("it was pushed with --no-verify".into()),
    }
    let lines = phrases::receipt(&receipt).into_iter().map(|line| format!("    {}\n", line.text));
    let commit = landing.commit.as_deref().unwrap_or_default();
    Ok(format!("Receipt for {commit:.10}:\n\n{}", lines.collect::<String>()))
}
