//! The `compaction` setting, and the token budget that it gives a model.

use std::collections::BTreeMap;

use agentd_llm::Model;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const DEFAULT_RESERVE: u64 = 16_384;
const DEFAULT_KEEP: u64 = 20_000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "Compaction")]
pub struct Settings {
    pub(super) enabled: bool,
    reserve_tokens: Option<u64>,
    keep_recent_tokens: Option<u64>,
    /// By `PROVIDER/ID`.
    model_overrides: BTreeMap<String, Override>,
    /// The model that writes summaries, in place of the session's.
    pub model: Option<String>,
    pub(super) strategy: Strategy,
    /// Show each automatic summary in a dialog before it takes effect.
    pub(super) review: bool,
    user_message_tokens: u64,
    pub(super) overflow_patterns: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Override {
    reserve_tokens: Option<u64>,
    keep_recent_tokens: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Strategy {
    Summary,
    Hybrid,
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) window: u64,
    reserve: u64,
    pub(super) keep: u64,
    /// For the user's messages that are carried forward.
    pub(super) verbatim: u64,
}

impl Settings {
    /// A small window scales the numbers down, so that compacting always frees a good part of it.
    pub(super) fn budget(&self, model: &Model) -> Budget {
        let window = model.context_window();
        let own = self.model_overrides.get(&model.name()).copied().unwrap_or_default();
        let reserve =
            own.reserve_tokens.or(self.reserve_tokens).filter(|&reserve| reserve < window);
        let reserve = reserve.unwrap_or(DEFAULT_RESERVE.min(window / 4));
        let keep = own.keep_recent_tokens.or(self.keep_recent_tokens);
        let keep = keep.unwrap_or(DEFAULT_KEEP.min(window / 4)).min((window - reserve) / 2);
        Budget { window, reserve, keep, verbatim: self.user_message_tokens.min(window / 10) }
    }
}

impl Budget {
    pub(super) fn threshold(&self) -> u64 {
        self.window - self.reserve
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            reserve_tokens: None,
            keep_recent_tokens: None,
            model_overrides: BTreeMap::new(),
            model: None,
            strategy: Strategy::Summary,
            review: false,
            user_message_tokens: 4000,
            overflow_patterns: Vec::new(),
        }
    }
}
