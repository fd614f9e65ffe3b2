//! Whose work a dialog or a message is, and which prompt's `onAsk` therefore answers for it.

use agentd_protocol::Policy;

#[derive(Clone)]
pub enum OnBehalfOf {
    /// The prompts that the run is working on.
    Run,
    /// A command beside the run, or a queued prompt that the `input` hooks are looking at.
    Prompt(String),
    /// A frontend's own doing, or an extension's that cannot be put down to any prompt.
    Itself,
}

/// For prompts that share one answer: one refusal holds for all, and approval needs them all.
pub fn shared(policies: &[Option<Policy>]) -> Option<Policy> {
    if policies.contains(&Some(Policy::Deny)) {
        return Some(Policy::Deny);
    }
    if policies.iter().all(|policy| *policy == Some(Policy::Allow)) {
        return Some(Policy::Allow);
    }
    None
}
