//! A token from Microsoft Entra: for a service principal in the variables, or else from Azure's CLI.

use agentd_protocol::now_ms;
use reqsign_core::Context;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    Problem,
    web::{Web, error_code},
};

const SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const AUTHORITY: &str = "https://login.microsoftonline.com";
/// A token with less time left is renewed.
const MARGIN_SECONDS: u64 = 120;
/// For a token whose end is not given.
const USUAL_SECONDS: u64 = 300;

pub(super) struct Entra {
    context: Context,
    web: Web,
    /// With its end, in Unix seconds.
    token: Mutex<Option<(String, u64)>>,
}

impl Entra {
    pub fn new(context: Context, web: Web) -> Self {
        Self { context, web, token: Mutex::default() }
    }

    pub async fn token(&self) -> Result<String, Problem> {
        let now = now_ms() / 1000;
        let mut known = self.token.lock().await;
        if let Some((token, end)) = &*known
            && *end > now + MARGIN_SECONDS
        {
            return Ok(token.clone());
        }
        let principal = ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"]
            .map(|name| self.context.env_var(name));
        let said = match principal {
            [Some(tenant), Some(id), Some(secret)] => {
                self.for_principal(&tenant, &id, &secret).await?
            }
            _ => self.for_user().await?,
        };
        let token = said["access_token"].as_str().or(said["accessToken"].as_str());
        let token = token.ok_or("Entra's answer has no token; try again".to_owned())?;
        let lifetime = said["expires_in"].as_u64().unwrap_or(USUAL_SECONDS);
        let end = said["expires_on"].as_u64().unwrap_or(now.saturating_add(lifetime));
        *known = Some((token.into(), end));
        Ok(token.into())
    }

    async fn for_principal(&self, tenant: &str, id: &str, secret: &str) -> Result<Value, Problem> {
        let authority = self.context.env_var("AZURE_AUTHORITY_HOST").unwrap_or(AUTHORITY.into());
        let url = format!("{}/{tenant}/oauth2/v2.0/token", authority.trim_end_matches('/'));
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
            ("scope", SCOPE),
        ];
        match self.web.ask(&url, &form).await? {
            (true, said) => Ok(said),
            (false, said) => Err(Problem::Lasting(format!(
                "Entra refused the service principal ({}); check AZURE_CLIENT_ID and AZURE_CLIENT_SECRET",
                error_code(&said)
            ))),
        }
    }

    async fn for_user(&self) -> Result<Value, String> {
        let arguments = ["account", "get-access-token", "--scope", SCOPE, "--output", "json"];
        let output = self.context.command_execute("az", &arguments).await.ok();
        let said = output.and_then(|output| serde_json::from_slice(&output.stdout).ok());
        said.ok_or(
            "found no Azure credentials; export AZURE_OPENAI_API_KEY, or run `az login`".into(),
        )
    }
}
