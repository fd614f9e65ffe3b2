//! Which key a provider gets: its login's, else `auth.json`'s, else `models.json`'s, else its variable's.

use std::sync::Arc;

use agentd_logins::{ChatGpt, Cloud};
use agentd_protocol::CredentialInfo;
use agentd_secrets::Secrets;
use serde::Deserialize;
use serde_json::Value;

use super::{
    BY_URL, Catalog,
    addresses::{first_set, is_same_origin},
    builtin::{VENDORS, Vendor},
    cloud_of,
};
use crate::{
    Env,
    api::Api,
    credentials::{Credentials, Source, is_secret_header},
    files::{Login, Traits},
    network::proxy_passwords,
};

/// The key for a server that is named by its URL alone.
const KEY_VARIABLE: &str = "AGENTD_API_KEY";
/// The advice in each problem that a stored key would mend.
const STORE_KEY: &str = "agentctl auth set";

pub(super) fn asks_for_key(problem: &str) -> bool {
    problem.contains(STORE_KEY)
}

/// A key as it is written, and where.
pub(super) struct Written {
    value: String,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Login,
    Auth,
    Models,
    Environment,
}

impl Catalog {
    /// Every key that this configuration holds, with its own environment and with `others`,
    /// whichever model is in use. It runs no command.
    pub fn secrets(&self, others: &[&Env]) -> Secrets {
        let mut secrets = Secrets::default();
        for url in &self.preferences.secret_urls {
            secrets.add_url(url);
        }
        let mut written = Vec::from_iter(&self.preferences.search_key);
        let mut pending = vec![(false, &self.auth), (false, &self.models)];
        while let Some((is_secret, value)) = pending.pop() {
            match value {
                Value::String(text) if is_secret => written.push(text),
                Value::Array(items) => pending.extend(items.iter().map(|item| (false, item))),
                Value::Object(fields) => {
                    let is_key =
                        |name: &str| is_secret_header(name) || matches!(name, "access" | "refresh");
                    // A variable's value is taken as it is, even if it looks like a reference or a command.
                    for (name, value) in value["env"].as_object().into_iter().flatten() {
                        if is_key(name)
                            && let Some(key) = value.as_str()
                        {
                            secrets.add_key(key);
                        }
                    }
                    let fields = fields
                        .iter()
                        .filter(|(name, _)| *name != "compat" && !name.starts_with("sampling"));
                    pending.extend(fields.map(|(name, value)| (is_key(name), value)));
                }
                _ => {}
            }
        }
        // A command that prints the file shows a key as it is written there.
        for value in written.iter().filter(|value| Source::spells_out_key(value)) {
            secrets.add_key(value);
        }
        for env in others.iter().copied().chain([&self.env]) {
            for key in Self::key_variables().filter_map(|name| env.get(name)) {
                secrets.add_key(key);
            }
            for value in &written {
                if let Ok(Source::Text(key)) = Source::read(value, env, false) {
                    secrets.add_key(&key);
                }
            }
            for word in proxy_passwords(env, self.preferences.proxy.as_deref()) {
                secrets.add_key(&word);
            }
        }
        secrets
    }

