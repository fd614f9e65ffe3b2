//! `settings.json`, with Pi's keys and defaults. Doc comments here are the schema's descriptions.

use std::{borrow::Cow, collections::BTreeMap, path::PathBuf, time::Duration};

use agentd_agent::RetryPolicy;
use agentd_harness::{budget::Limits, compaction, permissions::Rules, subagents};
use agentd_llm::Preferences;
use agentd_protocol::{
    Delivery, Mode, Sandbox, ThinkingLevel,
    json::{merge, to_value},
};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::package_list::Listed;

/// The settings of agentd, in its home or in a project's `.agentd` folder.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub default_provider: Option<String>,
    /// An id of `defaultProvider`, or without that whatever `--model` takes.
    pub default_model: Option<String>,
    pub default_thinking_level: Option<ThinkingLevel>,
    /// By `PROVIDER/ID`, in place of `defaultThinkingLevel`.
    pub model_thinking_levels: BTreeMap<String, ThinkingLevel>,
    /// Tokens for each level, for models that take a number.
    thinking_budgets: BTreeMap<ThinkingLevel, u64>,
    /// They take over in this order, when a model is down or out of quota.
    pub fallback_models: Vec<String>,
    /// Names of tools and groups replace the usual set. `+name` and `-name` adjust it.
    pub default_tools: Option<Vec<String>>,
    pub default_profile: Option<String>,
    pub profiles: IndexMap<String, Profile>,
    pub budget: Limits,
    /// Paths from this file's folder. `!pattern` and `-path` take some out.
    skills: Paths,
    /// Skills that are switched off, by name.
    pub disabled_skills: Vec<String>,
    /// Whether `/skill:NAME` works.
    pub enable_skill_commands: Enabled,
    /// Paths of prompt templates, as for `skills`.
    prompts: Paths,
    /// Paths of extensions, as for `skills`.
    extensions: Paths,
    /// How long an extension may take to start, and for each hook.
    pub extension_timeout_ms: Timeout<30_000>,
    /// `agentctl install` adds to it.
    packages: Vec<Listed>,
    /// For a project that `trust.json` does not decide. Read from the home only.
    pub default_project_trust: DefaultTrust,
    steering_mode: Option<QueueMode>,
    /// The older name of `steeringMode`.
    queue_mode: Option<QueueMode>,
    follow_up_mode: Option<QueueMode>,
    pub retry: Retry,
    /// A reply with no new content for this long is a failed attempt.
    pub http_idle_timeout_ms: Timeout<300_000>,
    /// For when the environment names no proxy. Read from the home only.
    http_proxy: Option<String>,
    /// The service behind the `web_search` tool. Read from the home only.
    pub web_search: Option<agentd_web::SearchSettings>,
    images: Images,
    pub shell_path: Option<String>,
    /// A line to run before each command.
    pub shell_command_prefix: Option<String>,
    /// Keep the task in hand in the project's `progress/current.md`, and give it to each new session.
    pub progress: bool,
    /// Tell the model the date, the platform, the branch, the uncommitted files and the checks with its first prompt.
    pub describe_environment: Enabled,
    pub permissions: Rules,
    pub default_mode: Mode,
    /// Read from the home only.
    pub sandbox: SandboxSettings,
    /// Variables that commands keep although they hold a provider's key.
    pub pass_keys: Vec<String>,
    /// Runs on each change of a session's status. Read from the home only.
    pub status_command: Option<String>,
    /// Where to say that a session which nobody attends to has blocked, failed or finished. Read from the home only.
    pub notify: agentd_outbound::notify::Settings,
    /// One folder for all sessions.
    pub session_dir: Option<PathBuf>,
    pub compaction: compaction::Settings,
    pub checkpoints: agentd_workspace::Settings,
    pub subagents: subagents::Settings,
    pub worktrees: agentd_worktrees::Settings,
}

/// What `--profile NAME` lays over the settings. Unknown keys are refused, because a misspelt
/// `tools` or `budget` would allow too much.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Who the agent is to be. It is added to the system prompt.
    pub persona: Option<String>,
    /// Files for the system prompt, from this file's folder.
    pub context: Vec<PathBuf>,
    /// Whatever `--model` takes.
    pub model: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    /// As `defaultTools`.
    pub tools: Option<Vec<String>>,
    /// The only skills to use, by name.
    pub skills: Option<Vec<String>>,
    budget: Limits,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a list of paths")]
pub(super) enum Paths {
    List(Vec<String>),
    /// Pi's older form.
    Nested {
        #[serde(default, rename = "customDirectories")]
        folders: Vec<String>,
    },
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DefaultTrust {
    #[default]
    Ask,
    Always,
    Never,
}

/// Unknown keys are refused, because a misspelt `default` would be no sandbox.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// For a session that has chosen none. Without it, that is `workspace` wherever it can be enforced.
    #[schemars(with = "Sandbox", extend("default" = "workspace"))]
    pub default: Option<Sandbox>,
    /// More paths that commands may write, and whose sockets they may use.
    pub writable: Vec<PathBuf>,
    /// Paths that commands may read although they hold credentials, such as `~/.npmrc`.
    pub readable: Vec<PathBuf>,
}

