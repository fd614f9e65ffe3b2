//! What a frontend chooses for a session, and lays over its configuration.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Mode, Object, Sandbox, ThinkingLevel,
    json::{is_default, merge},
};

/// What a session works with. On `session/open`, what is left out stays as it was.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SessionOptions {
    /// The whole environment of the session's tools, in place of the daemon's. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    /// `PROVIDER/ID`, `ID`, or a pattern for either. `:LEVEL` at the end sets `thinking`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A server that has the model, such as `http://127.0.0.1:8080/v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The API that `baseUrl` speaks: `openai-completions` unless given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thinking: Option<ThinkingLevel>,
    /// The active tools and groups, in place of the default ones. `+name` and `-name` adjust them.
    /// It holds at once, even in mid-run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Rules that ask, beside those of the `permissions` setting. The session keeps them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Vec<String>>,
    /// The session keeps it. It holds at once, even in mid-run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The session keeps it. Where it cannot be enforced, it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// Says that a person starts the session, so that the model is given `ask_user`.
    #[serde(skip_serializing_if = "is_default")]
    pub interactive: bool,
    /// One of the `profiles` setting, or `none`. The session keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// Whether to load the project's own configuration, whatever `trust.json` says. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Laid over the configuration files, and over earlier overrides. Never stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Box<Overrides>>,
}

/// Configuration for one session.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Overrides {
    /// As in `settings.json`. Relative paths start from the session's folder.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub settings: Object,
    /// As in `mcp.json`. They replace those of earlier overrides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_servers: Option<Object>,
    /// Each provider's key, taken literally.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, String>,
    /// In place of `SYSTEM.md`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_prompt: Option<String>,
    /// In place of `APPEND_SYSTEM.md`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub append_system_prompt: Option<String>,
    /// The `sections` of an earlier `context/show`, in place of what instructions and skills would give now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sections: Option<BTreeMap<String, String>>,
    /// Files, folders, or packages' sources. No run starts unless all of them load.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    /// For the flags that extensions register: a string, or `true`.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub flags: Object,
    /// What is not looked for in files. What the overrides themselves name still counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<Resource>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Resource {
    Skills,
    Prompts,
    ContextFiles,
    McpServers,
    Extensions,
}

impl Overrides {
    /// These, laid over earlier ones.
    #[doc(hidden)]
    pub fn over(self, earlier: &Self) -> Self {
        let mut all = earlier.clone();
        for (key, value) in self.settings {
            merge(all.settings.entry(key).or_insert(serde_json::Value::Null), value);
        }
        all.keys.extend(self.keys);
        all.flags.extend(self.flags);
        all.extensions.retain(|earlier| !self.extensions.contains(earlier));
        all.extensions.extend(self.extensions);
        all.without.retain(|resource| !self.without.contains(resource));
        all.without.extend(self.without);
        Self {
            mcp_servers: self.mcp_servers.or(all.mcp_servers),
            system_prompt: self.system_prompt.or(all.system_prompt),
            append_system_prompt: self.append_system_prompt.or(all.append_system_prompt),
            sections: self.sections.or(all.sections),
            ..all
        }
    }

    /// From a command line. A path starts from this process's folder, which may not be the session's.
    #[doc(hidden)]
    pub fn of_extensions(extensions: &[String], flags: &[String]) -> Self {
        let whole = |given: &String| {
            let is_path = !given.contains(':') && !given.starts_with('~')
                || std::path::Path::new(given).exists();
            if is_path && let Ok(path) = std::path::absolute(given) {
                path.display().to_string()
            } else {
                given.clone()
            }
        };
        let flag = |given: &String| match given.trim_start_matches('-').split_once('=') {
            Some((name, value)) => (name.to_owned(), value.into()),
            None => (given.trim_start_matches('-').to_owned(), true.into()),
        };
        Self {
            extensions: extensions.iter().map(whole).collect(),
            flags: flags.iter().map(flag).collect(),
            ..Self::default()
        }
    }
}

/// Whether a list of tools is all `+name` and `-name`.
pub fn only_adjusts(names: &[String]) -> bool {
    !names.is_empty() && names.iter().all(|name| name.starts_with(['+', '-']))
}
