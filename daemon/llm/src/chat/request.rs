//! The body of a request. The same history always gives the same bytes, so caches keep hitting.

use std::{borrow::Cow, collections::BTreeMap};

use agentd_protocol::{
    AssistantMessage, Block, Content, Image, Object, ThinkingLevel, ToolCall, ToolDefinition,
    ToolResult,
    json::{encode, to_value},
    socket::digest,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{API, REASONING_FIELDS};
use crate::{
    Model, Request,
    history::{Item, NO_RESULT, conversation},
};

/// OpenAI takes no longer ones.
const MAX_ID_BYTES: usize = 40;
const MAX_NAME_CHARS: usize = 64;
const IMAGE_LEFT_OUT: &str = "[An image was left out: this model reads text only.]";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(flatten)]
    settings: Object,
    /// Absent when empty, because vLLM refuses `[]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    messages: Vec<Sent<'a>>,
}

/// Borrows its text, as the whole history is encoded again on every turn.
#[derive(Default, Serialize)]
struct Sent<'a> {
    role: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Cow<'a, str>>,
    content: Option<SentContent<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SentContent<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
struct SentCall<'a> {
    id: Cow<'a, str>,
    r#type: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

pub(crate) fn body(request: &Request) -> String {
    let model = request.model;
    let items = conversation(&request.messages);
    let mut messages = Vec::with_capacity(items.len() * 2 + 1);
    if !request.system.is_empty() {
        let developer = model.traits.reasoning && model.compat.supports_developer_role;
        messages.push(text_from(if developer { "developer" } else { "system" }, request.system));
    }
    for item in &items {
        match item {
            Item::User(content) => messages.extend(user(model, content.text(), content.images())),
            Item::Reply(reply, calls) => {
                messages.extend(assistant(model, reply));
                messages.extend(calls.iter().map(|&(call, result)| tool(model, call, result)));
                // A tool message holds text only, so images follow the last one.
                let results = calls.iter().filter_map(|&(_, result)| result);
                let mut images = results.flat_map(|result| result.content.images()).peekable();
                if images.peek().is_some() && model.sees_images() {
                    messages.extend(user(model, "The images from those results:".into(), images));
                }
            }
        }
    }
    let tools = request.tools.iter().map(|tool| definition(model, tool)).collect();
    encode(&Body { model: &model.id, settings: settings(request), tools, messages })
}

fn settings(request: &Request) -> Object {
    let Model { compat, traits, .. } = request.model;
    let mut settings = Object::new();
    let mut set = |name: &str, value: Value| drop(settings.insert(name.into(), value));
    if compat.supports_usage_in_streaming {
        set("stream_options", json!({ "include_usage": true }));
    }
    if compat.supports_store {
        set("store", false.into());
    }
    if let Some(limit) = request.model.output_limit(request.input_tokens) {
        set(&compat.max_tokens_field, limit.into());
    }
    if traits.reasoning {
        let on = request.thinking != ThinkingLevel::Off;
        let mapped = traits.thinking_level_map.get(&request.thinking).cloned().flatten();
        let mut effort = mapped.map(Value::from).or(on.then(|| to_value(&request.thinking)));
        match &*compat.thinking_format {
            "openrouter" => {
                set("reasoning", json!({ "effort": effort.take().unwrap_or("none".into()) }))
            }
            "deepseek" => {
                set("thinking", json!({ "type": if on { "enabled" } else { "disabled" } }))
            }
            "qwen" => set("enable_thinking", on.into()),
            "qwen-chat-template" => set("chat_template_kwargs", json!({ "enable_thinking": on })),
            _ => {}
        }
        let takes_effort = matches!(&*compat.thinking_format, "openai" | "deepseek");
        if let Some(effort) = effort.filter(|_| takes_effort && compat.supports_reasoning_effort) {
            set("reasoning_effort", effort);
        }
    }
    settings.extend(traits.sampling_params.clone());
    settings.retain(|name, _| !matches!(name.as_str(), "model" | "tools" | "messages"));
    settings.insert("stream".into(), true.into());
    settings
}

