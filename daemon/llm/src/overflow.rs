//! Tells a request that was too long for the model from every other failure.

use crate::{Failure, Model};

/// Providers' wording, one pattern to a line. `*` stands for any text.
const PATTERNS: &str = include_str!("overflow.txt");

impl Failure {
    /// A rate limit is never an overflow, though it may speak of tokens too.
    pub fn is_overflow(&self, model: &Model, more_patterns: &[String]) -> bool {
        let is_said = |pattern: &str| {
            let after = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
            let pattern = pattern.to_lowercase();
            let end = pattern
                .split('*')
                .try_fold(0, |at, part| Some(at + after(&self.said[at..], part)?));
            end.is_some_and(|end| end > 0)
        };
        match self.status {
            Some(429) => false,
            Some(413) => true,
            Some(400) if self.said.is_empty() => model.compat.empty_error_is_overflow,
            _ => PATTERNS.lines().chain(more_patterns.iter().map(String::as_str)).any(is_said),
        }
    }
}
