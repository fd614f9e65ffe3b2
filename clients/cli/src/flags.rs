//! The values that flags of several commands take. Doc comments here are the help text.

use agentd_protocol::{Policy, WorktreeChoice};
use clap::ValueEnum;

use crate::terminal;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum OnAsk {
    /// Refuse at once
    Deny,
    /// Grant each permission once
    Allow,
    /// Leave dialogs to another frontend
    Wait,
}

impl OnAsk {
    /// With none given, a person answers if one is there, and else all is denied.
    pub fn or_usual(given: Option<Self>) -> Option<Self> {
        if given.is_none() && !terminal::is_attended() { Some(Self::Deny) } else { given }
    }

    pub fn automatic(self) -> Option<Policy> {
        match self {
            Self::Deny => Some(Policy::Deny),
            Self::Allow => Some(Policy::Allow),
            Self::Wait => None,
        }
    }
}

/// Of `--worktree [NAME]`.
pub fn worktree(flag: &Option<Option<String>>) -> Option<WorktreeChoice> {
    Some(flag.clone()?.map_or(WorktreeChoice::Wanted(true), WorktreeChoice::Named))
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount >= 0.0).ok_or("give dollars, such as 2.50")
}

pub fn seconds(text: &str) -> Result<u32, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let (number, unit) = units
        .iter()
        .find_map(|&(mark, unit)| Some((text.strip_suffix(mark)?, unit)))
        .unwrap_or((text, 1));
    number
        .parse::<u32>()
        .ok()
        .and_then(|number| number.checked_mul(unit))
        .ok_or("give a whole number of s, m, h or d, such as 90m")
}
