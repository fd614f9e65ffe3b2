//! Params and results of the `mcp/…` methods.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, Object, Scope};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpListParams {
    #[serde(flatten)]
    pub scope: Scope,
    /// Also try each server that is not connected.
    pub connect: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct McpEditParams {
    #[serde(flatten)]
    pub scope: Scope,
    pub name: String,
    /// For `mcp/add`: the server as `mcp.json` has it.
    #[serde(default)]
    pub entry: Object,
    /// Change the home's file, and not the project's.
    #[serde(default)]
    pub global: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpServers {
    pub servers: Vec<McpServer>,
    /// Why any were left out.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct McpServer {
    pub name: String,
    /// Its program, or its host.
    pub target: String,
    /// The file that it is in.
    pub path: PathBuf,
    /// Whether it is on from the first request.
    pub direct: bool,
    pub state: McpState,
    /// How many it has, if it is connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum McpState {
    Unused,
    Connecting,
    Connected,
    Failed,
}
