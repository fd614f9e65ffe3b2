//! Params and results of the `models/…` and `auth/…` methods.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ThinkingLevel;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Models {
    pub models: Vec<ModelInfo>,
    /// `PROVIDER/ID` of the model that a prompt would go to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// Of the providers that this daemon has sent a request to.
    pub health: Vec<Health>,
    /// Where the built-in figures come from, and their date.
    pub catalog: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub provider: String,
    pub id: String,
    pub api: String,
    pub context_window: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    pub images: bool,
    pub thinking_levels: Vec<ThinkingLevel>,
    /// Absent if unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// Why it cannot be used, such as a missing key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// A stored key would mend the `problem`.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub needs_key: bool,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

/// How a provider has answered since the daemon started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub provider: String,
    pub requests: u64,
    pub errors: u64,
    /// 0 once a request has succeeded.
    pub errors_in_a_row: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// The median time to the first token, over the latest 20 replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    pub credentials: Vec<CredentialInfo>,
}

/// Where a provider's key comes from. It never holds the key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CredentialInfo {
    pub provider: String,
    /// Such as `auth.json (command)` or `$OPENAI_API_KEY`.
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetKeyParams {
    pub provider: String,
    /// The key itself, or `$VARIABLE`, or `!command`.
    pub key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProviderParams {
    pub provider: String,
}

impl std::fmt::Display for Health {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {} of {} requests failed", self.provider, self.errors, self.requests)?;
        if let Some(ms) = self.first_token_ms {
            write!(out, ", first token after {ms} ms")?;
        }
        if self.errors_in_a_row > 0
            && let Some(error) = &self.last_error
        {
            write!(out, ". The latest: {error}")?;
        }
        Ok(())
    }
}
