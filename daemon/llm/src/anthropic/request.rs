//! The headers and the body of a request.

use std::borrow::Cow;

use agentd_logins::Cloud;
use agentd_protocol::{Block, Image, Object, ThinkingLevel, ToolDefinition, json::encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Request,
    compat::Compat,
    encoded::Text,
    history::{Call, Ids, Item, RESULT_IMAGES, Reply, conversation, declarations},
    schema::plain_object,
};

/// The API insists on a limit. This one is for a model of which nothing is known.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
/// The least budget that the API takes, and the least that a budget leaves for the answer.
const MIN_BUDGET: u64 = 1024;
const INTERLEAVED_THINKING: &str = "interleaved-thinking-2025-05-14";
const THINKING_BINDING: &str = "thinking-binding-controls-2026-08-01";
const INLINE_TOOLS: &str = "inline-tools-2026-09-15";

#[derive(Serialize)]
struct Body<'a> {
    /// Vertex has it in the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(flatten)]
    settings: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'a str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    part: Part<'a>,
    /// Says that the cache is to hold everything up to here.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: Text<'a>,
    },
    Image {
        source: Source<'a>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Object,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Part<'a>>,
        is_error: bool,
    },
    ToolAddition {
        tool: Value,
    },
    #[serde(untagged)]
    Opaque(&'a Object),
}

#[derive(Serialize)]
struct Source<'a> {
    r#type: &'a str,
    media_type: &'a str,
    data: &'a str,
}

enum Thinking {
    Off,
    Adaptive,
    Budget(u64),
}

pub(crate) fn headers(request: &Request) -> Vec<(&'static str, String)> {
    let mut betas = Vec::new();
    match thinking(request) {
        Thinking::Budget(_) if takes(request, INTERLEAVED_THINKING) => {
            betas.push(INTERLEAVED_THINKING)
        }
        Thinking::Adaptive if binds_thinking(request) => betas.push(THINKING_BINDING),
        Thinking::Off | Thinking::Budget(_) | Thinking::Adaptive => {}
    }
    if adds_tools(request) {
        betas.push(INLINE_TOOLS);
    }
    let mut headers = Vec::new();
    if !is_on_vertex(request) {
        headers.push(("anthropic-version", "2023-06-01".into()));
    }
    if !betas.is_empty() {
        headers.push(("anthropic-beta", betas.join(",")));
    }
    headers
}

pub(crate) fn body(request: &Request) -> String {
    let compat = &request.model.traits.compat;
    let items = conversation(request, Ids::Strict);
    let mut messages = Vec::with_capacity(items.len() * 2);
    let mut declared = declarations(request, adds_tools(request)).into_iter();
    let mut tools: Vec<_> =
        declared.next().into_iter().flatten().map(|tool| definition(compat, tool)).collect();
    tools.extend(request.model.search_tool());
    // The API adds to its own prompt once any tool is deferred, so one is from the first request on.
    if adds_tools(request) {
        tools.push(json!({
            "name": "reserved",
            "description": "Not for use.",
            "input_schema": { "type": "object", "properties": {} },
            "defer_loading": true
        }));
    }
    let addition = |tool| Part::ToolAddition {
        tool: json!({ "type": "tool_definition", "definition": definition(compat, tool) }),
    };
    // They go directly ahead of a reply, or last.
    let mut additions = Vec::new();
    for item in &items {
        match item {
            Item::User(said) => add(&mut messages, "user", parts(&said.text, &said.images)),
            Item::Reply(reply) => {
                let said = assistant(compat, reply);
                if !said.is_empty() {
                    add(&mut messages, "system", additions.drain(..));
                }
                additions.extend(declared.next().into_iter().flatten().map(addition));
                add(&mut messages, "assistant", said);
                add(&mut messages, "user", reply.calls.iter().map(result));
                // A failed result holds text only, and nothing may come between the results.
                let failed = reply.calls.iter().filter(|call| call.is_error);
                let images: Vec<_> = failed.flat_map(|call| call.result.images.clone()).collect();
                if !images.is_empty() {
                    add(&mut messages, "user", parts(RESULT_IMAGES, &images));
                }
            }
        }
    }
    add(&mut messages, "system", additions);
    let mut system: Vec<_> = parts(request.system, &[]).into_iter().map(Marked::from).collect();
    if request.cache_key.is_some() {
        let newest = messages.iter_mut().rfind(|turn| turn.role == "user");
        for end in system.last_mut().into_iter().chain(newest.and_then(|t| t.content.last_mut())) {
            end.cache_control = Some(json!({ "type": "ephemeral" }));
        }
    }
    let model = if is_on_vertex(request) { None } else { Some(&*request.model.id) };
    encode(&Body { model, settings: settings(request), tools, system, messages })
}

fn adds_tools(request: &Request) -> bool {
    request.model.traits.compat.supports_mid_convo_tool_changes
        && !request.tools.is_empty()
        && takes(request, INLINE_TOOLS)
}

fn binds_thinking(request: &Request) -> bool {
    request.model.traits.compat.binds_thinking && takes(request, THINKING_BINDING)
}

fn takes(request: &Request, beta: &str) -> bool {
    !request.model.lessons.betas.contains(beta)
}

fn is_on_vertex(request: &Request) -> bool {
    request.model.cloud == Some(Cloud::Vertex)
}

fn max_tokens(request: &Request) -> u64 {
    request.model.output_limit(request.input_tokens).unwrap_or(DEFAULT_MAX_TOKENS)
}

