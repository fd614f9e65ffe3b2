//! Where to divide a context into the part that is summarised and the part that is kept.

use agentd_agent::Context;
use agentd_protocol::Message;
use agentd_session::{Placed, size};

/// The index of the first message to keep, unless nothing before it needs summarising.
pub(super) fn find(context: &Context, keep_tokens: u64, window: u64) -> Option<usize> {
    // Where the provider counts more than we estimate, as in Chinese, less text fills the budget.
    let estimate = context.estimate();
    let actual = context.size().total();
    let budget = (keep_tokens as f64 * (estimate as f64 / actual.max(1) as f64).min(1.0)) as u64;

    let messages = &context.messages;
    let mut kept = 0;
    let reached = messages.iter().rposition(|placed| {
        kept += if is_history(placed) { size::of_message(&placed.message) } else { 0 };
        kept >= budget
    })?;
    // One huge message must not be kept for ever, or no later prompt would fit beside it.
    let first = reached + usize::from(kept > window / 2);
    let later = (first..messages.len()).find(|&at| can_be_first(&messages[at]));
    let cut = later.or_else(|| messages.iter().rposition(can_be_first))?;
    is_useful(context, cut).then_some(cut)
}

/// The cut that a frontend asks for, if it is a valid one.
pub(super) fn at(context: &Context, entry_id: &str) -> Option<usize> {
    let cut = context.messages.iter().position(|placed| *placed.entry_id == *entry_id)?;
    (can_be_first(&context.messages[cut]) && is_useful(context, cut)).then_some(cut)
}

/// Whether the kept part begins in the middle of the work on one prompt.
pub(super) fn splits_a_run(kept: &[Placed]) -> bool {
    kept.first().is_some_and(|first| matches!(*first.message, Message::Assistant(_)))
}

/// Neither the system prompt, nor an earlier summary, nor what the model is not shown.
pub(super) fn is_history(placed: &Placed) -> bool {
    match &*placed.message {
        Message::System(_) | Message::CompactionSummary(_) | Message::Other(_) => false,
        Message::Assistant(reply) => !reply.failed(),
        Message::BashExecution(run) => run.exclude_from_context != Some(true),
        Message::User(_)
        | Message::ToolResult(_)
        | Message::Custom(_)
        | Message::BranchSummary(_) => true,
    }
}

/// A result stays with its call.
fn can_be_first(placed: &Placed) -> bool {
    is_history(placed) && !matches!(*placed.message, Message::ToolResult(_))
}

fn is_useful(context: &Context, cut: usize) -> bool {
    context.messages[..cut].iter().any(is_history)
}
