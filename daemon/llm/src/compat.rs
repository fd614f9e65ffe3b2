//! How servers that speak one API differ, as data. No module knows a vendor's or a model's name.

use agentd_protocol::Object;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const OLLAMA_PORT: u16 = 11434;

/// Pi's flags for features that we lack. One that is `false` asks for nothing.
pub const UNSUPPORTED_FLAGS: &[&str] = &[
    "allowedFallbackModels",
    "chatTemplateArgs",
    "chatTemplateKwargs",
    "promptCacheKeyMode",
    "sendSessionAffinityHeaders",
    "sessionAffinityFormat",
    "supportsCacheControlOnTools",
    "supportsExplicitPromptCacheMode",
    "supportsLongCacheRetention",
    "supportsMessageThreads",
    "supportsMidConvoEffort",
    "supportsMidConvoSystemMessages",
    "supportsMidConvoToolAdditions",
    "supportsOpenAIGrammarTools",
    "supportsReasoningReplay",
    "supportsStrictTools",
    "supportsThinkingTokenBudget",
    "supportsToolSearch",
    "thinkingTokenBudgetField",
    "vercelGatewayRouting",
    "vllmPriority",
    "zaiToolStream",
];

/// How a server differs from others with its API. The defaults suit an unknown one.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Compat {
    /// Send a thinking model its system prompt as `developer`. On by default for Responses only.
    pub supports_developer_role: Option<bool>,
    pub supports_reasoning_effort: bool,
    /// Send the session's id as `prompt_cache_key`. On by default for Responses only.
    pub supports_prompt_cache_key: Option<bool>,
    /// Turn it off to keep `temperature`, `top_p` and `top_k` out of requests.
    pub supports_temperature: bool,
    /// The server reports an overflow as a 400 with no body.
    pub empty_error_is_overflow: bool,
    /// The model was trained on `apply_patch`, and gets that tool in place of `edit`.
    pub uses_apply_patch: bool,
    /// Messages and Responses: the provider has a search tool, which `web_search` may use.
    pub supports_web_search: bool,

    /// The server is Ollama, which has to be asked for its window. One on its usual port is taken to be.
    pub is_ollama: bool,

    /// Chat completions: send `store: false`.
    pub supports_store: bool,
    pub supports_usage_in_streaming: bool,
    pub supports_finish_reason: bool,
    pub supports_strict_mode: bool,
    pub requires_tool_result_name: bool,
    pub requires_assistant_after_tool_result: bool,
    /// Chat completions: never two user messages in a row, as some chat templates demand.
    pub requires_alternating_roles: bool,
    /// Chat completions: call ids are nine letters and digits.
    pub requires_short_tool_call_ids: bool,
    pub requires_thinking_as_text: bool,
    pub requires_reasoning_content_on_assistant_messages: bool,
    /// An assistant message's content is never `null`, whatever this says.
    pub requires_non_null_assistant_content: bool,
    pub requires_tools_with_tool_history: bool,
    pub max_tokens_field: String,
    pub thinking_format: ThinkingFormat,
    /// Chat completions: mark what to cache, as Claude needs it behind a gateway.
    pub cache_control_format: Option<CacheControlFormat>,
    /// Chat completions: sent as `provider`.
    pub open_router_routing: Option<Object>,

    /// Responses: send `max_output_tokens`.
    pub supports_max_output_tokens: bool,
    /// Responses: declare a tool at the point where it was enabled, which keeps the cached prefix.
    pub supports_additional_tools: bool,

    /// Messages: ask for thinking by effort, and not by a budget of tokens.
    pub force_adaptive_thinking: bool,
    /// Messages: the model checks what came before each thinking block. Have it drop a block that
    /// fails, and not refuse the request.
    pub binds_thinking: bool,
    /// Messages: send back thinking that has no signature.
    pub allow_empty_signature: bool,
    pub supports_eager_tool_input_streaming: bool,
    /// Messages: declare a tool at the point where it was enabled, which keeps the cached prefix.
    pub supports_mid_convo_tool_changes: bool,

    /// Gemini: ask for thinking by a budget of tokens, and not by level.
    pub uses_thinking_budget: bool,
    /// Gemini: give another model's calls a stand-in signature.
    pub requires_thought_signature: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ThinkingFormat {
    Openai,
    Openrouter,
    Deepseek,
    Together,
    Zai,
    Qwen,
    QwenChatTemplate,
    /// It costs the use of the one model that has it, and not the whole file.
    #[serde(untagged)]
    #[schemars(skip)]
    Unsupported(String),
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CacheControlFormat {
    Anthropic,
}

impl Default for Compat {
    fn default() -> Self {
        Self {
            supports_developer_role: None,
            supports_reasoning_effort: true,
            supports_prompt_cache_key: None,
            supports_temperature: true,
            empty_error_is_overflow: false,
            uses_apply_patch: false,
            supports_web_search: false,
            is_ollama: false,
            supports_store: false,
            supports_usage_in_streaming: true,
            supports_finish_reason: true,
            supports_strict_mode: false,
            requires_tool_result_name: false,
            requires_assistant_after_tool_result: false,
            requires_alternating_roles: false,
            requires_short_tool_call_ids: false,
            requires_thinking_as_text: false,
            requires_reasoning_content_on_assistant_messages: false,
            requires_non_null_assistant_content: false,
            requires_tools_with_tool_history: false,
            max_tokens_field: "max_tokens".into(),
            thinking_format: ThinkingFormat::Openai,
            cache_control_format: None,
            open_router_routing: None,
            supports_max_output_tokens: true,
            supports_additional_tools: false,
            supports_mid_convo_tool_changes: false,
            force_adaptive_thinking: false,
            binds_thinking: false,
            allow_empty_signature: false,
            supports_eager_tool_input_streaming: true,
            uses_thinking_budget: false,
            requires_thought_signature: true,
        }
    }
}
