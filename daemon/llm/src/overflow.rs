//! Tells a request that was too long for the model from every other failure.

use agentd_protocol::text::wildcard;

use crate::{Failure, Model, Remedy};

/// Providers' wording, one pattern to a line. `*` stands for any text.
const PATTERNS: &str = include_str!("overflow.txt");

impl Failure {
    /// A rate limit is none, though it may speak of tokens too, unless one request alone is above it.
    pub fn is_overflow(&self, model: &Model, more_patterns: &[String]) -> bool {
        let is_said = |pattern: &str| {
            !pattern.trim_matches('*').is_empty()
                && wildcard(&format!("*{}*", pattern.to_lowercase()), &self.said)
        };
        let is_over_allowance =
            self.said.contains("request too large") && model.memory.allowance().window.is_some();
        match self.status {
            _ if is_over_allowance => true,
            Some(429) => false,
            _ if self.remedy == Remedy::Exhausted => false,
            Some(413) => true,
            Some(400) if self.said.is_empty() => model.traits.compat.empty_error_is_overflow,
            _ => PATTERNS.lines().chain(more_patterns.iter().map(String::as_str)).any(is_said),
        }
    }
}
