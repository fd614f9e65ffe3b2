//! Which models there are: the built-in ones, under the user's `models.json`. Reads no file.

mod addresses;
mod builtin;
mod choice;
mod keys;

use std::{collections::BTreeMap, sync::Arc};

use agentd_logins::{ChatGpt, Cloud};
use agentd_protocol::{ModelInfo, ThinkingLevel, json::merge, socket::digest};
use serde_json::{Value, json};

use self::builtin::{FIGURES, VENDORS, Vendor, ids_of};
pub use self::choice::{Choice, ModelError};
use crate::{
    Env, Model,
    api::{self, Api},
    compat::ThinkingFormat,
    files::Traits,
    memory::{Memory, ModelMemory},
    network::Route,
};

/// The provider's name for a server that is named by its URL alone. It takes nothing from any file.
const BY_URL: &str = "base-url";
const DEFAULT_MAX_TOKENS: u64 = 16_384;

/// The models as one session sees them.
#[derive(Clone, Default)]
pub struct Catalog {
    /// Checked against [`ModelsFile`].
    pub models: Value,
    /// Checked against [`AuthFile`].
    pub auth: Value,
    pub env: Env,
    pub preferences: Preferences,
    /// If the user has logged in.
    pub login: Option<ChatGpt>,
    pub memory: Arc<Memory>,
}

/// What is known of a model before its server is asked.
struct Known {
    traits: Traits,
    is_listed: bool,
    window_is_guess: bool,
    is_redirected: bool,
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
    /// The URLs in the settings that are credentials. They are kept secret too.
    pub secret_urls: Vec<String>,
    /// The providers whose keys a frontend has given for this session. Those win over all others.
    pub given_keys: Vec<String>,
}

impl Catalog {
    /// Where the built-in figures come from, and when.
    pub fn provenance() -> String {
        format!("{}, {}", FIGURES.source, FIGURES.date)
    }

    /// Whether it is a built-in provider that will not tell the limits of a model which we do not list.
    pub fn leaves_limits_unknown(provider: &str) -> bool {
        VENDORS.get(provider).is_some_and(|vendor| !vendor.tells_limits)
    }

    pub fn list(&self) -> Vec<ModelInfo> {
        self.listed().filter_map(|(provider, id)| self.describe(provider, id)).collect()
    }

    /// Those of [`Self::list`] that have no problem.
    pub fn list_usable(&self) -> Vec<ModelInfo> {
        let providers =
            self.providers().filter(|name| self.is_set_up(name) && !self.lacks_key(name));
        let listed = providers.flat_map(|provider| self.listed_by(provider));
        let described = listed.filter_map(|(provider, id)| self.describe(provider, id));
        described.filter(|model| model.problem.is_none()).collect()
    }

    fn describe(&self, provider: &str, id: &str) -> Option<ModelInfo> {
        let Known { traits, .. } = self.known(provider, id, Choice::default()).ok()?;
        let problem = if self.is_set_up(provider) {
            self.resolve(provider, id, Choice::default()).err()
        } else {
            Some(format!("it is a server of your own; choose it with --model {provider}/NAME"))
        };
        Some(ModelInfo {
            provider: provider.into(),
            id: id.into(),
            needs_key: problem.as_deref().is_some_and(keys::asks_for_key),
            problem,
            ..traits.describe()
        })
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

    /// A cloud's models are left out until it is set up, so that none is chosen by a bare name
    /// just because the machine has an account there.
    fn listed(&self) -> impl Iterator<Item = (&str, &str)> {
        let shown =
            self.providers().filter(|name| cloud_of(name).is_none() || self.is_set_up(name));
        shown.flat_map(|provider| self.listed_by(provider))
    }

    fn listed_by<'a>(&'a self, provider: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let own = move || self.own_models(provider).map(|(id, _)| id);
        let built_in = ids_of(provider).filter(move |id| own().all(|own| own != *id));
        own().chain(built_in.map(|id| id as &str)).map(move |id| (provider, id))
    }

    /// A local server needs no key, so only the user's file shows that it is there.
    fn is_set_up(&self, provider: &str) -> bool {
        match VENDORS.get(provider) {
            _ if !self.own(provider).is_null() => true,
            Some(Vendor { cloud: Some(_), .. }) => self.key_source(provider).is_some(),
            Some(vendor) => !vendor.key_variables.is_empty(),
            None => false,
        }
    }

    /// The user's fields for the provider, for the model and in its overrides, and over them the choice's.
    fn users_fields(&self, provider: &str, id: &str, choice: Choice) -> Value {
        let shared = self.own(provider);
        let own = self.own_models(provider).rfind(|&(own, _)| own == id).map(|(_, model)| model);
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
        users
    }