    /// The variables that hold a key without any file saying so.
    pub fn key_variables() -> impl Iterator<Item = &'static str> {
        VENDORS
            .values()
            .flat_map(|vendor| vendor.key_variables.iter().copied())
            .chain([KEY_VARIABLE])
    }

    /// For each provider that has a key, or a login that is of no use here.
    pub fn list_keys(&self) -> Vec<CredentialInfo> {
        let logins = self.auth.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let strangers = logins.filter(|&name| self.providers().all(|known| known != name));
        let unusable = |provider: &str, problem: String| CredentialInfo {
            provider: provider.into(),
            source: "auth.json".into(),
            problem: Some(problem),
        };
        let known = self.providers().filter_map(|provider| {
            let Some(written) = self.key_source(provider) else {
                return self.other_login(provider).map(|problem| unusable(provider, problem));
            };
            let problem = match &self.login {
                Some(login) if written.place == Place::Login => login.problem(),
                _ => written.read(&self.env_of(provider)).err(),
            };
            Some(CredentialInfo { provider: provider.into(), source: written.describe(), problem })
        });
        let unknown =
            |name| unusable(name, "there is no such provider; add it to models.json".into());
        known.chain(strangers.map(unknown)).collect()
    }

    /// Its own environment with the keys that `newer` has, where both mean the same server.
    pub fn with_keys_of(&self, newer: &Env) -> Env {
        let mut env = self.env.clone();
        let mut names = Vec::new();
        let mut of_other_servers = Vec::<&str>::new();
        for vendor in VENDORS.values() {
            if !vendor.is_same_server_in(newer, &env) {
                of_other_servers.extend(&vendor.key_variables);
            } else if first_set(newer, &vendor.key_variables).is_some() {
                names.extend(vendor.key_variables.iter().map(|name| name.to_string()));
            }
        }
        for provider in self.providers() {
            let configured = self.own(provider)["apiKey"].as_str().map(String::from);
            for written in self.login(provider).key.into_iter().chain(configured) {
                let name = written.strip_prefix('$').unwrap_or_default().trim_matches(['{', '}']);
                if first_set(newer, &[name]).is_some() && !of_other_servers.contains(&name) {
                    names.push(name.into());
                }
            }
        }
        for name in names {
            match newer.get(&name) {
                same if same == env.get(&name) => {}
                Some(value) => drop(Arc::make_mut(&mut env).insert(name, value.clone())),
                None => drop(Arc::make_mut(&mut env).remove(&name)),
            }
        }
        env
    }

    /// Whether a variable has put another server in the provider's place.
    pub fn is_behind_gateway(&self, provider: &str) -> bool {
        self.own(provider)["baseUrl"].is_null()
            && VENDORS.get(provider).is_some_and(|it| it.gateway(&self.env_of(provider)).is_some())
    }

    /// Whether it is a built-in provider at its own address, for which no key is written anywhere.
    pub(super) fn lacks_key(&self, provider: &str) -> bool {
        self.own(provider).is_null()
            && !self.is_behind_gateway(provider)
            && self.key_source(provider).is_none()
    }

    pub(super) fn key_source(&self, provider: &str) -> Option<Written> {
        let own = self.own(provider);
        let vendor = VENDORS.get(provider);
        let redirection = vendor.and_then(|vendor| vendor.redirection(&self.env_of(provider)));
        let base_url = own["baseUrl"]
            .as_str()
            .or(redirection.as_deref())
            .or(vendor.and_then(|it| it.base_url));
        self.written(provider, own["apiKey"].as_str(), base_url)
    }

    /// A login's token goes to its vendor's own address, and nowhere else.
    pub(super) fn login_for(&self, provider: &str, base_url: Option<&str>) -> Option<&ChatGpt> {
        let at_host = Vendor::at(base_url?)?;
        let is_own = provider == ChatGpt::PROVIDER && std::ptr::eq(at_host, &VENDORS[provider]);
        if is_own { self.login.as_ref() } else { None }
    }

    pub(super) fn credentials(
        &self,
        provider: &str,
        traits: &Traits,
        api: Api,
    ) -> Result<Credentials, String> {
        let env = self.env_of(provider);
        let base_url = traits.base_url.as_deref();
        let mut credentials = Credentials::new(env.clone());
        match self.written(provider, traits.api_key.as_deref(), base_url) {
            Some(Written { place: Place::Login, .. }) => credentials.login.clone_from(&self.login),
            Some(written) => {
                let key = written.read(&env)?;
                let bearer = Api::Chat.key_header();
                let own = match cloud_of(provider) {
                    _ if written.is_bearer() => Some(bearer),
                    Some(Cloud::Azure) => Some(("api-key", "")),
                    Some(Cloud::Bedrock) => Some(bearer),
                    // Vertex takes a key for Google's own models only.
                    Some(Cloud::Vertex) if api != Api::Gemini => None,
                    Some(Cloud::Vertex) | None => Some(api.key_header()),
                };
                for (name, prefix) in traits.auth_header.then_some(bearer).into_iter().chain(own) {
                    credentials.add(name, prefix, key.clone())?;
                }
            }
            None => {}
        }
        for (name, value) in &traits.headers {
            let source = Source::read(value, &env, false);
            credentials.add(
                name,
                "",
                source.map_err(|problem| format!("its header {name:?} {problem}"))?,
            )?;
        }
        if cloud_of(provider) == Some(Cloud::Vertex)
            && let Some(project) = first_set(&env, &["GOOGLE_CLOUD_QUOTA_PROJECT"])
        {
            credentials.add("x-goog-user-project", "", Source::Text(project.into()))?;
        }
        if let Some(Vendor { key_variables, .. }) = base_url.and_then(Vendor::at)
            && !credentials.has_key()
            && credentials.login.is_none()
        {
            let lack = self.other_login(provider).unwrap_or("it has no key".into());
            return Err(format!(
                "{lack}; export {}, or run `{STORE_KEY} {provider}`",
                key_variables[0]
            ));
        }
        Ok(credentials)
    }

    fn written(
        &self,
        provider: &str,
        configured: Option<&str>,
        base_url: Option<&str>,
    ) -> Option<Written> {
        if self.login_for(provider, base_url).is_some() {
            return Some(Written { value: String::new(), place: Place::Login });
        }
        let env = self.env_of(provider);
        let login = self.login(provider);
        let stored = if self.other_login(provider).is_none() { login.key } else { None };
        let stored = Written::of(stored, Place::Auth);
        let named = VENDORS.get(provider);

        // A key in a file is the vendor's, unless it was given for this session or stored with the gateway's address.
        if let Some(vendor) = named
            && self.is_behind_gateway(provider)
            && is_same_origin(vendor.redirection(&env).as_deref(), base_url)
        {
            let is_for_gateway = self.preferences.given_keys.iter().any(|given| given == provider)
                || vendor.base_url_variables.iter().any(|name| login.env.contains_key(*name));
            if is_for_gateway && stored.is_some() {
                return stored;
            }
            return Written::exported(
                &env,
                vendor.bearer_variable.iter().chain(&vendor.key_variables),
            );
        }

        let mut variables = Vec::new();
        if provider == BY_URL {
            variables.push(KEY_VARIABLE);
        }
        match base_url.and_then(Vendor::at) {
            // Its variables hold the gateway's key, which the vendor must not be sent.
            Some(at_host) if at_host.gateway(&env).is_some() => {}
            at_host => variables.extend(at_host.or(named).iter().flat_map(|it| &it.key_variables)),
        }
        stored
            .or(Written::of(configured.map(Into::into), Place::Models))
            .or_else(|| Written::exported(&env, variables.iter()))
    }

    fn login(&self, provider: &str) -> Login {
        if provider == BY_URL {
            return Login::default();
        }
        let stored = self.auth.get(provider);
        stored.and_then(|login| Login::deserialize(login).ok()).unwrap_or_default()
    }

    /// A subscription's login is tied to the program that made it.
    fn other_login(&self, provider: &str) -> Option<String> {
        let kind = self.login(provider).r#type.filter(|kind| kind != "api_key")?;
        Some(format!(
            "its login in auth.json is of type {kind:?}, and only API keys are supported there"
        ))
    }

    pub(super) fn env_of(&self, provider: &str) -> Env {
        let mut env = self.env.clone();
        let own = self.login(provider).env;
        if !own.is_empty() {
            Arc::make_mut(&mut env).extend(own);
        }
        env
    }
}

