//! The protocol's values in words, as both the daemon's slash commands and the frontends give them.
//! Whoever prints them makes them safe for a terminal.

mod calls;
mod receipt;

pub use self::{
    calls::call_heading,
    receipt::{ReceiptLine, changed_test, receipt, receipt_notice},
};
use crate::{
    Changes, Checklist, Checkpoint, ItemStatus, Restored, Stats, Usage,
    text::{counted, one_name},
};

pub const PATCH_IS_CUT: &str = "the patch is too long, and leaves files out";
/// How many paths of each kind are named.
const LISTED: usize = 100;

pub fn usage_line(usage: &Usage) -> String {
    let cached = usage.cache_read as f64 * 100.0 / usage.prompt().max(1) as f64;
    let cost = if usage.cost.unknown {
        "cost unknown".into()
    } else {
        format!("${:.4}", usage.cost.total)
    };
    format!("{} tokens in ({cached:.0}% cached), {} out · {cost}", usage.prompt(), usage.output)
}

pub fn stats(stats: &Stats) -> String {
    let Stats { session_id, user_messages, assistant_messages, tool_calls, compactions, .. } =
        stats;
    let tokens = stats.context_tokens;
    let share = match stats.context_window {
        Some(window) => format!(" of {window} ({}%)", tokens.saturating_mul(100) / window),
        None => String::new(),
    };
    format!(
        "session   {session_id}\n\
         messages  {user_messages} prompts · {assistant_messages} replies · {tool_calls} tool calls · {compactions} compactions\n\
         usage     {}\n\
         context   {tokens}{share} tokens",
        usage_line(&stats.usage)
    )
}

/// A line for each item.
pub fn checklist(list: &Checklist) -> Vec<String> {
    let mark = |status| match status {
        ItemStatus::Pending => ' ',
        ItemStatus::InProgress => '>',
        ItemStatus::Completed => 'x',
    };
    list.items
        .iter()
        .map(|item| format!("[{}] {}", mark(item.status), one_name(&item.text)))
        .collect()
}

/// What a reader of the patch has to know beside it.
pub fn remarks_on(changes: &Changes, is_of_last_run: bool) -> Vec<String> {
    let mut remarks = Vec::new();
    if changes.missing_steps > 0 {
        remarks.push(format!(
            "left out: {}, made elsewhere or older than checkpoints.keepDays or keepCount",
            counted(changes.missing_steps, "step")
        ));
    } else if changes.files.is_empty() && is_of_last_run {
        remarks.push("the last run changed no files".into());
    } else if changes.files.is_empty() {
        remarks.push("the session has changed no files".into());
    }
    if !changes.unproven.is_empty() {
        let paths: Vec<_> = changes.unproven.iter().map(|file| file.path.clone()).collect();
        let lines = listed("changed", &paths).join("\n");
        remarks.push(format!("left out, as someone else may have made these changes:\n{lines}"));
    }
    if changes.truncated {
        remarks.push(PATCH_IS_CUT.into());
    }
    remarks
}

/// What a move has done to the files.
pub fn files_of_move(restored: Option<&Restored>) -> String {
    match restored {
        Some(restored) => restoration(restored),
        None => "the files were left as they are".into(),
    }
}

pub fn restoration(restored: &Restored) -> String {
    let Restored { checkpoint, saved_as, written, deleted, skipped, unchanged, forced } = restored;
    let mut lines =
        vec![format!("{} written, {} deleted", counted(written.len(), "file"), deleted.len())];
    for (verb, paths) in [
        ("written", written),
        ("deleted", deleted),
        ("left alone", skipped),
        ("nothing to change here", unchanged),
        ("forced over someone else's change", forced),
    ] {
        lines.extend(listed(verb, paths));
    }
    if !checkpoint.exact {
        lines.push(stand_in(checkpoint));
    }
    if !written.is_empty() || !deleted.is_empty() {
        lines.push(format!(
            "what was there is saved as entry {saved_as}; `agentctl session recover` brings it back"
        ));
    }
    lines.join("\n")
}

fn listed(verb: &str, paths: &[String]) -> Vec<String> {
    let mut lines: Vec<_> =
        paths.iter().take(LISTED).map(|path| format!("  {verb}  {}", one_name(path))).collect();
    if paths.len() > LISTED {
        lines.push(format!("  and {} more; --json lists all", paths.len() - LISTED));
    }
    lines
}

pub fn stand_in(Checkpoint { entry_id, .. }: &Checkpoint) -> String {
    format!(
        "entry {entry_id} is within a run that was saved only as a whole, so the files are as before that run"
    )
}
