//! Tells a request that was too long for the model from every other failure.

use agentd_protocol::text::wildcard;

use crate::{Failure, Model, Remedy};

/// Providers' wording, one pattern to a line. `*` stands for any text.
const PATTERNS: &str = include_str!("overflow.txt");

impl Failure {
    /// A rate limit is never an overflow, though it may speak of tokens too.
    pub fn is_overflow(&self, model: &Model, more_patterns: &[String]) -> bool {
        let is_said = |pattern: &str| {
            !pattern.trim_matches('*').is_empty()
                && wildcard(&format!("*{}*", pattern.to_lowercase()), &self.said)
        };
        match self.status {
            Some(429) => false,
            _ if self.remedy == Remedy::Exhausted => false,
            Some(413) => true,
            Some(400) if self.said.is_empty() => model.traits.compat.empty_error_is_overflow,
            _ => PATTERNS.lines().chain(more_patterns.iter().map(String::as_str)).any(is_said),
        }
    }
}
