//! OAuth for a server over HTTP. `rmcp` speaks the protocol; this gives it our files and our network.

use std::sync::Arc;

use agentd_logins::{BrowserLogin, Callback, Slot, Web};
use agentd_protocol::{json::to_value, socket::digest, text::clip};
use agentd_secrets::Secrets;
use async_trait::async_trait;
use futures_util::FutureExt;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, CredentialRefreshGuard, CredentialStore,
    OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, OAuthState,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::{Entry, Surroundings};

/// A login belongs to an address, and not to a name that any project may give to another server.
#[derive(Clone)]
pub struct Login {
    url: Url,
    entry: Entry,
    surroundings: Surroundings,
    slot: Slot,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    url: String,
    credentials: StoredCredentials,
}

struct Network(Web);

impl Login {
    pub async fn of(entry: &Entry, surroundings: &Surroundings) -> Result<Self, String> {
        let written = entry
            .url
            .as_deref()
            .ok_or("it is a program, and only a server with a `url` has a login")?;
        let url = surroundings.resolve(entry, "url", written).await?;
        let url: Url = url.parse().map_err(|error| format!("its url is not valid: {error}"))?;
        let name = format!("mcp-{:016x}", digest(url.as_str().as_ref()));
        let slot = Slot::new(&surroundings.home, &name);
        Ok(Self { url, entry: entry.clone(), surroundings: surroundings.clone(), slot })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn slot(&self) -> &Slot {
        &self.slot
    }

    pub async fn begin(self) -> Result<BrowserLogin, String> {
        let oauth = &self.entry.oauth;
        let callback = Callback::listen(oauth.callback_port.unwrap_or(0), "/callback").await?;
        let mut request = AuthorizationRequest::new(&callback.url).with_client_name("agentd");
        if let Some(id) = &oauth.client_id {
            request = request.with_preregistered_client(self.resolve("clientId", id).await?);
        }
        if let Some(secret) = &oauth.client_secret {
            request = request.with_client_secret(self.resolve("clientSecret", secret).await?);
        }
        if let Some(document) = &oauth.client_metadata_url {
            request = request.with_client_metadata_url(document);
        }
        if let Some(scopes) = &oauth.scope {
            request = request.with_scopes(scopes.split_whitespace());
        }
        let mut manager = self.manager().await?;
        manager.set_credential_store(self.clone());
        let mut state = OAuthState::Unauthorized(manager);
        state.start_authorization(request).await.map_err(|error| match error {
            AuthError::RegistrationFailed(_) => {
                format!("{}; give its entry an `oauth.clientId`", explained(&error))
            }
            _ => explained(&error),
        })?;
        let page = state.get_authorization_url().await.map_err(|error| explained(&error))?;
        let page = Url::parse(&page).ok().filter(|page| matches!(page.scheme(), "https" | "http"));
        let finish = move |answer: Url| {
            let finishing = async move {
                let _lock = self.slot.lock().await?;
                state
                    .handle_callback_url(answer.as_str())
                    .await
                    .map_err(|error| explained(&error))?;
                Ok(format!("logged in to {}", self.url.origin().ascii_serialization()))
            };
            finishing.boxed()
        };
        let url = page.ok_or("its login page is no web address")?;
        Ok(BrowserLogin { url, callback, finish: Box::new(finish) })
    }

    /// It gives each request the stored token, and renews that. An entry's own header wins.
    pub(crate) async fn for_requests(&self) -> Result<AuthorizationManager, String> {
        let mut manager = self.manager().await?;
        if self.entry.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            return Ok(manager);
        }
        manager.set_credential_store(self.clone());
        let is_logged_in =
            manager.initialize_from_store().await.map_err(|error| explained(&error))?;
        let oauth = &self.entry.oauth;
        if is_logged_in && let (Some(id), Some(secret)) = (&oauth.client_id, &oauth.client_secret) {
            let client =
                OAuthClientConfig::new(self.resolve("clientId", id).await?, self.url.as_str())
                    .with_client_secret(self.resolve("clientSecret", secret).await?);
            manager.configure_client(client).map_err(|error| explained(&error))?;
        }
        Ok(manager)
    }

    async fn manager(&self) -> Result<AuthorizationManager, String> {
        let Surroundings { client, env, proxy, .. } = &self.surroundings;
        let network = Arc::new(Network(client.web(env, proxy.as_deref())));
        let manager = AuthorizationManager::new_with_oauth_http_client(self.url.clone(), network);
        manager.await.map_err(|error| explained(&error))
    }

    async fn resolve(&self, name: &str, written: &str) -> Result<String, String> {
        self.surroundings.resolve(&self.entry, name, written).await
    }
}

#[async_trait]
impl CredentialStore for Login {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let stored: Option<Stored> = self.slot.load().map_err(AuthError::InternalError)?;
        let own = stored.filter(|stored| stored.url == self.url.as_str());
        Ok(own.map(|stored| stored.credentials).inspect(mask))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        // This too is a way to clear them.
        if credentials.token_response.is_none() {
            return Ok(());
        }
        mask(&credentials);
        let stored = Stored { url: self.url.to_string(), credentials };
        self.slot.save(&stored).map_err(AuthError::InternalError)
    }

    /// It is asked for whenever discovery finds another issuer, as it may on a day when the server is down.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = self.slot.lock().await.map_err(AuthError::InternalError)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

impl OAuthHttpClient for Network {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let response = self.0.execute(asked.request.map(Into::into)).await;
            Ok(response.map_err(String::from)?.map(Into::into))
        })
    }
}

fn mask(credentials: &StoredCredentials) {
    let tokens = to_value(&credentials.token_response);
    for name in ["access_token", "refresh_token"] {
        if let Some(token) = tokens[name].as_str() {
            Secrets::learn_key(token);
        }
    }
}

fn explained(error: &AuthError) -> String {
    let mut problem = clip(&error.to_string(), 500).into_owned();
    Secrets::default().mask(&mut problem);
    problem
}
