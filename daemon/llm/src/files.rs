//! The shapes of `models.json` and `auth.json`, which are Pi's.

use std::collections::BTreeMap;

use agentd_protocol::{ModelInfo, Object, Prices, ThinkingLevel};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{api::Api, compat::Compat};

const DEFAULT_WINDOW: u64 = 128_000;

/// Providers and models, beside and on top of the built-in ones.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelsFile {
    providers: IndexMap<String, Provider>,
}

/// Keys by provider.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it checks and describes the file")]
pub struct AuthFile(IndexMap<String, Login>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Login {
    /// `api_key`. Other kinds are not used.
    pub r#type: Option<String>,
    /// The key itself, `$VARIABLE` or `!command`.
    pub key: Option<String>,
    /// Laid over the environment, for this provider alone.
    pub env: BTreeMap<String, String>,
}

/// A model inherits its provider's fields. `#[serde(flatten)]` would lose the path to a bad value.
macro_rules! with_model_fields {
    ($(#[$meta:meta])* struct $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[derive(Clone, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[allow(dead_code)]
        pub(crate) struct $name {
            $($own)*
            /// For people.
            pub name: Option<String>,
            /// `openai-completions`, `openai-responses`, `anthropic-messages` or `google-generative-ai`.
            pub api: Option<String>,
            pub base_url: Option<String>,
            /// The key itself, `$VARIABLE` or `!command`.
            pub api_key: Option<String>,
            /// Send the key as `Authorization: Bearer` too.
            #[serde(default)]
            pub auth_header: bool,
            /// Values may be `$VARIABLE` or `!command`.
            #[serde(default)]
            pub headers: IndexMap<String, String>,
            /// Whether the model thinks.
            #[serde(default)]
            pub reasoning: bool,
            /// `text`, and `image` if it sees images.
            #[serde(default)]
            pub input: Vec<String>,
            pub context_window: Option<u64>,
            /// The most tokens in one reply.
            pub max_tokens: Option<u64>,
            pub cost: Option<Cost>,
            /// The provider's word for a level. `null` says that the model lacks the level.
            #[serde(default)]
            pub thinking_level_map: BTreeMap<ThinkingLevel, Option<String>>,
            /// Added to each request.
            #[serde(default)]
            pub sampling_params: Object,
            #[serde(default)]
            pub sampling_params_by_thinking_level: BTreeMap<ThinkingLevel, Object>,
            #[serde(default)]
            pub compat: Compat,
        }
    };
}

with_model_fields! {
    struct Provider {
        /// One with a built-in model's id replaces that model.
        #[serde(default)]
        models: Vec<Listed>,
        /// Changes to single models, by id.
        #[serde(default)]
        model_overrides: IndexMap<String, Traits>,
    }
}

with_model_fields! {
    struct Listed {
        id: String,
    }
}

with_model_fields! {
    struct Traits {}
}

/// US dollars for a million tokens.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Cost {
    input: f64,
    output: f64,
    /// As `input` unless given.
    cache_read: Option<f64>,
    /// As `input` unless given.
    cache_write: Option<f64>,
    /// On a tier: it prices the whole request once the prompt is longer than this.
    input_tokens_above: u64,
    tiers: Vec<Cost>,
}

impl Traits {
    pub fn describe(&self) -> ModelInfo {
        ModelInfo {
            api: self.api.as_deref().unwrap_or(Api::Chat.name()).into(),
            context_window: self.window(),
            max_tokens: self.max_tokens,
            images: self.sees_images(),
            thinking_levels: self.levels(),
            prices: self.cost.as_ref().map(|cost| cost.for_prompt(0)),
            ..ModelInfo::default()
        }
    }

    pub fn levels(&self) -> Vec<ThinkingLevel> {
        use ThinkingLevel::{High, Low, Max, Medium, Minimal, Off, Xhigh};
        let has = |level: &ThinkingLevel| match self.thinking_level_map.get(level) {
            _ if !self.reasoning => *level == Off,
            Some(word) => word.is_some(),
            None => *level <= High,
        };
        [Off, Minimal, Low, Medium, High, Xhigh, Max].into_iter().filter(has).collect()
    }

    pub fn window(&self) -> u64 {
        self.context_window.filter(|&tokens| tokens > 0).unwrap_or(DEFAULT_WINDOW)
    }

    pub fn sees_images(&self) -> bool {
        self.input.iter().any(|kind| kind == "image")
    }
}

impl Cost {
    pub fn for_prompt(&self, tokens: u64) -> Prices {
        let reached = self.tiers.iter().filter(|tier| tokens > tier.input_tokens_above);
        let &Self { input, output, cache_read, cache_write, .. } =
            reached.max_by_key(|tier| tier.input_tokens_above).unwrap_or(self);
        let [cache_read, cache_write] =
            [cache_read, cache_write].map(|price| price.unwrap_or(input));
        Prices { input, output, cache_read, cache_write }
    }
}