fn thinking(request: &Request) -> Thinking {
    let room = max_tokens(request).saturating_sub(MIN_BUDGET);
    match request.thinking {
        ThinkingLevel::Off => Thinking::Off,
        _ if !request.model.traits.reasoning => Thinking::Off,
        _ if request.model.traits.compat.force_adaptive_thinking => Thinking::Adaptive,
        _ if room < MIN_BUDGET => Thinking::Off,
        level => Thinking::Budget(request.model.thinking_budget(level).clamp(MIN_BUDGET, room)),
    }
}

fn settings(request: &Request) -> Object {
    let model = request.model;
    let thinking = thinking(request);
    let mut settings = Object::from_iter([("max_tokens".into(), max_tokens(request).into())]);
    let mut set = |name: &str, value: Value| drop(settings.insert(name.into(), value));
    match thinking {
        Thinking::Off if !model.traits.reasoning => {}
        Thinking::Off => set("thinking", json!({ "type": "disabled" })),
        Thinking::Budget(tokens) => {
            set("thinking", json!({ "type": "enabled", "budget_tokens": tokens }))
        }
        Thinking::Adaptive => {
            let mut config = json!({ "type": "adaptive", "display": "summarized" });
            // A compaction or a new prompt changes what came before the thinking that is kept.
            if binds_thinking(request) {
                config["block_binding"] = json!({ "prefix_mismatch_behavior": "drop_block" });
            }
            set("thinking", config);
            let effort = model.effort(request.thinking).filter(|effort| effort != "minimal");
            set("output_config", json!({ "effort": effort.as_deref().unwrap_or("low") }));
        }
    }
    let mut settings = request.sampled(settings, &["model", "tools", "system", "messages"]);
    if !matches!(thinking, Thinking::Off) {
        settings.retain(|name, _| !matches!(name.as_str(), "temperature" | "top_k"));
    }
    if is_on_vertex(request) {
        settings.insert("anthropic_version".into(), "vertex-2023-10-16".into());
    }
    settings.insert("stream".into(), true.into());
    settings
}

fn definition(compat: &Compat, tool: &ToolDefinition) -> Value {
    let ToolDefinition { name, description, parameters, .. } = tool;
    let mut definition = json!({ "name": name, "description": description, "input_schema": plain_object(parameters) });
    // Otherwise a long file is held back until it is whole, which looks like a stalled reply.
    if compat.supports_eager_tool_input_streaming {
        definition["eager_input_streaming"] = true.into();
    }
    definition
}

/// Joins the last turn if that has the same role, so that results always open their turn.
fn add<'a>(messages: &mut Vec<Turn<'a>>, role: &'a str, parts: impl IntoIterator<Item = Part<'a>>) {
    let content: Vec<_> = parts.into_iter().map(Marked::from).collect();
    match messages.last_mut() {
        Some(last) if last.role == role => last.content.extend(content),
        _ if content.is_empty() => {}
        _ => messages.push(Turn { role, content }),
    }
}

/// The API refuses a text that is blank.
fn text<'a>(text: impl Into<Cow<'a, str>>) -> Option<Part<'a>> {
    Some(text.into())
        .filter(|text| !text.trim().is_empty())
        .map(|text| Part::Text { text: Text::Plain(text) })
}

fn parts<'a>(said: &'a str, images: &[&'a Image]) -> Vec<Part<'a>> {
    text(said).into_iter().chain(images.iter().copied().map(image)).collect()
}

fn image(image: &Image) -> Part<'_> {
    Part::Image {
        source: Source { r#type: "base64", media_type: &image.mime_type, data: &image.data },
    }
}

fn assistant<'a>(compat: &Compat, reply: &'a Reply) -> Vec<Part<'a>> {
    let tool_use = |call: &'a Call| Part::ToolUse {
        id: &call.id,
        name: &call.name,
        input: &call.stored.arguments,
    };
    if !reply.is_own || reply.content.blocks().is_empty() {
        return text(reply.content.text())
            .into_iter()
            .chain(reply.calls.iter().map(tool_use))
            .collect();
    }
    let mut calls = reply.calls.iter();
    let parts = reply.content.blocks().iter().filter_map(|block| match block {
        Block::Text { text: said, .. } => text(said),
        Block::Thinking { thinking, thinking_signature, other } => {
            match thinking_signature.as_deref().unwrap_or_default() {
                "" if !compat.allow_empty_signature => None,
                data if other.get("redacted").is_some_and(|is| is == true) => {
                    Some(Part::RedactedThinking { data })
                }
                signature => Some(Part::Thinking { thinking, signature }),
            }
        }
        Block::ToolCall(_) => calls.next().map(tool_use),
        Block::Other(block) => Some(Part::Opaque(block)),
        Block::Image(_) => None,
    });
    let mut parts: Vec<_> = parts.collect();
    // A turn may not end in thinking.
    while let Some(Part::Thinking { .. } | Part::RedactedThinking { .. }) = parts.last() {
        parts.pop();
    }
    parts
}

fn result<'a>(call: &'a Call) -> Part<'a> {
    let mut content = vec![Part::Text { text: call.result_text() }];
    if !call.is_error {
        content.extend(call.result.images.iter().copied().map(image));
    }
    Part::ToolResult { tool_use_id: &call.id, content, is_error: call.is_error }
}

impl<'a> From<Part<'a>> for Marked<'a> {
    fn from(part: Part<'a>) -> Self {
        Self { part, cache_control: None }
    }
}
