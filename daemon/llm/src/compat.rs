//! How chat-completions servers differ, as data. No other module knows a vendor's name.

use serde::Deserialize;
use serde_json::{Value, json};

/// The defaults are what an unknown server is most likely to accept.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Compat {
    pub supports_developer_role: bool,
    pub supports_store: bool,
    pub supports_reasoning_effort: bool,
    pub supports_usage_in_streaming: bool,
    pub supports_finish_reason: bool,
    pub supports_strict_mode: bool,
    pub requires_tool_result_name: bool,
    pub requires_reasoning_content_on_assistant_messages: bool,
    /// The server reports an overflow as a 400 with no body, as Cerebras does.
    pub empty_error_is_overflow: bool,
    pub max_tokens_field: String,
    pub thinking_format: String,
}

impl Default for Compat {
    fn default() -> Self {
        Self {
            supports_developer_role: false,
            supports_store: false,
            supports_reasoning_effort: true,
            supports_usage_in_streaming: true,
            supports_finish_reason: true,
            supports_strict_mode: false,
            requires_tool_result_name: false,
            requires_reasoning_content_on_assistant_messages: false,
            empty_error_is_overflow: false,
            max_tokens_field: "max_tokens".into(),
            thinking_format: "openai".into(),
        }
    }
}

pub(crate) struct Vendor {
    pub provider: &'static str,
    pub host: &'static str,
    pub base_url: &'static str,
    pub key_variable: &'static str,
    pub compat: fn() -> Value,
}

pub(crate) const VENDORS: &[Vendor] = &[
    Vendor {
        provider: "openai",
        host: "api.openai.com",
        base_url: "https://api.openai.com/v1",
        key_variable: "OPENAI_API_KEY",
        compat: || {
            json!({
                "supportsDeveloperRole": true,
                "supportsStore": true,
                "maxTokensField": "max_completion_tokens",
            })
        },
    },
    Vendor {
        provider: "deepseek",
        host: "api.deepseek.com",
        base_url: "https://api.deepseek.com",
        key_variable: "DEEPSEEK_API_KEY",
        compat: || {
            json!({
                "thinkingFormat": "deepseek",
                "requiresReasoningContentOnAssistantMessages": true,
            })
        },
    },
    Vendor {
        provider: "openrouter",
        host: "openrouter.ai",
        base_url: "https://openrouter.ai/api/v1",
        key_variable: "OPENROUTER_API_KEY",
        compat: || json!({ "thinkingFormat": "openrouter" }),
    },
];
