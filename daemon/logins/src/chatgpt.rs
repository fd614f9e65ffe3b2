//! OpenAI's "Sign in with ChatGPT" for open-source clients. agentd registers under its own name.

use std::path::Path;

use agentd_protocol::{now_ms, task};
use agentd_secrets::Secrets;
use futures_util::FutureExt;
use oauth2::{CsrfToken, PkceCodeChallenge, PkceCodeVerifier};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{
    Problem,
    browser::{BrowserLogin, Callback, parameter},
    id_token::{self, Expected},
    store::Slot,
    web::{Web, error_code},
};

const ISSUER: &str = "https://auth.openai.com";
const RESOURCE: &str = "https://api.openai.com/v1";
/// Stands for a client until the user has registered one.
const NEW_CLIENT: &str = "dynamic_agent_client";
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
const OTHER_SCOPES: &str = "openid profile email offline_access resource.invoke";
/// A token with less time left is renewed.
const MARGIN_MS: u64 = 120_000;
/// With any other refusal, the refresh token may still work later.
const FINAL_REFUSALS: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];
const ENDED: &str = "the ChatGPT login has ended; run `agentctl login openai`";

#[derive(Clone)]
pub struct ChatGpt {
    account: Slot,
    /// It is apart, so that an account's file can be copied to another machine.
    host: Slot,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    client_id: String,
    email: Option<String>,
    /// `None` once the login has ended.
    tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    access: String,
    refresh: String,
    /// Unix milliseconds.
    expires_at: u64,
}

#[derive(Serialize, Deserialize)]
struct Host {
    id: String,
}

/// What the second half of a login needs from the first.
struct Attempt {
    client_id: Option<String>,
    verifier: PkceCodeVerifier,
    nonce: String,
    redirect_uri: String,
}

impl ChatGpt {
    /// The provider whose requests it pays for.
    pub const PROVIDER: &str = "openai";

    pub fn of_home(home: &Path) -> Self {
        Self { account: Slot::new(home, Self::PROVIDER), host: Slot::new(home, "host") }
    }

    pub fn path(&self) -> &Path {
        self.account.path()
    }

    /// True also for a login that has ended, so that no key is billed in its place unasked.
    /// It reads the file, so that the tokens are masked before any request has used them.
    pub fn is_chosen(&self) -> bool {
        !matches!(self.load(), Ok(None))
    }

    /// What keeps it from being used, as far as the file shows.
    pub fn problem(&self) -> Option<String> {
        self.tokens().err()
    }

    pub async fn begin(self, web: Web) -> Result<BrowserLogin, String> {
        let host_id = self.host_id().await?;
        let callback = Callback::listen(0, "/auth/callback").await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let attempt = Attempt {
            client_id: self.load().ok().flatten().map(|account| account.client_id),
            verifier,
            nonce: CsrfToken::new_random().into_secret(),
            redirect_uri: callback.url.clone(),
        };
        let parameters = [
            ("response_type", "code"),
            ("client_id", attempt.client_id.as_deref().unwrap_or(NEW_CLIENT)),
            ("ext_agent_host_id", &host_id),
            ("redirect_uri", &attempt.redirect_uri),
            ("scope", &format!("{OTHER_SCOPES} {PLAN_SCOPE}")),
            ("resource", RESOURCE),
            ("state", &CsrfToken::new_random().into_secret()),
            ("nonce", &attempt.nonce),
            ("code_challenge", challenge.as_str()),
            ("code_challenge_method", "S256"),
        ];
        let page = format!("{ISSUER}/api/accounts/authorize");
        let mut url =
            Url::parse_with_params(&page, parameters).map_err(|error| error.to_string())?;
        if attempt.client_id.is_none() {
            url.query_pairs_mut().append_pair("agent_name_hint", "agentd");
        }
        let finish = move |answer| self.finish(web, attempt, answer).boxed();
        Ok(BrowserLogin { url, callback, finish: Box::new(finish) })
    }

    /// `refused` is a token that the API would not take, whatever time it has left.
    pub async fn access_token(&self, web: &Web, refused: Option<&str>) -> Result<String, Problem> {
        let tokens = self.tokens()?;
        if tokens.will_do(refused) {
            return Ok(tokens.access);
        }
        // An abort drops this future, and must not lose the one refresh token that works next.
        let renewing = self.clone().renew(web.clone(), refused.map(String::from));
        task::spawn(renewing).await.map_err(|crash| crash.to_string())?
    }

    /// `None` if there was no login. Otherwise it says whether OpenAI has confirmed its end.
    pub async fn log_out(&self, web: &Web) -> Result<Option<bool>, String> {
        if !self.is_chosen() {
            return Ok(None);
        }
        let _lock = self.account.lock().await?;
        let account = self.load().ok().flatten();
        self.account.remove()?;
        let Some(Account { client_id, tokens: Some(tokens), .. }) = account else {
            return Ok(Some(true));
        };
        let form = [
            ("token", &*tokens.refresh),
            ("token_type_hint", "refresh_token"),
            ("client_id", &client_id),
        ];
        let revoked = web.ask(&format!("{ISSUER}/api/accounts/oauth/revoke"), &form).await;
        Ok(Some(matches!(revoked, Ok((true, _)))))
    }

