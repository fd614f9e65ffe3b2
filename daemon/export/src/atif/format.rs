//! The part of ATIF that we write. Its readers refuse unknown members, so whatever it has no place
//! for goes in an `extra`. Knows no session.

use agentd_protocol::{Object, ThinkingLevel, Usage};
use serde::Serialize;
use serde_json::Value;

pub(super) const SCHEMA_VERSION: &str = "ATIF-v1.8";

#[derive(Serialize)]
pub(super) struct Trajectory {
    pub schema_version: &'static str,
    pub session_id: String,
    pub trajectory_id: String,
    pub agent: Agent,
    pub steps: Vec<Step>,
    pub final_metrics: FinalMetrics,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectories: Vec<Trajectory>,
}

#[derive(Serialize)]
pub(super) struct Agent {
    pub name: &'static str,
    pub version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    /// In the shape of OpenAI's function calling.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_definitions: Vec<Value>,
}

#[derive(Default, Serialize)]
pub(super) struct Step {
    /// Counts from 1.
    pub step_id: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub timestamp: String,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_effort: Option<ThinkingLevel>,
    pub message: Body,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call>,
    #[serde(skip_serializing_if = "Observation::is_empty")]
    pub observation: Observation,
    /// Only an agent's step may have them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm_call_count: Option<u32>,
    pub extra: Object,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    #[default]
    System,
    User,
    Agent,
}

/// What a message or a result holds. It has parts only if it has an image.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Body {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Part {
    Text { text: String },
    Image { source: ImageFile },
}

#[derive(Serialize)]
pub(super) struct ImageFile {
    pub media_type: String,
    /// Relative to the trajectory's folder.
    pub path: String,
}

#[derive(Serialize)]
pub(super) struct Call {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Object,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

#[derive(Default, Serialize)]
pub(super) struct Observation {
    pub results: Vec<Observed>,
}

#[derive(Default, Serialize)]
pub(super) struct Observed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_call_id: Option<String>,
    pub content: Body,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectory_ref: Vec<SubagentReference>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub extra: Object,
}

#[derive(Serialize)]
pub(super) struct SubagentReference {
    pub trajectory_id: String,
    pub session_id: String,
    pub extra: Value,
}

#[derive(Serialize)]
pub(super) struct Metrics {
    /// Cached ones included.
    prompt_tokens: u64,
    completion_tokens: u64,
    cached_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    extra: Object,
}

#[derive(Default, Serialize)]
pub(super) struct FinalMetrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    total_prompt_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_cached_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_cost_usd: Option<f64>,
    total_steps: usize,
    #[serde(skip_serializing_if = "Object::is_empty")]
    extra: Object,
}

impl Default for Body {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<&str> for Body {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Observation {
    /// One result that answers no call.
    pub fn of(content: Body) -> Self {
        Self { results: vec![Observed { content, ..Observed::default() }] }
    }

    fn is_empty(&self) -> bool {
        self.results.is_empty()
    }
}

impl Metrics {
    /// No tokens means that the server has counted none, and not that the request was free.
    pub fn of(usage: &Usage) -> Option<Self> {
        if usage.total() == 0 {
            return None;
        }
        let mut extra = Object::new();
        if usage.cache_write > 0 {
            extra.insert("cache_creation_input_tokens".into(), usage.cache_write.into());
        }
        if let Some(reasoning) = usage.reasoning.filter(|&tokens| tokens > 0) {
            extra.insert("reasoning_tokens".into(), reasoning.into());
        }
        Some(Self {
            prompt_tokens: usage.prompt(),
            completion_tokens: usage.output,
            cached_tokens: usage.cache_read,
            cost_usd: if usage.cost.unknown { None } else { Some(usage.cost.total) },
            extra,
        })
    }
}

impl FinalMetrics {
    pub fn of(usage: &Usage, total_steps: usize) -> Self {
        let Some(metrics) = Metrics::of(usage) else {
            return Self { total_steps, ..Self::default() };
        };
        Self {
            total_prompt_tokens: Some(metrics.prompt_tokens),
            total_completion_tokens: Some(metrics.completion_tokens),
            total_cached_tokens: Some(metrics.cached_tokens),
            total_cost_usd: metrics.cost_usd,
            total_steps,
            extra: metrics.extra,
        }
    }
}
