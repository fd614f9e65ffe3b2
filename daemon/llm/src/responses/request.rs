//! The body of a request.

use std::borrow::Cow;

use agentd_protocol::{Block, Object, ThinkingLevel, ToolDefinition, json::encode, socket::digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Request,
    encoded::Text,
    history::{Call, Ids, Item, Reply, Said, conversation, data_url, declarations, is_plain},
    schema::plain_object,
};

const MIN_OUTPUT_TOKENS: u64 = 16;
const MAX_ID_BYTES: usize = 64;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(flatten)]
    settings: Object,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    input: Vec<Sent<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Sent<'a> {
    Message {
        role: &'a str,
        #[serde(flatten)]
        identity: Identity,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'a str>,
        content: Output<'a>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        call_id: &'a str,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
    AdditionalTools {
        role: &'a str,
        tools: Vec<Value>,
    },
    #[serde(untagged)]
    Reasoning(Object),
}

#[derive(Default, Serialize, Deserialize)]
struct Identity {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: &'a str },
    InputImage { image_url: String, detail: &'a str },
    OutputText { text: Cow<'a, str>, annotations: [(); 0] },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(Cow<'a, str>),
    Result(Text<'a>),
    Parts(Vec<Part<'a>>),
}

pub(crate) fn body(request: &Request) -> String {
    let items = conversation(request, Ids::Strict);
    let message = |role, parts| Sent::Message {
        role,
        identity: Identity::default(),
        status: None,
        content: Output::Parts(parts),
    };
    let mut input = Vec::with_capacity(items.len() * 3);
    if !request.system.is_empty() {
        let text = request.system;
        input.push(message(request.model.system_role(), vec![Part::InputText { text }]));
    }
    let declared = declarations(request, request.model.traits.compat.supports_additional_tools);
    let mut declared =
        declared.into_iter().map(|tools| tools.into_iter().map(definition).collect::<Vec<_>>());
    let mut tools = declared.next().unwrap_or_default();
    // A ChatGPT plan asks for functions to be declared in the input.
    let is_plan = request.model.credentials.login.is_some();
    if is_plan && request.model.traits.compat.supports_additional_tools && !tools.is_empty() {
        input.push(Sent::AdditionalTools { role: "developer", tools: std::mem::take(&mut tools) });
    }
    tools.extend(request.model.search_tool());
    for item in &items {
        match item {
            Item::User(said) => input.push(message("user", parts(said))),
            Item::Reply(reply) => {
                input.extend(assistant(reply));
                input.extend(reply.calls.iter().map(result));
                let added = declared.next().filter(|tools| !tools.is_empty());
                input.extend(added.map(|tools| Sent::AdditionalTools { role: "developer", tools }));
            }
        }
    }
    encode(&Body { model: &request.model.id, settings: settings(request), tools, input })
}

fn settings(request: &Request) -> Object {
    let model = request.model;
    let compat = &request.model.traits.compat;
    let mut settings = Object::from_iter([("store".into(), false.into())]);
    let mut set = |name: &str, value: Value| drop(settings.insert(name.into(), value));
    if let Some(limit) = model.output_limit(request.input_tokens)
        && compat.supports_max_output_tokens
    {
        set("max_output_tokens", limit.max(MIN_OUTPUT_TOKENS).into());
    }
    if let Some(key) = request.prompt_cache_key() {
        set("prompt_cache_key", key.into());
    }
    if model.traits.reasoning {
        set("include", json!(["reasoning.encrypted_content"]));
        if compat.supports_reasoning_effort
            && let Some(effort) = model.effort(request.thinking)
        {
            if request.thinking == ThinkingLevel::Off {
                set("reasoning", json!({ "effort": effort }));
            } else {
                set("reasoning", json!({ "effort": effort, "summary": "auto" }));
            }
        }
    }
    let mut settings = request.sampled(settings, &["model", "tools", "input"]);
    settings.insert("stream".into(), true.into());
    settings
}

/// Strict mode, which is this API's default, forbids the optional parameters that our tools have.
fn definition(ToolDefinition { name, description, parameters, .. }: &ToolDefinition) -> Value {
    let parameters = plain_object(parameters);
    json!({ "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false })
}

fn parts<'a>(Said { text, images }: &'a Said) -> Vec<Part<'a>> {
    let images = images.iter().map(|i| Part::InputImage { image_url: data_url(i), detail: "auto" });
    (!text.is_empty()).then_some(Part::InputText { text }).into_iter().chain(images).collect()
}

fn assistant<'a>(reply: &'a Reply) -> Vec<Sent<'a>> {
    let blocks = reply.content.blocks();
    let thinking = blocks.iter().filter(|block| matches!(block, Block::Thinking { .. }));
    // An item's id ties it to the reasoning before it, so the ids go back with all of that or not at all.
    let thoughts: Option<Vec<_>> =
        if reply.is_own { thinking.map(reasoning).collect() } else { None };
    let has_ids = thoughts.is_some();
    let mut thoughts = thoughts.into_iter().flatten();

    // Only an item with an id and a status may have parts of output. Any other is plain text.
    let said = |text: Cow<'a, str>, identity: Identity| {
        if text.trim().is_empty() {
            return None;
        }
        let (status, content) = match identity.id {
            Some(_) => {
                (Some("completed"), Output::Parts(vec![Part::OutputText { text, annotations: [] }]))
            }
            None => (None, Output::Text(text)),
        };
        Some(Sent::Message { role: "assistant", identity, status, content })
    };
    if blocks.is_empty() {
        return Vec::from_iter(said(reply.content.text(), Identity::default()));
    }
    let mut calls = reply.calls.iter();
    let items = blocks.iter().filter_map(|block| match block {
        Block::Thinking { .. } => thoughts.next().map(Sent::Reasoning),
        Block::Text { text, other } => {
            let signature = if reply.is_own {
                other.get("textSignature").and_then(Value::as_str)
            } else {
                None
            };
            let Identity { id, phase } =
                signature.and_then(|s| serde_json::from_str(s).ok()).unwrap_or_default();
            let id = if has_ids { id.map(|id| item_id("msg_", &id)) } else { None };
            said(text.into(), Identity { id, phase })
        }
        Block::ToolCall(_) => {
            calls.next().map(|Call { stored, id, name, .. }| Sent::FunctionCall {
                id: if has_ids {
                    stored.id.split_once('|').map(|(_, id)| item_id("fc_", id))
                } else {
                    None
                },
                call_id: id,
                name,
                arguments: encode(&stored.arguments),
            })
        }
        Block::Image(_) | Block::Other(_) => None,
    });
    let mut items: Vec<_> = items.collect();
    // The API refuses reasoning that leads to nothing.
    while let Some(Sent::Reasoning(_)) = items.last() {
        items.pop();
    }
    items
}

/// The provider stores nothing, so an item that does not carry its own content is of no use.
fn reasoning(block: &Block) -> Option<Object> {
    let Block::Thinking { thinking_signature: Some(signature), .. } = block else { return None };
    let mut item: Object = serde_json::from_str(signature).ok()?;
    item.retain(|name, value| name != "status" && !value.is_null());
    let is_filled = |value: &Value| value != "" && *value != json!([]);
    ["encrypted_content", "content"]
        .iter()
        .any(|&name| item.get(name).is_some_and(is_filled))
        .then_some(item)
}

fn item_id(prefix: &str, id: &str) -> String {
    if id.starts_with(prefix) && id.len() <= MAX_ID_BYTES && id.chars().all(is_plain) {
        return id.into();
    }
    format!("{prefix}{:016x}", digest(id.as_ref()))
}

fn result<'a>(call: &'a Call) -> Sent<'a> {
    let output = if call.result.images.is_empty() {
        Output::Result(call.result_text())
    } else {
        Output::Parts(parts(&call.result))
    };
    Sent::FunctionCallOutput { call_id: &call.id, output }
}
