//! A prompt's terms for its run, and what is left of them for a run that follows by itself.

use std::num::NonZeroU32;

use agentd_protocol::{Object, Policy, PromptParams, RunEnd};
use serde::{Deserialize, Serialize};

/// A server that keeps crashing would otherwise have the agent restart it all night.
const MAX_WAKES: u32 = 3;

/// What a prompt sets for the run that it starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunOptions {
    pub max_turns: Option<NonZeroU32>,
    pub max_cost: Option<f64>,
    pub max_tokens: Option<u64>,
    pub output_schema: Option<Object>,
    pub policy: Option<Policy>,
    pub keeps_outcome: bool,
    pub skips_check: bool,
    /// How many runs have started by themselves since that prompt.
    wakes: u32,
}

impl RunOptions {
    pub fn of(prompt: &PromptParams) -> Self {
        Self {
            max_turns: prompt.max_turns,
            max_cost: prompt.max_cost,
            max_tokens: prompt.max_tokens,
            output_schema: prompt.output_schema.clone(),
            policy: prompt.on_ask,
            keeps_outcome: prompt.keep_outcome,
            skips_check: prompt.skip_verify,
            wakes: 0,
        }
    }

    pub(crate) fn under(policy: Option<Policy>) -> Self {
        Self { policy, ..Self::default() }
    }

    /// For a run that follows with no new prompt. `None` if there is nothing left.
    pub(crate) fn left_after(&self, RunEnd { turns, usage, .. }: &RunEnd) -> Option<Self> {
        if self.wakes == MAX_WAKES {
            return None;
        }
        let max_turns = match self.max_turns {
            Some(limit) => Some(NonZeroU32::new(limit.get().saturating_sub(*turns))?),
            None => None,
        };
        Some(Self {
            max_turns,
            max_cost: self.max_cost.map(|limit| (limit - usage.cost.total).max(0.0)),
            max_tokens: self.max_tokens.map(|limit| limit.saturating_sub(usage.total())),
            wakes: self.wakes + 1,
            ..self.clone()
        })
    }
}
