//! The body of a request.

use std::borrow::Cow;

use agentd_protocol::{
    Block, Image, Object, ThinkingLevel, ToolDefinition,
    json::{encode, is_default},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Request,
    compat::Compat,
    draft::MADE_UP_ID,
    encoded::Text,
    history::{Call, Ids, Item, NO_SIGNATURE, RESULT_IMAGES, Reply, conversation},
    schema::plain_object,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    generation_config: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Value>,
    contents: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    kind: Kind<'a>,
    #[serde(skip_serializing_if = "is_default")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Kind<'a> {
    Text(Cow<'a, str>),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        args: &'a Object,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Response<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Response<'a> {
    Output(Text<'a>),
    Error(Text<'a>),
}

pub(crate) fn body(request: &Request) -> String {
    let items = conversation(request, Ids::Strict);
    let mut contents = Vec::with_capacity(items.len() * 2);
    for item in &items {
        match item {
            Item::User(said) => contents.push(user(&said.text, &said.images)),
            Item::Reply(reply) if reply.has_substance() => {
                let parts = model(&request.model.traits.compat, reply);
                // Replies meet where a prompt is missing, and calls may only follow a user's turn.
                match contents.last_mut() {
                    Some(last) if last.role == "model" => last.parts.extend(parts),
                    _ => contents.push(Turn { role: "model", parts }),
                }
                // The turn after calls must hold one response for each, and nothing else.
                let parts: Vec<_> = reply.calls.iter().map(|call| result(reply, call)).collect();
                if !parts.is_empty() {
                    contents.push(Turn { role: "user", parts });
                }
                let images = reply.result_images();
                if !images.is_empty() {
                    contents.push(user(RESULT_IMAGES, &images));
                }
            }
            Item::Reply(_) => {}
        }
    }
    let tools: Vec<_> = request.tools.iter().map(definition).collect();
    let Request { system, .. } = request;
    encode(&Body {
        generation_config: settings(request),
        tools: (!tools.is_empty()).then(|| json!([{ "functionDeclarations": tools }])),
        system_instruction: (!system.is_empty()).then(|| json!({ "parts": [{ "text": system }] })),
        contents,
    })
}

fn settings(request: &Request) -> Object {
    let model = request.model;
    let level = request.thinking;
    let limit = model.output_limit(request.input_tokens);
    let mut settings =
        Object::from_iter(limit.map(|limit| ("maxOutputTokens".into(), limit.into())));
    let thinking = match (level, model.effort(level)) {
        (ThinkingLevel::Off, _) | (_, None) => json!({ "thinkingBudget": 0 }),
        _ if model.traits.compat.uses_thinking_budget => {
            json!({ "includeThoughts": true, "thinkingBudget": model.thinking_budget(level) })
        }
        (_, Some(effort)) => {
            json!({ "includeThoughts": true, "thinkingLevel": effort.to_uppercase() })
        }
    };
    if model.traits.reasoning {
        settings.insert("thinkingConfig".into(), thinking);
    }
    request.sampled(settings, &[])
}

/// `parametersJsonSchema` takes JSON Schema as it is, where `parameters` takes only a subset.
fn definition(ToolDefinition { name, description, parameters, .. }: &ToolDefinition) -> Value {
    json!({ "name": name, "description": description, "parametersJsonSchema": plain_object(parameters) })
}

fn user<'a>(text: &'a str, images: &[&'a Image]) -> Turn<'a> {
    let images = images.iter().map(|i| Kind::InlineData { mime_type: &i.mime_type, data: &i.data });
    let data = (!text.is_empty()).then(|| Kind::Text(text.into())).into_iter().chain(images);
    Turn { role: "user", parts: data.map(|data| data.signed(None)).collect() }
}

fn model<'a>(compat: &Compat, reply: &'a Reply) -> Vec<Part<'a>> {
    if reply.content.blocks().is_empty() {
        return vec![Kind::Text(reply.content.text()).signed(None)];
    }
    let own = |fields: &'a Object, name: &str| {
        if reply.is_own { fields.get(name)?.as_str() } else { None }
    };
    let mut calls = reply.calls.iter().enumerate();
    let parts = reply.content.blocks().iter().filter_map(|block| match block {
        Block::Text { text, other } => {
            let signature = own(other, "textSignature");
            (signature.is_some() || !text.is_empty())
                .then(|| Kind::Text(text.into()).signed(signature))
        }
        // Without a signature it is only a summary, from which the model takes nothing.
        Block::Thinking { thinking, thinking_signature, .. } => {
            if !reply.is_own {
                return None;
            }
            let signature = thinking_signature.as_deref()?;
            Some(Part { thought: true, ..Kind::Text(thinking.into()).signed(Some(signature)) })
        }
        Block::ToolCall(_) => calls.next().map(|(number, call)| {
            // Of parallel calls, only the first has a signature.
            let stand_in =
                (number == 0 && compat.requires_thought_signature).then_some(NO_SIGNATURE);
            Kind::FunctionCall {
                id: id(reply, call),
                name: &call.name,
                args: &call.stored.arguments,
            }
            .signed(own(&call.stored.other, "thoughtSignature").or(stand_in))
        }),
        Block::Image(_) | Block::Other(_) => None,
    });
    parts.collect()
}

fn result<'a>(reply: &Reply, call: &'a Call) -> Part<'a> {
    let text = call.result_text();
    let response = if call.is_error { Response::Error(text) } else { Response::Output(text) };
    Kind::FunctionResponse { id: id(reply, call), name: &call.name, response }.signed(None)
}

/// Only the ids that the model gave itself. Without one, order and name pair a call with its result.
fn id<'a>(reply: &Reply, call: &'a Call) -> Option<&'a str> {
    Some(&*call.stored.id).filter(|id| reply.is_own && !id.starts_with(MADE_UP_ID))
}

impl<'a> Kind<'a> {
    fn signed(self, thought_signature: Option<&'a str>) -> Part<'a> {
        Part { kind: self, thought: false, thought_signature }
    }
}
