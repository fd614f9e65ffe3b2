//! A model with everything resolved that a request to it needs.

use std::{collections::BTreeMap, sync::Arc};

use agentd_logins::Cloud;
use agentd_protocol::{Object, ThinkingLevel, Usage, json::merge};
use agentd_secrets::Secrets;
use reqwest::Url;
use serde_json::Value;

use crate::{
    Request,
    api::Api,
    credentials::Credentials,
    files::Traits,
    lessons::{Lessons, Quirk},
    memory::{ModelMemory, least},
    network::Route,
};

/// With less room than this a reply is useless, and it is better to be refused and compact.
const MIN_OUTPUT_ROOM: u64 = 256;
/// Kept free beside the reply, as a server may count more than we estimate. A small window keeps less.
const MARGIN: u64 = 4096;
const MAX_CACHE_KEY_BYTES: usize = 64;

/// Has no `Debug`, because it holds credentials.
#[derive(Clone)]
pub struct Model {
    pub provider: String,
    pub id: String,
    /// The level that was named with it, as in `MODEL:high`.
    pub level: Option<ThinkingLevel>,
    /// If not, its traits are guesses.
    pub is_listed: bool,
    pub secrets: Secrets,
    pub(crate) api: Api,
    pub(crate) url: Url,
    pub(crate) route: Route,
    pub(crate) credentials: Credentials,
    pub(crate) traits: Traits,
    pub(crate) thinking_budgets: BTreeMap<ThinkingLevel, u64>,
    pub(crate) cloud: Option<Cloud>,
    /// The `httpProxy` setting, for the servers that give out its tokens.
    pub(crate) proxy: Option<String>,
    /// A variable has put another server in its vendor's place.
    pub(crate) is_redirected: bool,
    /// Neither the catalog nor the user gives its window.
    pub(crate) window_is_guess: bool,
    pub(crate) memory: ModelMemory,
    /// Empty, but in the copy that a request goes to.
    pub(crate) lessons: Arc<Lessons>,
    /// Whether requests offer it the provider's own search tool.
    pub(crate) searches: bool,
}

impl Model {
    /// `PROVIDER/ID`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// The API and the server, without any part of the address that could be secret.
    pub fn endpoint(&self) -> String {
        format!("{} at {}", self.api.name(), self.url.origin().ascii_serialization())
    }

    /// The host and the port that its requests go to.
    pub fn server(&self) -> Option<(&str, u16)> {
        self.url.host_str().zip(self.url.port_or_known_default())
    }

    pub fn levels(&self) -> Vec<ThinkingLevel> {
        self.traits.levels()
    }

    /// The level nearest to `wanted` that this model has, looking upward first.
    pub fn clamp(&self, wanted: ThinkingLevel) -> ThinkingLevel {
        let levels = self.traits.levels();
        *levels
            .iter()
            .find(|&&level| level >= wanted)
            .or(levels.last())
            .unwrap_or(&ThinkingLevel::Off)
    }

    /// What its server has shown wins over a guess, and over any figure that is larger.
    pub fn context_window(&self) -> u64 {
        let shown = self.memory.limits().window;
        let own = match shown {
            Some(shown) if self.window_is_guess => shown,
            _ => self.traits.window(),
        };
        least([shown, self.memory.allowance().window]).map_or(own, |limit| limit.min(own))
    }

    /// The limit on a reply, if one is known.
    pub fn max_tokens(&self) -> Option<u64> {
        least([self.traits.max_tokens, self.memory.limits().output, self.memory.allowance().output])
    }

    pub fn uses_apply_patch(&self) -> bool {
        self.traits.compat.uses_apply_patch
    }

    pub fn has_price(&self) -> bool {
        self.traits.cost.is_some()
    }

    /// The most that a request of this size could use: the longest reply, and nothing read from
    /// the cache.
    pub fn dearest_reply(&self, input_tokens: u64) -> Usage {
        let room = self.context_window().saturating_sub(input_tokens).max(MIN_OUTPUT_ROOM);
        let output = self.output_limit(input_tokens).unwrap_or(room);
        let mut uncached = Usage { input: input_tokens, output, ..Usage::default() };
        let mut cached = Usage { cache_write: input_tokens, output, ..Usage::default() };
        self.price(&mut uncached);
        self.price(&mut cached);
        if cached.cost.total > uncached.cost.total { cached } else { uncached }
    }