    async fn finish(self, web: Web, attempt: Attempt, answer: Url) -> Result<String, String> {
        let client_id = match (attempt.client_id, parameter(&answer, "client_id")) {
            (Some(known), Some(given)) if known != given => {
                let advice = "to use another account, run `agentctl logout openai` first";
                return Err(format!("OpenAI answered for another client; {advice}"));
            }
            (known, given) => known.or(given).ok_or("OpenAI registered no client; try again")?,
        };
        let code = parameter(&answer, "code").ok_or("OpenAI's answer has no code; try again")?;
        let form = [
            ("grant_type", "authorization_code"),
            ("client_id", &client_id),
            ("code", &code),
            ("code_verifier", attempt.verifier.secret()),
            ("redirect_uri", &attempt.redirect_uri),
            ("resource", RESOURCE),
        ];
        let said = match web.ask(&token_url(), &form).await? {
            (true, said) => said,
            (false, said) => {
                return Err(format!("OpenAI refused the code ({}); try again", error_code(&said)));
            }
        };
        let tokens = Tokens::read(&said, None)?;
        let (_, keys) = web.ask(&format!("{ISSUER}/.well-known/jwks.json"), &[]).await?;
        let expected = Expected { issuer: ISSUER, audience: &client_id, nonce: &attempt.nonce };
        let claims = id_token::verified(
            said["id_token"].as_str().unwrap_or_default(),
            &keys,
            &expected,
        )
        .ok_or("OpenAI's ID token does not check out; check this machine's clock, and try again")?;
        if said["scope"].as_str().is_some_and(|scopes| scopes.split(' ').all(|it| it != PLAN_SCOPE))
        {
            let advice = "log in again and allow that, or use `agentctl auth set openai`";
            return Err(format!("the account has not let agentd use its ChatGPT plan; {advice}"));
        }
        let email = claims["email"].as_str().map(String::from);
        let who = email.clone().unwrap_or("your account".into());
        let _lock = self.account.lock().await?;
        self.account.save(&Account { client_id, email, tokens: Some(tokens) })?;
        Ok(format!(
            "logged in as {who}. You're using your ChatGPT plan; manage usage at https://chatgpt.com/settings/usage"
        ))
    }

    async fn renew(self, web: Web, refused: Option<String>) -> Result<String, Problem> {
        let _lock = self.account.lock().await.map_err(Problem::Passing)?;
        let mut account = self.load()?.ok_or(ENDED.to_owned())?;
        let old = account.tokens.take().ok_or(ENDED.to_owned())?;
        // Another daemon may have renewed it while we waited for the lock.
        if old.will_do(refused.as_deref()) {
            return Ok(old.access);
        }
        let form = [
            ("grant_type", "refresh_token"),
            ("client_id", &account.client_id),
            ("refresh_token", &old.refresh),
            ("resource", RESOURCE),
        ];
        let (is_granted, said) = web.ask(&token_url(), &form).await?;
        if is_granted {
            account.tokens = Some(Tokens::read(&said, Some(old.refresh))?);
        } else if !FINAL_REFUSALS.contains(&error_code(&said)) {
            let code = error_code(&said);
            return Err(format!(
                "OpenAI did not renew the login ({code}); run `agentctl login openai`"
            )
            .into());
        }
        self.account.save(&account)?;
        Ok(account.tokens.ok_or(ENDED.to_owned())?.access)
    }

    fn tokens(&self) -> Result<Tokens, String> {
        self.load()?.and_then(|account| account.tokens).ok_or(ENDED.into())
    }

    fn load(&self) -> Result<Option<Account>, String> {
        let account: Option<Account> = self.account.load()?;
        if let Some(tokens) = account.as_ref().and_then(|account| account.tokens.as_ref()) {
            tokens.mask();
        }
        Ok(account)
    }

    async fn host_id(&self) -> Result<String, String> {
        let _lock = self.host.lock().await?;
        if let Some(Host { id }) = self.host.load()? {
            return Ok(id);
        }
        let host = Host { id: uuid::Uuid::new_v4().urn().to_string() };
        self.host.save(&host)?;
        Ok(host.id)
    }
}

impl Tokens {
    fn read(said: &Value, earlier_refresh: Option<String>) -> Result<Self, String> {
        let text = |name: &str| said[name].as_str().map(String::from);
        let missing = "OpenAI's answer lacks a token; try again";
        let lifetime_ms = said["expires_in"].as_u64().unwrap_or(3600).saturating_mul(1000);
        let tokens = Self {
            access: text("access_token").ok_or(missing)?,
            refresh: text("refresh_token").or(earlier_refresh).ok_or(missing)?,
            expires_at: now_ms().saturating_add(lifetime_ms),
        };
        tokens.mask();
        Ok(tokens)
    }

    fn will_do(&self, refused: Option<&str>) -> bool {
        self.expires_at > now_ms() + MARGIN_MS && refused != Some(&self.access)
    }

    fn mask(&self) {
        Secrets::learn_key(&self.access);
        Secrets::learn_key(&self.refresh);
    }
}

fn token_url() -> String {
    format!("{ISSUER}/api/accounts/oauth/token")
}
