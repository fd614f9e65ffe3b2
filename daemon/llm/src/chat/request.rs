//! The body of a request.

use std::{borrow::Cow, collections::BTreeMap};

use agentd_protocol::{Block, Content, Image, Object, ThinkingLevel, ToolDefinition, json::encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    EXTRA_CONTENT, IN_TAGS, REASONING_FIELDS,
    think_tags::{CLOSING, OPENING},
};
use crate::{
    Model, Request,
    compat::{Compat, ThinkingFormat},
    encoded::Text,
    history::{Call, Ids, Item, NO_SIGNATURE, RESULT_IMAGES, Reply, conversation, data_url},
    lessons::Quirk,
    schema::plain_object,
};

/// For servers that take no user message straight after a result or after another user message.
const BRIDGE: &str = "Noted.";
/// Goes between two replies that meet, as they do where a prompt was deleted from the session.
const NO_PROMPT: &str = "[A message is missing here.]";

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(flatten)]
    settings: Object,
    /// Absent when empty, because vLLM refuses `[]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<Value>>,
    messages: Vec<Sent<'a>>,
}

/// Borrows its text, as the whole history is sent again on every turn.
#[derive(Serialize)]
struct Sent<'a> {
    role: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    content: SentContent<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<SentCall<'a>>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SentContent<'a> {
    Text(Cow<'a, str>),
    Result(Text<'a>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
struct SentCall<'a> {
    id: &'a str,
    r#type: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

pub(crate) fn body(request: &Request) -> String {
    let model = request.model;
    let compat = &request.model.traits.compat;
    let ids = if compat.requires_short_tool_call_ids { Ids::Short } else { Ids::Loose };
    let items = conversation(request, ids);
    let mut messages = Vec::with_capacity(items.len() * 2 + 1);
    if !request.system.is_empty() {
        messages.push(text_from(model.system_role(), request.system));
    }
    for item in &items {
        match item {
            Item::User(said) => add_user(&mut messages, compat, &said.text, &said.images),
            Item::Reply(reply) => {
                if reply.has_substance() {
                    let follows_reply =
                        messages.last().is_some_and(|last| last.role == "assistant");
                    if follows_reply && compat.requires_alternating_roles {
                        messages.push(text_from("user", NO_PROMPT));
                    }
                    messages.push(assistant(model, reply));
                }
                messages.extend(reply.calls.iter().map(|call| tool(compat, call)));
                // A tool message holds text only, so images follow the last one.
                let images = reply.result_images();
                if !images.is_empty() {
                    add_user(&mut messages, compat, RESULT_IMAGES, &images);
                }
            }
        }
    }
    if compat.cache_control_format.is_some() && request.cache_key.is_some() {
        if !request.system.is_empty()
            && let Some(first) = messages.first_mut()
        {
            mark(first);
        }
        if let Some(last) = messages.last_mut() {
            mark(last);
        }
    }
    let has_calls = || messages.iter().any(|message| !message.tool_calls.is_empty());
    let tools = (!request.tools.is_empty()
        || compat.requires_tools_with_tool_history && has_calls())
    .then(|| request.tools.iter().map(|tool| definition(compat, tool)).collect());
    encode(&Body { model: &model.id, settings: settings(request), tools, messages })
}

fn settings(request: &Request) -> Object {
    let model = request.model;
    let compat = &request.model.traits.compat;
    let mut settings = Object::new();
    let mut set = |name: &str, value: Value| drop(settings.insert(name.into(), value));
    if compat.supports_usage_in_streaming {
        set("stream_options", json!({ "include_usage": true }));
    }
    if compat.supports_store {
        set("store", false.into());
    }
    if let Some(limit) = model.output_limit(request.input_tokens) {
        set(&compat.max_tokens_field, limit.into());
    }
    if let Some(key) = request.prompt_cache_key() {
        set("prompt_cache_key", key.into());
    }
    if let Some(routing) = &compat.open_router_routing {
        set("provider", routing.clone().into());
    }
    if model.traits.reasoning {
        thinking(model, request.thinking, set);
    }
    let mut settings = request.sampled(settings, &["model", "tools", "messages"]);
    settings.insert("stream".into(), true.into());
    settings
}

fn thinking(model: &Model, level: ThinkingLevel, mut set: impl FnMut(&str, Value)) {
    use ThinkingFormat::*;
    let compat = &model.traits.compat;
    let on = level != ThinkingLevel::Off;
    let effort = model.effort(level);
    match compat.thinking_format {
        Openai | Unsupported(_) => {}
        Openrouter => set("reasoning", json!({ "effort": effort.as_deref().unwrap_or("none") })),
        Together => set("reasoning", json!({ "enabled": on })),
        Deepseek | Zai => {
            set("thinking", json!({ "type": if on { "enabled" } else { "disabled" } }))
        }
        Qwen => set("enable_thinking", on.into()),
        QwenChatTemplate => set("chat_template_kwargs", json!({ "enable_thinking": on })),
    }
    let takes_effort = matches!(compat.thinking_format, Openai | Deepseek);
    if let Some(effort) = effort
        && takes_effort
        && compat.supports_reasoning_effort
    {
        set("reasoning_effort", effort.into());
    }
}

fn definition(compat: &Compat, tool: &ToolDefinition) -> Value {
    let ToolDefinition { name, description, parameters, .. } = tool;
    let mut function =
        json!({ "name": name, "description": description, "parameters": plain_object(parameters) });
    // Strict mode forbids optional parameters, which our tools have.
    if compat.supports_strict_mode {
        function["strict"] = false.into();
    }
    json!({ "type": "function", "function": function })
}

fn text_from<'a>(role: &'a str, text: impl Into<Cow<'a, str>>) -> Sent<'a> {
    Sent {
        role,
        tool_call_id: None,
        name: None,
        content: SentContent::Text(text.into()),
        tool_calls: Vec::new(),
        reasoning: BTreeMap::new(),
    }
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Says that the cache is to hold everything up to here.
fn mark(message: &mut Sent) {
    if !matches!(message.content, SentContent::Parts(_)) {
        let part = json!({ "type": "text", "text": message.content });
        message.content = SentContent::Parts(vec![part]);
    }
    if let SentContent::Parts(parts) = &mut message.content
        && let Some(last) = parts.last_mut()
    {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
}

fn add_user<'a>(messages: &mut Vec<Sent<'a>>, compat: &Compat, text: &'a str, images: &[&Image]) {
    let needs_bridge = match messages.last().map(|last| last.role) {
        Some("tool") => {
            compat.requires_assistant_after_tool_result || compat.requires_alternating_roles
        }
        Some("user") => compat.requires_alternating_roles,
        _ => false,
    };
    if needs_bridge {
        messages.push(text_from("assistant", BRIDGE));
    }
    let mut message = text_from("user", text);
    if !images.is_empty() {
        let image = |image: &&Image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } });
        let text = (!text.is_empty()).then(|| text_part(text));
        message.content =
            SentContent::Parts(text.into_iter().chain(images.iter().map(image)).collect());
    }
    messages.push(message);
}

fn assistant<'a>(model: &Model, reply: &'a Reply) -> Sent<'a> {
    let compat = &model.traits.compat;
    let extra_content = |number: usize, call: &Call| match call.stored.other.get(EXTRA_CONTENT) {
        Some(own) if reply.is_own => Some(own.clone()),
        // Of parallel calls, only the first has a signature.
        _ if number == 0 && model.lessons.has(Quirk::NeedsSignatures) => {
            Some(json!({ "google": { "thought_signature": NO_SIGNATURE } }))
        }
        _ => None,
    };
    let calls = reply.calls.iter().enumerate().map(|(number, call)| SentCall {
        extra_content: extra_content(number, call),
        id: &call.id,
        r#type: "function",
        function: Function { name: &call.name, arguments: encode(&call.stored.arguments) },
    });
    let mut sent =
        Sent { tool_calls: calls.collect(), ..text_from("assistant", reply.content.text()) };
    if reply.is_own
        && let Some(Block::Thinking { thinking, other, .. }) = reply.content.blocks().first()
        && other.contains_key(IN_TAGS)
    {
        let text = format!("{OPENING}{thinking}{CLOSING}\n\n{}", reply.content.text());
        sent.content = SentContent::Text(text.into());
    } else if reply.is_own && compat.requires_thinking_as_text {
        let text = reply.content.text();
        let texts = thoughts(reply.content).map(|(thought, _)| thought).chain([&*text]);
        sent.content = SentContent::Text(texts.collect::<Vec<_>>().join("\n\n").into());
    } else if reply.is_own {
        sent.reasoning.extend(thoughts(reply.content).filter_map(reasoning));
        let mut parts: Vec<_> = thoughts(reply.content).filter_map(thinking_part).collect();
        if !parts.is_empty() {
            parts.extend(
                Some(reply.content.text())
                    .filter(|text| !text.is_empty())
                    .map(|text| text_part(&text)),
            );
            sent.content = SentContent::Parts(parts);
        }
    }
    if compat.requires_reasoning_content_on_assistant_messages {
        sent.reasoning.entry(REASONING_FIELDS[0]).or_insert("".into());
    }
    sent
}

