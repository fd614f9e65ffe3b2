//! One event of the stream, in every shape that servers are known to send.

use agentd_protocol::{Cost, Object, Usage, json::null_as_default};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Chunk {
    pub id: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub choices: Vec<Choice>,
    pub usage: Option<Box<Value>>,
    pub error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Choice {
    pub delta: Option<Delta>,
    pub finish_reason: Option<String>,
    pub usage: Option<Box<Value>>,
    pub error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Delta {
    /// Text, or from Mistral a list of text and thinking parts.
    pub content: Value,
    pub refusal: Option<String>,
    pub reasoning_content: Option<String>,
    pub reasoning: Option<String>,
    pub reasoning_text: Option<String>,
    pub reasoning_details: Option<Vec<Object>>,
    pub tool_calls: Option<Vec<Fragment>>,
}

/// A piece of a tool call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fragment {
    pub index: Option<i64>,
    #[serde(deserialize_with = "null_as_default")]
    pub id: String,
    #[serde(deserialize_with = "null_as_default")]
    pub function: Function,
    pub extra_content: Option<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Function {
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    /// A piece of JSON text, or from some servers the whole object.
    pub arguments: Value,
}

/// The counters of a `usage` object. Its `prompt_tokens` includes the cached ones; ours does not.
pub(super) fn counters(reported: &Value) -> Usage {
    let count = |pointers: &[&str]| {
        pointers.iter().filter_map(|pointer| reported.pointer(pointer)?.as_u64()).max()
    };
    let cached =
        ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    let cache_read = count(&cached).unwrap_or(0);
    let cache_write = count(&["/prompt_tokens_details/cache_write_tokens"]).unwrap_or(0);
    let prompt = count(&["/prompt_tokens"]).unwrap_or(0);
    // xAI leaves thinking out of `completion_tokens`, but not out of the total.
    let beyond_prompt = count(&["/total_tokens"]).unwrap_or(0).saturating_sub(prompt);
    // With a key of the user's own, OpenRouter's `cost` is only its fee.
    let upstream = if reported["is_byok"] == true {
        reported["cost_details"]["upstream_inference_cost"].as_f64()
    } else {
        None
    };
    let charged = reported["cost"].as_f64().map(|fee| fee + upstream.unwrap_or(0.0));
    Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        output: count(&["/completion_tokens"]).unwrap_or(0).max(beyond_prompt),
        cache_read,
        cache_write,
        reasoning: count(&["/completion_tokens_details/reasoning_tokens"]),
        cost: Cost {
            total: charged.unwrap_or(0.0),
            total_from_provider: charged.map(|_| true),
            ..Cost::default()
        },
        ..Usage::default()
    }
}