fn definition(model: &Model, tool: &ToolDefinition) -> Value {
    let mut function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
    // Strict mode forbids optional parameters, which our tools have.
    if model.compat.supports_strict_mode {
        function["strict"] = false.into();
    }
    json!({ "type": "function", "function": function })
}

fn text_from<'a>(role: &'a str, text: impl Into<Cow<'a, str>>) -> Sent<'a> {
    Sent { role, content: Some(SentContent::Text(text.into())), ..Sent::default() }
}

fn user<'a>(
    model: &Model,
    text: Cow<'a, str>,
    images: impl Iterator<Item = &'a Image>,
) -> Option<Sent<'a>> {
    let mut images = images.peekable();
    if images.peek().is_none() {
        return (!text.is_empty()).then(|| text_from("user", text));
    }
    if !model.sees_images() {
        return Some(text_from("user", format!("{text}\n{IMAGE_LEFT_OUT}")));
    }
    let text = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
    let images = images.map(|Image { data, mime_type }| {
        json!({ "type": "image_url", "image_url": { "url": format!("data:{mime_type};base64,{data}") } })
    });
    let parts = SentContent::Parts(text.into_iter().chain(images).collect());
    Some(Sent { role: "user", content: Some(parts), ..Sent::default() })
}

fn assistant<'a>(model: &Model, reply: &'a AssistantMessage) -> Option<Sent<'a>> {
    let calls = reply.content.tool_calls().map(|call| SentCall {
        id: call_id(call),
        r#type: "function",
        function: Function { name: call_name(call), arguments: encode(&call.arguments) },
    });
    let mut sent =
        Sent { tool_calls: calls.collect(), ..text_from("assistant", reply.content.text()) };
    if sent.tool_calls.is_empty() && reply.content.text().trim().is_empty() {
        return None;
    }
    // Thinking means something only to the model that wrote it.
    if (&*reply.api, &reply.provider, &reply.model) == (API, &model.provider, &model.id) {
        sent.reasoning.extend(reasoning(&reply.content));
    }
    if model.compat.requires_reasoning_content_on_assistant_messages {
        sent.reasoning.entry(REASONING_FIELDS[0]).or_insert("".into());
    }
    Some(sent)
}

fn reasoning(content: &Content) -> impl Iterator<Item = (&str, Value)> {
    content.blocks().iter().filter_map(|block| {
        let Block::Thinking { thinking, thinking_signature: Some(signature), .. } = block else {
            return None;
        };
        if REASONING_FIELDS.contains(&signature.as_str()) {
            return Some((signature.as_str(), thinking.as_str().into()));
        }
        let details = serde_json::from_str(signature).ok().filter(Value::is_array);
        Some(("reasoning_details", details?))
    })
}

fn tool<'a>(model: &Model, call: &'a ToolCall, result: Option<&'a ToolResult>) -> Sent<'a> {
    let mut text = result.map_or(NO_RESULT.into(), |result| result.content.text());
    if !model.sees_images() && result.is_some_and(|result| result.content.images().next().is_some())
    {
        text = format!("{text}\n{IMAGE_LEFT_OUT}").into();
    }
    if text.trim().is_empty() {
        text = "(no output)".into();
    }
    let name = model.compat.requires_tool_result_name.then(|| call_name(call));
    Sent { tool_call_id: Some(call_id(call)), name, ..text_from("tool", text) }
}

/// Another API's long id becomes a short one, the same every time.
fn call_id(call: &ToolCall) -> Cow<'_, str> {
    match call.id.len() {
        ..=MAX_ID_BYTES => call.id.as_str().into(),
        _ => format!("call_{:016x}", digest(call.id.as_ref())).into(),
    }
}

/// A name that a model garbled would make a strict server refuse the session for good.
fn call_name(call: &ToolCall) -> Cow<'_, str> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if call.name.len() <= MAX_NAME_CHARS && call.name.chars().all(is_plain) {
        return call.name.as_str().into();
    }
    call.name.chars().take(MAX_NAME_CHARS).map(|c| if is_plain(c) { c } else { '_' }).collect()
}