/// Each with its signature.
fn thoughts(content: &Content) -> impl Iterator<Item = (&str, Option<&str>)> {
    content.blocks().iter().filter_map(|block| match block {
        Block::Thinking { thinking, thinking_signature, .. } => {
            Some((thinking.as_str(), thinking_signature.as_deref()))
        }
        _ => None,
    })
}

/// The field that a thought goes back in, and its value.
fn reasoning<'a>((thought, signature): (&str, Option<&'a str>)) -> Option<(&'a str, Value)> {
    let signature = signature?;
    if REASONING_FIELDS.contains(&signature) {
        return Some((signature, thought.into()));
    }
    Some(("reasoning_details", serde_json::from_str(signature).ok().filter(Value::is_array)?))
}

fn thinking_part((thought, signature): (&str, Option<&str>)) -> Option<Value> {
    let mut part: Object = serde_json::from_str(signature?).ok()?;
    part.insert("thinking".into(), json!([text_part(thought)]));
    Some(part.into())
}

fn tool<'a>(compat: &Compat, call: &'a Call) -> Sent<'a> {
    let name = compat.requires_tool_result_name.then_some(&*call.name);
    let content = SentContent::Result(call.result_text());
    Sent { tool_call_id: Some(&call.id), name, content, ..text_from("tool", "") }
}
