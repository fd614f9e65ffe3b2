//! `models.json` in Pi's format, and the choice of one model from it. Reads no file.

use std::collections::BTreeMap;

use agentd_protocol::{Object, json::merge};
use indexmap::IndexMap;
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Model, Secrets,
    chat::API,
    compat::{Compat, VENDORS, Vendor},
    model::Traits,
    secret::expand,
};

/// The key for a server that is named by its URL alone.
const KEY_VARIABLE: &str = "AGENTD_API_KEY";
/// The provider's name for such a server. It takes nothing from `models.json`.
const BY_URL: &str = "base-url";
const DEFAULT_MAX_TOKENS: u64 = 16_384;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Catalog {
    providers: IndexMap<String, Provider>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Provider {
    models: Vec<Listed>,
    model_overrides: IndexMap<String, Object>,
    /// What its models inherit.
    #[serde(flatten)]
    shared: Object,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(flatten)]
    own: Object,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Endpoint {
    api: Option<String>,
    base_url: Option<String>,
    api_key: Option<String>,
    headers: IndexMap<String, String>,
    compat: Object,
}

/// Which model is wanted. With nothing set, the first that can be used.
#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    pub provider: Option<&'a str>,
    /// `ID`, or with no `provider` also `PROVIDER/ID`.
    pub model: Option<&'a str>,
    pub base_url: Option<&'a str>,
    /// Whether a model that is not listed is to be asked to think.
    pub thinks: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error(
        "no model is configured. Name a server for one run:\n  \
         agentctl run --base-url http://127.0.0.1:8080/v1 --model NAME \"…\"\n\
         or add a provider to models.json in the daemon's home (see docs/configuration.md)"
    )]
    None,
    #[error("there is no model {wanted:?}. Add it to models.json or give --base-url{known}")]
    Unknown { wanted: String, known: String },
    #[error(
        "this session used {0} at a --base-url, which is never stored; give it again, or choose another --model"
    )]
    NeedsUrl(String),
    #[error("cannot use the model {model}: {problem}")]
    Unusable { model: String, problem: String },
}

impl Catalog {
    pub fn choose(
        &self,
        choice: Choice,
        env: &BTreeMap<String, String>,
    ) -> Result<Model, ModelError> {
        let resolve = |provider: &str, id: &str| {
            let model = format!("{provider}/{id}");
            let resolved = self.resolve(provider, id, choice, env);
            resolved.map_err(|problem| ModelError::Unusable { model, problem })
        };
        let in_provider = |provider: &str| choice.provider.is_none_or(|wanted| wanted == provider);
        let mut listed = self.listed().filter(|(provider, _)| in_provider(provider));
        let Some(wanted) = choice.model else {
            let mut tried = listed.map(|(provider, id)| resolve(provider, id));
            let first = tried.next().ok_or(ModelError::None)?;
            return first.or_else(|error| tried.find_map(Result::ok).ok_or(error));
        };
        let qualified =
            choice.provider.map(|provider| (provider, wanted)).or(wanted.split_once('/'));
        let is_known =
            |name: &str| self.providers.contains_key(name) || vendor_named(name).is_some();
        let found = (self.listed().find(|&model| Some(model) == qualified))
            .or_else(|| listed.find(|&(_, id)| id == wanted));
        // A key goes to a URL from the command line only if its provider was named as well.
        let found = found.filter(|&model| choice.base_url.is_none() || Some(model) == qualified);
        match (found, choice.base_url, qualified) {
            (Some((provider, id)), ..) => resolve(provider, id),
            (None, Some(_), _) => resolve(BY_URL, wanted),
            (None, None, Some((BY_URL, id))) => Err(ModelError::NeedsUrl(id.into())),
            (None, None, Some((provider, id))) if is_known(provider) => resolve(provider, id),
            (None, None, _) => {
                let names = self.listed().take(20).map(|(provider, id)| format!("{provider}/{id}"));
                let known = names.map(|name| format!("\n  {name}")).collect::<String>();
                let known = if known.is_empty() { known } else { format!(". It has:{known}") };
                Err(ModelError::Unknown { wanted: wanted.into(), known })
            }
        }
    }