/// A switch that is on by default.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Enabled(pub bool);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum QueueMode {
    OneAtATime,
    All,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Images {
    /// Send no image to any model.
    block_images: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Retry {
    enabled: bool,
    max_retries: u32,
    /// The first wait, which then doubles up to `maxAgentDelayMs`.
    base_delay_ms: u64,
    max_agent_delay_ms: u64,
    /// The older name of `provider.maxRetryDelayMs`.
    max_delay_ms: Timeout<60_000>,
    provider: ProviderRetry,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct ProviderRetry {
    /// The longest wait that a provider may ask for.
    max_retry_delay_ms: Option<Timeout<0>>,
}

/// Milliseconds. 0 or `"disabled"` means no limit.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "u64")]
pub struct Timeout<const DEFAULT_MS: u64>(pub Option<Duration>);

impl Settings {
    pub const USUAL_THINKING: ThinkingLevel = ThinkingLevel::Medium;

    /// With the defaults that are applied only where a value is used.
    pub fn effective(&self) -> Value {
        let mut values = to_value(self);
        let mode =
            |kind| if self.delivers_all(kind) { QueueMode::All } else { QueueMode::OneAtATime };
        let level = self.default_thinking_level.unwrap_or(Self::USUAL_THINKING);
        merge(
            &mut values,
            json!({
                "defaultThinkingLevel": level,
                "steeringMode": mode(Delivery::Steer),
                "followUpMode": mode(Delivery::FollowUp),
                "budget": { "warnAt": self.budget.warn_at() },
                "shellPath": self.shell_path.as_deref().unwrap_or("bash"),
            }),
        );
        values
    }

    pub fn preferences(&self) -> Preferences {
        Preferences {
            proxy: self.http_proxy.clone().filter(|proxy| !proxy.is_empty()),
            thinking_budgets: self.thinking_budgets.clone(),
            blocks_images: self.images.block_images,
            search_key: self.web_search.as_ref().and_then(|search| search.api_key.clone()),
            secret_urls: self.notify.secret_urls(),
            given_keys: Vec::new(),
        }
    }

    /// Whether all waiting prompts of a kind enter together, and not one for each turn.
    pub fn delivers_all(&self, kind: Delivery) -> bool {
        let mode = match kind {
            Delivery::Steer => self.steering_mode.or(self.queue_mode),
            Delivery::FollowUp => self.follow_up_mode,
        };
        mode == Some(QueueMode::All)
    }
}

impl Profile {
    /// The settings that a profile, as it is written, stands for.
    pub(super) fn as_settings(written: &Value) -> Value {
        let mut settings = json!({});
        if written["model"].is_string() {
            settings["defaultProvider"] = Value::Null;
        }
        let keys = [
            ("model", "defaultModel"),
            ("thinking", "defaultThinkingLevel"),
            ("tools", "defaultTools"),
            ("budget", "budget"),
        ];
        for (own, key) in keys.into_iter().filter(|(own, _)| !written[own].is_null()) {
            settings[key] = written[own].clone();
        }
        settings
    }
}

impl Paths {
    pub fn entries(&self) -> &[String] {
        let (Self::List(entries) | Self::Nested { folders: entries }) = self;
        entries
    }
}

impl Default for Paths {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Default for Enabled {
    fn default() -> Self {
        Self(true)
    }
}

impl Retry {
    pub fn policy(&self) -> RetryPolicy {
        let requested = self.provider.max_retry_delay_ms;
        RetryPolicy {
            max_retries: if self.enabled { self.max_retries } else { 0 },
            base_delay: Duration::from_millis(self.base_delay_ms),
            max_delay: Duration::from_millis(self.max_agent_delay_ms),
            max_requested_delay: requested.map_or(self.max_delay_ms.0, |limit| limit.0),
        }
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            enabled: true,
            max_retries: 3,
            base_delay_ms: 2000,
            max_agent_delay_ms: 60_000,
            max_delay_ms: Timeout::default(),
            provider: ProviderRetry::default(),
        }
    }
}

impl<const DEFAULT_MS: u64> Default for Timeout<DEFAULT_MS> {
    fn default() -> Self {
        Self(Some(Duration::from_millis(DEFAULT_MS)))
    }
}

impl<const DEFAULT_MS: u64> TryFrom<Value> for Timeout<DEFAULT_MS> {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value.as_u64() {
            Some(ms) => Ok(Self((ms > 0).then(|| Duration::from_millis(ms)))),
            None if value == "disabled" => Ok(Self(None)),
            None => Err("must be whole milliseconds, or \"disabled\""),
        }
    }
}

impl<const DEFAULT_MS: u64> From<Timeout<DEFAULT_MS>> for u64 {
    fn from(timeout: Timeout<DEFAULT_MS>) -> Self {
        timeout.0.map_or(0, |limit| limit.as_millis() as u64)
    }
}

impl<const DEFAULT_MS: u64> JsonSchema for Timeout<DEFAULT_MS> {
    fn schema_name() -> Cow<'static, str> {
        "Timeout".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Milliseconds. 0 or `disabled` means no limit.",
            "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": "disabled" }],
        })
    }
}
