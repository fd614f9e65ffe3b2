//! Which models there are: the built-in ones, under the user's `models.json`. Reads no file.

mod builtin;
mod choice;
mod keys;

use std::collections::BTreeMap;

use agentd_protocol::{ModelInfo, ThinkingLevel, json::merge};
use serde_json::{Value, json};

use self::builtin::{FIGURES, VENDORS, Vendor};
pub use self::choice::{Choice, ModelError};
use crate::{Env, Model, api::Api, compat::ThinkingFormat, files::Traits, network::Route};

/// The provider's name for a server that is named by its URL alone. It takes nothing from any file.
const BY_URL: &str = "base-url";
const DEFAULT_MAX_TOKENS: u64 = 16_384;

/// The models as one session sees them.
#[derive(Clone)]
pub struct Catalog {
    /// Checked against [`ModelsFile`].
    pub models: Value,
    /// Checked against [`AuthFile`].
    pub auth: Value,
    pub env: Env,
    pub preferences: Preferences,
}

/// The settings that hold for every model.
#[derive(Clone, Default)]
pub struct Preferences {
    /// For when the environment names none.
    pub proxy: Option<String>,
    pub thinking_budgets: BTreeMap<ThinkingLevel, u64>,
    pub blocks_images: bool,
    /// The search service's key as it is written. It is kept as secret as a provider's.
    pub search_key: Option<String>,
}

impl Catalog {
    /// Where the built-in figures come from, and when.
    pub fn provenance() -> String {
        format!("{}, {}", FIGURES.source, FIGURES.date)
    }

    pub fn is_built_in(provider: &str) -> bool {
        VENDORS.contains_key(provider)
    }

    pub fn list(&self) -> Vec<ModelInfo> {
        let describe = |(provider, id): (&str, &str)| {
            let (traits, _) = self.traits(provider, id, Choice::default()).ok()?;
            let problem = if self.is_set_up(provider) {
                self.resolve(provider, id, Choice::default()).err()
            } else {
                Some(format!("it is a server of your own; choose it with --model {provider}/NAME"))
            };
            Some(ModelInfo {
                provider: provider.into(),
                id: id.into(),
                problem,
                ..traits.describe()
            })
        };
        self.listed().filter_map(describe).collect()
    }

    /// The user's own come first.
    pub fn providers(&self) -> impl Iterator<Item = &str> {
        let own =
            self.models["providers"].as_object().into_iter().flatten().map(|(name, _)| &**name);
        own.chain(VENDORS.keys().copied().filter(|name| self.own(name).is_null()))
    }

    fn own(&self, provider: &str) -> &Value {
        if provider == BY_URL { &Value::Null } else { &self.models["providers"][provider] }
    }

    fn own_models(
        &self,
        provider: &str,
    ) -> impl DoubleEndedIterator<Item = (&str, &Value)> + use<'_> {
        let models = self.own(provider)["models"].as_array().into_iter().flatten();
        models.filter_map(|model| Some((model["id"].as_str()?, model)))
    }

    fn listed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.providers().flat_map(|provider| {
            let own = || self.own_models(provider).map(|(id, _)| id);
            let built_in = FIGURES.ids(provider).filter(move |id| own().all(|own| own != *id));
            own().chain(built_in.map(|id| id as &str)).map(move |id| (provider, id))
        })
    }

    /// A local server needs no key, so only the user's file shows that it is there.
    fn is_set_up(&self, provider: &str) -> bool {
        !self.own(provider).is_null()
            || VENDORS.get(provider).is_some_and(|v| !v.key_variables.is_empty())
    }

    /// The vendor's fields and the built-in model's, and over them the user's for the provider, for
    /// the model, and in its overrides. Also says whether the model is listed anywhere.
    fn traits(&self, provider: &str, id: &str, choice: Choice) -> Result<(Traits, bool), String> {
        let shared = self.own(provider);
        let named = VENDORS.get(provider);
        let own = self.own_models(provider).rfind(|&(own, _)| own == id).map(|(_, model)| model);
        let built_in = if own.is_none() { FIGURES.of(provider, id) } else { None };
        let is_listed = own.is_some() || built_in.is_some();

        let mut users = json!({});
        let layers = [Some(shared), own, shared["modelOverrides"].get(id)];
        for fields in layers.into_iter().flatten().filter_map(Value::as_object) {
            let inherited =
                fields.iter().filter(|(name, _)| !matches!(&***name, "models" | "modelOverrides"));
            merge(
                &mut users,
                inherited.map(|(name, value)| (name.clone(), value.clone())).collect(),
            );
        }
        for (name, given) in [("baseUrl", choice.base_url), ("api", choice.api)] {
            if let Some(given) = given {
                users[name] = given.into();
            }
        }

        let mut fields = match (is_listed, named) {
            (true, _) => json!({ "maxTokens": DEFAULT_MAX_TOKENS }),
            // Nothing is known of it, so the server decides what it takes.
            (false, _) => json!({ "input": ["text", "image"], "reasoning": choice.thinks }),
        };
        if let Some(Vendor { base_url, api, .. }) = named {
            merge(&mut fields, json!({ "baseUrl": base_url, "api": api }));
        }
        let vendor = users["baseUrl"].as_str().and_then(Vendor::at).or(named);
        let families = vendor.into_iter().flat_map(|vendor| vendor.families_of(id));
        for layer in families.chain(built_in).chain([users]) {
            merge(&mut fields, layer);
        }
        if self.preferences.blocks_images {
            fields["input"] = json!(["text"]);
        }
        let traits = serde_path_to_error::deserialize(&fields);
        Ok((traits.map_err(|error| format!("in models.json, {error}"))?, is_listed))
    }

    fn resolve(&self, provider: &str, id: &str, choice: Choice) -> Result<Model, String> {
        let (traits, is_listed) = self.traits(provider, id, choice)?;
        let api = traits.api.as_deref().map_or(Ok(Api::Chat), str::parse)?;
        if let ThinkingFormat::Unsupported(format) = &traits.compat.thinking_format {
            return Err(format!(
                "its thinkingFormat {format:?} is not supported; docs/providers.md lists those that are"
            ));
        }
        let base_url =
            traits.base_url.as_deref().ok_or("it has no baseUrl; add one in models.json")?;
        let url =
            api.url(base_url, id).ok_or("its base URL is not one like http://127.0.0.1:8080/v1")?;
        let credentials = self.credentials(provider, &traits, api)?;
        let route = Route::to(&url, &self.env, self.preferences.proxy.as_deref());
        let mut secrets = self.secrets(&[]);
        for secret in credentials.known_secrets() {
            secrets.add_key(secret);
        }
        if let Some(password) = url.password() {
            secrets.add_key(password);
        }
        Ok(Model {
            provider: provider.into(),
            id: id.into(),
            level: None,
            is_listed,
            secrets,
            api,
            url,
            route,
            credentials,
            traits,
            thinking_budgets: self.preferences.thinking_budgets.clone(),
            takes_thinking_back: true,
            searches: false,
        })
    }
}