    pub fn system_role(&self) -> &'static str {
        let is_developer = matches!(self.api, Api::Chat | Api::Responses)
            && self.traits.compat.supports_developer_role.unwrap_or(self.api == Api::Responses);
        // A ChatGPT plan takes no system message.
        if is_developer && self.traits.reasoning || self.credentials.login.is_some() {
            "developer"
        } else {
            "system"
        }
    }

    /// The provider's word for a level. It has none for `off` unless one is mapped.
    pub(crate) fn effort(&self, level: ThinkingLevel) -> Option<String> {
        let mapped = self.traits.thinking_level_map.get(&level).cloned().flatten();
        mapped.or((level != ThinkingLevel::Off).then(|| level.to_string()))
    }

    /// For models that take a number of tokens in place of a level.
    pub(crate) fn thinking_budget(&self, level: ThinkingLevel) -> u64 {
        self.thinking_budgets.get(&level).copied().unwrap_or(match level {
            ThinkingLevel::Off => 0,
            ThinkingLevel::Minimal => 1024,
            ThinkingLevel::Low => 2048,
            ThinkingLevel::Medium => 8192,
            ThinkingLevel::High => 16_384,
            ThinkingLevel::Xhigh | ThinkingLevel::Max => 24_576,
        })
    }

    /// Some servers refuse a request whose input and output limit together pass the window.
    pub(crate) fn output_limit(&self, input_tokens: u64) -> Option<u64> {
        let window = self.context_window();
        let room = window.saturating_sub(input_tokens).saturating_sub(MARGIN.min(window / 128));
        least([self.max_tokens(), self.lessons.ceiling])
            .map(|limit| limit.min(room.max(MIN_OUTPUT_ROOM)))
    }

    pub fn sees_images(&self) -> bool {
        self.traits.sees_images() && self.memory.served().sees_images != Some(false)
    }

    /// The same model as its server wants it asked.
    pub(crate) fn taught(&self, lessons: Arc<Lessons>) -> Self {
        let mut model = self.clone();
        let traits = &mut model.traits;
        // What this copy has been taught before is already in its traits.
        for quirk in lessons.quirks.difference(&self.lessons.quirks) {
            match quirk {
                Quirk::AdaptiveThinking => traits.compat.force_adaptive_thinking = true,
                Quirk::BudgetedThinking => traits.compat.force_adaptive_thinking = false,
                Quirk::NoDeveloperRole => traits.compat.supports_developer_role = Some(false),
                Quirk::NoImages => traits.input.clear(),
                Quirk::NoThinking => traits.reasoning = false,
                Quirk::WantsMaxTokens => traits.compat.max_tokens_field = "max_tokens".into(),
                Quirk::WantsMaxCompletionTokens => {
                    traits.compat.max_tokens_field = "max_completion_tokens".into()
                }
                Quirk::ChatOnly => {
                    model.api = Api::Chat;
                    if let Ok(mut path) = model.url.path_segments_mut() {
                        path.pop().extend(["chat", "completions"]);
                    }
                }
                Quirk::NeedsSignatures
                | Quirk::PlainPropertyNames
                | Quirk::SimpleSchemasForAll
                | Quirk::SimpleSchemasForServers => {}
            }
        }
        Self { lessons, ..model }
    }

    /// Fills in the cost. The provider's own total wins over our sum.
    pub(crate) fn price(&self, usage: &mut Usage) {
        usage.total_tokens = Some(usage.total());
        let is_charged = usage.cost.total_from_provider.is_some();
        let Some(prices) = self.traits.cost.as_ref().map(|cost| cost.for_prompt(usage.prompt()))
        else {
            usage.cost.unknown = !is_charged && usage.total() > 0;
            return;
        };
        let dollars = |tokens: u64, price: f64| tokens as f64 * price / 1e6;
        let cost = &mut usage.cost;
        cost.input = dollars(usage.input, prices.input);
        cost.output = dollars(usage.output, prices.output);
        cost.cache_read = dollars(usage.cache_read, prices.cache_read);
        cost.cache_write = dollars(usage.cache_write, prices.cache_write);
        if !is_charged {
            cost.total = cost.input + cost.output + cost.cache_read + cost.cache_write;
        }
    }
}

impl Request<'_> {
    pub(crate) fn prompt_cache_key(&self) -> Option<&str> {
        let Model { traits, api, .. } = self.model;
        let key = self.cache_key?;
        let is_taken = traits.compat.supports_prompt_cache_key.unwrap_or(*api == Api::Responses);
        is_taken.then(|| &key[..key.floor_char_boundary(MAX_CACHE_KEY_BYTES)])
    }

    /// Lays the user's sampling parameters over `ours`, but for the `reserved` names. A `null`
    /// takes one of ours out.
    pub(crate) fn sampled(&self, ours: Object, reserved: &[&str]) -> Object {
        let traits = &self.model.traits;
        let layers = [
            Some(&traits.sampling_params),
            traits.sampling_params_by_thinking_level.get(&self.thinking),
        ];
        let mut settings = ours;
        for (name, value) in layers.into_iter().flatten().flatten() {
            merge(settings.entry(name).or_insert(Value::Null), value.clone());
        }
        let is_sampling =
            |name: &str| matches!(name, "temperature" | "top_p" | "top_k" | "topP" | "topK");
        settings.retain(|name, value| {
            !value.is_null()
                && !reserved.contains(&name.as_str())
                && (traits.compat.supports_temperature || !is_sampling(name))
        });
        settings
    }
}
