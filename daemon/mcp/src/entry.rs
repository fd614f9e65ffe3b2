//! `mcp.json`, with Pi's keys. Doc comments here are the schema's descriptions.

use std::{path::PathBuf, time::Duration};

use agentd_protocol::text::{literal, wildcard};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const DEFAULT_TIMEOUT_SECONDS: f64 = 60.0;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

/// The MCP servers of agentd, in its home or in a project's `.agentd` folder.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct File {
    pub mcp_servers: IndexMap<String, Entry>,
}

/// With neither `command` nor `url`, it adjusts the entry of that name in the home.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    /// `stdio`, `http` or `streamable-http`. It can be left out.
    r#type: Option<String>,
    pub command: Option<String>,
    /// `${NAME}` is expanded in them, and in `command` and `cwd`.
    pub args: Vec<String>,
    /// Values may be `$NAME` or `!command`, as keys are.
    pub env: IndexMap<String, String>,
    /// From the session's folder.
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    /// Values may be `$NAME` or `!command`, as keys are.
    pub headers: IndexMap<String, String>,
    /// For `agentctl mcp login`, where the server does not register clients by itself.
    pub(crate) oauth: OAuth,
    enabled: Option<bool>,
    /// Seconds for the handshake, and for a call that reports no progress: 60 unless given.
    timeout: Option<f64>,
    /// A few words by which the model decides to enable it.
    pub description: Option<String>,
    exposure: Option<Exposure>,
    /// By a tool's own name, in which `*` is any text.
    tool_exposure: IndexMap<String, Exposure>,
    /// It is from Claude Code's file, where only `${…}` has a meaning in a value.
    #[serde(skip)]
    pub(crate) is_claudes: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct OAuth {
    pub client_id: Option<String>,
    /// It may be `$NAME` or `!command`, as keys are.
    pub client_secret: Option<String>,
    /// The address of a document that describes the client, for servers that take one.
    pub client_metadata_url: Option<String>,
    /// The port of the redirect, `http://127.0.0.1:PORT/callback`. Any free one unless given.
    pub callback_port: Option<u16>,
    /// Separated by spaces. Unless given, those that the server asks for.
    #[serde(alias = "scopes")]
    pub scope: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Exposure {
    /// On from the first request.
    Direct,
    /// On once it is enabled.
    Deferred,
    /// The same as `deferred`.
    Codemode,
    Hidden,
}

impl Entry {
    /// One from `.mcp.json`. The error names the field that is wrong, as its value may be a secret.
    pub fn of_claude(written: &Value) -> Result<Self, String> {
        let entry: Self =
            serde_path_to_error::deserialize(written).map_err(|error| error.path().to_string())?;
        let timeout = entry.timeout.map(|ms| (ms / 1000.0).clamp(1.0, MAX_TIMEOUT_SECONDS));
        Ok(Self { timeout, is_claudes: true, ..entry })
    }

    /// One of its `env` or `headers`, or its `url`, in the form that keys are written in.
    pub(crate) fn as_key(&self, written: &str) -> String {
        if !self.is_claudes {
            return written.into();
        }
        let mut pieces = written.split("${").map(literal);
        let start = pieces.next().unwrap_or_default();
        pieces.fold(start, |text, piece| format!("{text}${{{piece}"))
    }

    pub fn is_whole(&self) -> bool {
        self.command.is_some() || self.url.is_some() || self.r#type.is_some()
    }

    pub fn adjusted(self, by: Self) -> Self {
        let tool_exposure = self.tool_exposure.into_iter().chain(by.tool_exposure).collect();
        Self {
            enabled: by.enabled.or(self.enabled),
            exposure: by.exposure.or(self.exposure),
            tool_exposure,
            ..self
        }
    }

    pub fn check(&self) -> Result<(), &'static str> {
        match (self.r#type.as_deref(), &self.command, &self.url) {
            _ if self
                .timeout
                .is_some_and(|seconds| seconds <= 0.0 || seconds > MAX_TIMEOUT_SECONDS) =>
            {
                Err("its `timeout` must be seconds, above 0 and at most 86400")
            }
            (Some("sse"), ..) => {
                Err("SSE is not supported; use the server's streamable HTTP address, often /mcp")
            }
            (None | Some("stdio"), Some(_), None) => Ok(()),
            (None | Some("http" | "streamable-http"), None, Some(url))
                if url.starts_with("http") || url.starts_with("${") =>
            {
                Ok(())
            }
            _ => Err("it needs either a `command` or an http(s) `url`, and a `type` that fits"),
        }
    }

    pub fn is_enabled(&self) -> bool {
        let mut exposures = self.tool_exposure.values().copied().map(Some).chain([self.exposure]);
        self.enabled != Some(false) && exposures.any(|exposure| exposure != Some(Exposure::Hidden))
    }

    /// One tool that is direct makes its whole server so.
    pub fn is_direct(&self) -> bool {
        self.tool_exposure
            .values()
            .chain(&self.exposure)
            .any(|&exposure| exposure == Exposure::Direct)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    /// The program or the host, without what may be a secret.
    pub fn target(&self) -> String {
        let url = self.url.as_deref().and_then(|url| reqwest::Url::parse(url).ok());
        url.map(|url| url.origin().ascii_serialization())
            .or(self.command.clone())
            .unwrap_or_default()
    }

    pub(crate) fn shows(&self, tool: &str) -> bool {
        let by_pattern = || {
            self.tool_exposure
                .iter()
                .find(|(pattern, _)| wildcard(pattern, tool))
                .map(|(_, own)| own)
        };
        self.tool_exposure.get(tool).or_else(by_pattern).or(self.exposure.as_ref())
            != Some(&Exposure::Hidden)
    }
}