    /// The vendor's fields and the built-in model's, and over them the user's.
    fn known(&self, provider: &str, id: &str, choice: Choice) -> Result<Known, String> {
        let users = self.users_fields(provider, id, choice);
        let named = VENDORS.get(provider);
        let original = named.and_then(|vendor| vendor.original(id));
        let (maker, makers_id) = original.unwrap_or((provider, id));
        let is_own = self.own_models(provider).any(|(own, _)| own == id);
        let built_in = if is_own { None } else { FIGURES.of(maker, makers_id) };
        let is_listed = is_own || built_in.is_some();
        let window_is_guess =
            built_in.is_none() && users["contextWindow"].as_u64().unwrap_or(0) == 0;

        let mut fields = if is_listed {
            json!({ "maxTokens": DEFAULT_MAX_TOKENS })
        } else {
            // Nothing is known of it, so the server decides what it takes.
            json!({ "input": ["text", "image"], "reasoning": choice.thinks })
        };
        let mut is_redirected = false;
        if let Some(vendor) = named {
            let env = self.env_of(provider);
            let redirection = vendor.redirection(&env);
            is_redirected = vendor.gateway(&env).is_some() && users["baseUrl"].is_null();
            let base_url = redirection.as_deref().or(vendor.base_url);
            merge(&mut fields, json!({ "baseUrl": base_url, "api": vendor.api }));
        }
        let mut layers = Vec::new();
        if let Some(maker) = original.and_then(|(maker, _)| VENDORS.get(maker)) {
            layers.push(json!({ "api": maker.api }));
            layers.extend(maker.families_of(makers_id));
        }
        let vendor = users["baseUrl"].as_str().and_then(Vendor::at).or(named);
        layers.extend(vendor.into_iter().flat_map(|vendor| vendor.families_of(id)));
        for layer in layers.into_iter().chain(built_in).chain([users]) {
            merge(&mut fields, layer);
        }
        if self.preferences.blocks_images {
            fields["input"] = json!(["text"]);
        }
        if self.login_for(provider, fields["baseUrl"].as_str()).is_some() {
            // The plan has been paid for, and takes neither an output limit nor sampling.
            fields["cost"] = json!({ "input": 0, "output": 0 });
            let compat = json!({ "supportsMaxOutputTokens": false, "supportsTemperature": false });
            merge(&mut fields, json!({ "api": Api::Responses.name(), "compat": compat }));
        }
        let traits = serde_path_to_error::deserialize(&fields);
        let traits = traits.map_err(|error| format!("in models.json, {error}"))?;
        Ok(Known { traits, is_listed, window_is_guess, is_redirected })
    }

    fn resolve(&self, provider: &str, id: &str, choice: Choice) -> Result<Model, String> {
        let Known { traits, is_listed, window_is_guess, is_redirected } =
            self.known(provider, id, choice)?;
        let api = traits.api.as_deref().map_or(Ok(Api::Chat), str::parse)?;
        if let ThinkingFormat::Unsupported(format) = &traits.compat.thinking_format {
            return Err(format!(
                "its thinkingFormat {format:?} is not supported; docs/reference/providers.md lists those that are"
            ));
        }
        let cloud = cloud_of(provider);
        let credentials = self.credentials(provider, &traits, api)?;
        let base_url = match (&traits.base_url, cloud) {
            (Some(base_url), _) => base_url.clone(),
            (None, Some(cloud)) => {
                addresses::of_cloud(cloud, api, &credentials.env, credentials.has_key())?
            }
            (None, None) => return Err("it has no baseUrl; add one in models.json".into()),
        };
        let url = if cloud == Some(Cloud::Vertex) && api == Api::Anthropic {
            api::endpoint(&base_url, &["models", &format!("{id}:streamRawPredict")])
        } else {
            api.url(&base_url, id)
        };
        let url = url.ok_or("its base URL is not one like http://127.0.0.1:8080/v1")?;
        let route = Route::to(&url, &self.env, self.preferences.proxy.as_deref());
        let mut secrets = self.secrets(&[]);
        let mut identity = format!("{url} {id} {}", credentials.login.is_some());
        for secret in credentials.known_secrets() {
            secrets.add_key(secret);
            identity.push_str(secret);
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
            cloud,
            proxy: self.preferences.proxy.clone(),
            is_redirected,
            window_is_guess,
            memory: ModelMemory { all: self.memory.clone(), key: digest(identity.as_ref()) },
            lessons: Arc::default(),
            searches: false,
        })
    }
}

fn cloud_of(provider: &str) -> Option<Cloud> {
    VENDORS.get(provider)?.cloud
}