    /// Every key that this configuration and these environments hold, whichever model is in use.
    pub fn secrets<'a>(
        &self,
        envs: impl IntoIterator<Item = &'a BTreeMap<String, String>>,
    ) -> Secrets {
        let mut secrets = Secrets::default();
        for env in envs {
            let variables = VENDORS.iter().map(|vendor| vendor.key_variable).chain([KEY_VARIABLE]);
            variables.filter_map(|name| env.get(name)).for_each(|key| secrets.add(key));
            let keys = self.providers.values().filter_map(|p| p.shared.get("apiKey")?.as_str());
            keys.filter_map(|key| expand(key, env).ok()).for_each(|key| secrets.add(&key));
        }
        secrets
    }

    fn listed(&self) -> impl Iterator<Item = (&str, &str)> {
        let providers = self.providers.iter();
        providers.flat_map(|(name, provider)| provider.models.iter().map(|m| (&**name, &*m.id)))
    }

    /// The provider's fields, then the model's, then its overrides.
    fn layered(&self, provider: &str, id: &str, thinks: bool) -> Value {
        let provider = self.providers.get(provider).filter(|_| provider != BY_URL);
        let own =
            provider.and_then(|provider| provider.models.iter().rfind(|model| model.id == id));
        let mut fields = match own {
            Some(_) => json!({ "maxTokens": DEFAULT_MAX_TOKENS }),
            // Nothing is known of it, so the server decides what it takes.
            None => json!({ "input": ["text", "image"], "reasoning": thinks, "unlisted": true }),
        };
        let layers = [
            provider.map(|provider| &provider.shared),
            own.map(|model| &model.own),
            provider.and_then(|provider| provider.model_overrides.get(id)),
        ];
        layers.into_iter().flatten().for_each(|layer| merge(&mut fields, layer.clone().into()));
        fields
    }

    fn resolve(
        &self,
        provider: &str,
        id: &str,
        Choice { base_url, thinks, .. }: Choice,
        env: &BTreeMap<String, String>,
    ) -> Result<Model, String> {
        let fields = self.layered(provider, id, thinks);
        let (endpoint, traits): (Endpoint, Traits) = (read(&fields)?, read(&fields)?);
        if let Some(api) = endpoint.api.as_ref().filter(|&api| api != API) {
            return Err(format!("its api {api:?} is not supported; use a model with {API:?}"));
        }
        let named = vendor_named(provider);
        let base_url = base_url.or(endpoint.base_url.as_deref()).or(named.map(|v| v.base_url));
        let url = chat_url(base_url.ok_or("it has no baseUrl; add one in models.json")?)?;
        let at_host = VENDORS.iter().find(|vendor| url.host_str() == Some(vendor.host));
        let vendor = at_host.or(named);

        let mut compat = vendor.map_or(json!({}), |vendor| (vendor.compat)());
        merge(&mut compat, endpoint.compat.into());
        let compat: Compat = read(&compat)?;

        let variable = |name: &str| env.get(name).filter(|key| !key.is_empty()).cloned();
        let key = match &endpoint.api_key {
            Some(key) => Some(expand(key, env).map_err(|problem| format!("its apiKey {problem}"))?),
            None => (variable(KEY_VARIABLE).filter(|_| provider == BY_URL))
                .or_else(|| variable(vendor?.key_variable)),
        };
        let mut secrets = self.secrets([env]);
        let headers = headers(key.as_deref(), &endpoint.headers, env, &mut secrets)?;
        if let Some(vendor) = at_host.filter(|_| headers.is_empty()) {
            return Err(format!("it has no key; export {}", vendor.key_variable));
        }
        url.password().inspect(|password| secrets.add(password));
        Ok(Model {
            provider: provider.into(),
            id: id.into(),
            secrets,
            url,
            headers,
            compat,
            traits,
        })
    }
}

fn vendor_named(provider: &str) -> Option<&'static Vendor> {
    VENDORS.iter().find(|vendor| vendor.provider == provider)
}

fn read<T: serde::de::DeserializeOwned>(fields: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(fields).map_err(|error| format!("in models.json, {error}"))
}

fn chat_url(base: &str) -> Result<Url, String> {
    let url = Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("its base URL is not one like http://127.0.0.1:8080/v1")?;
    let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    url.set_path(&format!("{base}/chat/completions"));
    Ok(url)
}

fn headers(
    key: Option<&str>,
    configured: &IndexMap<String, String>,
    env: &BTreeMap<String, String>,
    secrets: &mut Secrets,
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    let mut set = |name: &str, value: &str| {
        let invalid = || format!("its header {name:?} has a character that HTTP does not allow");
        let name = HeaderName::try_from(name).map_err(|_| invalid())?;
        if ["auth", "key", "token", "secret", "cookie"].iter().any(|w| name.as_str().contains(w)) {
            secrets.add(value);
        }
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok::<(), String>(())
    };
    if let Some(key) = key.filter(|key| !key.is_empty()) {
        set(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()))?;
    }
    for (name, value) in configured {
        set(
            name,
            &expand(value, env).map_err(|problem| format!("its header {name:?} {problem}"))?,
        )?;
    }
    Ok(headers)
}