impl Written {
    fn of(value: Option<String>, place: Place) -> Option<Self> {
        Some(Self { value: value.filter(|value| !value.trim().is_empty())?, place })
    }

    /// The first of these variables that is set.
    fn exported<'a>(env: &Env, mut names: impl Iterator<Item = &'a &'a str>) -> Option<Self> {
        let name = names.find(|name| first_set(env, &[name]).is_some())?;
        Some(Self { value: format!("${name}"), place: Place::Environment })
    }

    fn read(&self, env: &Env) -> Result<Source, String> {
        let field = if self.place == Place::Auth { "key in auth.json" } else { "apiKey" };
        Source::read(&self.value, env, self.place == Place::Auth)
            .map_err(|problem| format!("its {field} {problem}"))
    }

    fn is_bearer(&self) -> bool {
        let mut variables = VENDORS.values().filter_map(|vendor| vendor.bearer_variable);
        self.place == Place::Environment && variables.any(|name| self.value[1..] == *name)
    }

    fn describe(&self) -> String {
        let file = match self.place {
            Place::Login => return "login (ChatGPT plan)".into(),
            Place::Environment => return self.value.clone(),
            Place::Auth => "auth.json",
            Place::Models => "models.json",
        };
        match self.value.as_bytes() {
            [b'!', ..] => format!("{file} (command)"),
            [b'$', next, ..] if !b"$!".contains(next) => format!("{file} (variable)"),
            _ => file.into(),
        }
    }
}
