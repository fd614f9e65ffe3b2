//! `settings.json`, with Pi's keys and defaults. Keys that are not listed here are passed over.

use std::{path::PathBuf, time::Duration};

use agentd_agent::RetryPolicy;
use agentd_harness::{Rules, checkpoints, compaction};
use agentd_protocol::{Delivery, ThinkingLevel};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub default_provider: Option<String>,
    pub default_model: Option<String>,
    pub default_thinking_level: Option<ThinkingLevel>,
    default_tools: Option<Vec<String>>,
    steering_mode: Option<QueueMode>,
    /// The older name of `steeringMode`.
    queue_mode: Option<QueueMode>,
    follow_up_mode: Option<QueueMode>,
    pub retry: Retry,
    pub http_idle_timeout_ms: Timeout<300_000>,
    pub shell_path: Option<String>,
    pub shell_command_prefix: Option<String>,
    pub permissions: Rules,
    pub session_dir: Option<PathBuf>,
    pub compaction: compaction::Settings,
    pub checkpoints: checkpoints::Settings,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum QueueMode {
    OneAtATime,
    All,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Retry {
    enabled: bool,
    max_retries: u32,
    base_delay_ms: u64,
    max_agent_delay_ms: u64,
    /// The older name of `provider.maxRetryDelayMs`.
    max_delay_ms: Timeout<60_000>,
    provider: ProviderRetry,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ProviderRetry {
    max_retry_delay_ms: Option<Timeout<0>>,
}

/// Milliseconds. 0 or `"disabled"` means no limit.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Timeout<const DEFAULT_MS: u64>(pub Option<Duration>);

impl Settings {
    /// Whether all waiting prompts of a kind enter together, and not one for each turn.
    pub fn delivers_all(&self, kind: Delivery) -> bool {
        let mode = match kind {
            Delivery::Steer => self.steering_mode.or(self.queue_mode),
            Delivery::FollowUp => self.follow_up_mode,
        };
        mode == Some(QueueMode::All)
    }

    /// Plain names in `defaultTools` replace the `usual` ones; `+name` and `-name` adjust them.
    pub fn tools(&self, usual: &[&str]) -> Vec<String> {
        let mut tools: Vec<_> = usual.iter().map(|&name| name.to_owned()).collect();
        let Some(listed) = &self.default_tools else { return tools };
        if listed.is_empty() || listed.iter().any(|name| !name.starts_with(['+', '-'])) {
            tools.clear();
        }
        for name in listed {
            match name.strip_prefix('-') {
                Some(removed) => tools.retain(|tool| tool != removed),
                None => tools.push(name.trim_start_matches('+').into()),
            }
        }
        tools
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
