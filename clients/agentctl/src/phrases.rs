//! The protocol's values in a few words, for any command to print. It knows no terminal.

use agentd_cli::word;
use agentd_protocol::{
    CheckResult, Compacted, Outcome, RunEnd, Status, phrases::usage_line, text::counted,
};

/// How a session's last run ended, unless another is going on.
pub fn last_outcome(status: Status, outcome: Option<Outcome>) -> String {
    match outcome {
        Some(outcome) if status == Status::Idle => word(&outcome),
        _ => "-".into(),
    }
}

pub fn compaction_line(outcome: &Compacted) -> String {
    let (verb, draft) = match outcome {
        Compacted::Nothing => return "nothing to compact".into(),
        Compacted::Masked { results, tokens_before, tokens_after } => {
            return format!(
                "hid {}: {tokens_before} tokens to about {tokens_after}",
                counted(results, "old tool result")
            );
        }
        Compacted::Preview(draft) => ("would compact", draft),
        Compacted::Summarized(draft) => ("compacted", draft),
    };
    let doubts = (!draft.unverified.is_empty()).then(|| {
        format!("\nin the summary and not in its source: {}", draft.unverified.join(", "))
    });
    format!(
        "{verb} {} tokens to about {}{}",
        draft.tokens_before,
        draft.tokens_after,
        doubts.unwrap_or_default()
    )
}

pub fn summary(RunEnd { outcome, verified, turns, usage, denied, receipt, .. }: &RunEnd) -> String {
    let mut parts = vec![word(outcome), counted(turns, "turn")];
    if *outcome == Outcome::Done {
        let mut checks = receipt.iter().flat_map(|receipt| &receipt.checks);
        let standing = if *verified {
            "verified"
        } else if checks.any(|check| check.result == CheckResult::Passed) {
            "partly checked"
        } else {
            "not checked"
        };
        parts.push(standing.into());
    }
    if usage.total() > 0 {
        parts.push(usage_line(usage));
    }
    if !denied.is_empty() {
        parts.push(format!("{} denied", counted(denied.len(), "call")));
    }
    parts.join(" · ")
}
