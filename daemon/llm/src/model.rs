//! A model with everything resolved that a request to it needs.

use std::collections::HashMap;

use agentd_protocol::{Object, ThinkingLevel, Usage};
use reqwest::{Url, header::HeaderMap};
use serde::Deserialize;

use crate::{Failure, Secrets, compat::Compat};

const DEFAULT_WINDOW: u64 = 128_000;
/// With less room than this a reply is useless, and it is better to be refused and compact.
const MIN_OUTPUT_ROOM: u64 = 256;

/// Has no `Debug`, because it holds credentials.
#[derive(Clone)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub secrets: Secrets,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) compat: Compat,
    pub(crate) traits: Traits,
}

/// The part of a `models.json` model that needs no resolving.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Traits {
    pub reasoning: bool,
    pub input: Vec<String>,
    pub max_tokens: Option<u64>,
    pub context_window: Option<u64>,
    pub cost: Option<Prices>,
    /// The provider's word for a level. `null` says that the model lacks the level.
    pub thinking_level_map: HashMap<ThinkingLevel, Option<String>>,
    pub sampling_params: Object,
    /// These are guesses, as `models.json` does not have the model.
    pub unlisted: bool,
}

/// US dollars for a million tokens.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Prices {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    /// On a tier: it prices the whole request once the prompt is longer than this.
    input_tokens_above: u64,
    tiers: Vec<Prices>,
}

impl Model {
    /// The level nearest to `wanted` that this model has, looking upward first.
    pub fn clamp(&self, wanted: ThinkingLevel) -> ThinkingLevel {
        use ThinkingLevel::{High, Low, Max, Medium, Minimal, Off, Xhigh};
        let has = |level: &ThinkingLevel| match self.traits.thinking_level_map.get(level) {
            Some(word) => word.is_some(),
            None => *level <= High,
        };
        let levels = [Off, Minimal, Low, Medium, High, Xhigh, Max];
        let levels = || levels.into_iter().filter(has).filter(|_| self.traits.reasoning);
        levels().find(|&level| level >= wanted).or(levels().next_back()).unwrap_or(Off)
    }

    pub fn context_window(&self) -> u64 {
        self.traits.context_window.filter(|&tokens| tokens > 0).unwrap_or(DEFAULT_WINDOW)
    }

    /// The model's own limit on a reply, if it is known.
    pub fn max_tokens(&self) -> Option<u64> {
        self.traits.max_tokens
    }

    /// Some servers refuse a request whose input and output limit together pass the window.
    pub(crate) fn output_limit(&self, input_tokens: u64) -> Option<u64> {
        let room = self.context_window().saturating_sub(input_tokens).max(MIN_OUTPUT_ROOM);
        self.traits.max_tokens.map(|limit| limit.min(room))
    }

    pub(crate) fn sees_images(&self) -> bool {
        self.traits.input.iter().any(|kind| kind == "image")
    }

    /// The same model as one that reads text only, if a refusal shows that we guessed wrong.
    pub(crate) fn without_images(&self, refusal: &Failure) -> Option<Self> {
        let is_about_images =
            ["image", "multimodal", "vision"].iter().any(|word| refusal.said.contains(word));
        (self.traits.unlisted && self.sees_images() && is_about_images).then(|| Self {
            traits: Traits { input: Vec::new(), ..self.traits.clone() },
            ..self.clone()
        })
    }

    /// Fills in the cost. `charged` is the provider's own total, which wins over our sum.
    pub(crate) fn price(&self, usage: &mut Usage, charged: Option<f64>) {
        if let Some(base) = &self.traits.cost {
            let reached = base.tiers.iter().filter(|tier| usage.prompt() > tier.input_tokens_above);
            let prices = reached.max_by_key(|tier| tier.input_tokens_above).unwrap_or(base);
            let dollars = |tokens: u64, price: f64| tokens as f64 * price / 1e6;
            let cost = &mut usage.cost;
            cost.input = dollars(usage.input, prices.input);
            cost.output = dollars(usage.output, prices.output);
            cost.cache_read = dollars(usage.cache_read, prices.cache_read);
            cost.cache_write = dollars(usage.cache_write, prices.cache_write);
            cost.total = cost.input + cost.output + cost.cache_read + cost.cache_write;
        }
        match charged {
            Some(total) => (usage.cost.total, usage.cost.total_from_provider) = (total, Some(true)),
            None => usage.cost.unknown = self.traits.cost.is_none() && usage.total() > 0,
        }
    }
}
