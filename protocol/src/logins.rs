//! Logins in a browser, to a provider or to an MCP server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Scope;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginStarted {
    pub login_id: String,
    /// The page for the user to open. It sends the browser back to a port on the daemon's machine.
    pub url: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginWaitParams {
    pub login_id: String,
    /// The address that the browser ended at, where it could not reach that port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redirect: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct McpLoginParams {
    #[serde(flatten)]
    pub scope: Scope,
    pub name: String,
}
