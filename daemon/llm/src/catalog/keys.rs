//! Which key a provider gets: `auth.json`'s, else `models.json`'s, else its variable's.

use std::sync::Arc;

use agentd_protocol::CredentialInfo;
use agentd_secrets::Secrets;
use serde::Deserialize;
use serde_json::Value;

use super::{
    BY_URL, Catalog,
    builtin::{VENDORS, Vendor},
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

/// A key as it is written, and where.
pub(super) struct Written {
    value: String,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Auth,
    Models,
    Environment,
}

impl Catalog {
    /// Every key that this configuration holds, with its own environment and with `others`,
    /// whichever model is in use. It runs no command.
    pub fn secrets(&self, others: &[&Env]) -> Secrets {
        let mut secrets = Secrets::default();
        let mut written = Vec::from_iter(&self.preferences.search_key);
        let mut pending = vec![(false, &self.auth), (false, &self.models)];
        while let Some((is_secret, value)) = pending.pop() {
            match value {
                Value::String(text) if is_secret => written.push(text),
                Value::Array(items) => pending.extend(items.iter().map(|item| (false, item))),
                Value::Object(fields) => {
                    let is_key =
                        |name: &str| is_secret_header(name) || matches!(name, "access" | "refresh");
                    let fields = fields
                        .iter()
                        .filter(|(name, _)| *name != "compat" && !name.starts_with("sampling"));
                    pending.extend(fields.map(|(name, value)| (is_key(name), value)));
                }
                _ => {}
            }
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
            let problem = written.read(&self.env_of(provider)).err();
            Some(CredentialInfo { provider: provider.into(), source: written.describe(), problem })
        });
        let unknown =
            |name| unusable(name, "there is no such provider; add it to models.json".into());
        known.chain(strangers.map(unknown)).collect()
    }

    pub(super) fn key_source(&self, provider: &str) -> Option<Written> {
        self.written(provider, self.own(provider)["apiKey"].as_str(), VENDORS.get(provider))
    }

    pub(super) fn credentials(
        &self,
        provider: &str,
        traits: &Traits,
        api: Api,
    ) -> Result<Credentials, String> {
        let env = self.env_of(provider);
        let at_host = traits.base_url.as_deref().and_then(Vendor::at);
        let written =
            self.written(provider, traits.api_key.as_deref(), at_host.or(VENDORS.get(provider)));
        let mut credentials = Credentials::new(env.clone());
        if let Some(key) = written.as_ref().map(|written| written.read(&env)).transpose()? {
            let bearer = traits.auth_header.then_some(Api::Chat.key_header());
            for (name, prefix) in bearer.into_iter().chain([api.key_header()]) {
                credentials.add(name, prefix, key.clone())?;
            }
        }
        for (name, value) in &traits.headers {
            let source = Source::read(value, &env, false);
            credentials.add(
                name,
                "",
                source.map_err(|problem| format!("its header {name:?} {problem}"))?,
            )?;
        }
        if let Some(Vendor { key_variables, .. }) = at_host
            && !credentials.has_key()
        {
            let lack = self.other_login(provider).unwrap_or("it has no key".into());
            return Err(format!(
                "{lack}; export {}, or run `agentctl auth set {provider}`",
                key_variables[0]
            ));
        }
        Ok(credentials)
    }

    fn written(
        &self,
        provider: &str,
        configured: Option<&str>,
        vendor: Option<&Vendor>,
    ) -> Option<Written> {
        let stored =
            if self.other_login(provider).is_none() { self.login(provider).key } else { None };
        let own = (provider == BY_URL).then_some(KEY_VARIABLE);
        let mut variables =
            own.into_iter().chain(vendor.into_iter().flat_map(|v| v.key_variables.clone()));
        let env = self.env_of(provider);
        let variable =
            variables.find(|&name| env.get(name).is_some_and(|key| !key.trim().is_empty()));
        let places = [
            (stored, Place::Auth),
            (configured.map(Into::into), Place::Models),
            (variable.map(|name| format!("${name}")), Place::Environment),
        ];
        places.into_iter().find_map(|(value, place)| {
            Some(Written { value: value.filter(|value| !value.trim().is_empty())?, place })
        })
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
        Some(format!("its login in auth.json is of type {kind:?}, and only API keys are supported"))
    }

    fn env_of(&self, provider: &str) -> Env {
        let mut env = self.env.clone();
        let own = self.login(provider).env;
        if !own.is_empty() {
            Arc::make_mut(&mut env).extend(own);
        }
        env
    }
}

impl Written {
    fn read(&self, env: &Env) -> Result<Source, String> {
        let field = if self.place == Place::Auth { "key in auth.json" } else { "apiKey" };
        Source::read(&self.value, env, self.place == Place::Auth)
            .map_err(|problem| format!("its {field} {problem}"))
    }

    fn describe(&self) -> String {
        let file = match self.place {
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
