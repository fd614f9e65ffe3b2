//! A prompt's terms for its run, and what is left of them for a run that follows by itself.

use std::{num::NonZeroU32, sync::Arc};

use agentd_harness::schema::Schema;
use agentd_protocol::{Error, ErrorKind, Policy, PromptParams, RunEnd};
use futures_util::future::OptionFuture;

/// What a prompt sets for the run that it starts.
#[derive(Clone, Default)]
pub struct Caps {
    pub(super) turns: Option<NonZeroU32>,
    pub(super) cost: Option<f64>,
    pub(super) tokens: Option<u64>,
    pub schema: Option<Arc<Schema>>,
    pub policy: Option<Policy>,
    pub keeps_outcome: bool,
    pub(super) skips_check: bool,
    /// How many runs have started by themselves since that prompt.
    wakes: u32,
}

impl Caps {
    /// A server that keeps crashing would otherwise have the agent restart it all night.
    const MAX_WAKES: u32 = 3;

    pub async fn of(prompt: &PromptParams) -> Result<Self, Error> {
        let schema =
            OptionFuture::from(prompt.output_schema.clone().map(Schema::new)).await.transpose();
        let invalid =
            |problem| Error::new(ErrorKind::InvalidParams, format!("the output schema {problem}"));
        Ok(Self {
            turns: prompt.max_turns,
            cost: prompt.max_cost,
            tokens: prompt.max_tokens,
            schema: schema.map_err(invalid)?.map(Arc::new),
            policy: prompt.on_ask,
            keeps_outcome: prompt.keep_outcome,
            skips_check: prompt.skip_verify,
            wakes: 0,
        })
    }

    /// For a run that follows with no new prompt. `None` if there is nothing left.
    pub fn left_after(&self, RunEnd { turns, usage, .. }: &RunEnd) -> Option<Self> {
        let left = Self {
            turns: self.turns.and_then(|limit| NonZeroU32::new(limit.get().saturating_sub(*turns))),
            cost: self.cost.map(|limit| (limit - usage.cost.total).max(0.0)),
            tokens: self.tokens.map(|limit| limit.saturating_sub(usage.total())),
            wakes: self.wakes + 1,
            ..self.clone()
        };
        (left.turns.is_some() == self.turns.is_some() && left.wakes <= Self::MAX_WAKES)
            .then_some(left)
    }
}
